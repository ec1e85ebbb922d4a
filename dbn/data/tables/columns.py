"""A raw table's columns as numbers or as text."""

import pandas as pd

from .cells import is_mostly_numbers, require_numbers, to_text
from .raw_table import RawTable


def is_numeric(raw: RawTable, name: str) -> bool:
    column = raw.frame[name]
    return not pd.api.types.is_bool_dtype(column) and is_mostly_numbers(column, raw.decimal)


def with_text(raw: RawTable, names: set[str]) -> pd.DataFrame:
    if not raw.as_text or not names:
        return raw.frame
    return raw.frame.assign(**dict(raw.as_text(list(names)).items()))


def typed(frame: pd.DataFrame, names: list[str], text: set[str], decimal: str) -> pd.DataFrame:
    remedy = " If it holds categories, pass --categorical {!r} when training."
    columns = {
        name: to_text(frame[name])
        if name in text
        else require_numbers(frame[name], decimal, remedy.format(name))
        for name in names
    }
    return pd.DataFrame(columns, copy=False)
