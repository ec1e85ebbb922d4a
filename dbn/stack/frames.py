"""A DataFrame with text, dates or missing values as an estimator's input."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, validate_data

from dbn.data.columns.encoding import Encoding, with_medians
from dbn.data.columns.schema import warn_of
from dbn.io import stored_schemas  # noqa: F401  (it declares what files may hold)

FRAME_STATE: tuple[str, ...] = ("encoding_", "medians_")


def training_matrix(model: Any, X: Any, validate: Callable[[Any], Any]) -> Any:
    """The network's input. `model` keeps what is learned of a DataFrame's columns."""
    if not isinstance(X, pd.DataFrame) or X.empty or hasattr(X, "sparse"):
        return validate(X)
    encoding, notes = Encoding.learn(X)
    warn_of(notes)
    are_numbers = all(kind.kind in "biuf" for kind in X.dtypes)
    if are_numbers and encoding.is_plain and encoding.width == X.shape[1]:
        matrix = validate(X)  # scikit-learn then treats the model as one of an array
        model.medians_ = np.array([column.fill for column in encoding.columns])
        return matrix
    matrix = validate(encoding.apply_compactly(X))
    validate_data(model, X, skip_check_array=True)  # the features' names are the table's
    model.encoding_ = encoding
    return matrix


def new_matrix(model: Any, X: Any, validate: Callable[[Any], Any]) -> Any:
    if hasattr(model, "encoding_"):
        if not isinstance(X, pd.DataFrame) and np.shape(X)[1:] == (model.n_features_in_,):
            names = getattr(model, "feature_names_in_", None)
            X = pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X, columns=names)
        model.encoding_.warn_of_unknown_categories(X)
        return check_array(model.encoding_.apply_compactly(X), accept_sparse="csr")
    can_fill = isinstance(X, pd.DataFrame) and hasattr(model, "medians_")
    if can_fill and (X.isna() | X.isin([-np.inf, np.inf])).any(axis=None):
        validate_data(model, X, skip_check_array=True, reset=False)
        X = pd.DataFrame(with_medians(X, model.medians_), columns=X.columns)
    return validate(X)


def n_numbers(model: Any, matrix: Any) -> int:
    """The features that were numbers in the user's data, and not codes of something else."""
    return model.encoding_.n_numbers if hasattr(model, "encoding_") else matrix.shape[1]


def feature_names(model: Any) -> list[str]:
    if hasattr(model, "encoding_"):
        return list(model.encoding_.feature_names)
    numbers = (f"x{number + 1}" for number in range(model.n_features_in_))
    return list(getattr(model, "feature_names_in_", numbers))
