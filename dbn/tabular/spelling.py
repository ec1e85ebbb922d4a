"""Putting new cells into a column so that they look like the others, which do not change."""

import numpy as np
import pandas as pd
import pyarrow as pa

from dbn.backends.interface import Mask
from dbn.data.columns.cells import MISSING_SPELLINGS, is_declared, is_text, to_numbers
from dbn.data.columns.kinds import Column, NumberColumn, Values

_MOST_DIGITS = 17  # that a float keeps


def with_values(
    column: Column, cells: pd.Series, is_missing: Mask, values: Values, decimal: str = "."
) -> pd.Series:
    """A copy of the cells, which keeps their type unless that cannot hold the values."""
    if isinstance(cells.dtype, pd.ArrowDtype):
        return _in_arrow(column, cells, is_missing, values, decimal)
    present, cells = cells[~is_missing], cells.copy()
    if is_declared(cells):
        new = column.cells_like(values, cells.cat.categories.to_series(), decimal)
        cells = cells.cat.add_categories([c for c in new.unique() if c not in cells.cat.categories])
    else:
        new = column.cells_like(values, _examples(present), decimal)
        if cells.dtype.kind in "iuf" and new.infer_objects().dtype.kind in "iuf":
            new = new.infer_objects()
            new = (new if cells.dtype.kind == "f" else new.round()).astype(cells.dtype)
        elif is_missing.all():
            return new.set_axis(cells.index)
        elif cells.dtype.kind not in (new.dtype.kind, "O"):
            cells = cells.astype(object)
    cells.iloc[np.flatnonzero(is_missing)] = new.array
    return cells


def _examples(cells: pd.Series) -> pd.Series:
    """Without those that a rule leaves empty."""
    cells = cells.dropna()
    return cells[~cells.str.strip().isin(MISSING_SPELLINGS)] if is_text(cells) else cells


def _in_arrow(
    column: Column, cells: pd.Series, is_missing: Mask, values: Values, decimal: str
) -> pd.Series:
    """Present cells stay in Arrow, as Python's and NumPy's types would round some of them."""
    kind = plain = cells.dtype.pyarrow_dtype
    if pa.types.is_dictionary(kind):
        plain = kind.value_type
    present = pa.chunked_array(pa.array(cells[~is_missing])).cast(plain)
    new = pa.array(
        column.cells_like(values, _examples(present.to_pandas()), decimal), from_pandas=True
    )
    try:
        new = new.cast(plain, safe=not pa.types.is_floating(plain))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        plain = kind = pa.string() if len(present) else new.type
        present, new = present.cast(plain), new.cast(plain)
    order = np.argsort(np.argsort(is_missing, kind="stable"))
    joined = pa.chunked_array([*present.chunks, new], plain).take(order)
    joined = joined if kind == plain else joined.dictionary_encode()
    return pd.Series(pd.arrays.ArrowExtensionArray(joined), cells.index)


def typed(cells: pd.Series, column: Column | None, decimal: str) -> pd.Series:
    """Text as the numbers that it spells, if that loses nothing."""
    if cells.dtype != object or not is_text(cells):
        return cells.infer_objects()
    texts = cells.dropna().str.strip()
    are_whole = texts.str.fullmatch(r"0|-?[1-9][0-9]{0,18}").all()
    if are_whole and all(abs(int(text)) < 2**63 for text in texts):
        return texts.map(int).astype("Int64").reindex(cells.index)
    digits = texts.str.replace(r"[eE].*|\D", "", regex=True).str.strip("0").str.len()
    is_exact = isinstance(column, NumberColumn) and not column.origin
    return to_numbers(cells, decimal)[0] if is_exact and digits.max() <= _MOST_DIGITS else cells
