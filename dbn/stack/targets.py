"""A regression's target: its wild values, its floor, and whether to learn its logarithm."""

import warnings
from collections.abc import Callable

import numpy as np

from dbn.backends.interface import Doubles, Mask
from dbn.data.columns.strays import are_strays
from dbn.errors import DataWarning
from dbn.text import listed

_SKEWED = 1.0
_SHIFT = 0.1  # times the median, so that zeros and tiny values do not become outliers
_CLEARLY_LESS = 0.9  # of the held-out squared error
_FAR_LIKELIER = 0.7  # nats for each held-out row; house prices gain about 0.2
ROOM = 3  # times the largest target: an exponential is not followed further


def are_tame(y: Doubles) -> Mask:
    """One 999999 among weights would outweigh all other rows."""
    columns = y.reshape(len(y), -1)
    with np.errstate(over="ignore", invalid="ignore"):
        is_stray = np.column_stack([are_strays(column) for column in columns.T])
    if is_stray.any():
        warnings.warn(
            f"The target has {listed(f'{v:g}' for v in np.unique(columns[is_stray]))}, far from "
            "its other values, which is not learned. With robust=False (--no-robust) it is.",
            DataWarning,
            stacklevel=3,
        )
    return np.asarray(~is_stray.any(axis=1))


def floor_of(y: Doubles) -> Doubles:
    """What is never negative stays so, and what is skewed like a size stays above 0 too."""
    least, is_skewed = y.min(axis=0), np.apply_along_axis(_is_skewed, 0, y)
    return np.where(least >= 0, is_skewed * least / 2, -np.inf)


def log_shift(y: Doubles, held_out: Callable[[Doubles], Doubles]) -> float | None:
    """The c of log(y + c), if a linear model of that is clearly nearer to y, or far likelier.

    `held_out` predicts the targets that it is given, with NaN for rows that it does not hold out.
    """
    if y.min() < 0 or not _is_skewed(y):
        return None
    shift = _SHIFT * float(np.median(y[y > 0]))
    plain = held_out(y).clip(0)
    rows = ~np.isnan(plain)
    logs = held_out(np.log(y + shift))[rows].clip(max=np.log(ROOM * y.max()))
    curved = np.exp(logs) * np.mean(y[rows] + shift) / np.exp(logs).mean() - shift
    errors = [np.sum(np.square(guess - y[rows])) for guess in (plain[rows], curved)]
    # Across magnitudes a few rows decide the squared error, but not Box & Cox's likelihood.
    true_logs = np.log(y[rows] + shift)
    in_logs = np.sum(np.square(logs - true_logs)) * np.exp(2 * true_logs.mean())
    is_likelier = in_logs < np.exp(-2 * _FAR_LIKELIER) * errors[0]
    return shift if is_likelier or errors[1] < _CLEARLY_LESS * errors[0] else None


def _is_skewed(y: Doubles) -> bool:
    if not y.max() > y.min() + 1e-9 * abs(y.max()):
        return False
    centred = (scaled := y / np.abs(y).max()) - scaled.mean()  # scipy.stats is slow to import
    return bool(np.mean(centred**3) > _SKEWED * centred.std() ** 3)
