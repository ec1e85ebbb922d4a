"""Choosing the first layer's kind of units, and the scaling that suits them."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..backends.rows import Rows, Scaling

_ROUNDING = 1e-6  # MinMaxScaler's output may lie this far outside [0, 1]


class Ranges(NamedTuple):
    low: NDArray[np.float64]
    high: NDArray[np.float64]


def choose_units(X: Any, ranges: Ranges) -> str:
    return "bernoulli" if _are_intensities(Rows(X), *ranges) else "gaussian"


def fit_scaling(X: Any, ranges: Ranges, units: str) -> Scaling | None:
    """Stretch features to [0, 1] for Bernoulli units, and standardise them for Gaussian ones."""
    rows, (low, high) = Rows(X), ranges
    if units == "bernoulli":
        return None if _is_unit_range(low.min(), high.max()) else Scaling(low, _inverse(high - low))
    # Sums of values stretched to [0, 1] neither overflow nor cancel.
    stretch, sums = _inverse(high - low), np.zeros((2, rows.width))
    for chunk in rows.chunks():
        block = (np.ascontiguousarray(rows.unscaled(chunk)) - low) * stretch
        sums += block.sum(axis=0), np.square(block).sum(axis=0)
    mean, mean_square = sums / len(rows)
    deviation = np.sqrt(np.maximum(0, mean_square - mean**2))
    return Scaling(low + mean * (high - low), _inverse(deviation * (high - low)))


def unscaled(values: NDArray[Any], scaling: Scaling | None) -> NDArray[np.float64]:
    if scaling is None:
        return values.astype(float)
    return values * _inverse(scaling.factor) + scaling.low


def warn_unless_unit_range(X: Any) -> None:
    values = X.data if sparse.issparse(X) else X
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    if not _is_unit_range(low, high):
        warnings.warn(
            f"Bernoulli units model values within [0, 1], and these reach from {low:g} to "
            f"{high:g}. Scale them with MinMaxScaler, or standardise them and pass "
            "visible_units='gaussian'.",
            stacklevel=4,
        )


def ranges_of(X: Any) -> Ranges:
    rows = Rows(X)
    low, high = np.full(rows.width, np.inf), np.full(rows.width, -np.inf)
    for chunk in rows.chunks():
        block = rows.unscaled(chunk)
        low, high = np.minimum(low, block.min(axis=0)), np.maximum(high, block.max(axis=0))
    return Ranges(low, high)


def _is_unit_range(low: float, high: float) -> bool:
    return bool(low >= -_ROUNDING and high <= 1 + _ROUNDING)


def _are_intensities(rows: Rows, low: NDArray[np.float64], high: NDArray[np.float64]) -> bool:
    """Like pixels or bits: most features span one range, from exactly 0, and many values are 0."""
    varies = high > low
    if low.min() < 0 or not varies.any():
        return False
    spans_the_range = (low == 0) & (high >= 0.9 * high.max())
    if 2 * spans_the_range.sum() < varies.sum():
        return False
    sample = rows.unscaled(next(rows.chunks()))[:, varies]
    return bool(np.mean(sample == 0) > 0.1)


def _inverse(spread: NDArray[np.float64]) -> NDArray[np.float64]:
    """0 for a constant feature: nothing is learned of it, so later values must not get through."""
    return np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
