"""The scores of `dbn.study.metrics`, for rows that come in pieces and are not kept."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .metrics import METRICS, UNDEFINED_R2, ClassCounts, always_answering, scores_of_errors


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
        return self._counts().scores()

    def summary(self) -> str:
        line = _summary(self.n_rows, self.scores())
        if not self._counts().are_uneven:
            return line
        ((name, n),) = self._true.most_common(1)
        return f"{line} {always_answering(name, n / self.n_rows)}"

    def _counts(self) -> ClassCounts:
        classes, counters = self._true + self._predicted, (self._right, self._true, self._predicted)
        return ClassCounts(*(np.array([counter[c] for c in classes]) for counter in counters))


class ErrorTally:
    def __init__(self) -> None:
        self.n_rows, self._origin, self._sums = 0, 0.0, np.zeros(4)

    def add(self, truth: NDArray[Any], predicted: NDArray[Any]) -> None:
        if not self.n_rows:
            self._origin = np.median(truth)  # around which squares do not cancel
        self.n_rows += len(truth)
        shifted, errors = truth - self._origin, truth - predicted
        self._sums += [terms.sum() for terms in (shifted, shifted**2, errors**2, np.abs(errors))]

    def scores(self) -> dict[str, float | None]:
        mean, mean_square, *errors = (self._sums / self.n_rows).tolist()
        return scores_of_errors(errors[0], errors[1], variance=mean_square - mean**2)

    def summary(self) -> str:
        found = self.scores()
        return _summary(self.n_rows, found) + f" {UNDEFINED_R2}" * (found["r2"] is None)


def _summary(n_rows: int, found: dict[str, float | None]) -> str:
    shown = (
        f"{metric.title} {metric.text(metric.factor * score)}"
        for name, metric in METRICS.items()
        if (score := found.get(name)) is not None
    )
    return f"Score on {n_rows:,} rows: {', '.join(shown)}."
