"""scikit-learn's classifiers on the same rows as a DBN."""

import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from .. import progress
from ..data.named import Dataset
from .runs import Record, Result, Run, Step

BASELINES = ("SVC", "MLP", "label spreading")
_NEIGHBOURS = 7


@dataclass(frozen=True, kw_only=True)
class BaselineRun(Run):
    model: str

    def describe(self, data: Dataset) -> Record:
        not_a_dbn = dict.fromkeys(["layers", "alpha", "recipe"])
        return {**super().describe(data), "model": self.model, **not_a_dbn}

    def steps(self, data: Dataset) -> list[Step]:
        sizes = self.split.sizes(data)
        n_rows = self._n_training_rows(data)
        rows = (self.dataset, self.seed, self.stratify, self.split.test, sizes.supervised, n_rows)
        return [Step((self.model, rows), self.evaluate, self._work(data), 8 * data.X.size)]

    def evaluate(self, data: Dataset, nothing: None, n_threads: int) -> Result:
        # Both settings are the process's, so they cannot be undone while other runs go on.
        threadpool_limits(1)  # BLAS rounds differently on more threads
        warnings.simplefilter("ignore", ConvergenceWarning)
        start, (labelled, unlabelled, test) = time.perf_counter(), self.rows(data)
        rows = max(labelled, unlabelled, key=len)[: self._n_training_rows(data)]
        y = np.full(len(rows), -1)
        y[: len(labelled)] = data.y[labelled]
        model = self._estimator(len(rows)).fit(data.within_unit_range(rows), y)
        with np.errstate(invalid="ignore"):  # 0/0 for a row that no label has spread to
            accuracy = float(model.score(data.within_unit_range(test), data.y[test]))
        progress.report(self._work(data))
        return Result({"accuracy": accuracy, "seconds": round(time.perf_counter() - start, 3)}, {})

    def _estimator(self, n_rows: int) -> Any:
        if self.model == "SVC":
            return SVC(C=10)
        if self.model == "MLP":
            return MLPClassifier(max_iter=1000, random_state=self.seed % 2**32)
        return LabelSpreading("knn", n_neighbors=min(_NEIGHBOURS, n_rows), alpha=0.8)

    def _n_training_rows(self, data: Dataset) -> int:
        sizes = self.split.sizes(data)
        return max(sizes[:2]) if self.model == "label spreading" else sizes.supervised

    def _work(self, data: Dataset) -> float:
        """A rough guess, for the progress bar."""
        n_rows, n_features = self._n_training_rows(data), data.X.shape[1]
        return n_rows * (n_features + 100.0) * (2e5 if self.model == "MLP" else 2 * n_rows)
