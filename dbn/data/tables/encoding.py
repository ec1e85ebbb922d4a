"""Turning a table of numbers, text and gaps into a matrix, as learned from training rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.errors import InputError

from .cells import require_numbers, to_dates, to_text

MOST_CATEGORIES = 100
_FAR_FROM_ZERO = 1000  # times a column's spread: float32 would round its differences away


@dataclass(frozen=True)
class Column:
    name: str
    categories: list[str] | None = None  # one feature each; any other value is all zeros
    fill: float = 0.0
    offset: float = 0.0
    flags_missing: bool = False
    keeps_thousands: bool = False  # older model files have the category "1,000" as "1"

    @property
    def width(self) -> int:
        return (1 if self.categories is None else len(self.categories)) + self.flags_missing

    @classmethod
    def fit(cls, name: str, values: pd.Series) -> "Column":
        has_gaps = bool(values.isna().any())
        if pd.api.types.is_float_dtype(values):
            known = values.dropna().to_numpy()
            if not len(known):
                return cls(name)
            is_far = abs(known.min()) > _FAR_FROM_ZERO * np.ptp(known)
            return cls(name, None, float(np.median(known)), float(known.min() * is_far), has_gaps)
        # Ordered by count and first appearance, so that the spelling changes nothing.
        counts = _keys(values).value_counts(sort=False).sort_values(ascending=False, kind="stable")
        recurring = counts.index[counts > 1][:MOST_CATEGORIES].tolist()
        return cls(
            name, recurring, flags_missing=has_gaps and bool(recurring), keeps_thousands=True
        )

    def encode(self, values: pd.Series, out: NDArray[np.float32]) -> None:
        if self.categories is None:
            values = require_numbers(values)
            out[:, 0] = values.fillna(self.fill).to_numpy() - self.offset
        else:
            values = self.spelled_as_known(values)
            codes = pd.Index(self.categories, dtype=object).get_indexer(values)
            out[codes >= 0, codes[codes >= 0]] = 1
        if self.flags_missing:
            out[:, -1] = values.isna()

    def spelled_as_known(self, values: pd.Series) -> pd.Series:
        """A date is the same category in any spelling."""
        keys, categories = _keys(values), self.categories or []
        if not self.keeps_thousands:
            keys = keys.map(lambda key: re.sub(r"^(-?\d+)[.,]000$", r"\1", key), na_action="ignore")
        given = keys.dropna().unique().tolist()
        if (known := to_dates(categories)) and (days := to_dates(given)):
            spellings = dict(zip(known, categories, strict=True))
            pairs = zip(given, days, strict=True)
            return keys.map({k: k if k in categories else spellings.get(d, k) for k, d in pairs})
        return keys

    def decode(self, features: NDArray[Any]) -> pd.Series:
        """The value that these features come closest to."""
        if self.categories is None:
            values = pd.Series(features[:, 0] + self.offset)
        else:
            values = pd.Series(self.categories).take(features[:, : len(self.categories)].argmax(1))
        values = values.reset_index(drop=True)
        return values.mask(features[:, -1] > 0.5) if self.flags_missing else values


@dataclass(frozen=True)
class Encoding:
    columns: list[Column]

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @classmethod
    def fit(cls, table: Any) -> "Encoding":
        frame = pd.DataFrame(table)
        numbers = dict.fromkeys(frame.select_dtypes("number"), float)
        columns = [Column.fit(str(name), values) for name, values in frame.astype(numbers).items()]
        if not any(column.width for column in columns):
            raise InputError("No column has numbers or a recurring text, so none can be learned.")
        return cls([column for column in columns if column.width])

    def apply(self, table: Any) -> NDArray[np.float32]:
        pairs = list(self._match(table))
        matrix, start = np.zeros((len(pairs[0][1]), self.width), np.float32), 0
        for column, values in pairs:
            column.encode(values, matrix[:, start : start + column.width])
            start += column.width
        return matrix

    def decode(self, matrix: NDArray[Any]) -> pd.DataFrame:
        ends = np.cumsum([column.width for column in self.columns])
        parts = zip(self.columns, np.split(matrix, ends[:-1], axis=1), strict=True)
        return pd.DataFrame({column.name: column.decode(part) for column, part in parts})

    def unknown_categories(self, table: Any) -> Iterator[tuple[str, list[str]]]:
        for column, values in self._match(table):
            if column.categories is not None:
                is_new = values.notna() & ~column.spelled_as_known(values).isin(column.categories)
                if is_new.any():
                    yield column.name, list(values[is_new].unique())

    def _match(self, table: Any) -> Iterator[tuple[Column, pd.Series]]:
        names = [column.name for column in self.columns]
        if not isinstance(table, pd.DataFrame):
            if np.shape(table)[1:] != (len(names),):
                raise InputError(f"Pass a DataFrame, or rows of these features: {names}.")
            table = pd.DataFrame(table, columns=names)
        given = {str(name): name for name in table.columns}
        for column in self.columns:
            if (
                found := column.name
                if column.name in given
                else find_column(column.name, list(given))
            ) is None:
                raise InputError(f"The table lacks the column {column.name!r}.")
            yield column, table[given[found]]


def find_column(name: str, names: Sequence[str]) -> str | None:
    """The exact name, or else the only one that differs just in case and spacing."""
    if name in names:
        return name
    alike = [other for other in names if other.casefold().split() == name.casefold().split()]
    return alike[0] if len(alike) == 1 else None


def _keys(values: pd.Series) -> pd.Series:
    return to_text(values).map(str.casefold, na_action="ignore").astype(object)
