"""A table's rows, each at its step in its series."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.data.columns.cells import place
from dbn.data.columns.copies import Codes
from dbn.data.columns.kinds import Values
from dbn.data.dataset import RowNumbers
from dbn.errors import InputError
from dbn.text import listed

from .clock import Clock

Steps = NDArray[np.int64]

_SPAN = 2**38  # steps that each series has to itself, so that all lie on one line
_MOST_DISPUTED = 0.02  # of the rows; the end of summer time repeats an hour a year
_MOST_STRAYS = 0.02  # of a series' rows, at either end
_FAR = 100  # steps
_FEWEST_ROWS = 20  # of a series, to tell a stray


@dataclass(frozen=True, eq=False)
class Log:
    """All arrays are in the table's order."""

    cells: pd.DataFrame
    groups: Codes
    times: Values
    steps: Steps  # from the start of the row's series
    in_order: RowNumbers  # by series and time, with only the last of the rows that share a time

    @classmethod
    def of(cls, cells: pd.DataFrame, groups: Codes, times: Values | None, clock: Clock) -> Self:
        if times is None:
            times = 1.0 + pd.Series(groups).groupby(groups).cumcount().to_numpy()
        order = np.lexsort((times, groups))
        is_first = np.diff(groups[order], prepend=-1) != 0
        if clock.column:
            _refuse_strays(cells, groups, times, order, clock)
        jumps = np.where(is_first, 0, np.append(0, clock.steps_between(times[order])))
        totals, steps = jumps.cumsum(), np.empty(len(order), np.int64)
        steps[order] = totals - np.maximum.accumulate(np.where(is_first, totals, 0))
        if len(again := np.flatnonzero((jumps == 0) & ~is_first)):
            _refuse_many_repeats(cells, order[again - 1], order[again], clock)
        return cls(cells, groups, times, steps, np.delete(order, again - 1))

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def n_repeated(self) -> int:
        return len(self) - len(self.in_order)

    @property
    def n_skipped(self) -> int:
        """Steps that have no row."""
        return int((np.diff(self.steps[self.in_order]) - 1).clip(0).sum())

    def before(self, rows: RowNumbers, lags: Steps) -> RowNumbers:
        """(rows, lags): the latest row at least so many steps earlier, or the series' first."""
        return self.in_order[self._reached(rows[:, None], lags) - 1]

    def count(self, rows: RowNumbers, lags: range, which: NDArray[np.bool_]) -> Steps:
        """How many of the rows that `which` marks lie so many steps before each of these."""
        totals = np.append(0, which[self.in_order].cumsum())
        ends = (self._reached(rows, lag, -1) for lag in (lags.start, lags.stop))
        return totals[next(ends)] - totals[next(ends)]

    def carried(self, values: Values) -> Values:
        """A missing value is the last known one of its series, if there is one."""
        if not np.isnan(values).any():
            return values
        order = self.in_order
        filled = pd.Series(values[order]).groupby(self.groups[order]).ffill().to_numpy()
        return filled[self._reached(np.arange(len(self)), 0) - 1]

    def _reached(self, rows: RowNumbers, lags: Steps | int, least: int = 0) -> RowNumbers:
        wanted = self.groups[rows] * _SPAN + np.maximum(self.steps[rows] - lags, least)
        return self._line.searchsorted(wanted, "right")

    @cached_property
    def _line(self) -> Steps:
        return self.groups[self.in_order] * _SPAN + self.steps[self.in_order]


def _refuse_strays(
    cells: pd.DataFrame, groups: Codes, times: Values, order: RowNumbers, clock: Clock
) -> None:
    """A mistyped year would become the series' end, from which forecasts start."""
    ordered, sizes, far = times[order], np.bincount(groups), _FAR * clock.step
    if not (is_wide := np.diff(ordered) > far).any():
        return
    n_outer, ends = np.ceil(_MOST_STRAYS * sizes).astype(int), sizes.cumsum()
    low, high = (
        ordered.take(places, mode="clip")[groups]
        for places in (ends - sizes + n_outer, ends - 1 - n_outer)
    )
    is_stray = np.maximum(low - times, times - high) > np.maximum(high - low, far)
    # A nearer one shows by its place in the file: between two rows that belong together.
    is_apart, is_alone = is_wide | (np.diff(groups[order]) != 0), np.empty(len(times), bool)
    is_alone[order] = np.append(True, is_apart) & np.append(is_apart, True)
    within = pd.Series(times).groupby(groups)
    is_between = (within.shift(1) - within.shift(-1)).abs().to_numpy() <= 3 * clock.step
    is_stray |= is_alone & is_between & clock.is_even
    if clock.column and len(rows := np.flatnonzero(is_stray & (sizes[groups] >= _FEWEST_ROWS))):
        others = f" Others like it: {listed(map(str, cells.index[rows[1:]]))}." * (len(rows) > 1)
        raise InputError(
            f"{place(cells.iloc[rows, 0])} has a {clock.column.name!r} far from the rest of its "
            f"series: {clock.cells(times[rows[:1]]).iloc[0]}.{others} Correct it, or leave it out "
            "with --skip-lines."
        )


def _refuse_many_repeats(
    cells: pd.DataFrame, earlier: RowNumbers, later: RowNumbers, clock: Clock
) -> None:
    """Mere copies, as from exports that overlap, do no harm."""
    hashes = [
        pd.util.hash_pandas_object(cells.iloc[rows], index=False).to_numpy()
        for rows in (earlier, later)
    ]
    disputed = np.flatnonzero(hashes[0] != hashes[1])
    if clock.column and len(disputed) > 1 + _MOST_DISPUTED * len(cells):
        first, name = disputed[later[disputed].argmin()], clock.column.name
        lines = [place(cells.iloc[[rows[first]], 0]) for rows in (later, earlier)]
        raise InputError(
            f"{lines[0]} has the {name!r} of {lines[1].lower()}, and {len(disputed) - 1:,} more "
            f"rows repeat one.\nFor several series, name their column with --group. To take each "
            f"row as a step, train with --drop {name!r} and no --time."
        )
