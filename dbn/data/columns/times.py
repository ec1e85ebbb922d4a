"""Reading and spelling dates, with or without the time of day and a zone."""

import re
import warnings
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from dbn.errors import InputError

from .cells import DATE_ORDERS, MISSING_SPELLINGS, place, to_text

DIGIT_DATE = r"((?:19|20)\d\d)(\d\d)(\d\d)"
_ZONE = r" ?(Z|UTC|GMT|[A-Z]{1,2}[SDE]T)?([-+]\d\d(?::?\d\d)?)?"
_STAMP = re.compile(
    r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?(.{6,20}?)"
    rf"(?:(?:T|,? +)([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?([AP]M)?{_ZONE})?",
    re.IGNORECASE,
)
_ENDING = re.compile(rf"(?<=:\d\d)([.,]\d+)?({_ZONE})$")  # a second's fraction, and the zone
_PLAIN, _MANY = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::[0-5]\d(?:\.\d+)?)?", 1000
_FEWEST_STEPS = 7
_EVEN, _UNEVEN = 4.5, 50  # the longest step over the usual one
_EPOCH = datetime(1970, 1, 1)
_ISO = "Write dates as in 2024-03-31"


class OpenOrderError(InputError):
    """No date of the column shows whether the day or the month comes first."""


class Times(NamedTuple):
    seconds: pd.Series  # since 1970, on the clock as it is written
    offsets: NDArray[np.float64]  # of that clock from UTC; NaN where a cell names none
    day_first: bool | None

    def on_clock_of(self, zone: str | None) -> pd.Series:
        """A time without an offset is taken to be on that clock."""
        if zone is None or np.isnan(self.offsets).all():
            return self.seconds
        instants = self.seconds - self.offsets
        there = from_seconds(instants).dt.tz_localize("UTC").dt.tz_convert(zone)
        return read_times(there).seconds.fillna(self.seconds)

    def zone(self) -> str | None:
        """One that explains the offsets, as with summer time, or else the commonest of them."""
        known = pd.Series(self.offsets, self.seconds.to_numpy() - self.offsets).dropna()
        if known.empty:
            return None
        if (known := known.sort_index()).nunique() > 1:
            changes = known[(known != known.shift()) | (known != known.shift(-1))].iloc[:200]
            for name in sorted(available_timezones()):
                if all(
                    datetime.fromtimestamp(instant, ZoneInfo(name)).utcoffset()
                    == timedelta(seconds=offset)
                    for instant, offset in changes.items()
                ):
                    return name
        return str(timezone(timedelta(seconds=known.mode()[0])))


def present_texts(column: pd.Series) -> pd.Series:
    """Trimmed, and missing wherever a number would be."""
    is_other = column.dtype.kind in "iuf" or pd.api.types.infer_dtype(column) == "bytes"
    texts = to_text(column) if is_other else column.astype("string").str.strip()
    return texts.mask(texts.isin([*MISSING_SPELLINGS, "NaT"]))


def is_mostly_times(column: pd.Series) -> bool:
    """Eight digits are a date only if those of every cell are."""
    if column.dtype.kind == "M":
        return True
    if column.dtype.kind != "O":
        least = np.fmin.reduce(column.to_numpy(float, na_value=np.nan))
        if not 19_000_101 <= least < 21_000_000:
            return False
    if are_digit_dates(texts := present_texts(column.dropna().iloc[:200]).dropna()):
        every = present_texts(column).dropna().unique()
        return all(np.isfinite(_seconds(text)[0]) for text in every)
    found = [_seconds(text)[:2] for text in texts if not text.isdecimal()]
    return 2 * np.isfinite(found).any(axis=-1).sum() > len(texts)


def are_digit_dates(texts: pd.Series) -> bool:
    return len(texts) > 0 and all(re.fullmatch(DIGIT_DATE, text) for text in texts)


def read_times(column: pd.Series, day_first: bool | None = None) -> Times:
    """`day_first` counts only if the column leaves that open."""
    if column.dtype.kind == "M":
        if isinstance(column.dtype, pd.ArrowDtype):
            column = pd.to_datetime(column.astype(object))
        clock, offsets = column.dt.tz_localize(None), np.full(len(column), np.nan)
        if column.dt.tz:
            offsets = (clock - column.dt.tz_convert(None)).dt.total_seconds().to_numpy()
        return Times((clock - _EPOCH).dt.total_seconds(), offsets, day_first)
    codes, values = pd.factorize(texts := present_texts(column))
    found = np.vstack([_all_seconds(values), (np.nan,) * 3])[codes]
    n_by_month, n_by_day = np.isfinite(readings := found[:, :2]).sum(axis=0)
    if n_by_day != n_by_month:
        day_first = bool(n_by_day > n_by_month)
    elif day_first is None and len(unclear := texts[np.abs(np.diff(readings))[:, 0] > 0]):
        day_first = _evener_reading(readings)
        if day_first is None:
            raise OpenOrderError(
                f"{place(unclear)} has {unclear.iloc[0]!r} in {column.name!r}, and no date there "
                f"shows whether the day or the month comes first. {_ISO}."
            )
    seconds = pd.Series(readings[:, int(bool(day_first))], column.index, name=column.name)
    if len(strays := texts[seconds.isna() & texts.notna()]):
        is_epoch = re.fullmatch(r"\d{12,13}(\.0)?", strays.iloc[0])
        hint = " pandas' to_json does so with date_format='iso'." * bool(is_epoch)
        raise InputError(
            f"{place(strays)} has {strays.iloc[0][:40]!r} among the dates of {column.name!r}. "
            f"{_ISO}, or leave the cell empty.{hint}"
        )
    return Times(seconds, found[:, 2], day_first)


def from_seconds(seconds: pd.Series) -> pd.Series:
    stamps = (1e6 * seconds.to_numpy()).round().astype("datetime64[us]")
    return pd.Series(stamps, seconds.index, name=seconds.name)


def in_zone(stamps: pd.Series, zone: object) -> pd.Series:
    """The same instants, or where either has no zone the same clock."""
    if stamps.dt.tz and zone:
        return stamps.dt.tz_convert(zone)
    return stamps.dt.tz_localize(zone, np.ones(len(stamps), bool), "shift_forward")


def spell_like(stamps: pd.Series, texts: pd.Series, day_first: bool | None) -> pd.Series:
    """In the format and the zone of the texts. As in 2024-03-31, if they have no one format."""
    stamps = in_zone(stamps, read_times(texts, day_first).zone())
    bodies = texts.map(lambda text: _ENDING.sub("", text))
    clocks = from_seconds(read_times(bodies, day_first).seconds)
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(bodies.iloc[0], first) for first in (False, True)]
    for guess in filter(None, guesses):
        if (pd.to_datetime(bodies, format=guess, errors="coerce") == clocks).all():
            break
    else:
        return stamps.astype(str)
    if not (ending := _ENDING.search(texts.iloc[0])):
        return stamps.dt.strftime(guess)
    fraction, zone, _, offset = ending.groups("")
    spelt = stamps.dt.strftime(guess + re.sub(r"\d", "0", fraction) + zone.removesuffix(offset))
    if not offset:
        return spelt
    offsets = stamps.dt.strftime("%z")
    if ":" in offset:
        return spelt + offsets.str[:3] + ":" + offsets.str[3:]
    return spelt + (offsets if len(offset) > 3 else offsets.str.removesuffix("00"))


def _evener_reading(readings: NDArray[np.float64]) -> bool | None:
    """Whether the day comes first, if only one order gives even steps, as with months' firsts."""
    steps = [np.diff(np.unique(times[np.isfinite(times)])) for times in readings.T]
    if min(map(len, steps)) < _FEWEST_STEPS:
        return None
    by_month, by_day = (some.max() / np.median(some) for some in steps)
    is_clear = min(by_month, by_day) < _EVEN and max(by_month, by_day) > _UNEVEN
    return bool(by_day < by_month) if is_clear else None


def _all_seconds(texts: pd.Index) -> NDArray[np.float64]:
    """`_seconds` of each. A long log's plain times take a twentieth as long through pandas."""
    if len(texts) > _MANY and texts.str.fullmatch(_PLAIN).all():
        with suppress(ValueError):
            seconds = (pd.to_datetime(texts, format="ISO8601") - _EPOCH).total_seconds()
            return np.column_stack([seconds, seconds, np.full(len(texts), np.nan)])
    return np.fromiter(map(_seconds, texts), (float, 3), len(texts))


def _seconds(text: str) -> tuple[float, float, float]:
    """If the month comes first, if the day does, and the offset from UTC."""
    if not (match := _STAMP.fullmatch(text)):
        return np.nan, np.nan, np.nan
    day, hour, minute, second, half, zone, shift = match.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half.upper() == "PM")
    clock = 3600 * hours + 60 * int(minute) + float(second.replace(",", "."))
    offset = 0 if zone.upper() in ("Z", "UTC", "GMT") else np.nan
    if shift != "0" and int(shift[1:3]) < 24:
        minutes = 60 * int(shift[1:3]) + int(shift[3:].lstrip(":") or 0)
        offset = 60 * minutes * (-1 if shift[0] == "-" else 1)
    by_month, by_day = _midnights(day)
    return by_month + clock, by_day + clock, offset


@lru_cache(2**16)
def _midnights(day: str) -> tuple[float, float]:
    day = re.sub(f"^{DIGIT_DATE}$", r"\1-\2-\3", day)
    plain, found = re.sub("[-/., ]+", " ", day), {}
    # Without slashes or a month's name, a short year is more likely a version or a code.
    short = ("%d %m %y", "%m %d %y") if "/" in day else ("%d %b %y",)
    for order in (*DATE_ORDERS, *short) if plain.count(" ") == 2 else ():
        with suppress(ValueError):
            found[order[:5]] = (datetime.strptime(plain, order) - _EPOCH).total_seconds()
    by_month, by_day = found.pop("%m %d", np.nan), found.pop("%d %m", np.nan)
    if found:
        return (next(iter(found.values())),) * 2
    return (by_day, by_day) if "." in day else (by_month, by_day)
