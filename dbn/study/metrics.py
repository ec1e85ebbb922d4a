"""The scores of a run."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from dbn.errors import InputError


class Metric(NamedTuple):
    title: str
    factor: float = 100  # for display
    number_format: str = ".2f"
    is_error: bool = False  # lower is better

    @property
    def name(self) -> str:
        return self.title.removesuffix(" (%)")

    @property
    def sign(self) -> int:
        """Times this, higher is better."""
        return -1 if self.is_error else 1

    def text(self, value: float, sign: str = "") -> str:
        """A price is written out, and not as a power of ten."""
        is_large = self.number_format.endswith("g") and 999 < abs(value) < 1e9
        return f"{value:{sign}{'.0f' if is_large else self.number_format}}"

    @property
    def gain_title(self) -> str:
        return f"{'Fall' if self.is_error else 'Gain'} in {self.title}"


METRICS = {
    "accuracy": Metric("accuracy (%)"),
    "balanced_accuracy": Metric("balanced accuracy (%)"),
    "macro_f1": Metric("macro-F1 (%)"),
    "auc": Metric("AUC", 1, ".4f"),
    "average_precision": Metric("average precision", 1, ".4f"),
    "log_loss": Metric("log-loss", 1, ".4f", is_error=True),
    "r2": Metric("R²", 1, ".3f"),
    "rmse": Metric("RMSE", 1, ".4g", is_error=True),
}
_OTHER_NAMES = {"f1": "macro_f1", "f1_macro": "macro_f1", "balanced": "balanced_accuracy"}
_OTHER_NAMES |= {"roc_auc": "auc", "ap": "average_precision", "logloss": "log_loss"}
REGRESSION_METRICS = ("r2", "rmse")
UNDEFINED_R2 = "R² is undefined where all test rows have the same target. Test on more rows."
_UNDEFINED_RANKING = (
    "That score is undefined where all of a run's test rows have one class. Test on more rows, or "
    "on no more folds than the rarest class has rows."
)
WHY_UNDEFINED = {
    "r2": UNDEFINED_R2,
    "auc": _UNDEFINED_RANKING,
    "average_precision": _UNDEFINED_RANKING,
    "log_loss": "The SVC gives no probabilities, so it has no log-loss.",
}


def metric_of(name: str) -> Metric:
    """Any other number in a record, such as a diagnosis's, is shown as it is."""
    return METRICS.get(name, Metric(name, 1, ".3g"))


def metric_named(text: str) -> str:
    name = text.lower().replace("-", "_")
    if (name := _OTHER_NAMES.get(name, name)) not in METRICS:
        raise InputError(f"Unknown metric {text!r}. Use one of: {', '.join(METRICS)}.")
    return name


def metric_for(text: str | None, is_regression: bool) -> str:
    name = metric_named(text or ("r2" if is_regression else "accuracy"))
    if (name in REGRESSION_METRICS) != is_regression:
        *fitting, last = (key for key in METRICS if (key in REGRESSION_METRICS) == is_regression)
        names = f"{', '.join(fitting)} or {last}".replace("_", "-")
        raise InputError(f"That --metric does not suit this target. Use {names}.")
    return name


def scores(truth: NDArray[Any], predicted: NDArray[Any], is_regression: bool) -> dict[str, Any]:
    """R² is None where the targets do not vary, as in a single row."""
    if is_regression:
        r2 = float(metrics.r2_score(truth, predicted)) if np.ptp(truth) else None
        return {"r2": r2, "rmse": float(metrics.root_mean_squared_error(truth, predicted))}
    # This is the balanced accuracy, without a warning of classes that are only predicted.
    recall = metrics.recall_score(truth, predicted, labels=np.unique(truth), average="macro")
    return {
        "accuracy": float(metrics.accuracy_score(truth, predicted)),
        "balanced_accuracy": float(recall),
        "macro_f1": float(metrics.f1_score(truth, predicted, average="macro", zero_division=0)),
    }
