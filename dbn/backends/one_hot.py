"""A table's codes as units, with a span of them for each column."""

import numpy as np
from numpy.typing import NDArray

from .interface import Codes, Mask
from .rows import Floats


class OneHot:
    def __init__(self, widths: NDArray[np.intp], shares: Floats) -> None:
        self.widths, self.starts, self.shares = widths, np.cumsum(widths) - widths, shares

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
