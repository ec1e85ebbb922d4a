"""A classifier's scores beyond its share of right answers: by class, and from its confidence."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbn.data.dataset import Dataset

from .metrics import ClassCounts, mean_of_defined, scores
from .run import Record

_LEAST_PROBABILITY = 1e-15  # keeps the loss finite for a class that a model rules out


def scored(
    model: Any, truth: NDArray[Any], predicted: NDArray[Any], confidence: Any, data: Dataset
) -> Record:
    """All of a run's scores. A regression has no `confidence`."""
    found = scores(truth, predicted, data.is_regression)
    if data.is_regression:
        return found
    counts = np.bincount(data.y)
    names = data.class_names or map(str, range(len(counts)))
    matrix = np.zeros((len(counts), len(counts)), int)
    np.add.at(matrix, (truth, predicted), 1)
    ranked = (_ranking_scores(truth == label, column) for label, column in enumerate(confidence.T))
    aucs, precisions = map(list, zip(*ranked, strict=True))
    # Of two classes the rarer is the one to find, and on a tie the second.
    sought = [precisions[int(counts[1] <= counts[0])]] if len(counts) == 2 else precisions
    per_class = ClassCounts.of(matrix).by_class()
    return found | {
        "auc": mean_of_defined(aucs),
        "average_precision": mean_of_defined(sought),
        "log_loss": log_loss(truth, confidence) if hasattr(model, "predict_proba") else None,
        "classes": list(names),
        "confusion_matrix": matrix.tolist(),
        "per_class": per_class | {"auc": aucs, "average_precision": precisions},
    }


def log_loss(truth: NDArray[Any], probabilities: NDArray[Any]) -> float:
    of_truth = probabilities[np.arange(len(truth)), truth]
    return float(-np.log(of_truth.clip(_LEAST_PROBABILITY)).mean())


def confidence_of(model: Any, X: NDArray[Any], n_classes: int) -> NDArray[Any]:
    """Probabilities, or an SVC's margins, for every class, also those that it never saw."""
    if hasattr(model, "predict_proba"):
        # Label spreading gives NaN for a row that no label has reached.
        known = np.nan_to_num(model.predict_proba(X), nan=1 / len(model.classes_))
    else:
        known = model.decision_function(X)
        known = np.column_stack([-known, known]) if known.ndim == 1 else known
    confidence = np.zeros((X.shape[0], n_classes))
    confidence[:, model.classes_] = known
    return confidence


def _ranking_scores(is_sought: NDArray[np.bool_], confidence: NDArray[Any]) -> tuple[Any, Any]:
    """One class's AUC and average precision, from one sort.

    scikit-learn's functions give the same, but for ten classes take as long as a small run.
    """
    if is_sought.all() or not is_sought.any():
        return None, None
    _, level = np.unique(-confidence, return_inverse=True)  # ties share a threshold
    hits, misses = np.bincount(level, is_sought), np.bincount(level, ~is_sought)
    found, mistaken = hits.cumsum(), misses.cumsum()
    auc = np.sum(misses * (found - hits / 2)) / (found[-1] * mistaken[-1])
    return float(auc), float(np.sum(hits * found / (found + mistaken)) / found[-1])
