"""Finding the sums and products that all rows keep."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dbn.backends.interface import Doubles
from dbn.tabular.bins import Bins
from dbn.tabular.residuals import Residuals

from .equations import Equation
from .rule import FEWEST_ROWS

_MOST_ROWS, _MOST_TERMS, _MOST_FACTORS = 1000, 30, 4
_WORTH_A_SEARCH, _NEARLY_EXACT = 0.45, 0.03  # deviations that the other columns leave unexplained
_LOOSEST = 0.03  # of a column's mean deviation: beyond it, rounding excuses nothing
_FEWEST_OFF_THE_MODE = 10
_SHARPER = 0.9  # of a sum's misses, which one more term must get below
_CENT = 0.01


def find_equations(values: Doubles, bins: dict[int, Bins]) -> list[Equation]:
    """Totals come after their parts. No subject is among the terms of an earlier equation."""
    found, sample = list[Equation](), values[:: -(-len(values) // _MOST_ROWS)]
    for is_product in (False, True):
        data = np.log(np.where(sample > 0, sample, np.nan)) if is_product else sample
        subjects = [equation.subject for equation in found]
        # A subject may be a factor, as in total = (price + fee) * number, but is one only once.
        pool = [i for i in bins if _varies(data[:, i], 3 if is_product else 1)]
        # A multiple of an amount, such as its tax, would hide that amount's factors.
        multiples = _multiples(found)
        pool = [i for i in pool if i not in multiples]
        found += _search(values, data, pool, subjects, bins, is_product)
    return _parts_first(found)


def _multiples(sums: list[Equation]) -> set[int]:
    """The subjects that come down to one column, as total = net + tax does if tax = 0.2 * net."""
    bases = dict[int, int]()
    for equation in _parts_first(sums):
        own = {bases.get(term, term) for term in equation.terms}
        if len(own) == 1 and not equation.constant:
            bases[equation.subject] = own.pop()
    return set(bases)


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
                if equation.is_rounded and not is_product:
                    equation = _sharpened(values, data, equation, others, bins) or equation
                # total = net + fee reads better than net = total - fee, and keeps parts positive.
                added = [t for t, w in zip(equation.terms, equation.weights, strict=True) if w > 0]
                if len(added) == 1 < len(terms) and added[0] not in subjects:
                    parts = [i for i in equation.columns if i != added[0]]
                    equation = _exact(values, data, added[0], parts, bins, is_product) or equation
                if equation.is_rounded and not is_product:
                    equation = _with_rounded_subject(values, data, equation, bins)
                pool.remove(equation.subject)
                yield equation
                break


def _sharpened(
    values: Doubles, data: Doubles, rounded: Equation, others: list[int], bins: dict[int, Bins]
) -> Equation | None:
    """The exact sum that a rounded one may hide, as total = 6 * tax hides total = net + tax."""
    subject, terms = rounded.subject, rounded.terms
    miss = _least_squares(data, subject, terms)[0]
    for _ in range(_MOST_FACTORS):
        tried = {i: _least_squares(data, subject, [*terms, i]) for i in others if i not in terms}
        best = min(tried, key=lambda i: tried[i][0], default=None)
        if best is None or tried[best][0] >= _SHARPER * miss:
            break
        terms, (miss, weights) = [*terms, best], tried[best]
        sizes = abs(weights) * [bins[i].scale for i in terms]
        needed = np.array(terms)[sizes > 1e-6 * bins[subject].scale].tolist()
        if (found := _exact(values, data, subject, needed, bins, False)) and not found.is_rounded:
            return found
    return None


def _least_squares(data: Doubles, subject: int, terms: list[int]) -> tuple[float, Doubles]:
    """The misses' deviation and the weights, on the rows that have all of these cells."""
    known = data[:, [subject, *terms]]
    known = known[~np.isnan(known).any(axis=1)]
    if len(known) < FEWEST_ROWS:
        return np.inf, np.zeros(len(terms))
    known = known - known.mean(axis=0)
    weights = np.linalg.lstsq(known[:, 1:], known[:, 0], rcond=None)[0]
    return float((known[:, 0] - known[:, 1:] @ weights).std()), weights


def _with_rounded_subject(
    values: Doubles, data: Doubles, equation: Equation, bins: dict[int, Bins]
) -> Equation:
    """tax = 0.2 * net gives the tax to the cent, whereas net = 5 * tax gives neither."""
    for subject in equation.columns[:_MOST_FACTORS]:
        terms = [i for i in equation.columns if i != subject]
        if found := _exact(values, data, subject, terms, bins, False):
            miss = np.nanmax(abs(values[:, subject] - found.solved(values, subject)))
            if miss <= 0.501 * bins[subject].step:
                return found
    return equation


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
    noise = 1e-6 * bins[subject].scale
    if bins[subject].step >= _CENT:  # however large the amounts, a cent is no noise
        noise = min(noise, bins[subject].step / 10)
    noise += 1e-12 * abs(own).max()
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
                is_rounded = bool(miss > noise)
                tolerance = float(allowed if is_rounded else noise)
                return replace(plain, constant=constant, tolerance=tolerance, is_rounded=is_rounded)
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
