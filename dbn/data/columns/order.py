"""Finding out whether rows are ordered in time. docs/reference/protocol.md has the rules."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dbn.data.formats.blocks import is_block
from dbn.errors import InputError

from .cells import is_declared, place, without_codes
from .copies import Codes
from .kinds import Column, NumberColumn, Values
from .time_kinds import ClockColumn, DurationColumn, TimeColumn
from .times import is_mostly_times, present_texts, read_times

_KINDS: tuple[type[Column], ...] = (DurationColumn, TimeColumn, ClockColumn, NumberColumn)
_FEWEST_TIMES = 10
_MOSTLY = 0.9
_ALIKE, _VERY_ALIKE = 0.3, 0.8  # correlations between neighbouring rows
_NAME_OF_A_TIME = re.compile(r"(.*[ _.-])?(time|timestamp|datetime|date|year)([ _.(-].*)?", re.I)
_NAME_OF_A_STEP = re.compile(r"t|ts|step|cycle|tick|epoch|period|day|week|month|hour", re.I)
_NAME_OF_A_BIRTH = re.compile(r"birth|born|dob", re.I)
_PERIOD = r"^(\d{4})(?:[-/M](\d\d)|[- ]?Q([1-4]))$"


class Order(NamedTuple):
    column: Column | None  # None is the order of the rows
    times: Values  # seconds, or the column's own numbers


def declared_order(cells: pd.Series, missing: Sequence[str], decimal: str) -> Order:
    """By the column that the user named."""
    cells = with_days(without_codes(cells, missing, decimal))
    if is_mostly_times(cells):
        read_times(cells)  # which says so, if day and month cannot be told apart
    for kind in _KINDS:
        if column := kind.accept(cells.name, cells, decimal):
            return Order(column, all_times(column, column.parsed(cells, decimal)))
    raise InputError(
        f"{place(cells)} has {str(cells.iloc[0])[:40]!r} in {cells.name!r}, which is no time. "
        "--time takes numbers, or dates as in 2024-03-31 14:00."
    )


def all_times(column: Column, cells: pd.Series) -> Values:
    if np.isnan(times := _instants(column, with_days(cells))).any():
        raise InputError(
            f"{place(cells[np.isnan(times)])} has no {column.name!r}, so its place in time is "
            "unknown. Give it one, or leave it out with --skip-lines."
        )
    return times


def found_order(
    cells: pd.DataFrame,
    features: pd.DataFrame,
    y: pd.Series | None = None,
    is_quantity: bool = True,
) -> Order | None:
    """`cells` has the columns that may tell the time, also those that are no features."""
    if len(cells) < 2 * _FEWEST_TIMES:
        return None
    targets = None if y is None else _Signal.of(y, is_quantity)
    candidates = list(_candidates(cells))
    for column, times in candidates:
        steps = np.sign(np.diff(times[~np.isnan(times)]))
        forward = max(np.mean(steps[steps != 0] == sign) for sign in (1, -1))
        if isinstance(column, TimeColumn):
            is_ordered = forward >= _MOSTLY
        else:  # the hour of the day also rises in most rows
            is_ordered = forward >= (_MOSTLY if _NAME_OF_A_TIME.fullmatch(str(column.name)) else 1)
            is_ordered &= targets is None or targets.are_alike(_ALIKE)
        if is_ordered:
            return Order(column, pd.Series(times).ffill().bfill().to_numpy())
    for column, times in candidates:
        if targets and isinstance(column, TimeColumn):
            shuffled = np.random.default_rng(0).permutation(len(times))  # for rows of one time
            if targets.are_alike(_ALIKE, shuffled[np.argsort(times[shuffled], kind="stable")]):
                return Order(column, np.nan_to_num(times, nan=np.nanmin(times)))
    if targets and _is_a_log(features, targets):
        return Order(None, np.arange(len(cells), dtype=float))
    return None


def order_of_a_log(cells: pd.DataFrame, groups: Codes) -> Order | None:
    """Dates that change within a series, the finest if there are several. Or else a counter."""
    found = []
    for column, times in _candidates(cells):
        steps, is_date = (
            pd.Series(times).groupby(groups).diff().dropna(),
            type(column) is TimeColumn,
        )
        if (steps != 0).any() and (is_date or (steps > 0).all()):
            found.append((is_date, len(np.unique(times)), column, times))
    if not found:
        return None
    *_, column, times = max(found, key=lambda entry: entry[:2])
    return Order(column, all_times(column, cells[column.name]) if np.isnan(times).any() else times)


def with_days(cells: pd.Series) -> pd.Series:
    """A month or a quarter, as in 2024-03 or 2024Q1, stands for its first day."""

    def first_day(match: re.Match[str]) -> str:
        return f"{match[1]}-{int(match[2] or 3 * int(match[3]) - 2):02}-01"

    cells = cells.astype(object) if is_declared(cells) else cells
    first = cells.dropna().iloc[:1]
    if cells.dtype.kind != "O" or not present_texts(first).str.match(_PERIOD).any():
        return cells
    return present_texts(cells).str.replace(_PERIOD, first_day, regex=True)


def as_periods(days: pd.Series, example: object) -> pd.Series | None:
    """The inverse of `with_days`, if the example is a month or a quarter."""
    if not (match := re.match(_PERIOD, text := str(example).strip())):
        return None
    if match[2]:
        return days.dt.strftime(f"%Y{text[4]}%m")
    return days.dt.strftime(f"%Y{text[4:-1]}") + days.dt.quarter.astype(str)


def _instants(column: Column, cells: pd.Series) -> Values:
    """Unlike a zone's clock, they do not jump when summer time ends."""
    if not isinstance(column, TimeColumn):
        return column.read(cells)
    times = read_times(cells, column.day_first)
    if column.zone is None:
        return times.seconds.to_numpy(float)
    if np.isnan(times.offsets).all() and times.seconds.notna().any():
        return _instants(column, column.cells(times.seconds.to_numpy()))
    return times.seconds.to_numpy(float) - times.offsets


def _candidates(table: pd.DataFrame) -> Iterator[tuple[Column, Values]]:
    for name, cells in table.items():
        is_named = _NAME_OF_A_TIME.fullmatch(str(name)) or _NAME_OF_A_STEP.fullmatch(str(name))
        if is_block(cells) or _NAME_OF_A_BIRTH.search(str(name)):
            continue
        is_number = cells.dtype.kind in "iuf" and not is_named
        if is_number and not (pd.notna(first := cells.iloc[0]) and float(first) > 19_000_000):
            continue  # much sooner, for wide tables
        with suppress(InputError):  # of a column that the user has dropped
            cells = with_days(cells)
            for kind in _KINDS if is_named else (TimeColumn,):
                if column := kind.accept(name, cells, "."):
                    known = (times := _instants(column, cells))[~np.isnan(times)]
                    if len(known) >= _MOSTLY * len(times) and len(set(known)) >= _FEWEST_TIMES:
                        yield column, times
                    break


class _Signal(NamedTuple):
    """A column as ranks, or as the codes of its classes."""

    values: Values
    is_quantity: bool

    @classmethod
    def of(cls, cells: pd.Series, is_quantity: bool) -> "_Signal":
        codes = cells.rank() if is_quantity else pd.Series(pd.factorize(cells)[0]).replace(-1, None)
        return cls(codes.to_numpy(float, na_value=np.nan), is_quantity)

    def distance(self, lag: int, order: Any = slice(None)) -> float:
        """Between rows that far apart, as a share of that between any two."""
        values = (values := self.values[order])[~np.isnan(values)]
        if len(values) <= lag or not np.ptp(values):
            return 1.0
        steps = values[lag:] - values[:-lag]
        if self.is_quantity:
            return float(np.mean(steps**2) / (2 * values.var()))
        shares = np.bincount(values.astype(int)) / len(values)
        return float(np.mean(steps != 0) / (1 - shares @ shares))

    def are_alike(self, least: float, order: Any = slice(None)) -> bool:
        n_known = np.count_nonzero(~np.isnan(self.values))
        return 1 - self.distance(1, order) > max(least, 3.5 / max(1, int(n_known)) ** 0.5)

    @property
    def wanders(self) -> bool:
        """Rows that are sorted by something are as like their tenth neighbour as their first."""
        steps = np.diff(known := self.values[~np.isnan(self.values)])
        n_turns = min(np.sum(steps > 0), np.sum(steps < 0))
        return bool(
            n_turns >= (_FEWEST_TIMES if self.is_quantity else max(5, 2 * len(set(known))))
            and self.are_alike(_VERY_ALIKE)
            and self.distance(1) < 0.6 * self.distance(max(10, len(known) // 100))
        )


def _is_a_log(features: pd.DataFrame, targets: _Signal) -> bool:
    """The target and a feature both drift, so a model can tell a row's neighbours."""
    if not targets.wanders:
        return False
    numbers = [cells for _, cells in features.items() if cells.dtype.kind in "iuf"]
    for cells in numbers:
        is_sorted = cells.is_monotonic_increasing or cells.is_monotonic_decreasing
        if is_sorted and 5 * cells.nunique() > len(cells) and (cells.diff().iloc[1:] != 1).any():
            return False  # a curve, listed along its x
    return any(_Signal.of(cells, True).wanders for cells in numbers)
