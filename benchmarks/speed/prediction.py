"""`transform` and `predict` beside scikit-learn's, for one row and for 60,000."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import BernoulliRBM, MLPClassifier

from benchmarks import inputs
from benchmarks.timing import CORES, limited_to, race
from dbn import RBM, DBNClassifier


def prediction() -> Iterator[dict]:
    warnings.simplefilter("ignore", ConvergenceWarning)
    penbased = tuple(array[np.arange(60_000) % len(array)] for array in inputs.named("penbased"))
    for (X, y), hidden in [(inputs.mnist_784(60_000), (500, 200)), (penbased, (100, 100))]:
        few = X[:500], y[:500]
        quick = {"cd_epochs": 1, "top_epochs": 1, "epochs": 1}
        pairs = {
            f"transform {X.shape[1]}×{hidden[0]}": [
                kind(hidden[0], n_iter=1).fit(*few).transform for kind in (RBM, BernoulliRBM)
            ],
            f"predict {X.shape[1]}-{hidden[0]}-{hidden[1]}-10": [
                DBNClassifier(hidden, **quick).fit(*few).predict,
                MLPClassifier(hidden, max_iter=1).fit(*few).predict,  # ReLU, its fastest
            ],
        }
        for work, (ours, theirs) in pairs.items():
            for rows, calls, label in [(X[:1], 500, "1 row"), (X, 1, "60,000 rows")]:
                rivals = {"dbn": ours, "scikit-learn": theirs}
                with limited_to(CORES):
                    times = race({k: partial(_repeat, f, rows, calls) for k, f in rivals.items()})
                yield {
                    "work": f"{work}, {label}",
                    "threads": CORES,
                    "seconds": {name: total / calls for name, total in times.items()},
                }


def _repeat(method: Callable[[np.ndarray], object], rows: np.ndarray, calls: int) -> None:
    for _ in range(calls):
        method(rows)
