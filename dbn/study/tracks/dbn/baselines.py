"""scikit-learn's models on the same rows as a DBN."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from dbn import progress
from dbn.data.dataset import Dataset
from dbn.data.series.dataset import SeriesDataset
from dbn.study.run import Record, Result, SplitRun, Step
from dbn.study.testing import tested

from .baseline_models import baseline_names, estimator_for, models_named

# Rough guesses: the work of any fit, and for each of its rows and features.
_WORK = {"MLP": (1e10, 2e5), "random forest": (1e10, 3e4), "gradient boosting": (2e10, 2e5)}
_WORK |= {"logistic regression": (1e9, 2e3), "ridge regression": (1e8, 2e2)}
_WORK |= {"persistence": (1e6, 0)}


def with_baselines(runs: Sequence[SplitRun], data: Dataset, asked: object) -> Sequence[SplitRun]:
    """A forecast's score says little without that of persistence, which costs nothing."""
    is_forecast = "horizon" in data.roles
    names = baseline_names(asked or ["persistence"] * is_forecast)
    models = models_named(names, data.is_regression, is_forecast)
    names = [field.name for field in fields(SplitRun)]
    shared = dict.fromkeys(map(attrgetter(*names), runs)) if models else {}
    rows = [dict(zip(names, values, strict=True)) for values in shared]
    return [*runs, *(BaselineRun(model=m, **same) for m in models for same in rows)]


class _Persistence(NamedTuple):
    """Foresees no change. In place of features it takes the numbers of rows."""

    data: SeriesDataset

    @property
    def classes_(self) -> np.ndarray:
        return np.arange(1 + self.data.y.max())

    def predict(self, rows: np.ndarray) -> Any:
        return np.zeros(len(rows)) if self.data.is_regression else self.data.persistence(rows)

    def decision_function(self, rows: np.ndarray) -> np.ndarray:
        return (self.predict(rows)[:, None] == self.classes_).astype(float)


@dataclass(frozen=True, kw_only=True)
class BaselineRun(SplitRun):
    model: str

    def describe(self, data: Dataset) -> Record:
        not_a_dbn = dict.fromkeys(["layers", "alpha", "recipe"])
        return {**super().describe(data), "model": self.model, **not_a_dbn}

    def steps(self, data: Dataset) -> list[Step]:
        rows = self.row_order, self.sizes(data)
        return [
            Step(
                (self.model, rows, self.noise),
                self.evaluate,
                self._work(data),
                8 * data.X.shape[0] * data.width,
            )
        ]

    def evaluate(self, data: Dataset, nothing: None, n_threads: int) -> Result:
        threadpool_limits(1)  # as `Study.run` does, but OpenMP's limit is each thread's own
        from sklearn.preprocessing import StandardScaler

        start, split, rows = time.perf_counter(), self.rows(data), self._training_rows(data)
        if self.model == "persistence":
            assert isinstance(data, SeriesDataset)
            found, _ = tested(_Persistence(data), split.test, split.test, data)
            return self._result(found, start, data)
        y = np.full(len(rows), -1, float if data.is_regression else int)
        y[: len(split.supervised)] = self.targets(data)
        X, X_test, X_scaling = (
            data.dense_features(which, split.for_preprocessing)
            for which in (rows, split.test, split.for_preprocessing)
        )
        if data.largest is None:
            X, X_test = map(StandardScaler().fit(X_scaling).transform, (X, X_test))
        else:
            X, X_test = X / np.float32(data.largest), X_test / np.float32(data.largest)
        model = estimator_for(self.model, len(rows), data.is_regression, self.model_seed).fit(X, y)
        with np.errstate(invalid="ignore"):  # 0/0 for a row that no label has spread to
            found, _ = tested(model, X_test, split.test, data)
        return self._result(found, start, data)

    def _result(self, found: Record, start: float, data: Dataset) -> Result:
        progress.report(self._work(data))
        return Result({**found, "seconds": round(time.perf_counter() - start, 3)}, {})

    def _training_rows(self, data: Dataset) -> np.ndarray:
        split = self.rows(data)
        return split.for_self_training if self.model == "label spreading" else split.supervised

    def _work(self, data: Dataset) -> float:
        sizes = self.sizes(data)
        n_rows = len(self._training_rows(data)) if self.model == "label spreading" else sizes[0]
        fixed, per_cell = _WORK.get(self.model, (1e8, 2 * n_rows))
        return fixed + per_cell * n_rows * (data.width + 100.0)
