"""What a run finds on its test rows: scores, how they vary in time, and its predictions."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbn.data.dataset import Dataset, RowNumbers

from .class_scores import confidence_of, scored
from .metrics import METRICS
from .run import Record

COURSE = "predictions/{id}.npz"

_STRETCHES = 8
_MOST_DRAWN, _MOST_SERIES = 1500, 4


def tested(
    model: Any, X: NDArray[Any], rows: RowNumbers, data: Dataset
) -> tuple[Record, NDArray[Any]]:
    """The scores and the predictions. Ordered rows are also scored without each of 8 stretches."""
    truth, predicted = data.y[rows], data.answers(rows, model.predict(X))
    confidence = None if data.is_regression else confidence_of(model, X, 1 + int(data.y.max()))

    def on(some: Any) -> Record:
        own = None if confidence is None else confidence[some]
        return scored(model, truth[some], predicted[some], own, data)

    found = on(slice(None))
    if data.times is not None and len(rows) > 1:
        order = np.argsort(data.times[rows], kind="stable")
        stretches = np.array_split(order, min(_STRETCHES, len(rows)))
        each = [on(np.delete(np.arange(len(rows)), stretch)) for stretch in stretches]
        found["jackknife"] = {name: [s[name] for s in each] for name in METRICS if name in found}
    return found, predicted


def course_file(rows: RowNumbers, predicted: NDArray[Any], data: Dataset) -> dict[str, bytes]:
    """For the report to draw: the latest test rows of the first few series."""
    if not (course := data.course(rows)):
        return {}
    names = list(dict.fromkeys(course.series))[:_MOST_SERIES]
    order = np.argsort(course.times, kind="stable")
    shown = np.concatenate(
        [order[course.series[order] == name][-_MOST_DRAWN // len(names) :] for name in names]
    )
    arrays: dict[str, Any] = {**course._asdict(), "truth": data.y[rows], "predicted": predicted}
    np.savez_compressed(file := io.BytesIO(), **{k: v[shown] for k, v in arrays.items()})
    return {COURSE: file.getvalue()}
