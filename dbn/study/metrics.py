"""The scores of a run."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dbn.errors import InputError
from dbn.text import printable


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
    "mae": Metric("MAE", 1, ".4g", is_error=True),
}
_OTHER_NAMES = {"f1": "macro_f1", "f1_macro": "macro_f1", "balanced": "balanced_accuracy"}
_OTHER_NAMES |= {"roc_auc": "auc", "ap": "average_precision", "logloss": "log_loss"}
REGRESSION_METRICS = ("r2", "rmse", "mae")
UNDEFINED_R2 = "R² is undefined where all test rows have the same target. Test on more rows."
_UNDEFINED_RANKING = (
    "That score is undefined where all of a run's test rows have one class. Test on more rows, or "
    "on no more folds than the rarest class has rows."
)
WHY_UNDEFINED = {
    "r2": UNDEFINED_R2,
    "auc": _UNDEFINED_RANKING,
    "average_precision": _UNDEFINED_RANKING,
    "log_loss": "The SVC and persistence give no probabilities, so they have no log-loss.",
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
        errors = truth.astype(float) - predicted
        variance = float(truth.var(dtype=float)) if np.ptp(truth) else 0
        return scores_of_errors(float(np.mean(errors**2)), float(np.abs(errors).mean()), variance)
    classes, codes = np.unique([truth, predicted], return_inverse=True)
    truth, predicted = codes.reshape(2, -1)
    labels = truth[truth == predicted], truth, predicted
    return ClassCounts(*(np.bincount(part, minlength=len(classes)) for part in labels)).scores()


def scores_of_errors(mean_square: float, mean_absolute: float, variance: float) -> dict[str, Any]:
    r2 = 1 - mean_square / variance if variance > 0 else None
    return {"r2": r2, "rmse": mean_square**0.5, "mae": mean_absolute}


class ClassCounts(NamedTuple):
    """Rows, for each class."""

    right: NDArray[Any]
    true: NDArray[Any]
    predicted: NDArray[Any]

    @classmethod
    def of(cls, confusion: NDArray[Any]) -> "ClassCounts":
        """From a matrix with a row for each true class."""
        return cls(confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0))

    def by_class(self) -> dict[str, list[Any]]:
        """0 of 0 is None."""

        def shares(parts: NDArray[Any], wholes: NDArray[Any]) -> list[float | None]:
            return [float(a / b) if b else None for a, b in zip(parts, wholes, strict=True)]

        return {
            "precision": shares(self.right, self.predicted),
            "recall": shares(self.right, self.true),
            "f1": shares(2 * self.right, self.true + self.predicted),
            "support": self.true.tolist(),
        }

    def scores(self) -> dict[str, Any]:
        by_class = self.by_class()
        return {
            "accuracy": float(self.right.sum() / self.true.sum()),
            "balanced_accuracy": mean_of_defined(by_class["recall"]),
            "macro_f1": mean_of_defined(by_class["f1"]),
            "commonest_share": float(self.true.max() / self.true.sum()),
        }

    @property
    def are_uneven(self) -> bool:
        """The commonest class is ten points above an even share: 60% of two, or 20% of ten."""
        n_classes = max(2, int(np.count_nonzero(self.true)))
        return bool(10 * n_classes * self.true.max() >= (10 + n_classes) * self.true.sum())


def mean_of_defined(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None


def always_answering(commonest: str, share: float) -> str:
    return (
        f"The classes are uneven: always answering “{printable(commonest)}” has an accuracy of "
        f"{share:.2%}."
    )
