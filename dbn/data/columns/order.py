"""Finding out whether rows are ordered in time. docs/reference/protocol.md has the rules."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dbn.data.formats.blocks import is_block
from dbn.errors import InputError

from .cells import place, without_codes
from .copies import Codes
from .kinds import Column, NumberColumn, Values
from .periods import with_days
from .time_kinds import DAY, ClockColumn, DurationColumn, TimeColumn
from .times import is_mostly_times, read_times

_KINDS: tuple[type[Column], ...] = (DurationColumn, TimeColumn, ClockColumn, NumberColumn)
_FEWEST_TIMES = 10
_MOSTLY = 0.9
_ALIKE, _VERY_ALIKE = 0.3, 0.8  # correlations between neighbouring rows
_NAME_OF_A_TIME = re.compile(r"(.*[ _.-])?(time|timestamp|datetime|date|year)([ _.(-].*)?", re.I)
_NAME_OF_A_STEP = re.compile(
    r"t|step|cycle|tick|period|day|week|month|hour|yyyymm|(ts|epoch|unix)([ _].*|time)?|.*_at", re.I
)
_NAME_OF_A_BIRTH = re.compile(r"birth|born|dob", re.I)
_NAME_OF_A_COUNTDOWN = re.compile(r"[ _.-](to|until|left)([ _.(-]|$)|remain", re.I)


class Order(NamedTuple):
    column: Column | None  # None is the order of the rows
    times: Values  # seconds, or the column's own numbers
    time_of_day: str | None = None  # the column that has it, beside one of days


def declared_order(named: pd.DataFrame, missing: Sequence[str], decimal: str) -> Order:
    """By the column that the user named, or by one of days and one of the time of day."""
    if len(named.columns) > 1:
        column, days, _ = declared_order(named.iloc[:, :1], missing, decimal)
        clock = without_codes(named.iloc[:, 1], missing, decimal)
        are_days = isinstance(column, TimeColumn) and not column.has_clock
        if len(named.columns) > 2 or not (are_days and ClockColumn.accept(clock.name, clock, ".")):
            raise InputError(
                "--time takes one column, or days and then times of day such as 14:35. Join other "
                "parts of a date in one column."
            )
        return Order(column, days + seconds_of_the_day(clock), str(clock.name))
    cells = with_days(without_codes(named.iloc[:, 0], missing, decimal))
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
    cells = with_days(cells) if isinstance(column, TimeColumn) else cells
    if np.isnan(times := _instants(column, cells)).any():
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
    for column, times in _candidates(cells, fewest=1):
        order = _with_a_time_of_day(Order(column, times), cells, groups)
        steps, is_date = _steps(order.times, groups), type(column) is TimeColumn
        n_times = len(np.unique(order.times))
        if n_times >= _FEWEST_TIMES and steps.any() and (is_date or _counts(column, times, groups)):
            found.append((is_date, n_times, bool(steps.sum() > 0), order))
    if not found:
        for _, texts in cells.items():
            if texts.dtype.kind == "O" and is_mostly_times(texts) and texts.nunique() > 2:
                read_times(texts)  # which says so, if day and month cannot be told apart
        return None
    *_, order = max(found, key=lambda entry: entry[:3])
    if order.column and np.isnan(order.times).any():
        all_times(order.column, cells[order.column.name])  # which names the line
    return order


def refuse_newest_first(cells: pd.DataFrame, groups: Codes) -> None:
    """For a log that is taken in the file's order, though a column may say that it runs back."""
    names = [name for name in cells if not _NAME_OF_A_COUNTDOWN.search(str(name))]
    rising = {
        column.name: np.mean(steps[steps != 0] > 0)
        for column, times in _candidates(cells[names], fewest=2)
        if isinstance(column, TimeColumn) or _NAME_OF_A_TIME.fullmatch(str(column.name))
        if len(steps := _steps(times, groups)) >= _FEWEST_TIMES and steps.any()
    }
    if rising and min(rising.values()) <= 1 - _MOSTLY and max(rising.values()) < _MOSTLY:
        raise InputError(
            f"{min(rising, key=rising.__getitem__)!r} falls, so the newest rows seem to come "
            "first. Sort the file oldest first, or train with a --time that tells all rows apart."
        )


def seconds_of_the_day(cells: pd.Series) -> Values:
    return all_times(ClockColumn(cells.name), cells)


def _with_a_time_of_day(order: Order, cells: pd.DataFrame, groups: Codes) -> Order:
    """Where days repeat, a column such as 14:35 may tell their rows apart."""
    column, days = order.column, order.times
    if not isinstance(column, TimeColumn) or column.has_clock:
        return order
    if pd.DataFrame({"group": groups, "day": days}).duplicated().mean() < 1 / 3:
        return order
    for name, texts in cells.items():
        is_clock = not is_block(texts) and ClockColumn.accept(name, texts, ".")
        if is_clock and (seconds := seconds_of_the_day(texts)).max() <= DAY:
            return Order(column, days + seconds, name)
    return order


def _steps(times: Values, groups: Codes) -> Values:
    return pd.Series(times).groupby(groups).diff().dropna().to_numpy()


def _counts(column: Column, times: Values, groups: Codes) -> bool:
    """Up, or down in a file that has its newest rows first. A time may have a few slips."""
    steps, name = _steps(times, groups), str(column.name)
    forward = max(np.mean(steps > 0), np.mean(steps < 0) * (not _NAME_OF_A_COUNTDOWN.search(name)))
    if forward < 1 and isinstance(column, NumberColumn) and _NAME_OF_A_TIME.fullmatch(name):
        repeated = pd.DataFrame({"group": groups, "time": times}).duplicated().mean()
        return bool(forward >= _MOSTLY and repeated <= 1 - _MOSTLY)
    return bool(forward == 1)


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


def _candidates(
    table: pd.DataFrame, fewest: int = _FEWEST_TIMES
) -> Iterator[tuple[Column, Values]]:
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
                    if len(known) >= _MOSTLY * len(times) and len(set(known)) >= fewest:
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
