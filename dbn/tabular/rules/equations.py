"""A column that is a weighted sum or a product of others, exactly or up to its rounding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dbn.backends.interface import Doubles, Mask
from dbn.data.columns.kinds import Column
from dbn.io.model_files import storable
from dbn.tabular.bins import Bins
from dbn.tabular.residuals import Residuals

from .rule import FEWEST_ROWS, Rule

_MOST_ROWS, _MOST_TERMS, _MOST_FACTORS = 1000, 30, 4  # of the search
_WORTH_A_SEARCH, _NEARLY_EXACT = 0.45, 0.03  # deviations that the other columns leave unexplained
_LOOSEST = 0.03  # of a column's mean deviation: beyond it, rounding excuses nothing
_FEWEST_OFF_THE_MODE = 10
_PLAIN_ATTEMPTS, _ROUNDED_ATTEMPTS = 2, 40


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

    def deduce(self, values: Doubles, units: Sequence[Any]) -> None:
        is_missing = np.isnan(values[:, self.columns])
        is_alone = is_missing & (is_missing.sum(axis=1, keepdims=True) == 1)
        for column, rows in zip(self.columns, is_alone.T, strict=True):
            exact = self.solved(part := values[rows], column)
            part[:, column] = units[column].tidied(exact)
            is_cut = self.is_broken(part) & (units[column].decimals != 0 or column == self.subject)
            values[rows, column] = np.where(is_cut, exact.round(10), part[:, column])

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
        sizes = np.ones((1, 1)) if self.is_product else abs(part[:, self.terms] * self.weights)
        sizes = (sizes + 1e-9) * is_free[rows][:, self.terms] * may_move[1:]
        shares = sizes / np.maximum(sizes[:, ::-1].cumsum(axis=1)[:, ::-1], 1e-300)
        for term, share in zip(self.terms, shares.T, strict=True):
            moved = part[:, term] + share * np.nan_to_num(self.solved(part, term) - part[:, term])
            if attempt < _ROUNDED_ATTEMPTS or units[term].decimals == 0:
                moved = units[term].tidied(moved, whole)
            else:  # the rule counts for more than the column's decimals
                moved = moved.round(10).clip(*units[term].limits)
            part[:, term] = np.where(share > 0, moved, part[:, term])
        values[rows] = part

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


def find_equations(values: Doubles, bins: dict[int, Bins]) -> list[Equation]:
    """Totals come after their parts. No subject is among the terms of an earlier equation."""
    found, sample = list[Equation](), values[:: -(-len(values) // _MOST_ROWS)]
    for is_product in (False, True):
        data = np.log(np.where(sample > 0, sample, np.nan)) if is_product else sample
        subjects = [equation.subject for equation in found]
        # A subject may be a factor, as in total = (price + fee) * number, but is one only once.
        pool = [i for i in bins if _varies(data[:, i], 3 if is_product else 1)]
        found += _search(values, data, pool, subjects, bins, is_product)
    return _parts_first(found)


def _search(
    values: Doubles,
    data: Doubles,
    pool: list[int],
    subjects: list[int],
    bins: dict[int, Bins],
    is_product: bool,
) -> Iterator[Equation]:
    if len(pool) < 2:
        return
    deviations, scaled = np.nanstd(data[:, pool], axis=0), np.full_like(data, np.nan)
    scaled[:, pool] = (data[:, pool] - np.nanmean(data[:, pool], axis=0)) / deviations
    normal, completed = Residuals.fit(scaled[:, pool]), np.zeros_like(data)
    completed[:, pool] = normal.complete(scaled[:, pool])[0]
    unexplained = dict(zip(pool, np.diag(np.linalg.inv(normal.covariance)) ** -0.5, strict=True))
    slack = np.sqrt(20 / (len(data) + 20))  # which the prior leaves even of an exact relation
    for subject in sorted(pool, key=lambda i: -bins[i].scale):
        if subject not in pool or subject in subjects:
            continue
        if unexplained[subject] > _WORTH_A_SEARCH + slack:
            continue
        if not _varies(data[:, subject], _FEWEST_OFF_THE_MODE):
            continue
        others = [i for i in pool if i != subject]
        for terms in _pursuit(scaled, completed, subject, others, is_product):
            if equation := _exact(values, data, subject, terms, bins, is_product):
                # total = net + fee reads better than net = total - fee, and keeps parts positive.
                added = [t for t, w in zip(equation.terms, equation.weights, strict=True) if w > 0]
                if len(added) == 1 < len(terms) and added[0] not in subjects:
                    parts = [i for i in equation.columns if i != added[0]]
                    equation = _exact(values, data, added[0], parts, bins, is_product) or equation
                pool.remove(equation.subject)
                yield equation
                break


def _pursuit(
    scaled: Doubles, completed: Doubles, subject: int, others: list[int], is_product: bool
) -> Iterator[list[int]]:
    """Forward selection, on the rows that have all chosen cells. It yields near-exact sets."""
    chosen, rows = list[int](), ~np.isnan(scaled[:, subject])
    for _ in range(min(len(others), 2 * _MOST_FACTORS if is_product else _MOST_TERMS) + 1):
        if rows.sum() < FEWEST_ROWS + len(chosen):
            return
        table = completed[rows][:, [subject, *others]]
        known = np.column_stack([np.ones(rows.sum()), scaled[rows][:, chosen]])
        weights = np.linalg.lstsq(known.T @ known, known.T @ table, rcond=1e-12)[0]
        left = table - known @ weights
        if chosen and (size := left[:, 0].std()) < _NEARLY_EXACT:
            yield [i for i, w in zip(chosen, weights[1:, 0], strict=True) if abs(w) > size + 1e-9]
        if len(chosen) == len(others):
            return
        gains = (left[:, 0] @ left[:, 1:]) ** 2 / ((left[:, 1:] ** 2).sum(axis=0) + 1e-9)
        gains[np.isin(others, chosen)] = 0
        if gains.max() < 0.05 * (left[:, 0] ** 2).sum() or not gains.any():
            return
        chosen.append(others[gains.argmax()])
        rows &= ~np.isnan(scaled[:, chosen[-1]])


def _exact(
    values: Doubles,
    data: Doubles,
    subject: int,
    terms: list[int],
    bins: dict[int, Bins],
    is_product: bool,
) -> Equation | None:
    """With the roundest weights that all rows bear out."""
    if not terms:
        return None
    terms = sorted(terms, key=lambda i: (-bins[i].step, i))  # the finest takes up the rounding
    known = data[~np.isnan(data[:, [subject, *terms]]).any(axis=1)][:, [subject, *terms]]
    known = known - known.mean(axis=0)
    fitted = np.linalg.lstsq(known[:, 1:], known[:, 0], rcond=None)[0]
    whole = values[~np.isnan(values[:, [subject, *terms]]).any(axis=1)]
    if not _varies(own := whole[:, subject], _FEWEST_OFF_THE_MODE):
        return None
    noise = 1e-6 * bins[subject].scale + 1e-12 * abs(own).max()
    rounding = bins[subject].step + (not is_product) * abs(fitted) @ [bins[i].step for i in terms]
    allowed = noise + min(rounding / 2, _LOOSEST * abs(own - np.median(own)).mean())
    for digits in [1] if is_product else range(1, 12):
        weights = fitted.round() if is_product else np.array([_round(w, digits) for w in fitted])
        if not weights.all() or (is_product and (len(terms) > _MOST_FACTORS or weights.max() < 0)):
            return None
        plain = Equation(subject, terms, weights.tolist(), float(is_product), is_product)
        found = np.nan_to_num(plain.solved(whole, subject))
        best = own.sum() / (found.sum() or np.nan) if is_product else np.median(own - found)
        for constant in [*[0.0] * (not is_product), *(_round(best, n) for n in range(1, 16))]:
            miss = abs(own - (found * constant if is_product else found + constant)).max()
            if miss <= allowed:
                tolerance = float(noise if miss <= noise else allowed)
                return replace(plain, constant=constant, tolerance=tolerance)
    return None


def _parts_first(equations: list[Equation]) -> list[Equation]:
    ordered, waiting = list[Equation](), equations[::-1]
    while waiting:
        unsettled = {equation.subject for equation in waiting}
        ready = [equation for equation in waiting if not unsettled & {*equation.terms}] or waiting
        ordered, waiting = ordered + ready, [e for e in waiting if e not in ready]
    return ordered


def _varies(numbers: Doubles, n_off_the_mode: int) -> bool:
    counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)[1]
    return counts.sum() >= FEWEST_ROWS and counts.sum() - counts.max() >= n_off_the_mode


def _round(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")
