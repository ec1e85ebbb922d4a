"""A DataFrame's columns as the model's values, and back as they were typed and spelt."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from dbn.backends.interface import Doubles
from dbn.data.columns.cells import (
    has_leading_zeros,
    is_mostly_numbers,
    refuse_collections,
    require_numbers,
    to_text,
)
from dbn.data.columns.times import from_seconds, is_mostly_times, to_seconds
from dbn.io.model_files import storable
from dbn.units import MOST_CATEGORIES

from .bins import UNKNOWN

_DAY = 86_400
_NOT_AVAILABLE = ("na", "n/a", "nan", "null")  # gaps, unless they were categories in training
_FEWEST_IDS = 10
_FEW_CODES = 30  # numbers that are typed as text; with more, they are quantities
_LONG_COUNT = 100  # rows; a shorter one may be of years
_NAME_OF_AN_ID = r"(?i:(.*[ _.-])?(id|index|key|no|nr)|unnamed.*)|.*[a-z](Id|ID)"


@storable()
@dataclass(frozen=True)
class Field:
    name: Any
    dtype: str
    categories: list[Any] = field(default_factory=list)  # as most often spelt; none for numbers
    is_date: bool = False  # then its values are days: since 1970 as written, or of a duration
    day_first: bool | None = None

    def read(self, column: pd.Series) -> Doubles:
        if self.categories:
            keys = _keys(column)
            codes = pd.Index(_keys(pd.Series(self.categories, dtype=object))).get_indexer(keys)
            is_gap = keys.isna() | keys.isin(_NOT_AVAILABLE)
            return np.where(codes >= 0, codes, np.where(is_gap, np.nan, UNKNOWN))
        if self.dtype.startswith("timedelta"):
            return pd.to_timedelta(column).dt.total_seconds().to_numpy(float) / _DAY
        if self.is_date:
            return to_seconds(column, self.day_first)[0].to_numpy(float) / _DAY
        return require_numbers(column).to_numpy(float)

    def cells(self, values: Doubles) -> pd.Series:
        """Of the type that training saw, if that can hold them."""
        dtype = types.pandas_dtype(self.dtype)
        if self.categories:
            return pd.Series(np.array(self.categories, object)[values.astype(int)]).astype(dtype)
        if dtype.kind == "m":
            return pd.Series(pd.to_timedelta((values * _DAY).round(3), "s")).astype(dtype)
        if self.is_date:
            cells = from_seconds(pd.Series((values * _DAY).round()))
            if zone := getattr(dtype, "tz", None):
                cells = cells.dt.tz_localize(zone, np.ones(len(cells), bool), "shift_forward")
            return cells.astype(dtype) if dtype.kind == "M" else cells
        fits = dtype.kind == "f" or (dtype.kind in "iu" and not (values % 1 != 0).any())
        return pd.Series(values).astype(dtype if fits else float)


def choose_field(name: Any, column: pd.Series, is_categorical: bool) -> tuple[Field | None, str]:
    """The column's field, unless it is left out, and a note on what is odd about it."""
    refuse_collections(name, column)
    name, dtype = _plain(name), str(column.dtype)
    is_declared = is_categorical or isinstance(column.dtype, pd.CategoricalDtype)
    if column.dtype.kind == "m":
        chosen = Field(name, dtype, is_date=True)
    elif not is_declared and column.dtype.kind in "OM" and is_mostly_times(column):
        chosen = Field(name, dtype, is_date=True, day_first=to_seconds(column)[1])
    elif not is_declared and _holds_numbers(column):
        chosen = Field(name, dtype)
    else:
        return _of_categories(name, column, is_categorical)
    values = chosen.read(column)
    distinct, n_present = np.unique(values[~np.isnan(values)]), np.sum(~np.isnan(values))
    if not n_present:
        return None, "is empty"
    are_distinct = n_present == len(distinct) >= _FEWEST_IDS
    if are_distinct and not chosen.is_date and not (distinct % 1).any():
        may_count = distinct[0] in (0, 1) or n_present >= _LONG_COUNT
        is_a_count = may_count and np.ptp(distinct) < 1.5 * n_present
        if is_a_count or re.fullmatch(_NAME_OF_AN_ID, str(name)):
            return None, "is an ID"
    return chosen, "is constant" if len(distinct) == 1 else ""


def _holds_numbers(column: pd.Series) -> bool:
    if column.dtype.kind != "O":
        return bool(column.dtype.kind in "iuf")
    is_text = types.infer_dtype(column) == "string"
    are_codes = is_text and (column.nunique() <= _FEW_CODES or has_leading_zeros(column))
    return not are_codes and is_mostly_numbers(column)


def _of_categories(name: Any, column: pd.Series, is_wanted: bool) -> tuple[Field | None, str]:
    keys, notes = _keys(column), []
    is_declared = is_wanted or isinstance(column.dtype, pd.CategoricalDtype)
    if not is_declared and (marker := gap_marker(column)):
        if keys.hasnans:
            notes.append(f"has {marker!r} beside its gaps, so that counts as a category")
        else:
            keys = keys.mask(keys.isin(_NOT_AVAILABLE))
            notes.append(f"has {marker!r}, which counts as a gap unless it is declared categorical")
    counts = keys.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    if counts.empty:
        return None, "is empty"
    if not is_wanted and len(counts) >= _FEWEST_IDS and 2 * (counts == 1).sum() > counts.sum():
        return None, "is an ID or free text"
    codes, cells = pd.factorize(column)
    pairs = pd.DataFrame({"key": keys.to_numpy(), "cell": codes})
    spelling = dict(pairs.value_counts(sort=False).sort_values(kind="stable").index.tolist())
    commonest = [cells[spelling[key]] for key in counts.index[:MOST_CATEGORIES]]
    kept = list(map(_plain, commonest))
    notes += ["is constant"] * (len(counts) == 1)
    if len(counts) > MOST_CATEGORIES:
        notes.append(f"has {len(counts):,} categories, of which the commonest {len(kept):,} count")
    dtype = str(column.dtype) if kept == commonest else "object"
    return Field(name, dtype, kept), ", and ".join(notes)


def gap_marker(column: pd.Series) -> str | None:
    """The first cell, such as NA, that may be a gap or a category."""
    marked = column[_keys(column).isin(_NOT_AVAILABLE)]
    return str(marked.iloc[0]).strip() if len(marked) else None


def _keys(column: pd.Series) -> pd.Series:
    return to_text(column).map(str.casefold, na_action="ignore").astype(object)


def _plain(value: Any) -> Any:
    """As a model file can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else to_text(pd.Series([value])).iloc[0]
