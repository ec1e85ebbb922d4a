"""Numbers that measure nothing: undeclared codes for a missing value, and wild cells."""

import re

import numpy as np

from dbn.backends.interface import Doubles, Mask

WILD = 5  # times the range of the other values

_FEWEST_ROWS, _MOST_WILD = 10, 0.02
_CODE = re.compile(r"-?(9+[0-9]?\.9+|9+[6-9]|7{3,}|8{3,}|77|88)|-[1789]|-3276[78]|32767|65535")
_EARLY_CODES = "0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01"
_LATE_CODES = "2099-12-31", "2999-12-31", "9999-01-01", "9999-12-31"
_DATE_CODES = np.array(_EARLY_CODES + _LATE_CODES, "datetime64[D]").astype(float)


def look_like_codes(numbers: Doubles, are_days: bool = False) -> Mask:
    if are_days:
        return np.isin(np.floor(numbers), _DATE_CODES)
    return np.array([bool(_CODE.fullmatch(f"{number:.15g}")) for number in numbers.tolist()], bool)


def codes_among(numbers: Doubles, are_days: bool) -> Doubles:
    """Such as -99 or 9999-12-31, where they stand apart from all other values."""
    distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    is_code = np.zeros(len(distinct), bool)
    ends = np.r_[: min(5, len(distinct)), -min(5, len(distinct)) : 0]
    is_code[ends] = look_like_codes(distinct[ends], are_days)
    rest, codes = distinct[~is_code], distinct[is_code]
    if len(rest) < 2 or counts[~is_code].sum() < _FEWEST_ROWS:
        return codes[:0]
    distances, usual_step = abs(codes - codes.clip(rest[0], rest[-1])), np.median(np.diff(rest))
    is_apart = distances > np.ptp(rest)
    if are_days:
        return codes[is_apart]
    are_prices = np.mean([f"{number:.15g}".endswith("9") for number in rest[:100]]) > 0.5
    is_the_only_negative = (rest[0] >= 0) & ((codes <= -9) | (distances > 3 * usual_step))
    is_apart &= (codes > 0) & ~are_prices | (codes < -1)
    is_the_only_negative &= (counts[is_code] >= 3) | (codes <= -97)
    return codes[is_apart | (codes < 0) & is_the_only_negative]


def are_wild(numbers: Doubles) -> Mask:
    """The few that a gap of several times the others' range cuts off."""
    ordered = np.sort(numbers[~np.isnan(numbers)])
    n_outer = max(1, int(_MOST_WILD * len(ordered)))
    low, high = n_outer, len(ordered) - 1 - n_outer
    if len(ordered) < _FEWEST_ROWS or len(np.unique(ordered[low : high + 1])) < 3:
        return np.zeros(len(numbers), bool)
    while True:
        reach = WILD * (ordered[high] - ordered[low])
        ends = np.searchsorted(ordered, [ordered[low] - reach, ordered[high] + reach]) - [0, 1]
        if ends.tolist() == [low, high]:
            return (numbers < ordered[low]) | (numbers > ordered[high])
        low, high = ends


def are_strays(numbers: Doubles) -> Mask:
    is_code = np.isin(numbers, codes_among(numbers, are_days=False))
    return is_code | are_wild(np.where(is_code, np.nan, numbers))
