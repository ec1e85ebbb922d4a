"""What every file reader returns, and the limits that they share."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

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


@dataclass
class RawTable:
    frame: pd.DataFrame  # indexed by line or row, from 1
    has_header: bool = True
    decimal: str = "."
    as_text: Callable[[list[str]], pd.DataFrame] | None = None  # columns before numbers were parsed
    nominal: set[str] = field(default_factory=set)  # columns that the file declares as categories
    notes: list[str] = field(default_factory=list)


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
