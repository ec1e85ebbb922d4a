"""All rules of a table: learning them, and making rows keep them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dbn.backends.interface import Doubles, Mask
from dbn.data.columns.kinds import CategoryColumn, Column
from dbn.io.model_files import storable
from dbn.tabular.bins import Bins

from .conditions import Absence, find_absences, find_lookups
from .equation_search import find_equations
from .equations import ROUNDED_ATTEMPTS, Equation
from .orders import Order, find_orders
from .rule import FEWEST_ROWS, Rule

Rows = NDArray[np.intp]

MOST_COLUMNS = 200
_MOST_ROWS, _MOST_RULES = 20_000, 300  # rows that are searched; all are checked
_ATTEMPTS = 80


@storable()
@dataclass(frozen=True)
class Rulebook:
    rules: list[Rule] = field(default_factory=list)

    @classmethod
    def learn(cls, values: Doubles, schema: Sequence[Column], with_absences: bool) -> Self:
        if len(values) < FEWEST_ROWS or len(schema) > MOST_COLUMNS:
            return cls()
        is_category = np.array([isinstance(column, CategoryColumn) for column in schema])
        sample = values[:: -(-len(values) // _MOST_ROWS)]
        sample = np.where(is_category & (sample < 0), np.nan, sample)  # unknown categories
        numeric = np.flatnonzero(~is_category & ~np.isnan(sample).all(axis=0)).tolist()
        equations = find_equations(sample, {i: Bins.fit(sample[:, i], 2) for i in numeric})
        found: list[Rule] = list(find_absences(sample, schema)) if with_absences else []
        found = [r if not r.is_broken(values).any() else _inexact(r) for r in found]
        for lookup in find_lookups(sample, schema):
            found += [lookup] * (not any({*lookup.columns} == {*e.columns} for e in equations))
        found = [
            *equations,
            *_one_close_each(find_orders(sample, schema, numeric, equations)),
            *found,
        ]
        kept = [rule for rule in found if not rule.is_broken(values).any()][:_MOST_RULES]
        return cls(sorted(kept, key=lambda rule: type(rule).__name__ != "Lookup"))

    @property
    def close_orders(self) -> list[Order]:
        return [rule for rule in self.rules if isinstance(rule, Order) and rule.is_close]

    @property
    def absences(self) -> list[Absence]:
        return [rule for rule in self.rules if isinstance(rule, Absence)]

    def broken(self, values: Doubles) -> Mask:
        """(rows, rules)"""
        found = [rule.is_broken(values) for rule in self.rules]
        return np.array(found, bool).reshape(len(found), len(values)).T

    def with_differences(self, values: Doubles) -> Doubles:
        """Bins are too coarse to tell how long after one date the next one comes."""
        return np.column_stack(
            [values, *(order.differences(values) for order in self.close_orders)]
        )

    def deduced(self, values: Doubles, units: Sequence[Any]) -> tuple[Doubles, Doubles]:
        """With each cell's slack. A rounded rule fills only what the exact ones cannot."""
        values, is_missing, slack = values.copy(), np.isnan(values), np.zeros(values.shape)
        rounded = [[rule] for rule in self.rules if _is_rounded(rule)]
        exact = [rule for rule in self.rules if not _is_rounded(rule)]

        def fills_any(rules: list[Rule]) -> bool:
            n_missing = np.isnan(values).sum()
            for rule in rules:
                rule.deduce(values, slack, units)
                for absence in self.absences:  # nothing is certain of a cell that may be empty
                    may_apply = absence.applies(values) | np.isnan(values[:, absence.cause])
                    values[may_apply & is_missing[:, absence.column], absence.column] = np.nan
            return bool(np.isnan(values).sum() < n_missing)

        while any(map(fills_any, [exact, *rounded])):
            pass
        return values, np.where(np.isnan(values), 0, slack)

    def told_by_emptiness(self, values: Doubles, units: Sequence[Any]) -> Doubles:
        """An empty cell tells its missing cause, unless the row's other cells speak against it."""
        lenient = Rulebook([_inexact(r) if isinstance(r, Absence) else r for r in self.rules])
        for absence in self.absences:
            absence.read_emptiness(told := values.copy())
            (rows,) = np.nonzero(np.isnan(values[:, absence.cause]) & absence.applies(told))
            found, slack = self.deduced(told[rows], units)
            rows = rows[~lenient.broken(np.where(slack > 0, np.nan, found)).any(axis=1)]
            values[rows] = told[rows]
        return values

    def from_differences(self, values: Doubles, is_free: Mask, units: Sequence[Any]) -> Doubles:
        """The inverse of `with_differences`. Free cells follow a known one, or else the first."""
        width = values.shape[1] - len(orders := self.close_orders)
        pairs = list(zip(orders, values[:, width:].T, strict=True))
        values, is_loose = values[:, :width].copy(), is_free[:, :width].copy()
        for order, gaps in pairs[::-1]:
            rows = is_loose[:, order.first] & ~is_loose[:, order.second]
            values[rows, order.first] = units[order.first].tidied(values[:, order.second] - gaps)[
                rows
            ]
            is_loose[rows, order.first] = False
        for order, gaps in pairs:
            rows = is_loose[:, order.second]
            values[rows, order.second] = units[order.second].tidied(values[:, order.first] + gaps)[
                rows
            ]
        return values

    def mended(self, values: Doubles, is_free: Mask, units: Sequence[Any]) -> Doubles:
        """Only free cells change, so known ones that contradict a rule go on doing so."""
        values, rows = values.copy(), np.flatnonzero(is_free.any(axis=1))
        terms = {term for rule in self.rules if isinstance(rule, Equation) for term in rule.terms}
        scales = [term for term in sorted(terms) if units[term].is_a_scale]
        for i in scales:  # a total is built of rates that exist, and not of their mean
            values[is_free[:, i], i] = units[i].nearest(values[is_free[:, i], i])
        rows = self._attempt(values, rows, is_free, units, range(ROUNDED_ATTEMPTS))
        for i in scales:
            rows = self._try_scale(values, rows, is_free, units, i)
        self._attempt(values, rows, is_free, units, range(ROUNDED_ATTEMPTS, _ATTEMPTS))
        return values

    def _try_scale(
        self, values: Doubles, rows: Rows, is_free: Mask, units: Sequence[Any], column: int
    ) -> Rows:
        """Hold a scale at each of its values, since only one may leave no remainder."""
        own, steps = rows[is_free[rows, column]], units[column].means
        nearest_first = steps[abs(values[own][:, [column]] - steps).argsort(axis=1)]
        origins = own.repeat(len(steps))
        tried, free, every = values[origins], is_free[origins], np.arange(len(origins))
        tried[:, column], free[:, column] = nearest_first.ravel(), False
        left = self._attempt(tried, every, free, units, range(ROUNDED_ATTEMPTS))
        is_good = ~np.isin(every, left)
        is_good &= ~(self.broken(tried) & [column in r.columns for r in self.rules]).any(axis=1)
        solved, firsts = np.unique(origins[is_good], return_index=True)
        values[solved] = tried[is_good][firsts]
        return np.setdiff1d(rows, solved)

    def _attempt(
        self, values: Doubles, rows: Rows, is_free: Mask, units: Sequence[Any], attempts: range
    ) -> Rows:
        """Mend these rows in place, and return those that still need it."""
        for attempt in attempts:
            if not (len(rows) and self.rules):
                break
            free = is_free[rows]
            part = np.where(is_empty := self.absent(values[rows]) & free, np.nan, values[rows])
            for rule in self.rules:
                rule.mend(part, free, units, attempt)
            values[rows] = part = np.where(is_empty, values[rows], part)
            part, is_open = (
                np.where(self.absent(part) & free, np.nan, part),
                np.zeros(len(rows), bool),
            )
            for rule in self.rules:
                is_open |= rule.is_broken(part) & free[:, rule.columns].any(axis=1)
            rows = rows[is_open]
        return rows

    def absent(self, values: Doubles) -> Mask:
        """The cells that are to be empty."""
        found = np.zeros(values.shape, bool)
        for rule in self.absences:
            found[:, rule.column] |= rule.applies(values)
        return found


def _is_rounded(rule: Rule) -> bool:
    return isinstance(rule, Equation) and rule.is_rounded


def _inexact(rule: Any) -> Rule:
    return replace(rule, is_exact=False)


def _one_close_each(orders: Any) -> list[Order]:
    """A column can follow only one other by its difference."""
    kept = list[Order]()
    for order in orders:
        is_taken = any(other.is_close and other.second == order.second for other in kept)
        kept.append(replace(order, is_close=order.is_close and not is_taken))
    return kept
