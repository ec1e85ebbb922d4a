"""The weights that a user gives to rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, check_consistent_length

from .backends.rows import Floats
from .errors import InputError
from .estimator import Data

Labelled = NDArray[np.intp] | slice

_ALL = slice(None)


def row_weights(
    X: Data, sample_weight: Any, labelled: Labelled = _ALL
) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    check_consistent_length(X, weights)
    if weights.ndim != 1 or weights.min() < 0 or not weights[labelled].any():
        raise InputError("sample_weight needs a number for each row: none negative, not all zero.")
    return weights[labelled] / magnitude(weights[labelled])


def magnitude(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A power of two near each column's largest value. Dividing by it rounds nothing."""
    return np.ldexp(0.5, np.frexp(np.abs(values).max(axis=0))[1])


def normalised(weights: NDArray[np.float64] | None) -> Floats | None:
    """With a mean of 1, so that the weights' scale does not change what `l2` means."""
    if weights is None:
        return None
    weights = weights / magnitude(weights)
    return (weights / weights.mean()).astype(np.float32)
