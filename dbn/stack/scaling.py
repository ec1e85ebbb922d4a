"""Choosing the first layer's kind of units, and the scaling that suits them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbn.backends.rows import Rows, Scaling
from dbn.ranges import Ranges, inverse, ranges_of
from dbn.rbm.suitability import ROUNDING

from .tails import tails_of

_LINEAR_SPREAD = 1 + 1e-9  # at exactly 1, rare categories would be standardised too
_VERY_WIDE = 100_000  # features, as from hashing; those that never vary then get no weights


def choose_units(X: Any, ranges: Ranges, are_drawn: bool = False) -> str:
    """Inputs that `are_drawn` as bits may be any two values, or grey levels of any shade."""
    if are_drawn and _are_levels(Rows(X), *ranges):
        return "bernoulli"
    return "bernoulli" if _are_intensities(Rows(X), *ranges) else "gaussian"


def fit_scaling(
    X: Any, ranges: Ranges, units: str, spread: float = 1, is_robust: bool = False
) -> Scaling | None:
    """Stretch features to [0, 1] for Bernoulli units, and standardise them for Gaussian ones."""
    (low, high), columns = ranges, None
    if len(low) > _VERY_WIDE and (high > low).any():
        columns = np.flatnonzero(high > low)
        low, high = low[columns], high[columns]
    if units == "bernoulli":
        is_needless = columns is None and _is_unit_range(low.min(), high.max())
        return None if is_needless else Scaling(low, inverse(high - low), columns)
    if not is_robust or columns is not None:
        return _standardising(X, Ranges(low, high), columns, spread)
    tails = tails_of(X)
    return tails.bent(_standardising(X, ranges, None, spread, tails.fences), spread, False)


def linear_scaling(labelled: Rows, is_robust: bool) -> Scaling:
    """For the linear path. It gets a long-tailed column twice: as it is, and bent."""
    X = labelled.source if labelled.subset is None else labelled.source[labelled.subset]
    ranges = ranges_of(X)
    if not is_robust or X.shape[1] > _VERY_WIDE:
        scaling = fit_scaling(X, ranges, "gaussian", _LINEAR_SPREAD)
        assert scaling
        return scaling
    tails = tails_of(X)
    plain = _standardising(X, ranges, None, _LINEAR_SPREAD, tails.fences)
    return tails.bent(plain, _LINEAR_SPREAD, True)


def standardising_tame(X: Any, ranges: Ranges, is_robust: bool) -> Scaling:
    """Affine for every column, but with fences against wild cells."""
    fences = tails_of(X).fences if is_robust and X.shape[1] <= _VERY_WIDE else None
    return _standardising(X, ranges, None, _LINEAR_SPREAD, fences)


def _standardising(
    X: Any, ranges: Ranges, columns: Any, spread: float, fences: Any = None
) -> Scaling:
    low, high = ranges if fences is None else np.clip(ranges, *fences)
    # Sums of values stretched to [0, 1] neither overflow nor cancel.
    stretching, sums = Scaling(low, inverse(high - low), columns), np.zeros((2, len(low)))
    for chunk in (rows := Rows(X, stretching)).chunks():
        block = np.ascontiguousarray(rows.unscaled(chunk))
        block = ((block if fences is None else block.clip(low, high)) - low) * stretching.factor
        sums += block.sum(axis=0), np.square(block).sum(axis=0)
    mean, mean_square = sums / len(rows)
    deviation = np.sqrt(np.maximum(0, mean_square - mean**2))
    if spread != 1:
        # Only a feature with two values has a mean square that equals its mean. Standardised, a
        # rare category would outweigh every measurement.
        deviation = np.where(mean - mean_square < 1e-9, 0.5, deviation) / spread
    scaling = Scaling(low + mean * (high - low), inverse(deviation * (high - low)), columns)
    return scaling if fences is None else scaling.fenced(fences)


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
    """Most values lie at an end of their feature's range, and not only thanks to one-hot codes."""
    sample = rows.unscaled(next(rows.chunks()))
    is_at_an_end = (sample == low) | (sample == high)
    have_shades = ~is_at_an_end.all(axis=0)
    return not have_shades.any() or bool(is_at_an_end[:, have_shades].mean() > 0.5)
