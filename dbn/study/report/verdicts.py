"""Paired differences over seeds, judged with Holm's correction over a table."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from scipy.special import stdtr, stdtrit

_LEVEL = 0.05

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

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


def t_interval(values: Sequence[float], resolution: float = 0) -> Estimate:
    """The mean of two or more values. `resolution` is the smallest step that they can take."""
    mean, n = statistics.mean(values), len(values)
    deviation = statistics.stdev(values)
    if deviation < resolution * 1e-9:
        # Equal counts of test rows are a coincidence, not certainty.
        deviation = resolution
    error = deviation / math.sqrt(n)
    margin = float(stdtrit(n - 1, 1 - _LEVEL / 2)) * error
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
    differences: Mapping[Key, Sequence[float]], one_row: Mapping[Key, float]
) -> dict[Key, Gain]:
    """From each cell's differences by seed, and what one test row is worth there."""
    result = {cell: Gain(statistics.mean(values)) for cell, values in differences.items()}
    estimates = {
        cell: t_interval(values, one_row[cell])
        for cell, values in differences.items()
        if len(values) > 1
    }
    significant = holm([estimate.p_value for estimate in estimates.values()])
    for (cell, (mean, low, high, _)), is_clear in zip(estimates.items(), significant, strict=True):
        result[cell] = Gain(
            mean, low, high, ("helps" if mean > 0 else "hurts") if is_clear else "unclear"
        )
    return result
