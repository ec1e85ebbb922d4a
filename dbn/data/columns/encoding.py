"""Turning a table of numbers, text and gaps into a matrix, as learned from training rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from dbn.errors import InputError

from .column_kinds import BlockColumn, Column, SparseColumn, fit_column

_MOST_DENSE_VALUES = 2**23  # below that, sparseness saves less memory than it costs time


@dataclass(frozen=True)
class Encoding:
    columns: list[Column]

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @classmethod
    def fit(cls, table: Any) -> "Encoding":
        columns = [fit_column(str(name), values) for name, values in pd.DataFrame(table).items()]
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

    def apply_compactly(self, table: Any) -> Any:
        """The same, as a sparse matrix if it is large and mostly zeros."""
        n_filled = sum(
            1 if column.categories or isinstance(column, SparseColumn) else column.width
            for column in self.columns
        )
        if 4 * n_filled > self.width or np.shape(table)[0] * self.width <= _MOST_DENSE_VALUES:
            return self.apply(table)
        parts = [
            sparse.csr_array(column.features(values), dtype=np.float32)
            for column, values in self._match(table)
        ]
        return parts[0] if len(parts) == 1 else sparse.hstack(parts, "csr")

    def decode(self, matrix: NDArray[Any]) -> pd.DataFrame:
        ends = np.cumsum([column.width for column in self.columns])
        parts = zip(self.columns, np.split(matrix, ends[:-1], axis=1), strict=True)
        decoded = [(column.name, column.decode(part)) for column, part in parts]
        return pd.concat([v.rename(name) if v.ndim == 1 else v for name, v in decoded], axis=1)

    def unknown_categories(self, table: Any) -> Iterator[tuple[str, list[str]]]:
        for column, values in self._match(table):
            if column.categories is not None:
                is_new = values.notna() & ~column.spelled_as_known(values).isin(column.categories)
                if is_new.any():
                    yield column.name, list(values[is_new].unique())

    def _match(self, table: Any) -> Iterator[tuple[Column, pd.Series]]:
        names = [column.name for column in self.columns]
        if not isinstance(table, pd.DataFrame):
            if len(names) == 1 and isinstance(only := self.columns[0], BlockColumn):
                table = pd.DataFrame({only.name: only.pack(table)})
            elif np.shape(table)[1:] == (len(names),):
                rows = table.toarray() if sparse.issparse(table) else table
                table = pd.DataFrame(rows, columns=names)
            else:
                raise InputError(f"Pass a DataFrame, or rows of these features: {names}.")
        given = {str(name): name for name in table.columns}
        for column in self.columns:
            found = column.name if column.name in given else find_column(column.name, list(given))
            if found is None:
                raise InputError(f"The table lacks the column {column.name!r}.")
            yield column, table[given[found]]


def find_column(name: str, names: Sequence[str]) -> str | None:
    """The exact name, or else the only one that differs just in case, spacing, quotes or a #."""
    if name in names:
        return name
    alike = [other for other in names if _words(other) == _words(name)]
    return alike[0] if len(alike) == 1 else None


def _words(name: str) -> list[str]:
    return (name.lstrip("#").strip('"') or name).casefold().split()


def without_gaps(rows: Any, medians: NDArray[np.float64]) -> NDArray[np.float64]:
    """For a model whose training table had none."""
    numbers = pd.DataFrame(rows).astype("Float64").to_numpy(float, na_value=np.nan)
    return np.where(np.isnan(numbers), medians, numbers)


def encoder_of(model: Any, encoding: Encoding | None) -> Callable[[Any], NDArray[Any]]:
    """From whatever `predict` takes to a dense matrix, without holding on to the model."""
    return partial(_dense_features, encoding, getattr(model, "medians_", None))


def _dense_features(encoding: Encoding | None, medians: Any, table: Any) -> NDArray[Any]:
    rows: Any = encoding.apply(table) if encoding else table
    rows = rows.toarray() if sparse.issparse(rows) else rows
    return np.asarray(rows) if medians is None else without_gaps(rows, medians)
