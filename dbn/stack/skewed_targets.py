"""Whether a positive, skewed target, such as a price, is better learned as its logarithm."""

from collections.abc import Callable

import numpy as np
from scipy.stats import skew

from dbn.backends.interface import Doubles

_SKEWED = 1.0
_SHIFT = 0.1  # times the median, so that zeros and tiny values do not become outliers
_CLEARLY_LESS = 0.9  # of the held-out squared error
ROOM = 3  # times the largest target: an exponential is not followed further


def log_shift(y: Doubles, held_out: Callable[[Doubles], Doubles]) -> float | None:
    """The c of log(y + c), if a linear model of that is clearly nearer to y itself.

    `held_out` predicts the targets that it is given, with NaN for rows that it does not hold out.
    """
    if y.min() < 0 or not np.ptp(y) or not skew(y) > _SKEWED:
        return None
    shift = _SHIFT * float(np.median(y[y > 0]))
    plain = held_out(y).clip(0)
    rows = ~np.isnan(plain)
    logs = held_out(np.log(y + shift))[rows].clip(max=np.log(ROOM * y.max()))
    curved = np.exp(logs) * np.mean(y[rows] + shift) / np.exp(logs).mean() - shift
    errors = [np.sum(np.square(guess - y[rows])) for guess in (plain[rows], curved)]
    return shift if errors[1] < _CLEARLY_LESS * errors[0] else None
