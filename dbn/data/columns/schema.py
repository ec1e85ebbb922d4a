"""The one place that decides what a table's columns are, for every model and every source."""

import shlex
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from dbn.config.shapes import ImageShape
from dbn.errors import DataWarning, InputError
from dbn.text import listed

from .block_kinds import ImageColumn, SparseColumn
from .cells import (
    MISSING,
    MISSING_SPELLINGS,
    find_column,
    is_declared,
    refuse_collections,
    refuse_repeated_names,
    without_codes,
)
from .kinds import UNKNOWN, BooleanColumn, CategoryColumn, Column, NumberColumn
from .time_kinds import ClockColumn, DurationColumn, TimeColumn

# A column is of the first kind that accepts it. The last accepts any.
KINDS: tuple[type[Column], ...] = (
    SparseColumn,
    ImageColumn,
    BooleanColumn,
    DurationColumn,
    TimeColumn,
    ClockColumn,
    NumberColumn,
    CategoryColumn,
)
LEFT_OUT = ", so it is left out"


class Note(NamedTuple):
    name: Any
    text: str  # to follow the column's name


@dataclass(frozen=True)
class Schema:
    """Learned from training rows, and stored with the model."""

    columns: list[Column]
    missing: list[str] = field(default_factory=list)  # codes, in any column
    decimal: str | None = None  # the mark of the training file, if there was one
    pixel_range: list[int] | None = None  # of images with over 8 bits
    image_shape: ImageShape | None = None  # that the features make

    UNKNOWN_VALUES: ClassVar[str] = "Training did not see these values of {!r}: {}."

    @property
    def names(self) -> list[Any]:
        return [column.name for column in self.columns]

    def places(self, header: Iterable[Any]) -> list[int]:
        """Of the columns in a table with these names."""
        given = {str(name): place for place, name in enumerate(header)}
        names = [str(name) for name in self.names]
        found = [name if name in given else find_column(name, list(given)) for name in names]
        if lacking := [name for name, other in zip(names, found, strict=True) if other is None]:
            raise InputError(
                f"The table lacks these columns of the training data: {listed(lacking)}. Add "
                "them, if need be empty."
            )
        return [given[str(name)] for name in found]

    def match(self, table: pd.DataFrame) -> Iterator[tuple[Column, pd.Series]]:
        """Each column, with its cells in the table, ready to be read."""
        given = [cells for _, cells in table.items()]
        for column, place in zip(self.columns, self.places(table.columns), strict=True):
            yield column, self.prepared(column, given[place])

    def prepared(self, column: Column, cells: pd.Series) -> pd.Series:
        cells = without_codes(cells, self.missing, self.decimal or ".")
        return column.parsed(cells, ",") if self.decimal == "," else cells

    def unknown_categories(self, table: pd.DataFrame) -> Iterator[tuple[Any, list[Any]]]:
        if not any(isinstance(column, CategoryColumn) for column in self.columns):
            return
        for column, cells in self.match(table):
            is_category = isinstance(column, CategoryColumn)
            if is_category and len(new := cells[column.read(cells) == UNKNOWN]):
                yield column.name, list(new.unique())

    def warn_of_unknown_categories(self, table: Any) -> None:
        for name, values in self.unknown_categories(table):
            self.warn_of_unknown(name, values)

    def warn_of_unknown(self, name: Any, values: list[Any], are_more: bool = False) -> None:
        shown = listed(values) + " and more" * are_more
        warnings.warn(self.UNKNOWN_VALUES.format(name, shown), DataWarning, stacklevel=5)


def learn_schema(
    table: pd.DataFrame,
    categorical: Collection[Any] = (),
    missing: Sequence[str] = (),
    decimal: str | None = None,
) -> tuple[Schema, list[Note]]:
    """Columns that are empty, or numeric IDs, are left out. A file has a `decimal` mark."""
    mark = decimal or "."
    refuse_repeated_names(table)
    columns, notes, refusals = list[Column](), list[Note](), dict[str, InputError]()
    for name, given in table.items():
        refuse_collections(name, given)
        cells = without_codes(given, missing, mark)
        is_category = name in categorical or is_declared(cells)
        if _is_empty(cells, MISSING if is_category else MISSING_SPELLINGS):
            notes.append(Note(name, f"is empty{LEFT_OUT}"))
            continue
        kinds = [CategoryColumn] if is_category else KINDS
        try:
            column = next(c for kind in kinds if (c := kind.accept(name, cells, mark)))
        except InputError as error:
            refusals[str(name)] = error
            continue
        cells = cells if mark == "." else column.parsed(cells, mark)
        if column.is_id(cells):
            notes.append(Note(name, f"is an ID{LEFT_OUT}"))
            continue
        columns.append(column)
        if name not in categorical:
            notes += [Note(name, doubt) for doubt in column.doubts(cells)]
    if refusals:
        raise _refusal(refusals, is_a_file=decimal is not None)
    return Schema(columns, list(missing), decimal), notes


def texts_of(given: Any) -> list[str]:
    """From one name or code, or several, as a user gives them."""
    return list(map(str, given if is_list_like(given) else [] if given is None else [given]))


def sentences(notes: Iterable[Note]) -> list[str]:
    """One for all the columns of which the same is to be said."""
    names = defaultdict[str, list[str]](list)
    for note in notes:
        names[note.text].append(repr(note.name))
    return [
        f"The column {some[0]} {text}." if len(some) == 1 else f"Each of {listed(some)} {text}."
        for text, some in names.items()
    ]


def warn_of(notes: Iterable[Note]) -> None:
    for sentence in sentences(notes):
        warnings.warn(sentence, DataWarning, stacklevel=4)


def _is_empty(cells: pd.Series, spellings: Collection[str]) -> bool:
    if cells.dtype.kind in "iuf":
        return not np.isfinite(cells.to_numpy(float, na_value=np.nan)).any()
    present = cells.dropna() if cells.hasnans else cells
    return all(isinstance(cell, str) and cell.strip() in spellings for cell in present)


def _refusal(errors: dict[str, InputError], is_a_file: bool) -> InputError:
    """It names all such columns at once, so that one more attempt is enough."""
    first, *others = errors
    if is_a_file:
        remedy = (
            f"For categories pass --categorical {shlex.quote(','.join(errors))}, and for a code "
            "of missing values --missing CODE."
        )
    else:
        remedy = "Convert a column of categories with .astype('category')."
    also = f"The same goes for {listed(map(repr, others))}. " * bool(others)
    return InputError(f"{errors[first]}\n{also}{remedy}")
