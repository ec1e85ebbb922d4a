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

    @property
    def has_too_few(self) -> bool:
        return self.n_pairs < FEWEST_PAIRS

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


def t_interval(values: Sequence[float], resolution: float = 0, n_folds: int = 0) -> Estimate:
    """The mean of two or more values. `resolution` is the smallest step that they can take.

    Folds share training rows, so their variance is corrected by the ratio of test rows to
    training rows (Nadeau & Bengio 2003).
    """
    mean, n = statistics.mean(values), len(values)
    deviation = statistics.stdev(values)
    if deviation < resolution * 1e-9:
        # Equal counts of test rows are a coincidence, not certainty.
        deviation = resolution
    error = deviation * math.sqrt(1 / n + (1 / (n_folds - 1) if n_folds else 0))
    margin = float(stdtrit(n - 1, (1 + _CONFIDENCE) / 2)) * error
    return Estimate(mean, mean - margin, mean + margin, 2 * float(stdtr(n - 1, -abs(mean) / error)))


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which are significant: the smallest against level/m, the next against level/(m-1), …"""
    significant = [False] * len(p_values)
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] > _LEVEL / (len(p_values) - rank):
            break
        significant[index] = True
    return significant


def judged(
    differences: Mapping[Key, Sequence[float]], one_row: Mapping[Key, float], n_folds: int = 0
) -> dict[Key, Gain]:
    """From each cell's paired differences, and what one test row is worth there."""
    result = {cell: Gain(statistics.mean(values)) for cell, values in differences.items()}
    estimates = {
        cell: t_interval(values, one_row[cell], n_folds)
        for cell, values in differences.items()
        if len(values) > 1
    }
    significant = holm([estimate.p_value for estimate in estimates.values()])
    for (cell, (mean, low, high, _)), is_clear in zip(estimates.items(), significant, strict=True):
        n_pairs, verdict = len(differences[cell]), "unclear"
        if is_clear and n_pairs >= FEWEST_PAIRS:
            verdict = "helps" if mean > 0 else "hurts"
        result[cell] = Gain(mean, low, high, verdict, n_pairs, bool(n_folds))
    return result
