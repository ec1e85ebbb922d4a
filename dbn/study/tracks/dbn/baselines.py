"""scikit-learn's models on the same rows as a DBN."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_limits

from dbn import progress
from dbn.data.dataset import Dataset
from dbn.study.metrics import scores
from dbn.study.run import Record, Result, SplitRun, Step

_NEIGHBOURS = 7


def with_baselines(runs: Sequence[SplitRun], data: Dataset) -> Sequence[SplitRun]:
    models = ("SVR", "MLP") if data.is_regression else ("SVC", "MLP", "label spreading")
    shared = [{field.name: getattr(run, field.name) for field in fields(SplitRun)} for run in runs]
    return [*runs, *dict.fromkeys(BaselineRun(model=m, **rows) for m in models for rows in shared)]


@dataclass(frozen=True, kw_only=True)
class BaselineRun(SplitRun):
    model: str

    def describe(self, data: Dataset) -> Record:
        not_a_dbn = dict.fromkeys(["layers", "alpha", "recipe"])
        return {**super().describe(data), "model": self.model, **not_a_dbn}

    def steps(self, data: Dataset) -> list[Step]:
        counts = tuple(map(len, self.rows(data)))
        rows = (self.dataset, self.seed, self.stratify, self.split.test, counts)
        return [
            Step((self.model, rows), self.evaluate, self._work(data), 8 * len(data.X) * data.width)
        ]

    def evaluate(self, data: Dataset, nothing: None, n_threads: int) -> Result:
        # Both settings are the process's, so they cannot be undone while other runs go on.
        threadpool_limits(1)  # BLAS rounds differently on more threads
        warnings.simplefilter("ignore", ConvergenceWarning)
        start, split, rows = time.perf_counter(), self.rows(data), self._training_rows(data)
        y = np.full(len(rows), -1, float if data.is_regression else int)
        y[: len(split.supervised)] = data.y[split.supervised]
        X, X_test, X_scaling = (
            data.dense_features(which, split.for_preprocessing)
            for which in (rows, split.test, split.for_preprocessing)
        )
        if data.largest is None:
            X, X_test = map(StandardScaler().fit(X_scaling).transform, (X, X_test))
        else:
            X, X_test = X / np.float32(data.largest), X_test / np.float32(data.largest)
        model = self._estimator(len(rows), data.is_regression).fit(X, y)
        with np.errstate(invalid="ignore"):  # 0/0 for a row that no label has spread to
            found = scores(data.y[split.test], model.predict(X_test), data.is_regression)
        progress.report(self._work(data))
        return Result({**found, "seconds": round(time.perf_counter() - start, 3)}, {})

    def _estimator(self, n_rows: int, is_regression: bool) -> Any:
        if self.model == "label spreading":
            return LabelSpreading("knn", n_neighbors=min(_NEIGHBOURS, n_rows), alpha=0.8)
        if self.model == "MLP":
            kind = MLPRegressor if is_regression else MLPClassifier
            model = kind(max_iter=1000, random_state=self.seed % 2**32)
        else:
            model = SVR() if is_regression else SVC(C=10)
        return (
            TransformedTargetRegressor(model, transformer=StandardScaler())
            if is_regression
            else model
        )

    def _training_rows(self, data: Dataset) -> np.ndarray:
        split = self.rows(data)
        return split.for_self_training if self.model == "label spreading" else split.supervised

    def _work(self, data: Dataset) -> float:
        """A rough guess, for the progress bar."""
        n_rows, n_features = len(self._training_rows(data)), data.width
        return n_rows * (n_features + 100.0) * (2e5 if self.model == "MLP" else 2 * n_rows)
