"""The scores of `dbn.study.metrics`, for rows that come in pieces and are not kept."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray


class ClassTally:
    def __init__(self) -> None:
        self.n_rows = 0
        self._true, self._predicted, self._right = Counter[str](), Counter[str](), Counter[str]()

    def add(self, truth: NDArray[Any], predicted: NDArray[Any]) -> None:
        truth, predicted = truth.astype(str), predicted.astype(str)
        self.n_rows += len(truth)
        self._true.update(truth.tolist())
        self._predicted.update(predicted.tolist())
        self._right.update(truth[truth == predicted].tolist())

    def has_none_of(self, classes: NDArray[Any]) -> bool:
        return bool(self.n_rows) and self._true.keys().isdisjoint(classes.astype(str).tolist())

    def scores(self) -> dict[str, float | None]:
        right, either = self._right, self._true + self._predicted
        return {
            "accuracy": right.total() / self.n_rows,
            "balanced_accuracy": float(np.mean([right[c] / n for c, n in self._true.items()])),
            "macro_f1": float(np.mean([2 * right[c] / n for c, n in either.items()])),
        }


class ErrorTally:
    def __init__(self) -> None:
        self.n_rows, self._origin, self._sums = 0, 0.0, np.zeros(3)

    def add(self, truth: NDArray[Any], predicted: NDArray[Any]) -> None:
        if not self.n_rows:
            self._origin = np.median(truth)  # around which squares do not cancel
        self.n_rows += len(truth)
        shifted = truth - self._origin
        self._sums += shifted.sum(), np.square(shifted).sum(), np.square(truth - predicted).sum()

    def scores(self) -> dict[str, float | None]:
        mean, mean_square, error = (self._sums / self.n_rows).tolist()
        variance = mean_square - mean**2
        return {"r2": 1 - error / variance if variance > 0 else None, "rmse": error**0.5}
