"""A DataFrame's columns as the model's values, and back as they were typed and spelt."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from dbn.backends.interface import Doubles
from dbn.data.tables.cells import is_mostly_numbers, require_numbers, to_text
from dbn.errors import InputError
from dbn.storage.model_files import storable
from dbn.units import MOST_CATEGORIES

from .bins import UNKNOWN

_EPOCH, _DAY = pd.Timestamp(0, tz="UTC"), pd.Timedelta(days=1)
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

    @property
    def is_date(self) -> bool:
        return self.dtype.startswith("datetime64") and not self.categories

    def read(self, column: pd.Series) -> Doubles:
        if self.categories:
            keys = _keys(column)
            codes = pd.Index(_keys(pd.Series(self.categories, dtype=object))).get_indexer(keys)
            return np.where(keys.isna(), np.nan, np.where(codes < 0, UNKNOWN, codes))
        if self.is_date:
            try:
                return ((pd.to_datetime(column, utc=True) - _EPOCH) / _DAY).to_numpy(float)
            except ValueError:
                raise InputError(
                    f"{self.name!r} holds dates. Write them as in 2024-01-31."
                ) from None
        return require_numbers(column).to_numpy(float)

    def cells(self, values: Doubles) -> pd.Series:
        """Of the type that training saw. NaN stays a gap."""
        if self.categories:
            spellings = np.array([*self.categories, None], object)
            cells = pd.Series(spellings[np.nan_to_num(values, nan=-1).astype(int)], dtype=object)
        elif self.is_date:
            cells = (_EPOCH + pd.Series(values) * _DAY).dt.round("s")
            return cells.dt.tz_convert(getattr(types.pandas_dtype(self.dtype), "tz", None))
        else:
            cells = pd.Series(values)
        is_numeric = types.is_numeric_dtype(types.pandas_dtype(self.dtype))
        if cells.isna().any() or not (is_numeric or self.categories):
            return cells
        is_whole = self.categories or (values == values.round()).all()
        return cells.astype(self.dtype) if is_whole or "float" in self.dtype.lower() else cells

    def filled(self, column: pd.Series, is_gap: np.ndarray, values: Doubles) -> pd.Series:
        """The column keeps its type, unless that cannot hold the values."""
        cells, column = self.cells(values), column.copy()
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.add_categories(
                pd.Index(cells.unique()).difference(column.cat.categories, sort=False)
            )
        elif is_gap.all() and not (
            types.is_numeric_dtype(cells) and types.is_numeric_dtype(column)
        ):
            return cells.set_axis(column.index)
        elif types.is_numeric_dtype(column) and types.is_numeric_dtype(cells):
            cells = (cells.round() if types.is_integer_dtype(column) else cells).astype(
                column.dtype
            )
        elif types.infer_dtype(column) == "string" and not self.categories:
            cells = cells.astype(str) if self.is_date else cells.map("{:.15g}".format)
        try:
            column.iloc[np.flatnonzero(is_gap)] = cells.to_numpy()
        except TypeError:
            return self.filled(column.astype(object), is_gap, values)
        return column


def choose_field(name: Any, column: pd.Series, is_categorical: bool) -> tuple[Field | None, str]:
    """The column's field, unless it is left out, and a note on what is odd about it."""
    if types.is_object_dtype(column) and (
        odd := [c for c in column if not isinstance(c, Hashable)]
    ):
        raise TypeError(
            f"Each cell of the argument must be a string, a date or a number, and {name!r} has a "
            f"{type(odd[0]).__name__}."
        )
    name, dtype = _plain(name), str(column.dtype)
    if is_categorical or not _is_quantity(column):
        return _of_categories(name, column, is_categorical)
    values = (chosen := Field(name, dtype)).read(column)
    distinct, n_present = np.unique(values[~np.isnan(values)]), np.sum(~np.isnan(values))
    if not n_present:
        return None, "is empty"
    if (
        not chosen.is_date
        and n_present == len(distinct) >= _FEWEST_IDS
        and not (distinct % 1).any()
    ):
        is_a_count = np.ptp(distinct) < 1.5 * n_present and (
            distinct[0] in (0, 1) or n_present >= _LONG_COUNT
        )
        if is_a_count or re.fullmatch(_NAME_OF_AN_ID, str(name)):
            return None, "is an ID"
    return chosen, "is constant" if len(distinct) == 1 else ""


def _is_quantity(column: pd.Series) -> bool:
    if types.is_bool_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return False
    if types.is_numeric_dtype(column) or types.is_datetime64_any_dtype(column):
        return True
    if types.infer_dtype(column) == "string" and (
        column.nunique() <= _FEW_CODES or column.str.match(r"\s*0\d").any()
    ):
        return False
    return is_mostly_numbers(column)


def _of_categories(name: Any, column: pd.Series, is_wanted: bool) -> tuple[Field | None, str]:
    keys = _keys(column)
    counts = keys.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    if counts.empty:
        return None, "is empty"
    if not is_wanted and len(counts) >= _FEWEST_IDS and 2 * (counts == 1).sum() > counts.sum():
        return None, "is an ID or free text"
    pairs = pd.DataFrame({"key": keys.to_numpy(), "cell": pd.factorize(column)[0]})
    commonest = pairs.value_counts(sort=False).sort_values(kind="stable").index
    cells, spelling = pd.factorize(column)[1], dict(commonest.tolist())
    kept = [_plain(cells[spelling[key]]) for key in counts.index[:MOST_CATEGORIES]]
    note = "is constant" if len(counts) == 1 else ""
    if len(counts) > MOST_CATEGORIES:
        note = f"has {len(counts):,} categories, of which the {MOST_CATEGORIES:,} commonest count"
    is_kept_as_typed = all(
        cell == cells[spelling[key]] for cell, key in zip(kept, counts.index, strict=False)
    )
    return Field(name, str(column.dtype) if is_kept_as_typed else "object", kept), note


def _keys(column: pd.Series) -> pd.Series:
    return to_text(column).map(str.casefold, na_action="ignore").astype(object)


def _plain(value: Any) -> Any:
    """As a model file can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else to_text(pd.Series([value])).iloc[0]
