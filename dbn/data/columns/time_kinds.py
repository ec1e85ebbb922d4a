"""The kinds of column that hold dates, times of day and durations. Their values are seconds."""

import math
import re
from dataclasses import dataclass, replace
from datetime import time
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.errors import InputError

from .cells import is_text, place
from .kinds import SPELLINGS_SEEN, Column, Values
from .times import (
    OpenOrderError,
    are_digit_dates,
    from_seconds,
    in_zone,
    is_mostly_times,
    present_texts,
    read_times,
    spell_like,
)

DAY = 86_400  # seconds
THURSDAY = 3  # on which 1970 began

_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([AP]M)?", re.IGNORECASE)
_DURATION = re.compile(r"-?\d+ days?(,? \+?\d\d?:\d\d:[\d.]+)?")  # as pandas writes them


@dataclass(frozen=True)
class TimeColumn(Column):
    """Seconds since 1970, the weekday from Monday, and the time of day as a point on a circle."""

    has_clock: bool = False
    day_first: bool | None = None  # for new dates that leave it open
    zone: str | None = None  # on whose clock times count; with None, each on its own
    is_digits: bool = False  # as in 20240331

    title, unit = "dates", DAY

    @classmethod
    def accept(cls, name: Any, cells: pd.Series, decimal: str) -> Self | None:
        if not is_mostly_times(cells):
            return None
        try:
            times = read_times(cells)
        except OpenOrderError:
            return None
        zone = getattr(getattr(cells.dtype, "tz", None), "key", None) or times.zone()
        seconds = times.on_clock_of(zone).to_numpy()
        column = cls(
            name,
            str(cells.dtype),
            has_clock=bool(np.nansum(seconds % DAY)),
            day_first=times.day_first,
            zone=zone,
            is_digits=are_digit_dates(_first_texts(cells)),
        ).fitted_to(seconds)
        return replace(column, offset=column.fill)

    def read(self, cells: pd.Series) -> Values:
        return read_times(cells, self.day_first).on_clock_of(self.zone).to_numpy(float)

    def cells(self, values: Values) -> pd.Series:
        stamps, dtype = self._stamps(values), pd.api.types.pandas_dtype(self.dtype)
        if self.is_digits:
            return stamps.dt.strftime("%Y%m%d").astype(int).astype(dtype)
        if dtype.kind != "M":
            return stamps
        return in_zone(stamps, getattr(dtype, "tz", None)).astype(dtype)

    def cells_like(self, values: Values, present: pd.Series, decimal: str) -> pd.Series:
        stamps = self._stamps(values)
        if present.dtype.kind == "M":
            return in_zone(stamps, present.dt.tz)
        if present.empty:
            return self.cells(values)
        if present.dtype.kind in "iuf":
            return stamps.dt.strftime("%Y%m%d").astype(int)
        if is_text(present):
            return spell_like(stamps, present.iloc[:SPELLINGS_SEEN].str.strip(), self.day_first)
        is_date = pd.api.types.infer_dtype(present) == "date"
        return stamps.dt.date if is_date else stamps.astype(object)

    def settled(self, cells: pd.Series) -> pd.Series:
        return from_seconds(pd.Series(self.read(cells), cells.index))

    @property
    def width(self) -> int:
        return 8 + 2 * self.has_clock + self.flags_missing

    def _cycles(self, values: Values) -> list[NDArray[Any]]:
        weekday = (values // DAY + THURSDAY) % 7
        return [weekday[:, None] == np.arange(7), *[_on_the_dial(values)] * self.has_clock]

    def _nearest(self, features: Values) -> Values:
        step = 1 if self.has_clock else DAY
        return (super()._nearest(features) / step).round() * step

    def _stamps(self, values: Values) -> pd.Series:
        return in_zone(from_seconds(pd.Series(values.round())), self.zone)


@dataclass(frozen=True)
class ClockColumn(Column):
    """A time of day such as 14:35: the seconds since midnight, and a point on a circle."""

    has_seconds: bool = False

    title, unit = "times of day", 60

    @classmethod
    def accept(cls, name: Any, cells: pd.Series, decimal: str) -> Self | None:
        if not _mostly_match(cells, _CLOCK):
            return None
        seconds = cls(name).read(cells)
        has_seconds = _first_texts(cells).iloc[0].count(":") > 1 or np.nansum(seconds % 60) > 0
        return cls(name, str(cells.dtype), has_seconds=bool(has_seconds)).fitted_to(seconds)

    def read(self, cells: pd.Series) -> Values:
        def seconds(text: str) -> float:
            if not (match := _CLOCK.fullmatch(text)):
                return np.nan
            hour, minute, second, half = match.groups("0")
            hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half.upper() == "PM")
            return 3600 * hours + 60 * int(minute) + float(second)

        codes, distinct = pd.factorize(texts := present_texts(cells))
        return _checked(np.array([*map(seconds, distinct), np.nan])[codes], texts, "14:35")

    def cells(self, values: Values) -> pd.Series:
        pattern = "{:02}:{:02}" + ":{:02}" * self.has_seconds
        seconds = values.clip(0).round().astype(int).tolist()
        return pd.Series([pattern.format(n // 3600, n // 60 % 60, n % 60) for n in seconds])

    def cells_like(self, values: Values, present: pd.Series, decimal: str) -> pd.Series:
        if present.empty:
            return self.cells(values)
        if isinstance(first := present.iloc[0], time):
            return from_seconds(pd.Series(values.round())).dt.time
        has_seconds = str(first).count(":") > 1
        if str(first).strip().upper().endswith("M"):
            return from_seconds(pd.Series(values)).dt.strftime(f"%I:%M{':%S' * has_seconds} %p")
        return replace(self, has_seconds=has_seconds).cells(values)

    @property
    def width(self) -> int:
        return 3 + self.flags_missing

    def _cycles(self, values: Values) -> list[NDArray[Any]]:
        return [_on_the_dial(values)]

    def _nearest(self, features: Values) -> Values:
        """Where the usual value is beyond a day, the cells are hours and minutes of work."""
        return super()._nearest(features).clip(0, DAY - 1 if self.fill < DAY else None)


@dataclass(frozen=True)
class DurationColumn(Column):
    title, unit = "durations", DAY

    @classmethod
    def accept(cls, name: Any, cells: pd.Series, decimal: str) -> Self | None:
        if cells.dtype.kind != "m" and not _mostly_match(cells, _DURATION):
            return None
        return cls(name, str(cells.dtype)).fitted_to(cls(name).read(cells))

    def read(self, cells: pd.Series) -> Values:
        cells = cells if cells.dtype.kind == "m" else present_texts(cells)
        seconds = pd.to_timedelta(cells, errors="coerce").dt.total_seconds()
        return _checked(seconds.to_numpy(float, na_value=np.nan), cells, "2 days 06:30:00")

    def cells(self, values: Values) -> pd.Series:
        durations = pd.Series(pd.to_timedelta(values.round(3), "s"))
        return durations.astype(self.dtype) if self.dtype.startswith("timedelta") else durations


def _on_the_dial(seconds: Values) -> Values:
    angle = math.tau / DAY * (seconds % DAY)
    return np.nan_to_num(np.column_stack([np.sin(angle), np.cos(angle)]))


def _first_texts(cells: pd.Series) -> pd.Series:
    return present_texts(cells.dropna()).dropna().iloc[:200]


def _mostly_match(cells: pd.Series, pattern: re.Pattern[str]) -> bool:
    texts = present_texts(cells.dropna().iloc[:200]).dropna() if cells.dtype.kind == "O" else []
    return 2 * sum(bool(pattern.fullmatch(text)) for text in texts) > len(texts)


def _checked(seconds: Values, cells: pd.Series, example: str) -> Values:
    if len(strays := cells[np.isnan(seconds) & cells.notna()]):
        raise InputError(
            f"{place(strays)} has {str(strays.iloc[0])[:40]!r} among the times of {cells.name!r}. "
            f"Write them as in {example}, or leave the cell empty."
        )
    return seconds
