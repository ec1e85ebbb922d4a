"""Months and quarters, which stand for their first days."""

import re

import pandas as pd

from .cells import is_declared
from .times import present_texts

_PERIOD = r"^(\d{4})(?:[-/M](\d\d)|[- ]?Q([1-4]))$"
_OTHER_MONTH = re.compile(
    r"(19|20)\d{4}|(\d\d?|[A-Za-z]{3,9})[-/ ][12]\d{3}|[12]\d{3}[- ][A-Za-z]{3,9}"
)
_FORMATS = ("%Y%m", "%m/%Y", "%m-%Y", "%b %Y", "%B %Y", "%b-%Y", "%B-%Y", "%Y %b", "%Y-%b", "%Y %B")


def with_days(cells: pd.Series) -> pd.Series:
    """As dates, if they are like 2024-03, 2024Q1, Mar 2024, 03/2024 or 202403."""

    def first_day(match: re.Match[str]) -> str:
        return f"{match[1]}-{int(match[2] or 3 * int(match[3]) - 2):02}-01"

    cells = cells.astype(object) if is_declared(cells) else cells
    if form := _format_of(cells):
        return pd.to_datetime(_texts(cells), format=form).dt.strftime("%Y-%m-%d")
    first = cells.dropna().iloc[:1]
    if cells.dtype.kind != "O" or not present_texts(first).str.match(_PERIOD).any():
        return cells
    return present_texts(cells).str.replace(_PERIOD, first_day, regex=True)


def as_periods(days: pd.Series, examples: pd.Series) -> pd.Series | None:
    """The inverse of `with_days`, if the examples are months or quarters."""
    if form := _format_of(examples):
        return days.dt.strftime(form).astype(int if examples.dtype.kind in "iuf" else object)
    if not (match := re.match(_PERIOD, text := str(examples.iloc[0]).strip())):
        return None
    if match[2]:
        return days.dt.strftime(f"%Y{text[4]}%m")
    return days.dt.strftime(f"%Y{text[4:-1]}") + days.dt.quarter.astype(str)


def _format_of(cells: pd.Series) -> str | None:
    """Every cell must suit it, or 202403 is just a number."""
    first = cells.dropna().iloc[:1].tolist()
    if not first or not _OTHER_MONTH.fullmatch(str(first[0]).strip().removesuffix(".0")):
        return None
    texts = _texts(cells.drop_duplicates()).dropna()
    for form in _FORMATS if all(map(_OTHER_MONTH.fullmatch, texts)) else ():
        if pd.to_datetime(texts, format=form, errors="coerce").notna().all():
            return form
    return None


def _texts(cells: pd.Series) -> pd.Series:
    return present_texts(cells).str.removesuffix(".0")
