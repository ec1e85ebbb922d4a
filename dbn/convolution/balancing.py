"""Scaling a layer's features, so that a classifier can learn from them with few labels."""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from dbn.backends.interface import Layer
from dbn.backends.rows import Floats
from dbn.blas import one_blas_thread
from dbn.ranges import inverse
from dbn.units import LINEAR

# Of a layer's own features together, so that each layer has the same say; and of those beside them.
_VARIANCE, _VARIANCE_BESIDE = 1000.0, 30.0
_AXES, _ROWS_FOR_AN_AXIS = 64, 8
_LEAST_GAIN = 0.15


class Flattening(NamedTuple):
    """Maps features x to gain · x - x · axes · excess."""

    axes: Floats  # (features, axes)
    excess: Floats  # (axes, features)
    gain: float

    def layers(self) -> list[Layer]:
        return [Layer(matrix, np.zeros_like(matrix[0]), LINEAR) for matrix in self[:2]]


def standardising(features: Floats, n_own: int, scales_the_others: bool) -> Floats:
    """A centre and a factor for each feature. The layer's own come first."""
    centre, variances = features.mean(axis=0, dtype=float), features.var(axis=0, dtype=float)
    variances *= variances > np.square(1e-6 * centre)  # beyond rounding
    own, others = variances[:n_own], variances[n_own:]
    # Standardised all the way, a filter that seldom responds would weigh the most.
    factor = inverse(np.sqrt((own + own.mean()) / 2 * n_own / _VARIANCE))
    if scales_the_others:
        factors = inverse(np.sqrt(others * min(1, len(others) / _VARIANCE_BESIDE)))
    else:
        centre[n_own:], factors = 0, np.ones_like(others)
    return np.array([centre, np.append(factor, factors)], np.float32)


def flattening(features: Floats) -> Flattening:
    """Shrinks the leading principal components, which would drown the rest, halfway to the last."""
    n_axes = max(1, min(_AXES, len(features) // _ROWS_FOR_AN_AXIS, features.shape[1]))
    with one_blas_thread():
        _, sizes, axes = randomized_svd(
            features, n_axes, n_iter=2, power_iteration_normalizer="LU", random_state=0
        )
    gains = np.sqrt(sizes[-1] * inverse(sizes.astype(float))).clip(_LEAST_GAIN, 1)
    left = np.square(features, dtype=float).sum() - np.sum((1 - gains**2) * sizes**2)
    gain = float(np.sqrt(_VARIANCE * len(features) / left)) if left > 0 else 1.0
    excess = gain * (1 - gains[:, None]) * axes
    return Flattening(np.ascontiguousarray(axes.T), excess.astype(np.float32), gain)


def standardising_channels(images: Floats, are_colours: bool) -> Floats:
    """A centre and a factor for each. Colours share theirs, but sensors have their own units."""
    values = images.reshape(-1, 1 if are_colours else images.shape[3])
    scaling = values.mean(axis=0, dtype=float), inverse(values.std(axis=0, dtype=float))
    return np.broadcast_to(scaling, (2, images.shape[3])).astype(np.float32)
