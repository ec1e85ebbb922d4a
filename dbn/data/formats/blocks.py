"""Columns whose every cell is many numbers: a sparse row, or an image.

They are Arrow arrays, so a DataFrame picks, drops and joins their rows like any others.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from dbn.errors import DataWarning, InputError

SPARSE = "sparse features"
HIGHEST_INDEX = 2**24

_ENTRY = pa.struct([("index", pa.int32()), ("value", pa.float64())])


def is_sparse_block(column: pd.Series) -> bool:
    return getattr(column.dtype, "pyarrow_dtype", None) == pa.large_list(_ENTRY)


def image_shape_of(column: pd.Series) -> list[int] | None:
    kind, shape = getattr(column.dtype, "pyarrow_dtype", None), []
    while kind is not None and pa.types.is_fixed_size_list(kind):
        shape.append(kind.list_size)
        kind = kind.value_type
    return shape if len(shape) == 3 else None


def is_block(column: pd.Series) -> bool:
    return is_sparse_block(column) or image_shape_of(column) is not None


def pack_sparse(matrix: Any, first: int = 1) -> Any:
    """The matrix's first column gets the index `first`."""
    if hasattr(matrix, "check_format"):
        matrix.check_format()  # SciPy trusts indices, and these may come from a file
    if max(matrix.shape) > HIGHEST_INDEX or matrix.dtype.kind not in "biuf":
        raise InputError(f"A sparse matrix may have {HIGHEST_INDEX:,} rows or columns of reals.")
    rows = sparse.csr_array(matrix)
    parts = [rows.indices.astype(np.int32) + first, rows.data.astype(float, copy=False)]
    entries = pa.StructArray.from_arrays(parts, fields=list(_ENTRY))
    lists = pa.LargeListArray.from_arrays(rows.indptr.astype(np.int64), entries)
    return pd.arrays.ArrowExtensionArray(lists)


def pack_images(images: NDArray[Any]) -> Any:
    cells = pa.array(images.ravel())
    for side in images.shape[:0:-1]:
        cells = pa.FixedSizeListArray.from_arrays(cells, side)
    return pd.arrays.ArrowExtensionArray(cells)


def unpack(column: pd.Series, least_width: int = 1) -> Any:
    """A row for each cell: its pixels, or a sparse matrix's with a column for each index from 0."""
    cells = pa.array(column.array)
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if shape := image_shape_of(column):
        return cells.flatten().flatten().flatten().to_numpy().reshape(-1, np.prod(shape))
    indices, values = (part.to_numpy() for part in cells.flatten().flatten())
    starts = cells.offsets.to_numpy()
    width = max(least_width, indices.max(initial=0) + 1)
    starts = (starts - starts[0]).astype(np.int32)
    return sparse.csr_array((values, indices, starts), (len(column), width))


def warn_if_shifted(matrix: Any, first: int, stop: int) -> None:
    """LIBSVM's tools count from 1, and scikit-learn's from 0. Training had range(first, stop)."""
    lowest, highest = matrix.indices.min(initial=1), matrix.indices.max(initial=0)
    if lowest < first == 1 or (lowest > first and highest == stop):
        warnings.warn(
            f"Training counted its features from {first}, and these rows seem to count from "
            f"{lowest}. If so, every feature is taken for its neighbour.",
            DataWarning,
            stacklevel=2,
        )
