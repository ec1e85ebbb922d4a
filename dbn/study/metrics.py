"""The scores of a run. scikit-learn's module for them would add a second to every start."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Metric(NamedTuple):
    title: str
    factor: float = 100  # for display
    number_format: str = ".2f"
    is_error: bool = False  # lower is better

    @property
    def gain_title(self) -> str:
        return f"{'Fall' if self.is_error else 'Gain'} in {self.title}"


METRICS = {
    "accuracy": Metric("accuracy (%)"),
    "balanced_accuracy": Metric("balanced accuracy (%)"),
    "macro_f1": Metric("macro-F1 (%)"),
    "r2": Metric("R²", 1, ".3f"),
    "rmse": Metric("RMSE", 1, ".4g", is_error=True),
}
REGRESSION_METRICS = ("r2", "rmse")
UNDEFINED_R2 = "R² is undefined where all test rows have the same target. Test on more rows."


def metric_of(name: str) -> Metric:
    """Any other number in a record, such as a diagnosis's, is shown as it is."""
    return METRICS.get(name, Metric(name, 1, ".3g"))


def scores(truth: NDArray[Any], predicted: NDArray[Any], is_regression: bool) -> dict[str, Any]:
    """R² is None where the targets do not vary, as in a single row."""
    if is_regression:
        error, variance = float(np.mean((truth - predicted) ** 2)), float(np.var(truth))
        return {"r2": 1 - error / variance if np.ptp(truth) else None, "rmse": error**0.5}
    classes, codes = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    truth, predicted = np.split(codes, 2)
    n_true, n_predicted, n_right = (
        np.bincount(labels, minlength=len(classes))
        for labels in (truth, predicted, truth[truth == predicted])
    )
    return {
        "accuracy": float(n_right.sum() / len(truth)),
        "balanced_accuracy": float(np.mean(n_right[n_true > 0] / n_true[n_true > 0])),
        "macro_f1": float(np.mean(2 * n_right / (n_true + n_predicted))),
    }
