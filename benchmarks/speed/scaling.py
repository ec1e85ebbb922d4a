"""Measure how the cost of grids, penalties and `semi` grows, and update docs/results/scaling.md.

    python -m benchmarks.speed.scaling [planning] [penalties] [growth] [search]

Everything runs on one thread, and is timed by the process's CPU time.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from unittest.mock import patch

import numpy as np

from benchmarks import inputs
from benchmarks.pages import fill
from benchmarks.speed.distorted_digits import distorted_digits
from benchmarks.timing import limited_to, machine
from dbn import DBNClassifier
from dbn.backends import get_backend
from dbn.backends.interface import Layer, MinibatchSettings, RpropSettings, Targets
from dbn.backends.rows import Rows
from dbn.finetuning.semi import search as searching
from dbn.finetuning.semi.neighbours import embed
from dbn.study.planning.request import Request
from dbn.study.planning.sweeps import plan_sweep
from dbn.study.report.rendering import Table

TEN = [n / 20 for n in range(1, 11)]
SPLITS = [f"S{n:02}-U75-T25" for n in range(5, 55, 5)]
NETWORKS = [(n, n, n) for n in range(10, 110, 10)]
GRIDS = {
    "10 splits × 10 networks × 10 α × 100 seeds": {
        "split": SPLITS, "layers": NETWORKS, "alpha": TEN, "repeats": 100,
    },
    "1,000 settings × 10 folds × 10 seeds": {
        "alpha": TEN, "momentum": TEN, "l2": TEN, "folds": 10, "repeats": 10,
    },
    "10 splits × 10 networks × 1,000 settings": {
        "split": SPLITS, "layers": NETWORKS, "alpha": TEN, "momentum": TEN, "l2": TEN,
    },
    "100,000 settings": dict.fromkeys(["alpha", "momentum", "l2", "dropout", "csm"], TEN),
    "100,000 seeds": {"repeats": 100_000},
}  # fmt: skip
STEPS = [
    ("mnist10k", (500, 500, 1000)),
    ("mnist10k", (256, 128)),
    ("penbased", (100, 100, 100)),
    ("optdigits8", (256,)),
    ("penbased", (256,)),
]
LABELLED_SHARE = 0.01


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    result = work()
    seconds = time.process_time() - start
    del result  # freeing it is no part of the work
    return seconds


def planning() -> Table:
    def plan(options: dict) -> object:
        study = plan_sweep(Request.of("penbased", **options))
        assert study.grid.n_missing == 100_000
        return study, list(study.grid.warnings())

    rows = [[name, f"{cpu_seconds(partial(plan, options)):.1f}"] for name, options in GRIDS.items()]
    return Table(["100,000 runs on Penbased", "seconds"], rows)


def penalties() -> Table:
    rows = []
    for name, hidden in STEPS:
        X, y = inputs.mnist_784() if name == "mnist10k" else inputs.named(name)
        sizes = (X.shape[1], *hidden, 10)
        rows.append([f"{name}, {'-'.join(map(str, sizes))}"])
        for batch_size in (None, 32, 128):
            n_rows = 1024 if name == "mnist10k" else 4096
            epoch = partial(_epoch, X[:n_rows], y[:n_rows], sizes, batch_size)
            rivals = [epoch(), epoch(csm=1.0), epoch(radius=0.01)]
            rounds = [[cpu_seconds(rival) for rival in rivals] for _ in range(25)]
            extras = (statistics.median(r[n] / r[0] - 1 for r in rounds) for n in (1, 2))
            rows[-1].append(" / ".join(f"{extra:.0%}" for extra in extras))
    return Table(["network", "Rprop", "Adam, batch 32", "Adam, batch 128"], rows)


def _epoch(
    X: np.ndarray, y: np.ndarray, sizes: tuple[int, ...], batch_size: int | None, **penalty: float
) -> Callable[[], float]:
    rng, backend = np.random.default_rng(0), get_backend("cpu", 1)
    layers = [Layer(rng.normal(size=(a, b)) / a**0.5, np.zeros(b)) for a, b in pairwise(sizes)]
    objective = {"loss": "cross_entropy", "anchor": 1e-4, **penalty}
    if batch_size is None:
        trainer = backend.rprop_trainer(layers, Rows(X), Targets(y), RpropSettings(**objective))
        trainer.set_anchors(layers)
        return trainer.epoch
    settings = MinibatchSettings(**objective, batch_size=batch_size)
    trainer = backend.minibatch_trainer(layers, Rows(X), settings)
    trainer.set_anchors(layers)
    targets, rates = Targets(np.eye(10, dtype=np.float32)[y]), np.full(len(X) // batch_size, 1e-3)
    return partial(trainer.epoch, np.arange(len(X)), targets, rates)


def growth() -> Table:
    _semi(searching.MOST_FOR_EXACT_SEARCH + 1, cd_epochs=1, epochs=1)  # compiles
    rows, before = [], np.nan
    for n_rows in (10_000, 100_000, 1_000_000):
        seconds, accuracy = _semi(n_rows)
        ratio = f"{seconds / before:.1f}" if rows else ""
        rows.append([f"{n_rows:,}", f"{seconds:.1f}", ratio, f"{accuracy:.2f}"])
        before = seconds
    return Table(["rows", "seconds", "times the line above", "accuracy"], rows)


def search() -> Table:
    points = embed(get_backend("cpu", 1), Rows(distorted_digits(100_000, 0)[0]))
    searching.forest_search(points[:100], 7, 1)  # compiles
    rows, exact = [], None
    for name, method in [("exact", searching.exact_search), ("trees", searching.forest_search)]:
        start = time.process_time()
        found = method(points, 7, 1)[1]
        seconds, exact = time.process_time() - start, found if exact is None else exact
        recall = (found[:, :, None] == exact[:, None]).any(axis=2).mean()
        with patch("dbn.finetuning.semi.neighbours.nearest", method):
            accuracies = ", ".join(f"{_semi(100_000, seed)[1]:.2f}" for seed in range(3))
        rows.append([name, f"{seconds:.1f}", f"{recall:.1%}", accuracies])
    return Table(["search", "seconds", "true neighbours found", "accuracy, seeds 0 to 2"], rows)


def _semi(n_rows: int, seed: int = 0, **settings: int) -> tuple[float, float]:
    X, y, X_test, y_test = distorted_digits(n_rows, seed)
    y[round(LABELLED_SHARE * n_rows) :] = -1
    model = DBNClassifier(recipe="semi", unlabeled=-1, n_threads=1, random_state=seed, **settings)
    seconds = cpu_seconds(partial(model.fit, X, y))
    if not (settings or model.self_trained_):
        raise SystemExit(f"On {n_rows:,} rows semi did not self-train, so its time says nothing.")
    return seconds, 100 * model.score(X_test, y_test)


if __name__ == "__main__":
    for measure in (planning, penalties, growth, search):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with limited_to(1):
                print(text := measure().render("markup"), flush=True)
            fill("scaling.md", measure.__name__, text)
    fill("scaling.md", "machine", machine())
