"""What every file reader returns, and the limits that they share."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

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
    skip_lines: str | Sequence[int] | None = None  # counted from 1, as in "1,3-4"

    @property
    def skipped(self) -> set[int]:
        given = np.ravel([] if self.skip_lines is None else self.skip_lines)
        lines = set[int]()
        for part in re.findall(r"[^\s,]+", ",".join(map(str, given))):
            ends = re.fullmatch(r"([1-9][0-9]{0,8})(?:[-–]([0-9]{1,9}))?", part)
            if not ends or not 0 <= int(ends[2] or ends[1]) - int(ends[1]) < 10**6:
                raise InputError(f"--skip-lines takes lines from 1, as in 1 or 2-3; got {part!r}.")
            lines.update(range(int(ends[1]), int(ends[2] or ends[1]) + 1))
        return lines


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
    as_written: Callable[[list[str]], pd.DataFrame] | None = None  # where cells are not all text
    written_names: dict[str, str] = field(default_factory=dict)  # where the header has others
    pixel_range: list[int] | None = None  # black, and one past white, in images of over 8 bits
    sides: tuple[int, ...] = ()  # of an array's row or an image, whose values are the first columns
    n_known_columns: int = 0  # of the training data, if these are new rows

    def written(self, names: Iterable[str] | None = None) -> pd.DataFrame:
        """The cells as the file has them: text as it is spelt, and Parquet in its Arrow types."""
        names = list(self.frame.columns if names is None else names)
        if not names or not (source := self.as_written or self.as_text):
            return self.frame[names]
        return source(names).loc[self.frame.index, names]


def numbered(frame: pd.DataFrame, first: int = 1) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(first, first + len(frame), name="row"))


def from_frame(frame: pd.DataFrame, first_row: int = 1) -> RawTable:
    check_size(*frame.shape)
    header = list(frame.columns)
    given = numbered(frame, first_row).set_axis(column_names(header, len(header)), axis=1)
    frame = given.copy(deep=False)
    for name in frame.columns[frame.dtypes == np.dtype(object)]:
        frame[name] = frame[name].map(str, na_action="ignore")  # dates, decimals, lists
    return RawTable(
        frame,
        nominal=set(frame.select_dtypes("category").columns),
        as_written=given.__getitem__,
        written_names=written_names(header),
    )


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
    """All different: the second `a` becomes `a.1`, as in pandas."""
    check_size(0, width)
    if header is None:
        return [f"x{number}" for number in range(1, width + 1)]
    names = [" ".join(str(cell).split()) or f"{UNNAMED}{n}" for n, cell in enumerate(header, 1)]
    taken, suffixes = set(names), dict[str, Iterator[int]]()
    for position, name in enumerate(names):
        if name in suffixes:
            names[position] = next(
                new for n in suffixes[name] if (new := f"{name}.{n}") not in taken
            )
        suffixes.setdefault(name, count(1))
    return names


def written_names(header: Sequence[object] | None) -> dict[str, str]:
    cells = list(map(str, header or ()))
    pairs = zip(column_names(cells, len(cells)), cells, strict=True)
    return {name: cell for name, cell in pairs if name != cell}
