"""One cell says what another is: a town its state, or a rented home that it has no mortgage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbn.backends.interface import Doubles, Mask
from dbn.data.columns.kinds import CategoryColumn, Column, NumberColumn
from dbn.io.model_files import storable

from .rule import FEWEST_ROWS, Rule, log_chance, spelt

_FEW_VALUES = 16  # up to which a number can be a cause by each of them
_NO_ACCIDENT, _NO_ACCIDENT_OF_MANY = -14.0, -21.0  # logarithms of chances
_MOST_CAUSES = 3  # of one column's empty cells


@storable()
@dataclass(frozen=True)
class Lookup(Rule):
    """Where the cause has one of the `keys`, the column has that key's result."""

    cause: int
    column: int
    keys: Doubles  # the commonest first
    results: Doubles
    otherwise: float  # the commonest value of the cause that is no key; NaN if all are

    @property
    def columns(self) -> list[int]:
        return [self.column, self.cause]

    def is_broken(self, values: Doubles) -> Mask:
        return abs(self._wanted(values) - values[:, self.column]) > 0

    def deduce(self, values: Doubles, slack: Doubles, units: Sequence[Any]) -> None:
        rows = np.isnan(values[:, self.column])
        values[rows, self.column] = self._wanted(values[rows])

    def mend(self, values: Doubles, is_free: Mask, units: Sequence[Any], attempt: int) -> None:
        follows, gives_way = is_free[:, self.columns].T & self.is_broken(values)
        follows &= ~(gives_way & (attempt % 3 == 2))
        values[follows, self.column] = self._wanted(values[follows])
        found = _looked_up(values[:, self.column], self.results, self.keys)
        found[np.isnan(found)] = self.otherwise
        rows = gives_way & ~follows & ~np.isnan(found)
        values[rows, self.cause] = found[rows]

    def describe(self, schema: Sequence[Column]) -> str:
        cause, column = schema[self.cause], schema[self.column]
        if np.isnan(self.otherwise):
            return f"{cause.name} determines {column.name}"
        if len(set(self.results)) > 1:
            return f"{cause.name} determines {column.name} when it is {spelt(cause, self.keys)}"
        result = spelt(column, self.results[:1])
        return f"{column.name} is {result} when {cause.name} is {spelt(cause, self.keys)}"

    def _wanted(self, values: Doubles) -> Doubles:
        return _looked_up(values[:, self.cause], self.keys, self.results)


@storable()
@dataclass(frozen=True)
class Absence(Rule):
    """The column is empty where the cause has one of the `keys`, or is at most the only key."""

    cause: int
    column: int
    keys: Doubles
    is_a_threshold: bool
    is_exact: bool  # the column is empty nowhere else
    otherwise: float  # a usual value of the cause, at which the column is not empty

    @property
    def columns(self) -> list[int]:
        return [self.column, self.cause]

    def applies(self, values: Doubles) -> Mask:
        causes = values[:, self.cause]
        return causes <= self.keys[0] if self.is_a_threshold else np.isin(causes, self.keys)

    def is_broken(self, values: Doubles) -> Mask:
        is_empty, applies = np.isnan(values[:, self.column]), self.applies(values)
        is_lacking = self.is_exact & is_empty & ~applies & ~np.isnan(values[:, self.cause])
        return (applies & ~is_empty) | is_lacking

    def read_emptiness(self, values: Doubles) -> None:
        """Where no other cause has an empty cell, that tells a missing cause."""
        if self.is_exact and len(self.keys) == 1 and not self.is_a_threshold:
            is_told = np.isnan(values[:, self.columns]).all(axis=1) & ~np.isnan(values).all(axis=1)
            values[is_told, self.cause] = self.keys[0]

    def mend(self, values: Doubles, is_free: Mask, units: Sequence[Any], attempt: int) -> None:
        """Free cells are emptied only once all other rules are kept."""
        rows = self.applies(values) & ~is_free[:, self.column] & is_free[:, self.cause]
        values[rows, self.cause] = self.otherwise

    def describe(self, schema: Sequence[Column]) -> str:
        cause, when = schema[self.cause], "exactly when" if self.is_exact else "when"
        keys = "at most " * self.is_a_threshold + spelt(cause, self.keys)
        return f"{schema[self.column].name} is empty {when} {cause.name} is {keys}"


def find_lookups(values: Doubles, schema: Sequence[Column]) -> Iterator[Lookup]:
    said = dict[tuple[int, int], bool]()
    for cause, keys, order, starts in _causes(values, schema):
        rows = values[order]
        lowest, highest = np.fmin.reduceat(rows, starts), np.fmax.reduceat(rows, starts)
        counts = np.add.reduceat(~np.isnan(rows), starts)
        is_fixed, sizes = lowest == highest, np.diff([*starts, len(rows)])
        is_whole = (is_fixed | (counts == 0)).all(axis=0) & (len(keys) > 1)
        for j in np.flatnonzero(
            is_whole | (is_fixed & (counts >= FEWEST_ROWS)).any(axis=0)
        ).tolist():
            fixed, n = is_fixed[:, j], counts[:, j]
            if j == cause or ((j, cause) in said and (len(keys) == 2 or said[j, cause])):
                continue
            # Among the rows that have both cells: an empty cause may say something by itself.
            distinct, n_each = _n_alike(values[~np.isnan(values[:, cause]), j])
            if len(distinct) < 2:
                continue
            n_alike = np.maximum(n, np.nan_to_num(_looked_up(lowest[:, j], distinct, n_each)))
            by_chance = (n - 1)[fixed] @ np.log(n_alike[fixed] / n_each.sum())
            if not (is_whole[j] and by_chance < _NO_ACCIDENT_OF_MANY and n.sum() >= 2 * len(keys)):
                is_sure = log_chance(n, n_alike, n_each.sum()) < _NO_ACCIDENT_OF_MANY
                fixed = fixed & is_sure & (n >= FEWEST_ROWS)
            if fixed.any():
                said[cause, j] = fixed.all()
                chosen = [k for k in np.argsort(-sizes, kind="stable") if fixed[k]]
                free = values[~np.isin(values[:, cause], keys[fixed]), cause]
                yield Lookup(cause, j, keys[chosen], lowest[chosen, j], _commonest(free))


def find_absences(values: Doubles, schema: Sequence[Column]) -> Iterator[Absence]:
    is_empty, causes = np.isnan(values), list(_causes(values, schema))
    counted = [i for i, c in enumerate(schema) if isinstance(c, NumberColumn)]
    counted = [i for i in counted if not np.nansum(values[:, i] % 1) and _recurs(values[:, i])]
    for j in np.flatnonzero(is_empty.sum(axis=0) >= 5).tolist():
        is_open = np.ones(len(values), bool)
        for _ in range(_MOST_CAUSES):
            found = [_by_keys(values, j, is_open, *cause) for cause in causes if cause[0] != j]
            found += [_by_threshold(values, j, is_open, i) for i in counted if i != j]
            chance, rule = min(found, key=lambda pair: pair[0], default=(0, None))
            if rule is None or chance > _NO_ACCIDENT:
                break
            is_open &= ~rule.applies(values)
            yield rule


def _by_keys(
    values: Doubles, j: int, is_open: Mask, cause: int, keys: Doubles, order: Any, starts: Any
) -> tuple[float, Absence | None]:
    is_empty = np.isnan(values[order, j])
    is_key = np.logical_and.reduceat(is_empty, starts)
    if not is_key.any() or is_key.all():
        return 0, None
    counts, n_empty = np.add.reduceat(is_open[order], starts), (is_empty & is_open[order]).sum()
    is_exact = bool(is_empty.sum() == np.diff([*starts, len(order)])[is_key].sum())
    if not is_exact:
        is_key &= log_chance(counts * is_key, n_empty, counts.sum()) < _NO_ACCIDENT
    chance = log_chance(counts[is_key].sum(), n_empty, counts.sum()) + np.log(2) * (len(keys) - 2)
    otherwise = _commonest(values[~np.isnan(values[:, j]), cause])
    return chance, Absence(cause, j, keys[is_key], False, is_exact, otherwise)


def _by_threshold(
    values: Doubles, j: int, is_open: Mask, cause: int
) -> tuple[float, Absence | None]:
    """As for a child's wage. Above a threshold, empty cells are rather the ones to be filled."""
    is_empty, causes = np.isnan(values[:, j]), values[:, cause]
    is_known = ~np.isnan(causes)
    present = causes[is_known & ~is_empty]
    if not len(present) or not (is_below := causes < present.min()).any():
        return 0, None
    n_empty, n_rows = (is_empty & is_known & is_open).sum(), (is_known & is_open).sum()
    is_exact = bool(is_below.sum() == (is_empty & is_known).sum())
    keys, otherwise = causes[is_below].max(keepdims=True), np.sort(present)[len(present) // 2]
    chance = log_chance((is_below & is_open).sum(), n_empty, n_rows) + 0.1  # keys read better
    return chance, Absence(cause, j, keys, True, is_exact, float(otherwise))


def _causes(values: Doubles, schema: Sequence[Column]) -> Iterator[tuple[int, Doubles, Any, Any]]:
    """A column, its keys, the rows that have one in their order, and where each key starts."""
    for i, (column, own) in enumerate(zip(schema, values.T, strict=True)):
        keys, counts = _n_alike(own)
        if isinstance(column, NumberColumn) and len(keys) > _FEW_VALUES:
            keys, counts = keys[keys == 0], counts[keys == 0]
        if len(keys) and isinstance(column, NumberColumn | CategoryColumn):
            rows = np.flatnonzero(np.isin(own, keys))
            yield i, keys, rows[np.argsort(own[rows], kind="stable")], counts.cumsum() - counts


def _looked_up(given: Doubles, keys: Doubles, results: Doubles) -> Doubles:
    """By the first equal key, and NaN where there is none."""
    distinct, firsts = np.unique(keys, return_index=True)
    places = np.searchsorted(distinct, given).clip(max=len(distinct) - 1)
    return np.where(distinct[places] == given, results[firsts[places]], np.nan)


def _n_alike(numbers: Doubles) -> tuple[Doubles, Any]:
    return np.unique(numbers[~np.isnan(numbers)], return_counts=True)


def _commonest(numbers: Doubles) -> float:
    distinct, counts = _n_alike(numbers)
    return float(distinct[counts.argmax()]) if len(counts) else np.nan


def _recurs(numbers: Doubles) -> bool:
    """As ages do, in no order. A count of years or steps is in order."""
    known = numbers[~np.isnan(numbers)]
    return 1.2 * len(np.unique(known)) < len(known) and bool((np.diff(known) < 0).any())
