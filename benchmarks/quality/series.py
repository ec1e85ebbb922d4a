"""The defaults on time series, written to docs/results/series.md.

python -m benchmarks.quality.series DATA_FOLDER [engines transformer trend bearings few_labels]

The folder has engines-train.csv.gz, engines-test.csv.gz, ETTh1.csv.gz and bearings.npz, which that
page describes.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dbn
from benchmarks.commands import measure_into
from dbn.study.report.rendering import Table
from dbn_cli.main import commands

SEEDS = 5
SPECTRA = {"group": "recording", "window": 1024, "stride": 512, "spectrum": True, "verbose": False}


def data(name: str) -> Path:
    return Path(sys.argv[1]) / name


def spread(values: list[float], digits: int = 2) -> str:
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"


def engines() -> Table:
    training, test = (pd.read_csv(data(f"engines-{part}.csv.gz")) for part in ("train", "test"))
    is_last = ~test.unit.duplicated("last").to_numpy()

    def ours(seed: int, *options: str) -> float:
        line = f"--target life --group unit --time cycle --window 30 --seed {seed}".split()
        with tempfile.TemporaryDirectory() as folder:
            files = [str(data("engines-train.csv.gz")), "--out", f"{folder}/life.dbn"]
            commands(["fit", *files, *line, *options], standalone_mode=False)
            predicted = dbn.load(files[-1]).predict(test.drop(columns="life"))
        return rmse(test.life[is_last], predicted[is_last])

    rows = [
        [name, spread([ours(seed, *options) for seed in range(SEEDS)])]
        for name, *options in [("dbn",), ("dbn, without pretraining", "--pretrain-layers", "0")]
    ]
    rows.append(["dbn with `--no-summary`, one seed", f"{ours(0, '--no-summary'):.2f}"])
    windows = dbn.Windows(30, time="cycle", group="unit").fit(training.drop(columns="life"))
    whole = windows.training_rows(training)
    X, y = windows.transform(training)[whole], training.life[whole]
    peers = {"ridge": ridge(), "boosting": HistGradientBoostingRegressor(random_state=0)}
    for name, peer in peers.items():
        predicted = peer.fit(X, y).predict(windows.transform(test)[is_last])
        rows.append([f"{name} on the same features", f"{rmse(test.life[is_last], predicted):.2f}"])
    return Table(["model", "RMSE"], rows)


def ridge() -> object:
    return make_pipeline(StandardScaler(), Ridge())


def forecasts(log: pd.DataFrame, target: str, window: int, horizon: int) -> list[float]:
    """The RMSE of the DBN, persistence, ridge on its features, and ridge on the plain lags."""
    options = {"window": window, "horizon": horizon, "baselines": ["persistence", "logistic"]}
    runs = dbn.sweep(log, target=target, verbose=False, **options)
    X = sliding_window_view(log.select_dtypes("number").to_numpy(), window, axis=0)[:-horizon]
    X, y = X.reshape(len(X), -1), log[target].to_numpy()[window - 1 + horizon :]
    n_training, n_test = runs.n_supervised[0], runs.n_test[0]
    plain = ridge().fit(X[:n_training], y[:n_training]).predict(X[-n_test:])
    return [*runs.rmse, rmse(y[-n_test:], plain)]


def forecast_table(keys: list[str], found: dict[tuple, list[float]]) -> Table:
    rows, ratios = [], []
    for cell, (ours, persistence, same, plain) in found.items():
        ratios.append([ours / min(persistence, plain), ours / min(persistence, plain, same)])
        figures = (ours, persistence, plain, same, *ratios[-1])
        rows.append([*map(str, cell), *(f"{x:.3f}" for x in figures)])
    for name, values in [("mean", np.mean(ratios, axis=0)), ("worst", np.max(ratios, axis=0))]:
        rows.append([name, *[""] * (len(keys) + 3), *(f"{x:.3f}" for x in values)])
    models = ["dbn", "persistence", "ridge", "ridge on dbn's features"]
    return Table([*keys, *models, "ratio to the first two", "to all three"], rows)


def transformer() -> Table:
    log = pd.read_csv(data("ETTh1.csv.gz"))
    cells = [(name, horizon) for horizon in (1, 12, 48) for name in log.columns[1:]]
    return forecast_table(["column", "horizon"], {c: forecasts(log, c[0], 48, c[1]) for c in cells})


def trend() -> Table:
    def series(n_rows: int, grows: bool, seed: int) -> pd.DataFrame:
        steps = np.arange(n_rows)
        level, season = 100 + 200 * steps / n_rows, np.sin(steps * np.pi / 6)
        values = level * (1 + 0.2 * season) if grows else level + 20 * season
        return pd.DataFrame({"sales": values + np.random.default_rng(seed).normal(0, 3, n_rows)})

    found = {
        (n_rows, "grows" if grows else "is steady", horizon): np.mean(
            [forecasts(series(n_rows, grows, seed), "sales", 24, horizon) for seed in range(3)], 0
        )
        for n_rows in (200, 1500)
        for grows in (False, True)
        for horizon in (1, 6)
    }
    return forecast_table(["rows", "the season", "horizon"], found)


def recordings(load: str, path: Path | None = None) -> pd.DataFrame:
    with np.load(path or data("bearings.npz")) as file:
        return pd.concat(
            pd.DataFrame({"recording": name, "g": file[name], "fault": name.partition("_")[0]})
            for name in file
            if name.endswith(load)
        )


def bearings() -> Table:
    rows = []
    for loads in ("03", "30"):
        training, test = map(recordings, loads)
        runs = dbn.sweep(training, test=test, baselines=["boosting", "logistic"], **SPECTRA)
        rows.append([" to ".join(loads), *(f"{100 * x:.1f}" for x in runs.accuracy)])
    return Table(["loads", *runs.model], rows)


def few_labels() -> Table:
    options = {"labels": 45, "stratify": True, "pretrain_layers": ["all", 0], "repeats": 2 * SEEDS}
    rows = []
    for loads in ("03", "30"):
        training, test = map(recordings, loads)
        runs = dbn.sweep(training, test=test, **options, **SPECTRA)
        pretrained, plain = (runs[runs.pretrain_layers == n] for n in (1, 0))
        first = pretrained.iloc[0]
        low, high = (100 * end for end in first.gain_interval)
        gain = f"{100 * first.gain:+.1f} [{low:+.1f}, {high:+.1f}] {first.verdict}"
        accuracies = (spread(100 * some.accuracy, 1) for some in (pretrained, plain))
        rows.append([" to ".join(loads), *accuracies, gain])
    return Table(["loads", "pretrained", "not pretrained", "gain"], rows)


if __name__ == "__main__":
    measure_into("series.md", engines, transformer, trend, bearings, few_labels)
