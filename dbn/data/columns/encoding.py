"""A schema that turns a table into a network's input."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from dbn.config.shapes import ImageShape, image_shape_of
from dbn.errors import InputError

from .block_kinds import BlockColumn, ImageColumn, SparseColumn
from .kinds import BooleanColumn, CategoryColumn, Column, NumberColumn
from .schema import LEFT_OUT, Note, Schema, learn_schema

_MOST_DENSE_VALUES = 2**23  # below that, sparseness saves less memory than it costs time


@dataclass(frozen=True)
class Encoding(Schema):
    UNKNOWN_VALUES = "Ignoring values of {!r} that training did not see twice: {}."

    @classmethod
    def fit(cls, table: Any) -> Self:
        return cls.learn(table)[0]

    @classmethod
    def learn(cls, table: Any) -> tuple[Self, list[Note]]:
        table = pd.DataFrame(table).rename(columns=str)
        return cls.of(*learn_schema(table), table)

    @classmethod
    def of(cls, schema: Schema, notes: list[Note], table: pd.DataFrame) -> tuple[Self, list[Note]]:
        """A network can learn nothing of a category from one row, so those that recur are kept."""
        columns, notes = list[Column](), list(notes)
        for column, cells in schema.match(table):
            if type(column) is CategoryColumn:
                n_recurring = int(np.sum(column.counts(cells) > 1))
                if not n_recurring:
                    notes.append(Note(column.name, f"is an ID or free text{LEFT_OUT}"))
                    continue
                if column.is_free_text(cells):
                    text = "seldom has a value twice. Only whole cells that recur are learned"
                    notes.append(Note(column.name, text))
                column = replace(column, categories=column.categories[:n_recurring])
            columns.append(column)
        if not columns:
            raise InputError("No column has numbers or a recurring text, so none can be learned.")
        if all(map(_is_one_number, columns)):  # which go to the network as an array would
            columns = [replace(c, offset=0.0) if c.offset else c for c in columns]
        return cls(columns, schema.missing, schema.decimal, schema.pixel_range), notes

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @property
    def n_numbers(self) -> int:
        return sum(column.n_numbers for column in self.columns)

    @property
    def is_plain(self) -> bool:
        """Whether each cell is its own feature."""
        return all(map(_is_one_number, self.columns))

    def shaped(self, given: Any, sides: tuple[int, ...]) -> Self:
        """With the `given` shape, or else that of a folder's images or of an array's `sides`."""
        if given is None and len(self.columns) == 1 and isinstance(self.columns[0], ImageColumn):
            return replace(self, image_shape=ImageShape(*self.columns[0].shape))  # type: ignore[arg-type]
        other = [c.name for c in self.columns if c.n_numbers != c.width]
        is_whole = 1 < len(sides) <= 3 and math.prod(sides) == self.width and not other
        if given is None and not (is_whole and sum(side > 1 for side in sides) > 1):
            return self
        if other:
            raise InputError(
                f"With --shape, every feature must be a number and present, and {other[0]!r} is "
                "not. Fill it in, or --drop it."
            )
        shape = image_shape_of(sides if given is None else given, self.width)
        shape.require(sides if is_whole else ())
        return replace(self, image_shape=shape)

    def spans(self) -> dict[str, slice]:
        """Of each column's features."""
        ends = np.cumsum([column.width for column in self.columns]).tolist()
        pairs = zip(self.columns, ends, strict=True)
        return {column.name: slice(end - column.width, end) for column, end in pairs}

    @property
    def missing_flags(self) -> list[int]:
        """The features that say that a cell is missing."""
        pairs = zip(self.columns, self.spans().values(), strict=True)
        return [span.stop - 1 for column, span in pairs if column.flags_missing]

    @property
    def feature_groups(self) -> NDArray[np.intp]:
        """The features of one cell share a number, unless it is a block of numbers."""
        sizes = ([1] * c.width if isinstance(c, BlockColumn) else [c.width] for c in self.columns)
        return np.repeat(np.arange(len(widths := list(chain(*sizes)))), widths)

    @property
    def feature_names(self) -> Iterator[str]:
        """A column's own name, unless a feature stands for a category or a missing value."""
        for column in self.columns:
            n_own = column.width - column.flags_missing
            if type(column) is CategoryColumn:
                yield from (f"{column.name} = {category}" for category in column.categories)
            else:
                yield from [str(column.name)] * n_own
            yield from [f"{column.name} missing"] * column.flags_missing

    def apply(self, table: Any) -> NDArray[Any]:
        """In float32. Plain numbers have no offset, and get that only if they are many and fit."""
        pairs, must_be_exact = list(self.match(table)), self.is_plain
        shape = len(pairs[0][1]), self.width
        is_double = must_be_exact and math.prod(shape) <= _MOST_DENSE_VALUES
        matrix: NDArray[Any] = np.zeros(shape, float if is_double else np.float32)
        for (column, cells), span in zip(pairs, self.spans().values(), strict=True):
            features = column.features(cells)
            if must_be_exact and (features.astype(np.float32) != features).any():
                matrix, must_be_exact = matrix.astype(float, copy=False), False
            matrix[:, span] = features.toarray() if sparse.issparse(features) else features
        return matrix

    def apply_compactly(self, table: Any) -> Any:
        """The same, as a sparse matrix if it is large and mostly zeros."""
        are_sparse = [isinstance(c, CategoryColumn | SparseColumn) for c in self.columns]
        n_filled = sum(1 if a else c.width for c, a in zip(self.columns, are_sparse, strict=True))
        if 4 * n_filled > self.width or np.shape(table)[0] * self.width <= _MOST_DENSE_VALUES:
            return self.apply(table)
        parts = [
            sparse.csr_array(column.features(cells), dtype=np.float32)
            for column, cells in self.match(table)
        ]
        return parts[0] if len(parts) == 1 else sparse.hstack(parts, "csr")

    def decode(self, matrix: NDArray[Any]) -> Any:
        pairs = zip(self.columns, self.spans().values(), strict=True)
        decoded = [(column.name, column.decode(matrix[:, span])) for column, span in pairs]
        return pd.concat([v.rename(name) if v.ndim == 1 else v for name, v in decoded], axis=1)

    def match(self, table: Any) -> Iterator[tuple[Column, pd.Series]]:
        """An array has the columns in order, or is the one block."""
        if not isinstance(table, pd.DataFrame):
            if len(self.columns) == 1 and isinstance(only := self.columns[0], BlockColumn):
                table = pd.DataFrame({only.name: only.pack(table)})
            elif np.shape(table)[1:] == (len(self.columns),):
                rows = table.toarray() if sparse.issparse(table) else table
                table = pd.DataFrame(rows, columns=self.names)
            else:
                raise InputError(f"Pass a DataFrame, or rows of these features: {self.names}.")
        return super().match(table)


def with_medians(rows: Any, medians: NDArray[np.float64]) -> NDArray[np.float64]:
    """For a model of plain numbers, which keeps no more of its encoding than these."""
    numbers = pd.DataFrame(rows).astype("Float64").to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, medians)


def encoder_of(model: Any, encoding: Encoding | None) -> Callable[[Any], NDArray[Any]]:
    """From whatever `predict` takes to a dense matrix, without holding on to the model."""
    return partial(_dense_features, encoding, getattr(model, "medians_", None))


def _dense_features(encoding: Encoding | None, medians: Any, table: Any) -> NDArray[Any]:
    rows: Any = encoding.apply(table) if encoding else table
    rows = rows.toarray() if sparse.issparse(rows) else rows
    return np.asarray(rows) if medians is None else with_medians(rows, medians)


def _is_one_number(column: Column) -> bool:
    is_number = isinstance(column, NumberColumn) and not column.origin
    return (is_number or isinstance(column, BooleanColumn)) and not column.flags_missing
