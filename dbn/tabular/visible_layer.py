"""A table's codes as a visible layer, with a span of units for each column."""

from collections.abc import Sequence

import numpy as np

from dbn.backends.interface import Codes, Doubles, Machine, RBMParameters
from dbn.backends.one_hot import OneHot
from dbn.backends.rows import Floats
from dbn.units import BERNOULLI, UnitLayer

from .bins import Bins, Choices


class Layout(OneHot):
    def __init__(self, columns: Sequence[Bins | Choices]) -> None:
        self.columns, counts = columns, [column.counts for column in columns]
        shares = np.concatenate([(n + 0.5) / (n + 0.5).sum() for n in counts], dtype=np.float32)
        super().__init__(np.array([len(column) for column in counts]), shares)
        self.layer = UnitLayer.categorical(self.widths)

    def machine(self, parameters: RBMParameters) -> Machine:
        base = np.log(self.shares), np.zeros_like(parameters.hidden_bias)
        return Machine(parameters, self.layer, BERNOULLI, 1.0, base)

    def encode(self, values: Doubles) -> Codes:
        return np.column_stack([c.encode(v) for c, v in zip(self.columns, values.T, strict=True)])

    def split(self, values: Floats) -> list[Floats]:
        return np.split(values, self.starts[1:], axis=1)
