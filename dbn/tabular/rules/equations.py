"""A column that is a weighted sum or a product of others, exactly or up to its rounding."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from dbn.backends.interface import Doubles, Mask
from dbn.data.columns.kinds import Column
from dbn.io.model_files import storable

from .rule import Rule

_PLAIN_ATTEMPTS, _NEAR_ATTEMPTS, _IN_RANGE_ATTEMPTS, ROUNDED_ATTEMPTS = 2, 8, 30, 60
_JUMP = 0.3  # the chance that a later attempt tries another value of a scale
_OFFSETS = np.array(sorted(range(-20, 21), key=abs))  # from a count, at which factors are sought
_MARGIN = 0.1  # of a range


@storable()
@dataclass(frozen=True)
class Equation(Rule):
    """subject = constant + Σ weight · term, or constant · Π term ^ weight."""

    subject: int
    terms: list[int]
    weights: list[float]
    constant: float
    is_product: bool
    tolerance: float = 0.0
    is_rounded: bool = False

    @property
    def columns(self) -> list[int]:
        return [self.subject, *self.terms]

    def is_broken(self, values: Doubles) -> Mask:
        return abs(values[:, self.subject] - self.solved(values, self.subject)) > self.tolerance

    def solved(self, values: Doubles, column: int) -> Doubles:
        """The column's value that the others call for, and NaN if there is none."""
        weights = dict(zip(self.columns, [-1.0, *self.weights], strict=True))
        own, others = weights.pop(column), values[:, list(weights)]
        with np.errstate(all="ignore"):
            if self.is_product:
                found = (self.constant * (others ** [*weights.values()]).prod(axis=1)) ** (-1 / own)
            else:
                found = -(self.constant + (others * [*weights.values()]).sum(axis=1)) / own
        return np.where(np.isfinite(found), found, np.nan)

    def deduce(self, values: Doubles, slack: Doubles, units: Sequence[Any]) -> None:
        is_missing = np.isnan(values[:, self.columns])
        is_alone = is_missing & (is_missing.sum(axis=1, keepdims=True) == 1)
        for column, rows in zip(self.columns, is_alone.T, strict=True):
            exact, bins = self.solved(part := values[rows], column), units[column]
            part[:, column] = found = bins.tidied(exact)
            is_cut = self.is_broken(part) & (bins.decimals != 0 or column == self.subject)
            is_cut &= ~slack[rows][:, [i for i in self.columns if i != column]].any(axis=1)
            reach = self._reach(part, slack[rows], column)
            low, high = bins.tidied(exact - reach, np.ceil), bins.tidied(exact + reach, np.floor)
            if bins.is_a_scale:
                is_only = (abs(bins.means - exact[:, None]) <= reach[:, None]).sum(axis=1) == 1
                found[is_only] = low[is_only] = high[is_only] = bins.nearest(exact[is_only])
            values[rows, column] = np.where(is_cut, exact.round(10), found)
            off = np.nan_to_num(np.maximum(abs(found - low), abs(high - found)))
            slack[rows, column] = np.where(reach > 0, off, 0)

    def _reach(self, values: Doubles, slack: Doubles, column: int) -> Doubles:
        """How far the rule's rounding and the other cells' slack can move this column."""
        weights, place = np.abs([1, *self.weights]), self.columns.index(column)
        errors = slack[:, self.columns] * (np.arange(len(weights)) != place)
        errors[:, 0] += self.tolerance * self.is_rounded
        if self.is_product:  # where relative errors add up
            sizes = abs(values[:, self.columns])
            errors *= sizes[:, [place]] / np.where(sizes > 0, sizes, np.inf)
        return errors @ weights / weights[place]

    def mend(self, values: Doubles, is_free: Mask, units: Sequence[Any], attempt: int) -> None:
        """The subject follows its terms if it can. Else they give way, in proportion to size."""
        # Equations that share columns could undo each other for ever, so later attempts vary.
        rng, is_plain = np.random.default_rng([attempt, self.subject]), attempt < _PLAIN_ATTEMPTS
        may_move = is_plain | (rng.random(len(self.columns)) < 0.6)
        whole: Any = np.rint if is_plain else [np.rint, np.floor, np.ceil][rng.integers(3)]
        if may_move[0]:
            exact = units[self.subject].tidied(self.solved(values, self.subject))
            rows = self.is_broken(values) & is_free[:, self.subject]
            values[rows, self.subject] = exact[rows]
        part = values[rows := self.is_broken(values)]
        # A scale gives way first, since the other terms must take up what it cannot.
        order = np.argsort([not units[term].is_a_scale for term in self.terms], kind="stable")
        sizes = np.ones((1, 1)) if self.is_product else abs(part[:, self.terms] * self.weights)
        sizes = ((sizes + 1e-9) * is_free[rows][:, self.terms] * may_move[1:])[:, order]
        shares = sizes / np.maximum(sizes[:, ::-1].cumsum(axis=1)[:, ::-1], 1e-300)
        for term, share in zip(np.array(self.terms)[order].tolist(), shares.T, strict=True):
            moved = part[:, term] + share * np.nan_to_num(self.solved(part, term) - part[:, term])
            bins = units[term]
            if attempt < ROUNDED_ATTEMPTS and bins.is_a_scale:
                moved = bins.nearest(bins.tidied(moved, whole))
                if attempt >= _NEAR_ATTEMPTS and rng.random() < _JUMP:
                    moved[share < 1] = rng.choice(bins.means)
            elif attempt < ROUNDED_ATTEMPTS or bins.decimals == 0:
                moved = bins.tidied(moved, whole)
            else:  # the rule counts for more than the column's decimals
                moved = moved.round(10).clip(*bins.limits)
            part[:, term] = np.where(share > 0, moved, part[:, term])
        for count, other in permutations(self.columns, 2) if self.is_product else []:
            if units[count].decimals == 0 and (may_move[0] or self.subject not in (count, other)):
                is_open = self.is_broken(part) & is_free[rows][:, [count, other]].all(axis=1)
                if is_open.any():
                    part[is_open] = self._factored(part[is_open], count, other, units, attempt)
        values[rows] = part

    def _factored(
        self, values: Doubles, count: int, other: int, units: Sequence[Any], attempt: int
    ) -> Doubles:
        """With the nearest count that leaves no remainder: 47.62 is 2 * 23.81, and 6 * nothing."""
        start, bins, is_open = values.copy(), units[other], np.ones(len(values), bool)
        furthest = bins.beyond(self.solved(values, other)) + _MARGIN * bins.span
        for offset in _OFFSETS:
            counts = start[:, count] + offset
            (rows,) = np.nonzero(is_open & (counts == units[count].tidied(counts)))
            if not len(rows):
                continue
            tried = start[rows]
            tried[:, count] = counts[rows]
            tried[:, other] = bins.tidied(self.solved(tried, other))
            fits = ~self.is_broken(tried) & ~np.isnan(tried[:, other])
            if attempt < _IN_RANGE_ATTEMPTS:
                fits &= bins.beyond(tried[:, other]) <= furthest[rows]
            values[rows[fits]], is_open[rows[fits]] = tried[fits], False
        return values

    def describe(self, schema: Sequence[Column]) -> str:
        names = [str(schema[term].name) for term in self.terms]
        pairs = sorted(zip(names, self.weights, strict=True), key=lambda pair: pair[1] < 0)
        if self.is_product:
            text = f"{self.constant:.10g}" + "".join(
                f" {'*' if w > 0 else '/'} {name}" + f"^{abs(w):g}" * (abs(w) != 1)
                for name, w in pairs
            )
        else:
            text = f"{self.constant:.10g}" + "".join(
                f" {'+' if w > 0 else '-'} " + f"{abs(w):.10g} * " * (abs(w) != 1) + name
                for name, w in pairs
            )
        text = text.removeprefix("1 * " if self.is_product else "0 + ")
        return f"{schema[self.subject].name} = {text}"
