"""A layer's maps are pooled twice: finely for the next layer, and coarsely into features."""

import numpy as np

from dbn.backends.interface import Pooling, Windows
from dbn.config.shapes import Geometry

_REACH = 0.5  # a bell's deviation, in cells of the grid


def fine(geometry: Geometry) -> Pooling:
    """Means of overlapping windows."""
    counts = geometry.outputs.height, geometry.outputs.width
    return Pooling(
        *(
            Windows(
                stride * np.arange(count, dtype=np.int32),
                np.full((count, length), 1 / length, np.float32),
            )
            for count, (length, stride) in zip(counts, geometry.pooling, strict=True)
        )
    )


def none(geometry: Geometry) -> Pooling:
    sides = (np.arange(side, dtype=np.int32) for side in geometry.maps)
    return Pooling(*(Windows(starts, np.ones((len(starts), 1), np.float32)) for starts in sides))


def coarse(geometry: Geometry) -> Pooling:
    """Under bells, so that a small shift of the image changes no feature abruptly."""
    return Pooling(*map(_bells, geometry.maps, geometry.grid))


def _bells(side: int, count: int) -> Windows:
    distances = (np.arange(side) + 0.5) * count / side - (np.arange(count)[:, None] + 0.5)
    weights = np.exp(-np.square(distances / _REACH) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    return Windows(np.zeros(count, np.int32), weights.astype(np.float32))
