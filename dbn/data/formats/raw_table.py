"""What every file reader returns, and the limits that they share."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dbn.errors import InputError

MOST_BYTES = 4 * 2**30
MOST_CELLS = 200_000_000
MOST_COLUMNS = 20_000
UNNAMED = "unnamed "


@dataclass(frozen=True)
class ReadOptions:
    """What the user said of a file. None leaves it to be found out."""

    has_header: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None  # None is UTF-8


@dataclass
class RawTable:
    frame: pd.DataFrame  # indexed by line or row, from 1
    has_header: bool = True
    decimal: str = "."
    as_text: Callable[[list[str]], pd.DataFrame] | None = None  # columns before numbers were parsed
    nominal: set[str] = field(default_factory=set)  # columns that the file declares as categories
    notes: list[str] = field(default_factory=list)
    ignored: dict[str, str] = field(default_factory=dict)  # columns that are no features, and why
    sparse_names: list[str] | None = None  # the columns that a sparse block's indices count, from 1
    has_target: bool = True  # False where the last column cannot be meant as one


def numbered(frame: pd.DataFrame, first: int = 1) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(first, first + len(frame), name="row"))


def from_frame(frame: pd.DataFrame, first_row: int = 1) -> RawTable:
    check_size(*frame.shape)
    frame = frame.set_axis(column_names(list(frame.columns), frame.shape[1]), axis=1)
    for name in frame.columns[frame.dtypes == np.dtype(object)]:
        frame[name] = frame[name].map(str, na_action="ignore")  # dates, decimals, lists
    nominal = set(frame.select_dtypes("category").columns)
    return RawTable(numbered(frame, first_row), nominal=nominal)


def check_bytes(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"It is past the limit of {MOST_BYTES // 2**30} GiB. Use a part of it.")


def most_rows(n_columns: int) -> int:
    return MOST_CELLS // max(1, n_columns)


def check_size(n_rows: int, n_columns: int) -> None:
    if n_columns > MOST_COLUMNS or n_rows > most_rows(n_columns):
        raise InputError(
            f"It is past the limit of {MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells. Use a "
            "sample of it, or the estimators in Python."
        )


def column_names(header: Sequence[object] | None, width: int) -> list[str]:
    check_size(0, width)
    if header is None:
        return [f"x{number}" for number in range(1, width + 1)]
    names = [" ".join(str(cell).split()) or f"{UNNAMED}{n}" for n, cell in enumerate(header, 1)]
    name, count = Counter(names).most_common(1)[0] if names else ("", 0)
    if count > 1:
        raise InputError(f"{count} columns are named {name!r}. Give each a name of its own.")
    return names
