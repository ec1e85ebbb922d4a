"""A DataFrame with text, dates or gaps as an estimator's input."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.data.labels import listed
from dbn.data.tables.cells import refuse_collections, require_numbers
from dbn.data.tables.column_kinds import Column, ImageColumn, SparseColumn, TimeColumn, is_declared
from dbn.data.tables.columns import holds_numbers
from dbn.data.tables.description import describe_losses
from dbn.data.tables.encoding import Encoding
from dbn.errors import InputError
from dbn.storage.model_files import storable

for _kind in (Encoding, Column, TimeColumn, ImageColumn, SparseColumn):
    storable()(_kind)


def needs_encoding(frame: pd.DataFrame) -> bool:
    """One that converts to numbers without a gap goes to the network as it is."""
    for _, column in frame.items():
        if column.dtype.kind in "Mm" or column.hasnans:
            return True
        if not pd.api.types.is_numeric_dtype(column):
            try:
                column.astype(float)
            except (TypeError, ValueError):
                return True
    return False


def without_gaps(rows: Any, medians: NDArray[np.float64]) -> NDArray[np.float64]:
    """For a model whose training table had none."""
    numbers = pd.DataFrame(rows).astype("Float64").to_numpy(float, na_value=np.nan)
    return np.where(np.isnan(numbers), medians, numbers)


def fit_encoding(frame: pd.DataFrame) -> Encoding:
    """As for a file: text that spells numbers is numbers, unless its type is category."""
    if (names := frame.columns.map(str)).has_duplicates:
        twice = names[names.duplicated()][0]
        raise InputError(f"Several columns are named {twice!r}. Give each a name of its own.")
    columns = dict(frame.set_axis(names, axis=1).items())
    for name, column in columns.items():
        if column.dtype.kind == "m":
            raise InputError(f"{name!r} holds durations. Convert them with .dt.total_seconds().")
        refuse_collections(name, column)
        if column.dtype.kind == "O" and not is_declared(column) and holds_numbers(column):
            remedy = " If it holds categories, convert it with .astype('category')."
            columns[name] = require_numbers(column, remedy=remedy)
    encoding = Encoding.fit(features := pd.DataFrame(columns, copy=False))
    for line in describe_losses(features, encoding):
        warnings.warn(line.removeprefix("Warning: "), stacklevel=4)
    return encoding


def warn_of_unknown_categories(encoding: Encoding, table: Any) -> None:
    for name, new in encoding.unknown_categories(table):
        message = f"Ignoring values of {name!r} that training did not see twice: {listed(new)}."
        warnings.warn(message, stacklevel=4)
