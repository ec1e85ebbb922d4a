"""Reading a column of dates, with or without the time of day."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import numpy as np
import pandas as pd

from dbn.errors import InputError

from .cells import DATE_ORDERS, MISSING_SPELLINGS, place

_STAMP = re.compile(
    r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
    r"(.{6,20}?)(?:(?:T|,? +)([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?([AP]M)?"
    r" ?(?:Z|UTC|GMT|[A-Z]{1,2}[SDE]T)?(?:[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
_EPOCH = datetime(1970, 1, 1)
_MISSING = [*MISSING_SPELLINGS, "NaT"]
_ISO = "Write dates as in 2024-03-31"


class OpenOrderError(InputError):
    """No date of the column shows whether the day or the month comes first."""


def is_mostly_times(column: pd.Series) -> bool:
    if pd.api.types.is_datetime64_any_dtype(column):
        return True
    cells = (str(cell).strip() for cell in column.dropna().iloc[:200].tolist())
    texts = [text for text in cells if text not in _MISSING]
    return 2 * np.isfinite([_seconds(text) for text in texts]).any(axis=-1).sum() > len(texts)


def to_seconds(column: pd.Series, day_first: bool | None = None) -> tuple[pd.Series, bool | None]:
    """Since 1970 on the clock as it is written, and the order of day and month.

    `day_first` counts only if the column leaves that open.
    """
    if pd.api.types.is_datetime64_any_dtype(column):
        return (column.dt.tz_localize(None) - _EPOCH).dt.total_seconds(), day_first
    texts = column.astype("string").str.strip()
    codes, values = pd.factorize(texts := texts.mask(texts.isin(_MISSING)))
    readings = np.array([*map(_seconds, values), (np.nan, np.nan)])[codes]
    n_by_month, n_by_day = np.isfinite(readings).sum(axis=0)
    if n_by_day != n_by_month:
        day_first = bool(n_by_day > n_by_month)
    elif day_first is None and len(unclear := texts[np.abs(np.diff(readings))[:, 0] > 0]):
        raise OpenOrderError(
            f"{place(unclear)} has {unclear.iloc[0]!r} in {column.name!r}, and no date there shows "
            f"whether the day or the month comes first. {_ISO}."
        )
    seconds = pd.Series(readings[:, int(bool(day_first))], column.index, name=column.name)
    if len(strays := texts[seconds.isna() & texts.notna()]):
        is_epoch = re.fullmatch(r"\d{12,13}(\.0)?", strays.iloc[0])
        hint = " pandas' to_json does so with date_format='iso'." * bool(is_epoch)
        raise InputError(
            f"{place(strays)} has {strays.iloc[0][:40]!r} among the dates of {column.name!r}. "
            f"{_ISO}, or leave the cell empty.{hint}"
        )
    return seconds, day_first


def from_seconds(seconds: pd.Series) -> pd.Series:
    stamps = (1e6 * seconds.to_numpy()).round().astype("datetime64[us]")
    return pd.Series(stamps, seconds.index, name=seconds.name)


def _seconds(text: str) -> tuple[float, float]:
    """If the month comes first, and if the day does."""
    if not (match := _STAMP.fullmatch(text)):
        return np.nan, np.nan
    day, hour, minute, second, half = match.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half.upper() == "PM")
    clock = 3600 * hours + 60 * int(minute) + float(second.replace(",", "."))
    by_month, by_day = _midnights(day)
    return by_month + clock, by_day + clock


@lru_cache(2**16)
def _midnights(day: str) -> tuple[float, float]:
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
