"""Beyond the training range an RBM knows only its last bin, so a straight line takes over."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dbn.backends.interface import Doubles
from dbn.io.model_files import storable

from .bins import Bins
from .residuals import Residuals

_MOST_ROWS = 3000
_CLEAR = 0.7  # the deviation that the line may leave, for a guess to follow it


@storable()
@dataclass(frozen=True)
class Trend:
    normal: Residuals  # of the numbers, in standard deviations from their means

    @classmethod
    def fit(cls, values: Doubles, numeric: list[tuple[int, Bins]]) -> Self:
        rows = values[:: -(-len(values) // _MOST_ROWS)]
        scaled = [(rows[:, i] - bins.mean) / bins.scale for i, bins in numeric]
        return cls(Residuals.fit(np.reshape(scaled, (len(numeric), len(rows))).T))

    def shifts(self, values: Doubles, numeric: list[tuple[int, Bins]]) -> tuple[Doubles, Doubles]:
        """How far the known numbers' excess moves each missing one: clearly, and perhaps."""
        columns, scales = [i for i, _ in numeric], [bins.scale for _, bins in numeric]
        excess = (values - within_ranges(values, numeric))[:, columns] / scales
        rows = np.flatnonzero((abs(excess) > 0).any(axis=1))
        means, deviations = self.normal.complete(excess[rows])
        clear, possible = np.zeros((2, *values.shape))
        cells = rows[:, None], columns
        possible[cells] = means * (deviations > 0) * scales
        clear[cells] = possible[cells] * (deviations < _CLEAR)
        return clear, possible


def within_ranges(values: Doubles, numeric: list[tuple[int, Bins]]) -> Doubles:
    values = values.copy()
    for i, bins in numeric:
        values[:, i] = values[:, i].clip(*bins.edges[[0, -1]])
    return values
