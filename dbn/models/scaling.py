"""Fitting the map from raw features to the [0, 1] that binary units model."""

import numpy as np

from ..backends.rows import Rows, Scaling


def fit_scaling(rows: Rows) -> Scaling | None:
    """Stretch each feature to [0, 1]. Data that lies within [0, 1] already is left alone."""
    low, high = np.full(rows.width, np.inf), np.full(rows.width, -np.inf)
    for chunk in rows.chunks():
        block = rows.unscaled(chunk)
        low, high = np.minimum(low, block.min(axis=0)), np.maximum(high, block.max(axis=0))
    if low.min() >= 0 and high.max() <= 1:
        return None
    # Nothing is learned about a constant feature, so its later values must not reach the network.
    spread = high - low
    return Scaling(low, np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0))
