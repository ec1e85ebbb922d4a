"""One date comes before another, or one number never exceeds another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbn.backends.interface import Doubles, Mask
from dbn.data.columns.kinds import Column, NumberColumn
from dbn.io.model_files import storable

from .rule import FEWEST_ROWS, Rule

_FEWEST_CHANCES = {True: 5, False: 20}  # breaks that shuffled rows would have; True for times
_CLOSE = {True: 0.7, False: 0.3}  # the differences' deviation, over the later column's
_AT_THE_WALL, _NEAR = 0.03, 0.1  # a share of the rows, and of the usual difference
_GENTLE_ATTEMPTS = 3


@storable()
@dataclass(frozen=True)
class Order(Rule):
    first: int
    second: int
    least: float  # of the differences
    usual: float
    is_close: bool  # then the RBM gets the difference as one more column

    @property
    def columns(self) -> list[int]:
        return [self.first, self.second]

    def is_broken(self, values: Doubles) -> Mask:
        return values[:, self.first] > values[:, self.second]

    def differences(self, values: Doubles) -> Doubles:
        """Rounded, so that equal ones are equal as floats."""
        decimals = 8 - round(np.log10(self.usual or 1))
        return (values[:, self.second] - values[:, self.first]).round(decimals)

    def mend(self, values: Doubles, is_free: Mask, units: Sequence[Any], attempt: int) -> None:
        """By a reflection, since a clip would pile rows up at the border."""
        first, second = values[:, self.first], values[:, self.second]
        gaps = (first - second).clip(self.least, self.usual) * (attempt < _GENTLE_ATTEMPTS)
        is_free_first, is_free_second = is_free[:, self.columns].T & self.is_broken(values)
        if not attempt:
            both = np.flatnonzero(is_free_first & is_free_second)
            first[both], second[both] = second[both], first[both]
            is_free_first[both] = is_free_second[both] = False
            for column, cells in zip(self.columns, (first, second), strict=True):
                cells[both] = units[column].tidied(cells[both])
        moves_second = is_free_second & ~(is_free_first & bool(attempt % 2))
        moves_first = is_free_first & ~moves_second
        second[moves_second] = units[self.second].tidied(first + gaps, np.ceil)[moves_second]
        first[moves_first] = units[self.first].tidied(second - gaps, np.floor)[moves_first]

    def describe(self, schema: Sequence[Column]) -> str:
        first, second = schema[self.first], schema[self.second]
        word = "after" if first.title in ("dates", "times of day") else "above"
        return f"{first.name} is never {word} {second.name}"


def find_orders(
    values: Doubles, schema: Sequence[Column], numeric: list[int], equations: Sequence[Rule]
) -> Iterator[Order]:
    """Without those that follow from others, and with each column's predecessors first."""
    found = {}
    for i in numeric:
        never_less = ~(values[:, [i]] > values[:, numeric]).any(axis=0)
        for j in np.array(numeric)[never_less].tolist():
            is_tied = any({i, j} <= {*equation.columns} for equation in equations)
            if i != j and schema[i].title == schema[j].title and not is_tied:
                found[i, j] = _order(values, i, j, not isinstance(schema[i], NumberColumn))
    orders = {pair: order for pair, order in found.items() if order}
    depths = {j: sum(j == second for _, second in orders) for j in numeric}
    for i, j in sorted(orders, key=lambda pair: depths[pair[1]]):
        if not any((i, k) in orders and (k, j) in orders for k in numeric):
            yield orders[i, j]


def _order(values: Doubles, i: int, j: int, is_time: bool) -> Order | None:
    """Numbers on different scales are in order by accident, and then keep their distance."""
    first, second = values[~np.isnan(values[:, [i, j]]).any(axis=1)][:, [i, j]].T
    if len(gaps := second - first) < FEWEST_ROWS or not gaps.any() or len(np.unique(second)) < 3:
        return None
    n_chances = np.searchsorted(np.sort(second), first).sum() / len(gaps)
    is_close, usual = gaps.std() < _CLOSE[is_time] * second.std(), float(np.median(gaps))
    meets_a_wall = np.mean(gaps <= _NEAR * usual) >= _AT_THE_WALL
    is_clear = is_time or meets_a_wall or gaps.std() < 0.5 * min(first.std(), second.std())
    if n_chances < _FEWEST_CHANCES[is_time] or not is_clear:
        return None
    return Order(i, j, float(gaps.min()), usual, bool(is_close))
