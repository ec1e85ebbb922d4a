"""`DBNAutoencoder` beside PCA and its twin without pretraining, for docs/results/autoencoder.md.

    python -m benchmarks.quality.autoencoder FOLDER [full_mnist] [two_codes] [tables] [others]

FOLDER keeps the runs, so that the script resumes. DBN_DATA_DIR has MNIST, a part of CIFAR-10, and
series/ETTh1.csv.gz. Each fit has one thread, and its time is the CPU's.
"""

import math
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from benchmarks.commands import measure_into
from benchmarks.inputs import mnist_784
from benchmarks.keel import keel_table
from benchmarks.pages import DOCS
from benchmarks.quality.accuracy import KEEL_TABLES
from dbn import DBN, DBNAutoencoder, load_dataset
from dbn.data.columns.encoding import Encoding
from dbn.study.report.rendering import Table

SEEDS = range(3)
DEPTHS = {"`DBNAutoencoder`": None, "without pretraining": 0}


def kept(function: Any) -> Any:
    return Memory(Path(sys.argv[1], "autoencoder"), verbose=0).cache(function)


def fitted(
    X: Any, layers: Any, depth: int | None, seed: int, times: Any = None
) -> tuple[DBNAutoencoder, float]:
    started = time.process_time()
    model = DBNAutoencoder(layers, pretrain_layers=depth, random_state=seed, n_threads=1)
    return model.fit(X, times=times), time.process_time() - started


def error(model: Any, X: np.ndarray) -> float:
    rows = X.reshape(len(X), -1)
    rebuilt = model.inverse_transform(model.transform(rows))
    return float(np.square(rebuilt - rows).sum(axis=1).mean())


def full_mnist() -> Table:
    X, X_test = (load_dataset("mnist", subset=s)[0] / np.float32(255) for s in ("train", "test"))
    rows = [["PCA", f"{error(PCA(30, random_state=0).fit(X), X_test):.2f}", ""]]
    for name, depth in DEPTHS.items():
        model, seconds = kept(fitted)(X, (1000, 500, 250, 30), depth, 0)
        rows.append([name, f"{error(model, X_test):.2f}", f"{seconds / 60:.1f}"])
        if depth is None:
            figure = model.plot_reconstructions(X_test)
            figure.savefig(DOCS / "figures" / "reconstructions.png", dpi=100)
    return Table(["30 codes", "squared error", "minutes"], rows)


def two_codes() -> Table:
    found = []
    for seed in SEEDS:
        X, X_test, y, y_test = train_test_split(*mnist_784(), random_state=seed)
        models = {"PCA": (PCA(2, random_state=0).fit(X), np.nan)}
        models |= {name: kept(fitted)(X, (500, 250, 2), d, seed) for name, d in DEPTHS.items()}
        for name, (model, seconds) in models.items():
            neighbours = KNeighborsClassifier().fit(model.transform(X), y)
            accuracy = 100 * neighbours.score(model.transform(X_test), y_test)
            if not seed and DEPTHS.get(name, 0) is None:
                model.plot_codes(X_test, y_test).savefig(DOCS / "figures" / "map.png", dpi=90)
            found.append([name, error(model, X_test), accuracy, seconds])
    figure = DBN(random_state=0, n_threads=1).fit(X).plot_units(X_test)
    figure.savefig(DOCS / "figures" / "units.png", dpi=110)
    means = pd.DataFrame(found).groupby(0, sort=False).mean()
    rows = [[n, f"{e:.1f}", f"{a:.1f}", f"{s:.0f}" * (s > 0)] for n, e, a, s in means.itertuples()]
    return Table(["2 codes", "squared error", "5 nearest neighbours (%)", "seconds"], rows)


def over_pca(X: np.ndarray, X_test: np.ndarray, *how: Any) -> float:
    """Both learn from the same features, and are judged on them."""
    model, _ = kept(fitted)(X, *how)
    rows = X.reshape(len(X), -1)
    pca = PCA(model.transform(X[:1]).shape[1], random_state=0).fit(rows)
    return error(model, X_test) / error(pca, X_test)


def standardised(table: pd.DataFrame, seed: int) -> list[np.ndarray]:
    parts = train_test_split(table, random_state=seed)
    X, X_test = map(Encoding.fit(parts[0]).apply, parts)
    deviations = np.where([len(np.unique(column)) > 2 for column in X.T], X.std(axis=0), 0)
    is_binary = (deviations == 0) & (np.ptp(X, axis=0) > 0)
    scale = np.where(is_binary, np.ptp(X, axis=0) / 2, np.where(deviations > 0, deviations, 1))
    return [(part - X.mean(axis=0)) / scale for part in (X, X_test)]


def tables() -> Table:
    rows = []
    for name in KEEL_TABLES.split():
        splits = [standardised(keel_table(name).iloc[:, :-1], seed) for seed in SEEDS]
        rows.append([name, *splits[0][0].shape])
        for layers in ((256, 2), "auto"):
            for depth in DEPTHS.values():
                ratios = [over_pca(*splits[seed], layers, depth, seed) for seed in SEEDS]
                rows[-1] += [np.mean(ratios), *[max(ratios)] * (depth is None)]
    ratios = np.array([row[3:] for row in rows])
    means = [math.exp(x) for x in np.log(ratios).mean(axis=0)]
    means[1::3] = ratios.max(axis=0)[1::3]
    rows.append(["geometric mean, or worst", "", "", *means])
    kinds = ("", ", worst seed", ", without pretraining")
    header = [f"{codes}{kind}" for codes in ("2 codes", "`auto`") for kind in kinds]
    cells = [[*map(str, row[:3]), *(f"{x:.2f}" for x in row[3:])] for row in rows]
    return Table(["table", "rows", "features", *header], cells)


def others() -> Table:
    photographs = (
        load_dataset("cifar10", subset=s)[0] / np.float32(255) for s in ("train", "test")
    )
    log = pd.read_csv(Path(os.environ["DBN_DATA_DIR"], "series", "ETTh1.csv.gz")).iloc[:, 1:]
    earlier, later = np.split(log.to_numpy(), [len(log) * 3 // 4])
    mean, deviation = earlier.mean(axis=0), earlier.std(axis=0)
    windows = (
        np.lib.stride_tricks.sliding_window_view((part - mean) / deviation, 24, 0)[::3]
        for part in (earlier, later)
    )
    steps = [w.reshape(len(w), -1) for w in windows]
    tasks = {
        "CIFAR-10 subset, `500-250-30`": ([X.reshape(-1, 3, 32, 32) for X in photographs], None),
        "ETTh1, 24 hours of 7 sensors, `256-30`": (steps, None),
        "the same, with `times`": (steps, np.arange(len(steps[0]))),
    }
    rows = [
        [name, *(f"{over_pca(*parts, 'auto', depth, 0, times):.2f}" for depth in DEPTHS.values())]
        for name, (parts, times) in tasks.items()
    ]
    return Table(["error over PCA's", *DEPTHS], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        measure_into("autoencoder.md", full_mnist, two_codes, tables, others)
