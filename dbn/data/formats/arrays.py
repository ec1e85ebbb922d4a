"""Reading arrays: NumPy's .npy and .npz, MATLAB's .mat, and IDX."""

import math
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dbn.data.labels import is_one_hot
from dbn.data.named.originals import read_idx_array
from dbn.errors import InputError
from dbn.text import listed

from .blocks import SPARSE, pack_sparse
from .raw_table import RawTable, check_bytes, check_size, column_names, from_frame, numbered
from .table_file import TableFile

# What the words in an array's name say of it.
_WORDS = {
    word: role
    for role, words in {
        "x": "x data features fea inputs images image",
        "y": "y target targets labels label gnd",
        "names": "columns cols colnames header",
        "test": "test",
        "": "train training",
    }.items()
    for word in words.split()
}
_WHOLE_NAMES = {"arr_0": "x", "arr_1": "y", "feature_names": "names", "column_names": "names"}
_WHOLE_NAMES["train"] = "x"  # beside `valid` and `test`


def find_arrays(keys: Iterable[str]) -> dict[str, list[str]]:
    """The keys that may be x, y, x_test, y_test or names (of columns), the likeliest first."""
    found, order = defaultdict[str, list[tuple[int, str]]](list), list(_WORDS)
    for key in keys:
        words = re.findall("train(?:ing)?|test|[^_ -]+?(?=train|test|[_ -]|$)", key.lower())
        roles = {_WORDS.get(word) for word in words} - {""}
        if role := _WHOLE_NAMES.get(key.lower()):
            found[role].append((len(order), key))
        elif len(kinds := roles - {"test"}) == 1 and None not in kinds:
            role = f"{kinds.pop()}{'_test' * ('test' in roles)}"
            found[role].append((min(map(order.index, words)), key))
    return {role: [key for _, key in sorted(ranked)] for role, ranked in found.items()}


def read_npy(file: TableFile) -> Iterator[RawTable]:
    with file.open() as stream:
        array = np.lib.format.read_array(stream)
    if array.dtype.names:
        yield from_frame(pd.DataFrame({name: _cells(array[name]) for name in array.dtype.names}))
    else:
        raw = _from_arrays(array, None)
        raw.has_header = False
        yield raw


def read_npz(file: TableFile) -> Iterator[RawTable]:
    with file.open() as stream:
        with zipfile.ZipFile(stream) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()))
            is_sparse = "format.npy" in archive.namelist()
        stream.seek(0)
        if is_sparse:
            raw = _from_arrays(sparse.load_npz(stream), None)
        else:
            with np.load(stream) as arrays:
                raw = _from_named(arrays, file.known)
    yield raw


def read_mat(file: TableFile) -> Iterator[RawTable]:
    from scipy.io import loadmat

    try:
        with file.open() as stream:
            found = loadmat(stream)
    except NotImplementedError:
        raise InputError("MATLAB's format 7.3 is not read. Save it with -v7.") from None
    except MemoryError:
        raise
    except Exception as error:  # SciPy raises all kinds at a damaged file
        raise ValueError(error) from error
    arrays = {name: array for name, array in found.items() if not name.startswith("__")}
    if len(arrays) == 1 and getattr(only := next(iter(arrays.values())), "shape", ()) == (1, 1):
        arrays = {name: only[0, 0][name] for name in only.dtype.names or ()} or arrays  # a struct
    yield _from_named(arrays, file.known)


def read_idx(file: TableFile) -> Iterator[RawTable]:
    """Images, with the labels from the file beside them that is named as in MNIST."""
    path = file.path
    labels = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
    has_labels = labels != path and labels.exists()
    yield _from_arrays(read_idx_array(path, 3), read_idx_array(labels, 1) if has_labels else None)


def _from_named(arrays: Mapping[str, Any], known: Sequence[str]) -> RawTable:
    found = find_arrays(arrays)
    x, y, names = (found.get(role, [None])[0] for role in ("x", "y", "names"))
    keys = [key for key in arrays if key != names]
    if x and not y and len(shape := np.shape(arrays[x])) > 1 and min(shape[:2]) > 1:
        # Other rows like these, such as a test set, are no targets.
        keys = [key for key in keys if key == x or np.shape(arrays[key])[1:] != shape[1:]]
    if not (x and y) and len(keys) <= 2:  # whatever their names, the features are the larger
        x, y, *_ = *sorted(keys, key=lambda key: -math.prod(np.shape(arrays[key]))), None, None
        if x and y and y not in found.get("y", ()) and _names_columns(arrays[y], arrays[x]):
            y, names = None, y
    if x is None:
        raw, used = _from_vectors(arrays)
    else:
        raw, used = _from_arrays(arrays[x], None if y is None else arrays[y]), [x, y]
        if names and _take_names(raw, arrays, names, y is not None, known):
            used.append(names)
    if others := [key for key in arrays if key not in used]:
        raw.notes.append(f"Passing over the arrays {listed(others)}.")
        raw.has_target &= x is None or y is not None or others == [names]
    return raw


def _names_columns(vector: Any, X: Any) -> bool:
    """It has a different value for each column, unlike the classes of a transposed matrix."""
    is_wide = np.ndim(X) == 2 and X.shape[0] != math.prod(np.shape(vector)) == X.shape[1]
    return is_wide and X.shape[0] > X.shape[1] == len(set(_cells(np.ravel(vector))))


def _take_names(
    raw: RawTable, arrays: Mapping[str, Any], key: str, has_y: bool, known: Sequence[str]
) -> bool:
    try:
        header = [*_cells(np.ravel(arrays[key])), *["target"] * has_y]
    except ValueError:  # pickled, as a DataFrame's columns are
        return False
    # A model that knows the columns by position needs them so.
    if len(header) != raw.frame.shape[1] or SPARSE in raw.frame or "x1" in known:
        return False
    raw.frame.columns, raw.sides = column_names(header, len(header)), ()
    return True


def _from_vectors(arrays: Mapping[str, Any]) -> tuple[RawTable, list[str | None]]:
    """Each array of the commonest length is a column, as where channels were recorded."""
    by_length = defaultdict[int, dict[str, Any]](dict)
    for key, array in arrays.items():
        if (length := math.prod(np.shape(array))) > 1:
            is_vector = length in np.shape(array) and not sparse.issparse(array)
            by_length[length if is_vector else 0][key] = array
    vectors = max(by_length.values(), key=len, default={})
    if 0 in by_length or len(vectors) < 2:
        raise InputError(f"It has the arrays {listed(arrays) or 'of no name'}. Name them X and y.")
    columns = {key: _cells(vector.ravel()) for key, vector in vectors.items()}
    labels = find_arrays(columns).get("y", [])[:1]
    return from_frame(pd.DataFrame(columns)[sorted(columns, key=labels.__contains__)]), [*columns]


def _from_arrays(X: Any, y: Any) -> RawTable:
    y = None if y is None else _targets(y.toarray() if sparse.issparse(y) else np.asarray(y))
    shape = np.shape(X)
    if y is not None and shape and shape[0] != len(y) == shape[-1]:  # as is MATLAB's habit
        X = X.T if sparse.issparse(X) else np.moveaxis(X, -1, 0)
    if not shape or 0 in shape or (y is not None and len(y) != X.shape[0]):
        raise InputError("It needs rows of features, and one target for each.")
    if sparse.issparse(X):
        frame, sides = pd.DataFrame({SPARSE: pack_sparse(X)}), ()
    else:
        X, sides = X.reshape(len(X), -1), X.shape[1:]
        check_size(*X.shape)
        frame = pd.DataFrame(_cells(X), columns=column_names(None, X.shape[1]))
    if y is not None:
        frame["target"] = y
    return RawTable(numbered(frame), has_target=y is not None or len(shape) < 3, sides=sides)


def _targets(y: Any) -> Any:
    if y.ndim == 2 and min(y.shape) > 1:
        for rows in (y, y.T):
            if is_one_hot(rows):
                return rows.argmax(axis=1)
        raise InputError(f"Its targets have the shape {y.shape}. Give one for each row.")
    return _cells(y.ravel())


def _cells(array: Any) -> Any:
    """In a type that a table's column can have."""
    if array.dtype.kind == "O" and all(np.size(cell) <= 1 for cell in array.flat):  # MATLAB's cells
        texts = ["".join(map(str, np.ravel(cell))) for cell in array.flat]
        return np.array(texts).reshape(array.shape)
    if array.dtype.kind not in "biufSUM":
        raise InputError("It has an array of neither real numbers nor text. Save a plain matrix.")
    return array.astype(
        str if array.dtype.kind == "S" else array.dtype.newbyteorder("="), copy=False
    )
