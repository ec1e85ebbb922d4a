"""Choosing the first layer's kind of units, and the scaling that suits them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbn.backends.checked import require_finite
from dbn.backends.rows import Rows, Scaling
from dbn.errors import RowError

from .suitability import ROUNDING

_VALUES_AT_ONCE = 2**19
_VERY_WIDE = 100_000  # features, as from hashing; those that never vary then get no weights


class Ranges(NamedTuple):
    low: NDArray[np.float64]
    high: NDArray[np.float64]


def choose_units(X: Any, ranges: Ranges, are_drawn: bool = False) -> str:
    """Inputs that `are_drawn` as bits may be any two values, or grey levels of any shade."""
    if are_drawn and _are_levels(Rows(X), *ranges):
        return "bernoulli"
    return "bernoulli" if _are_intensities(Rows(X), *ranges) else "gaussian"


def fit_scaling(X: Any, ranges: Ranges, units: str, spread: float = 1) -> Scaling | None:
    """Stretch features to [0, 1] for Bernoulli units, and standardise them for Gaussian ones."""
    (low, high), columns = ranges, None
    if len(low) > _VERY_WIDE and (high > low).any():
        columns = np.flatnonzero(high > low)
        low, high = low[columns], high[columns]
    stretching = Scaling(low, _inverse(high - low), columns)
    if units == "bernoulli":
        is_needless = columns is None and _is_unit_range(low.min(), high.max())
        return None if is_needless else stretching
    # Sums of values stretched to [0, 1] neither overflow nor cancel.
    rows, sums = Rows(X, stretching), np.zeros((2, len(low)))
    for chunk in rows.chunks():
        block = (np.ascontiguousarray(rows.unscaled(chunk)) - low) * stretching.factor
        sums += block.sum(axis=0), np.square(block).sum(axis=0)
    mean, mean_square = sums / len(rows)
    deviation = np.sqrt(np.maximum(0, mean_square - mean**2))
    if spread != 1:
        # Only a feature with two values has a mean square that equals its mean. Standardised, a
        # rare category would outweigh every measurement.
        deviation = np.where(mean - mean_square < 1e-9, 0.5, deviation) / spread
    return Scaling(low + mean * (high - low), _inverse(deviation * (high - low)), columns)


def unscaled(values: NDArray[Any], scaling: Scaling | None, n_features: int) -> NDArray[np.float64]:
    """Columns that the scaling leaves out come back as zeros, and codes as the likeliest."""
    if scaling is None:
        return values.astype(float)
    if scaling.is_one_hot:
        spans = np.split(values, np.flatnonzero(scaling.low == 0)[1:], axis=1)
        return np.column_stack([span.argmax(axis=1) for span in spans]).astype(float)
    require_finite([scaling.low, scaling.factor])
    values = values * _inverse(scaling.factor) + scaling.low
    if scaling.columns is None:
        return values
    result = np.zeros((len(values), n_features))
    result[:, scaling.columns] = values
    return result


def count_categories(X: Any) -> NDArray[np.intp]:
    return ranges_of(X).high.astype(np.intp) + 1


def ranges_of(X: Any) -> Ranges:
    low, high = np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf)
    # SciPy copies a sparse matrix to find its columns' ends, so it gets a part at a time.
    step = 1 + X.shape[0] * _VALUES_AT_ONCE // (X.nnz + 1) if sparse.issparse(X) else X.shape[0]
    for start in range(0, X.shape[0], step):
        part = X[start : start + step]
        ends = (part.min(axis=0), part.max(axis=0))
        least, most = (np.ravel(end.toarray() if sparse.issparse(end) else end) for end in ends)
        low, high = np.minimum(low, least), np.maximum(high, most)
    with np.errstate(over="ignore"):
        if not (is_finite := np.isfinite(high - low)).all():
            raise RowError(int(abs(X[:, [is_finite.argmin()]]).argmax()))
    return Ranges(low, high)


def _is_unit_range(low: float, high: float) -> bool:
    return bool(low >= -ROUNDING and high <= 1 + ROUNDING)


def _are_intensities(rows: Rows, low: NDArray[np.float64], high: NDArray[np.float64]) -> bool:
    """Like pixels or bits: most features span one range, from exactly 0, and lie near its ends."""
    varies = high > low
    if low.min() < 0 or not varies.any():
        return False
    spans_the_range = (low == 0) & (high >= 0.9 * high.max())
    if 2 * spans_the_range.sum() < varies.sum():
        return False
    sample = rows.unscaled(next(rows.chunks()))[:, varies]
    is_near_an_end = np.abs(sample / high.max() - 0.5) > 0.4
    return bool(np.mean(sample == 0) > 0.1 and is_near_an_end.mean() > 0.75)


def _are_levels(rows: Rows, low: NDArray[np.float64], high: NDArray[np.float64]) -> bool:
    """Most values lie at an end of their feature's range."""
    sample = rows.unscaled(next(rows.chunks()))
    return bool(np.mean((sample == low) | (sample == high)) > 0.5)


def _inverse(spread: NDArray[np.float64]) -> NDArray[np.float64]:
    """0 for a constant feature: nothing is learned of it, so later values must not get through."""
    return np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-300)
