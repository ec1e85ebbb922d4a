"""Which of a user's columns matter: permutation importance (Breiman 2001) on a run's test rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .class_scores import confidence_of, log_loss
from .run import Record

# The model predicts at most 50,000 rows in all, which is little beside its training.
_ALL_ROWS, _ROWS_PER_COLUMN, _MOST_SHUFFLES = 50_000, 2_000, 10
_MOST_COLUMNS, _MOST_FEATURES = 250, 5_000


def column_importance(
    model: Any, X: Any, truth: NDArray[Any], features_of: Mapping[str, Any], seed: int
) -> Record:
    """How far the log-loss, or a regression's RMSE, rises when a column is shuffled.

    `features_of` indexes each column's features. They are shuffled together, so that a category's
    one-hot code stays one. The log-loss moves where the accuracy on uneven classes would not.
    """
    if not 1 < len(features_of) <= _MOST_COLUMNS or X.shape[1] > _MOST_FEATURES or len(truth) < 2:
        return {}
    rng, budget = np.random.default_rng(seed), min(_ALL_ROWS // len(features_of), _ROWS_PER_COLUMN)
    sample = rng.permutation(len(truth))[:budget]
    n_shuffles = min(budget // len(sample), _MOST_SHUFFLES)
    donors = np.concatenate([rng.permutation(len(sample)) for _ in range(n_shuffles)])
    rows = np.tile(sample, n_shuffles)
    X, truth = X[rows].toarray() if sparse.issparse(X) else X[rows], truth[rows]

    def error() -> float:
        if not hasattr(model, "classes_"):
            return float(np.sqrt(np.mean(np.square(model.predict(X) - truth))))
        n_classes = 1 + max(truth.max(), model.classes_.max())
        return log_loss(truth, confidence_of(model, X, n_classes))

    unshuffled, rises = error(), {}
    for name, features in features_of.items():
        kept = X[:, features].copy()
        X[:, features] = kept[donors]
        rises[str(name)] = error() - unshuffled
        X[:, features] = kept
    return {"importance": rises}
