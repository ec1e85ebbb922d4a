"""Putting new cells into a column so that they look like the others."""

import warnings

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.tseries.api import guess_datetime_format

from dbn.backends.interface import Mask
from dbn.data.columns.cells import to_text

_SPELLINGS_SEEN = 1000


def with_cells(column: pd.Series, is_gap: Mask, cells: pd.Series, decimal: str = ".") -> pd.Series:
    """A copy, which keeps its type unless that cannot hold them."""
    column, kind, present = column.copy(), cells.dtype.kind, column[~is_gap]
    if isinstance(column.dtype, pd.CategoricalDtype):
        cells = _objects_like(column.cat.categories.to_series(), cells)
        new = [cell for cell in cells.unique() if cell not in column.cat.categories]
        column = column.cat.add_categories(new)
    elif types.infer_dtype(column) == "string" and kind in "iufM":
        texts = present[:_SPELLINGS_SEEN].str.strip()
        cells = _dates_like(texts, cells) if kind == "M" else _numbers_like(texts, cells, decimal)
    elif kind in "iuf" and column.dtype.kind in "iuf":
        cells = (cells if column.dtype.kind == "f" else cells.round()).astype(column.dtype)
    elif is_gap.all():
        return cells.set_axis(column.index)
    elif kind == "M" and column.dtype == object:
        cells = cells.dt.date if types.infer_dtype(present) == "date" else cells.astype(object)
    elif kind == "O":
        cells = _objects_like(present, cells)
        column = column if column.dtype.kind in "Ob" else column.astype(object)
    elif column.dtype.kind not in (kind, "O", "b"):
        column = column.astype(object)
    column.iloc[np.flatnonzero(is_gap)] = cells.to_numpy()
    return column


def _objects_like(present: pd.Series, cells: pd.Series) -> pd.Series:
    """A model keeps a category such as an interval only as its text."""
    objects = pd.Series([v for v in present.unique() if not np.isscalar(v)], dtype=object)
    by_text = dict(zip(to_text(objects), objects, strict=True))
    return cells.astype(object).map(lambda cell: by_text.get(cell, cell)) if by_text else cells


def _numbers_like(texts: pd.Series, cells: pd.Series, decimal: str) -> pd.Series:
    """They get as many decimals as the others, if those agree and that loses none."""
    lengths = list({len(text.partition(decimal)[2]) for text in texts})
    is_fixed = len(lengths) == 1 and (cells.round(lengths[0]) == cells).all()
    pattern = f"{{:.{lengths[0]}f}}" if is_fixed else "{:.15g}"
    return cells.map(lambda number: pattern.format(number).replace(".", decimal)).astype(object)


def _dates_like(texts: pd.Series, cells: pd.Series) -> pd.Series:
    """As in 2024-03-31, unless just one format reads all the others."""
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(t, first) for t in texts[:1] for first in (False, True)}
    fitting = [
        guess
        for guess in guesses
        if guess and "%z" not in guess.lower()
        if pd.to_datetime(texts, format=guess, errors="coerce").notna().all()
    ]
    return cells.dt.strftime(fitting[0]) if len(fitting) == 1 else cells.astype(str)
