"""How a log's times become steps: how long one is, and which calendar it follows."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.data.columns.copies import Codes
from dbn.data.columns.kinds import Column, NumberColumn, Values
from dbn.data.columns.order import Order
from dbn.data.columns.time_kinds import DAY, THURSDAY, TimeColumn
from dbn.data.columns.times import from_seconds, in_zone, read_times
from dbn.errors import InputError

WEEK, YEAR = 7 * DAY, 365.2425 * DAY
_MONTH = YEAR / 12
_JITTER = 0.2  # of a step
_MOSTLY = 0.8
_LONGEST_GAP = 2**20  # steps; no window reaches across that
_FIRST_YEAR = 1500  # numbers that start later are years or Unix times, and not ages
_FEWEST_INTERVALS = 10  # that tell a log's pace


@dataclass(frozen=True)
class Clock:
    """Without a column, each row is a step."""

    column: Column | None = None
    step: float = 1.0  # the usual interval, in seconds or in the column's numbers
    is_even: bool = True  # if not, each row is a step, whatever time has passed
    skips_weekends: bool = False
    seasons: list[float] = field(default_factory=list)  # that the log has seen twice, in seconds
    time_of_day: str | None = None  # the column that has it, beside one of days

    @classmethod
    def of(cls, order: Order | None, groups: Codes) -> Self:
        if not order or not (column := order.column):
            return cls()
        if not len(intervals := _intervals(order.times, groups)):
            return cls(column, time_of_day=order.time_of_day)
        step = float(f"{np.quantile(intervals, 0.5, method='lower'):.9g}")
        seasons, skips_weekends, span = list[float](), False, np.ptp(order.times)
        if isinstance(column, TimeColumn):
            seasons = [s for s in (DAY, WEEK, YEAR) if 2 * step <= s <= span / 2]
            step = _MONTH * (_months(step)) or step
            if step == DAY and WEEK in seasons:
                skips_weekends = _weekday(cls(column)._local(order.times)).max() < 5
        steps = intervals / step
        n_steps = np.maximum(1, steps.round())
        is_even = np.mean(np.abs(steps - n_steps) < _JITTER) >= _MOSTLY and n_steps.mean() <= 2
        return cls(column, step, bool(is_even), bool(skips_weekends), seasons, order.time_of_day)

    def steps_between(self, times: Values) -> NDArray[np.int64]:
        """From each of these sorted times to the next."""
        intervals = np.diff(times)
        steps: NDArray[Any]
        if self.skips_weekends:
            steps = np.busday_count((days := self._days(times))[:-1], days[1:])
        else:
            steps = (intervals / self.step).round() if self.is_even else np.ones(len(intervals))
        return (steps.clip(1, _LONGEST_GAP) * (intervals != 0)).astype(np.int64)

    def is_shared(self, times: Values) -> bool:
        """Whether equal times of two series are the same moment, unlike two engines' cycles."""
        if isinstance(self.column, TimeColumn):
            return True
        return isinstance(self.column, NumberColumn) and (
            times.min() + float(self.column.origin) >= _FIRST_YEAR
        )

    def steps_from_the_first(self, times: Values) -> NDArray[np.int64]:
        if self.skips_weekends:
            return np.busday_count((days := self._days(times)).min(), days).astype(np.int64)
        return ((times - times.min()) / self.step).round().astype(np.int64)

    def check_pace(self, times: Values, groups: Codes) -> None:
        """Of new rows. A window of them must span what one of the training rows did."""
        if self.column and self.is_even and len(found := _intervals(times, groups)):
            is_faster = np.median(found) < self.step / 1.5
            if is_faster or (len(found) >= _FEWEST_INTERVALS and found.min() > 1.5 * self.step):
                raise InputError(
                    f"Its rows are {self.in_words(float(np.median(found)))} apart in "
                    f"{self.column.name!r}, and those of training {self.in_words(self.step)}. "
                    "Resample them, or fit on rows at this pace."
                )

    def after(self, last: Values, n_steps: NDArray[np.int64]) -> Values:
        """The times so many steps later. Days and months are those of the calendar."""
        if not isinstance(self.column, TimeColumn) or self.step < DAY:
            return last + n_steps * self.step
        local = self._local(last)
        days = local // DAY
        if self.skips_weekends:
            later = np.busday_offset(self._days(last), n_steps, "backward").astype(int)
        elif n_months := _months(self.step):
            month = self._days(last).astype("M8[M]")
            start, end = ((month + n_months * n_steps + n).astype("M8[D]") for n in (0, 1))
            is_at_end = (self._days(last) + 1).astype("M8[M]") > month
            day = np.where(is_at_end, 31, days - month.astype("M8[D]").astype(int))
            later = np.minimum(start.astype(int) + day, end.astype(int) - 1)
        else:
            later = days + n_steps * self.step / DAY
        times = read_times(in_zone(from_seconds(pd.Series(later * DAY + local % DAY)), self._zone))
        return times.seconds.to_numpy() - np.nan_to_num(times.offsets)

    def cells(self, times: Values) -> pd.Series:
        if isinstance(self.column, TimeColumn):
            stamps = from_seconds(pd.Series(times))
            return stamps.dt.tz_localize("UTC").dt.tz_convert(self._zone) if self._zone else stamps
        return self.column.cells(times.round(9)) if self.column else pd.Series(times.astype(int))

    def as_shown(self, times: Values) -> NDArray[Any]:
        """For an axis: numbers, or dates on the log's own clock."""
        is_date = isinstance(self.column, TimeColumn)
        return from_seconds(pd.Series(self._local(times))).to_numpy() if is_date else times

    def calendar(self, times: Values) -> NDArray[Any]:
        """The weekday as one of seven, and the time of day and of the year as points on circles."""
        parts, local = [np.empty((len(times), 0))], self._local(times)
        for season in self.seasons:
            if season == WEEK:
                parts.append(_weekday(local)[:, None] == np.arange(7))
            else:
                angle = math.tau / season * (local % season)
                parts += [np.sin(angle), np.cos(angle)]
        return np.column_stack(parts)

    def in_words(self, interval: float) -> str:
        units = {"month": _MONTH, "day": DAY, "hour": 3600, "minute": 60, "second": 1}
        if not isinstance(self.column, TimeColumn):
            return f"{interval:g}"
        name = next((name for name, size in units.items() if interval >= size), "second")
        count = f"{interval / units[name]:.3g}"
        return f"{count} {'working ' * self.skips_weekends}{name}{'s' * (count != '1')}"

    @property
    def _zone(self) -> str | None:
        return getattr(self.column, "zone", None)

    def _local(self, times: Values) -> Values:
        return read_times(self.cells(times)).seconds.to_numpy() if self._zone else times

    def _days(self, times: Values) -> NDArray[np.datetime64]:
        return (self._local(times) // DAY).astype(int).astype("M8[D]")


def _intervals(times: Values, groups: Codes) -> Values:
    order = np.lexsort((times, groups))
    intervals = np.diff(times[order])
    return intervals[(np.diff(groups[order]) == 0) & (intervals > 0)]


def _months(seconds: float) -> int:
    """0 unless it is a whole number of them. Four weeks are not."""
    count = round(seconds / _MONTH)
    return count if abs(seconds - count * _MONTH) < 2 * DAY else 0


def _weekday(seconds: Values) -> Values:
    return (seconds // DAY + THURSDAY) % 7
