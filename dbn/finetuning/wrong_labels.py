"""A cheap sign that many labels are wrong, for images, whose penalty is otherwise not searched."""

import numpy as np

from .held_out import Examples, spaced

_MOST_ROWS = 1000
_FEWEST_ROWS, _FEWEST_FOR_A_CLASS = 200, 20  # among fewer, even the nearest rows are unlike
_CLOSEST_SHARE = 0.25
_MOST_CLASHES = 0.15  # clean digits have up to 0.1, and with a tenth of wrong labels about 0.2


def labels_clash(examples: Examples, n_classes: int) -> bool:
    """Whether the rows that are most alike often differ in class."""
    rows, (labels, _), _ = examples.select(spaced(examples, _MOST_ROWS))
    if len(rows) < max(_FEWEST_ROWS, _FEWEST_FOR_A_CLASS * n_classes):
        return False
    X = rows.take(slice(None))
    products = X @ X.T
    distances = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    np.fill_diagonal(distances, np.inf)
    closest = distances.min(axis=1).argsort()[: round(_CLOSEST_SHARE * len(X))]
    return bool(
        np.mean(labels[closest] != labels[distances[closest].argmin(axis=1)]) > _MOST_CLASHES
    )
