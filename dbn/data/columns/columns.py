"""A raw table's columns as numbers or as text."""

import shlex

import pandas as pd

from dbn.data.formats.blocks import is_block
from dbn.data.formats.raw_table import RawTable
from dbn.errors import InputError
from dbn.text import listed

from .cells import is_mostly_numbers, place, require_numbers, to_numbers, to_text


def is_numeric(raw: RawTable, name: str) -> bool:
    return holds_numbers(raw.frame[name], raw.decimal)


def holds_numbers(column: pd.Series, decimal: str = ".") -> bool:
    if is_block(column):
        return True
    return not pd.api.types.is_bool_dtype(column) and is_mostly_numbers(column, decimal)


def with_text(raw: RawTable, names: set[str]) -> pd.DataFrame:
    if not raw.as_text or not names:
        return raw.frame
    frame = raw.frame.copy(deep=False)
    for name, column in raw.as_text(list(names)).items():
        frame[name] = column
    return frame


def typed(frame: pd.DataFrame, names: list[str], text: set[str], decimal: str) -> pd.DataFrame:
    columns = {}
    for name in names:
        if is_block(column := frame[name]):
            columns[name] = column
        elif name in text:
            columns[name] = to_text(column)
        else:
            try:
                columns[name] = require_numbers(column, decimal)
            except InputError:
                _refuse_words(frame[[n for n in names if n not in text]], name, decimal)
    return pd.DataFrame(columns, copy=False)


def _refuse_words(frame: pd.DataFrame, first: str, decimal: str) -> None:
    """Name all such columns at once, so that one more attempt is enough."""
    found = {n: to_numbers(c, decimal)[1] for n, c in frame.items() if not is_block(c)}
    others = {name: strays for name, strays in found.items() if len(strays) and name != first}
    option = f"--categorical {shlex.quote(','.join([first, *others]))} when training."
    remedy = f" If it holds categories, pass {option}"
    if others:
        places = [f"{n!r} ({place(s).lower()}: {s.iloc[0][:20]!r})" for n, s in others.items()]
        shown = ", ".join(places) if len(places) <= 4 else listed(map(repr, others))
        remedy = f"\nThe same goes for {shown}. If they hold categories, pass {option}"
    require_numbers(frame[first], decimal, remedy)
