"""Rprop's time to the same accuracy, on all rows and skipping easy ones. The peers skip too.

python -m benchmarks.speed.fine_tuning THREADS
"""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks import inputs
from benchmarks.peers import plain_jax, plain_torch
from benchmarks.speed.races import in_processes
from benchmarks.timing import limited_to, seconds
from dbn import DBNClassifier
from dbn.backends import get_backend
from dbn.backends.interface import Layer, RpropSettings, Targets
from dbn.backends.rows import Rows
from dbn.finetuning.easy_rows import Visits

EPOCHS, EASY_LOSS, L2, DROPOUT, FIRST_STEP, MAX_STEP = 100, 0.015, 0.1, 0.2, 0.0025, 0.05


def fine_tuning() -> Iterator[dict]:
    return in_processes(__spec__.name)


def _ours(n_threads: int, layers: list[Layer], X: np.ndarray, y: np.ndarray) -> tuple:
    steps = {"first_step": FIRST_STEP, "max_step": MAX_STEP}
    rule = RpropSettings("cross_entropy", output_l2=L2, anchor=L2, input_dropout=DROPOUT, **steps)
    trainer = get_backend("cpu", n_threads).rprop_trainer(layers, Rows(X), Targets(y), rule)
    trainer.set_anchors(layers)

    def epoch(factors: np.ndarray) -> np.ndarray:
        trainer.epoch(factors)
        return trainer.row_losses()[factors > 0]

    return epoch, lambda: [layer.arrays for layer in trainer.layers()]


def _train(start: Callable[[], tuple], n_rows: int, skips: bool, epochs: int, into: list) -> None:
    (epoch, arrays), visits = start(), Visits(n_rows, EASY_LOSS)
    for _ in range(epochs):
        if skips:
            visits.record(epoch(visits.factors()))
        else:
            epoch(np.ones(n_rows, np.float32))
    into[:] = arrays()


def _race(n_threads: int) -> Iterator[dict]:
    (X, y), rule = inputs.named("mnist10k"), (L2, DROPOUT, FIRST_STEP, MAX_STEP)
    order = np.random.default_rng(0).permutation(len(y))
    (X, X_test), (y, y_test) = (np.split(a[order], [7500]) for a in (X, y))
    model = DBNClassifier(epochs=0, unlabeled=-1, scale=False, random_state=0)
    layers = model.fit(X, np.where(np.arange(7500) < 2500, y, -1)).dense_layers()
    data, arrays = (X[:2500], y[:2500]), [layer.arrays for layer in layers]
    starts = {"dbn": partial(_ours, n_threads, layers, *data)}
    for name, peer in {"JAX": plain_jax, "torch": plain_torch}.items():
        starts[name] = partial(peer.anchored_rprop, arrays, *data, *rule)
    for skips in (False, True):
        times, accuracies, found = {}, {}, []
        for name, start in starts.items():
            _train(start, 2500, skips, EPOCHS if skips and name == "JAX" else 1, found)  # compiles
            times[name] = seconds(partial(_train, start, 2500, skips, EPOCHS, found))
            trained = [Layer(*pair, old.units) for pair, old in zip(found, layers, strict=True)]
            logits = get_backend("cpu").forward(trained, Rows(X_test))
            accuracies[name] = 100 * np.mean(logits.argmax(1) == y_test)
        work = "skipping easy rows" if skips else "all rows"
        yield {"work": work, "threads": n_threads, "seconds": times, "accuracy": accuracies}


if __name__ == "__main__":
    with limited_to(int(sys.argv[1])):
        for row in _race(int(sys.argv[1])):
            print(json.dumps(row), flush=True)
