"""Paired differences over seeds or folds, judged with Holm's correction over a table."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from scipy.special import stdtr, stdtrit

_CONFIDENCE = 0.95
# Real differences are not quite normal, so a test at 5% errs more often than that.
# docs/results/verdicts.md has the measurements.
_LEVEL = 0.045
FEWEST_PAIRS = 4  # for a clear verdict

Key = TypeVar("Key")


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class Gain:
    """As the metric is shown, and positive if the change helps. One seed gives a mean."""

    mean: float
    low: float | None = None
    high: float | None = None
    verdict: str | None = None
    n_pairs: int = 1
    is_by_folds: bool = False
    is_over_time: bool = False  # every seed was tested on the same later rows

    @property
    def has_too_few(self) -> bool:
        return self.n_pairs < FEWEST_PAIRS

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


def t_interval(
    values: Sequence[float],
    resolution: float = 0,
    n_folds: int = 0,
    jackknife: Sequence[float] = (),
) -> Estimate:
    """The mean of two or more values. `resolution` is the smallest step that they can take.

    Folds share training rows, so their variance is corrected by the ratio of test rows to
    training rows (Nadeau & Bengio 2003). Seeds that share their test rows share that luck too.
    The `jackknife` measures it: the mean without each stretch of those rows.
    """
    mean, n = statistics.mean(values), len(values)
    deviation = statistics.stdev(values)
    if deviation < resolution * 1e-9:
        # Equal counts of test rows are a coincidence, not certainty.
        deviation = resolution
    error = deviation * math.sqrt(1 / n + (1 / (n_folds - 1) if n_folds else 0))
    freedom = n - 1.0
    if (k := len(jackknife)) > 1:
        own, shared = error**2, (k - 1) * statistics.pvariance(jackknife)
        error = math.sqrt(own + shared)
        freedom = 1 / (
            (own / error**2) ** 2 / freedom + (shared / error**2) ** 2 / (k - 1)
        )  # Welch
    margin = float(stdtrit(freedom, (1 + _CONFIDENCE) / 2)) * error
    p_value = 2 * float(stdtr(freedom, -abs(mean) / error))
    return Estimate(mean, mean - margin, mean + margin, p_value)


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which are significant: the smallest against level/m, the next against level/(m-1), …"""
    significant = [False] * len(p_values)
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] > _LEVEL / (len(p_values) - rank):
            break
        significant[index] = True
    return significant


def judged(
    differences: Mapping[Key, Sequence[float]],
    one_row: Mapping[Key, float],
    n_folds: int = 0,
    jackknives: Mapping[Key, Sequence[float]] = {},
) -> dict[Key, Gain]:
    """From each cell's paired differences, and what one test row is worth there."""
    result = {cell: Gain(statistics.mean(values)) for cell, values in differences.items()}
    estimates = {
        cell: t_interval(values, one_row[cell], n_folds, jackknives.get(cell, ()))
        for cell, values in differences.items()
        if len(values) > 1
    }
    significant = holm([estimate.p_value for estimate in estimates.values()])
    for (cell, (mean, low, high, _)), is_clear in zip(estimates.items(), significant, strict=True):
        n_pairs, verdict = len(differences[cell]), "unclear"
        if is_clear and n_pairs >= FEWEST_PAIRS:
            verdict = "helps" if mean > 0 else "hurts"
        result[cell] = Gain(mean, low, high, verdict, n_pairs, bool(n_folds), cell in jackknives)
    return result
