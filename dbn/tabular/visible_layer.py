"""A table's codes as a visible layer, with a span of units for each column."""

from collections.abc import Sequence

import numpy as np

from dbn.backends.interface import Doubles, Machine, Mask, RBMParameters
from dbn.backends.rows import Floats
from dbn.units import BERNOULLI, UnitLayer

from .bins import Bins, Choices, Codes


class Layout:
    def __init__(self, columns: Sequence[Bins | Choices]) -> None:
        self.columns, counts = columns, [column.counts for column in columns]
        self.widths = np.array([len(column) for column in counts])
        self.starts = np.cumsum(self.widths) - self.widths
        self.shares = np.concatenate(
            [(n + 0.5) / (n + 0.5).sum() for n in counts], dtype=np.float32
        )
        self.layer = UnitLayer.categorical(self.widths)

    def machine(self, parameters: RBMParameters) -> Machine:
        base = np.log(self.shares), np.zeros_like(parameters.hidden_bias)
        return Machine(parameters, self.layer, BERNOULLI, 1.0, base)

    def encode(self, values: Doubles) -> Codes:
        return np.column_stack([c.encode(v) for c, v in zip(self.columns, values.T, strict=True)])

    def units(self, codes: Codes) -> Floats:
        """A missing value gets its column's shares."""
        units = np.zeros((len(codes), len(self.shares)), np.float32)
        units[np.arange(len(codes))[:, None], self.starts + np.maximum(codes, 0)] = 1
        return np.where(self.spread(codes < 0), self.shares, units) if codes.min() < 0 else units

    def spread(self, of_columns: Mask) -> Mask:
        return np.repeat(of_columns, self.widths, axis=1)

    def codes(self, states: Floats) -> Codes:
        places = np.flatnonzero(states > 0.5).reshape(len(states), -1) % states.shape[1]
        return (places - self.starts).astype(np.int16)

    def split(self, values: Floats) -> list[Floats]:
        return np.split(values, self.starts[1:], axis=1)
