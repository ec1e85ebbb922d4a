"""Convolutional DBNs beside their peers, written to docs/results/images.md.

    python -m benchmarks.quality.images FOLDER [few_images] [semi] [whole_sets] [bearings]

FOLDER keeps the runs, so that the script resumes. DBN_DATA_DIR has the data sets' files, a part of
CIFAR-10 with 7,500 training images, and series/bearings.npz.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory

from benchmarks.commands import dbn, measure_into
from benchmarks.peers import image_models
from benchmarks.quality.accuracy import with_and_without
from benchmarks.quality.series import recordings, spread
from dbn import sweep
from dbn.data.images import images_of
from dbn.data.named.loader import load_named
from dbn.study.planning.splits import SplitCode
from dbn.study.report.rendering import Table
from dbn.study.report.summaries import grouped, summarise

SEEDS, PEER_SEEDS = 5, 2
CELLS = {
    "mnist10k": "--layers c32-c128 --split S75-U75-T25,S08-U75-T25,S03-U75-T25",
    "optdigits": "--layers c32-c128 --split S03-U75-T25",
    "cifar10": "--test official --labels 7500,1000",
    "fashion-mnist": "--test official --labels 1000",
}


def peer(model: str, name: str, layers: str, split: SplitCode, seed: int) -> float:
    rows = split.rows(data := load_named(name), seed)
    X, X_test, y = (
        images_of(data, rows.supervised),
        images_of(data, rows.test),
        data.y[rows.supervised],
    )
    if model == "cnn":
        predicted = image_models.cnn(X, y, X_test, seed)
    else:
        predicted = image_models.k_means(
            layers, images_of(data, rows.unsupervised), X, y, X_test, seed
        )
    return 100 * np.mean(predicted == data.y[rows.test])


def few_images() -> Table:
    rows, kept = [], Memory(Path(sys.argv[1], "peers"), verbose=0).cache(peer)
    for name, line in CELLS.items():
        runs = dbn(f"run {name} {line} --pretrain-layers all,0 --repeats {SEEDS}")
        for split, (first, *_) in grouped(runs, lambda run: run["split"]).items():
            cell, seeds = (name, first["layers"], first.split), range(PEER_SEEDS)
            ours = [
                r for r in runs if r["split"] == split and r.n_pretrained and r["seed"] in seeds
            ]
            means = [100 * np.mean([run["accuracy"] for run in ours])]
            means += [np.mean([kept(m, *cell, seed) for seed in seeds]) for m in ("k-means", "cnn")]
            rows.append([*cell[:2], f"{first['n_supervised']:,}", *with_and_without(runs, split)])
            rows[-1] += [f"{mean:.1f}" for mean in means]
    header = ["data", "layers", "labels", "`standard`", "random filters", "gain from pretraining"]
    return Table([*header, f"{PEER_SEEDS} seeds: `standard`", "k-means", "CNN"], rows)


def semi() -> Table:
    rows = []
    for name in ("mnist10k", "optdigits"):
        line = f"--recipe semi --layers c32-c128 --split S03-U75-T25 --repeats {SEEDS}"
        runs = dbn(f"run {name} {line} --pretrain-layers all,0")
        rows.append([name, *with_and_without(runs, "S03-U75-T25")])
    return Table(["data", "`semi`", "random filters", "gain from pretraining"], rows)


def whole_sets() -> Table:
    rows = []
    for name in ("mnist", "fashion-mnist"):
        runs = dbn(f"run {name} --test official --layers c128-c256 --pretrain-layers all,0")
        scores = (summarise([run], "accuracy") for run in runs)
        rows.append([name, *scores])
    return Table(["data", "`standard`", "random filters"], rows)


def bearings() -> Table:
    rows, path = [], Path(os.environ["DBN_DATA_DIR"], "series", "bearings.npz")
    windows = {"group": "recording", "window": 1024, "stride": 512, "repeats": SEEDS}
    idle, loaded = (recordings(load, path) for load in "03")
    both = pd.concat([idle, loaded], ignore_index=True)
    is_early = both.groupby("recording").cumcount() < 18_000  # 1.5 seconds
    both.loc[~is_early, "recording"] += ", later"
    for name, (training, test) in {
        "both, and later windows test": (both[is_early], both[~is_early]),
        "0 to 3": (idle, loaded),
        "3 to 0": (loaded, idle),
    }.items():
        runs = sweep(
            training, test=test, layers=["c32-c128", "256"], pretrain_layers=["all", 0], **windows
        )
        cells = [("c32-c128", 2), ("c32-c128", 0), ("256", 1)]
        accuracies = runs.groupby(["layers", "pretrain_layers"]).accuracy
        rows.append([name, *(spread(100 * accuracies.get_group(c), 1) for c in cells)])
    return Table(["loads", "`c32-c128`", "random filters", "dense"], rows)


if __name__ == "__main__":
    measure_into("images.md", few_images, semi, whole_sets, bearings)
