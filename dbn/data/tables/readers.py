"""Opening a user's table file, in whichever format its name says."""

import csv
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dbn.data.named.formats import read_idx_array
from dbn.errors import InputError

from .raw_table import MOST_BYTES, RawTable, ReadOptions, check_size, column_names
from .spreadsheets import read_spreadsheet
from .text_files import open_text, read_text

_FEATURE_KEYS = ("x", "x_train", "data", "features", "arr_0")
_TARGET_KEYS = ("y", "y_train", "target", "labels", "arr_1")


def read_raw(path: Path, options: ReadOptions) -> RawTable:
    name = path.name.lower().removesuffix(".gz")
    reader = _read_idx if re.search(r"idx\d?(-ubyte)?$", name) else _READERS.get(Path(name).suffix)
    try:
        if (size := path.stat().st_size) > MOST_BYTES:
            raise InputError(f"It is past the limit of {MOST_BYTES // 2**30} GiB. Use a sample.")
        if size == 0:
            raise InputError("It is empty.")
        table = (reader or read_text)(path, options)
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError("It is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except (OSError, EOFError, ValueError, csv.Error, zlib.error, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or str(error).strip().splitlines()[0]
        raise InputError(f"It cannot be read: {cause.rstrip('.')}.") from error
    check_size(*table.frame.shape)
    return table


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, 1 + len(frame), name="row"))


def _read_parquet(path: Path, options: ReadOptions) -> RawTable:
    from pyarrow import parquet

    metadata = parquet.read_metadata(path)
    check_size(metadata.num_rows, metadata.num_columns)
    return from_frame(pd.read_parquet(path))


def from_frame(frame: pd.DataFrame) -> RawTable:
    check_size(*frame.shape)
    frame = frame.set_axis(column_names(list(frame.columns), frame.shape[1]), axis=1)
    for name in frame.columns[frame.dtypes == np.dtype(object)]:
        frame[name] = frame[name].map(str, na_action="ignore")  # dates, decimals, lists
    return RawTable(_numbered(frame), nominal=set(frame.select_dtypes("category").columns))


def _read_arff(path: Path, options: ReadOptions) -> RawTable:
    import arff

    try:
        with open_text(path) as file:
            content = arff.load(file)
    except arff.ArffException as error:
        raise ValueError(error) from error
    names = column_names([name for name, _ in content["attributes"]], len(content["attributes"]))
    kinds = [kind for _, kind in content["attributes"]]
    nominal = {name for name, kind in zip(names, kinds, strict=True) if isinstance(kind, list)}
    return RawTable(_numbered(pd.DataFrame(content["data"], columns=names)), nominal=nominal)


def _read_npz(path: Path, options: ReadOptions) -> RawTable:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise InputError(f"Unpacked, it is past the limit of {MOST_BYTES // 2**30} GiB.")
    with np.load(path) as arrays:
        keys = {key.lower(): key for key in arrays}
        X, y = (
            next((arrays[keys[key]] for key in names if key in keys), None)
            for names in (_FEATURE_KEYS, _TARGET_KEYS)
        )
    if X is None:
        raise InputError(f"It has the arrays {', '.join(keys.values())}. Name them X and y.")
    return _from_arrays(X, y)


def _read_idx(path: Path, options: ReadOptions) -> RawTable:
    """Images, with the labels from the file beside them that is named as in MNIST."""
    labels = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
    has_labels = labels != path and labels.exists()
    return _from_arrays(read_idx_array(path, 3), read_idx_array(labels, 1) if has_labels else None)


def _from_arrays(X: Any, y: Any) -> RawTable:
    if X.ndim == 0 or X.size == 0 or (y is not None and y.size != len(X)):
        raise InputError("It needs rows of features, and one target for each.")
    X = X.reshape(len(X), -1)
    check_size(*X.shape)
    frame = pd.DataFrame(X, columns=column_names(None, X.shape[1]))
    if y is not None:
        frame["target"] = y.ravel().astype(str) if y.dtype.kind == "S" else y.ravel()
    return RawTable(_numbered(frame))


_READERS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_spreadsheet),
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    ".arff": _read_arff,
    ".npz": _read_npz,
}
