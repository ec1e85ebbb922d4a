"""A DataFrame with text, dates or gaps as an estimator's input."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, validate_data

from dbn.data.columns.cells import refuse_collections, require_numbers
from dbn.data.columns.column_kinds import Column, ImageColumn, SparseColumn, TimeColumn, is_declared
from dbn.data.columns.columns import holds_numbers
from dbn.data.columns.description import describe_losses
from dbn.data.columns.encoding import Encoding, without_gaps
from dbn.errors import InputError
from dbn.io.model_files import storable
from dbn.text import listed

for _kind in (Encoding, Column, TimeColumn, ImageColumn, SparseColumn):
    storable()(_kind)

FRAME_STATE = ("encoding_", "medians_")


def training_matrix(model: Any, X: Any, validate: Callable[[Any], Any]) -> Any:
    """The network's input. `model` keeps what is learned of a DataFrame's columns."""
    if not isinstance(X, pd.DataFrame):
        return validate(X)
    if not needs_encoding(X):
        matrix = validate(X)
        if isinstance(matrix, np.ndarray):  # and not sparse
            model.medians_ = np.array([np.median(column.astype(float)) for column in matrix.T])
        return matrix
    encoding = fit_encoding(X)
    matrix = validate(encoding.apply_compactly(X))
    validate_data(model, X, skip_check_array=True)  # the features' names are the table's
    model.encoding_ = encoding
    return matrix


def new_matrix(model: Any, X: Any, validate: Callable[[Any], Any]) -> Any:
    if hasattr(model, "encoding_"):
        if not isinstance(X, pd.DataFrame) and np.shape(X)[1:] == (model.n_features_in_,):
            X = pd.DataFrame(X, columns=getattr(model, "feature_names_in_", None))
        warn_of_unknown_categories(model.encoding_, X)
        return check_array(model.encoding_.apply_compactly(X), accept_sparse="csr")
    if isinstance(X, pd.DataFrame) and hasattr(model, "medians_") and X.isna().any(axis=None):
        validate_data(model, X, skip_check_array=True, reset=False)
        X = pd.DataFrame(without_gaps(X, model.medians_), columns=X.columns)
    return validate(X)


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


def n_numbers(model: Any, matrix: Any) -> int:
    """The features that were numbers in the user's data, and not codes of something else."""
    return matrix.shape[1]
