"""Telling numbers, missing values and text apart in a column."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import compress

import numpy as np
import pandas as pd

from dbn.data.formats.blocks import is_block
from dbn.data.formats.raw_table import RawTable
from dbn.errors import InputError

MISSING = ("", "?", "<null>", "#N/A")
# These are missing values among numbers, but may be categories among words.
MISSING_NUMBER = (*MISSING, "NA", "N/A", "NaN", "NULL", "None", "-", ".")
MISSING_SPELLINGS = sorted(
    {f(word) for word in MISSING_NUMBER for f in (str, str.lower, str.upper)}
)

_DIGITS = r"\d+(?:[.,' ]\d{3})*(?:[.,]\d+)?"
_NUMBER_WITH_UNIT = rf"[(<>~$€£¥]?\s*[-+]?[$€£¥]?{_DIGITS}\s*[%$€£¥)]?"
_ANY_NUMBER = re.compile(rf"{_NUMBER_WITH_UNIT}|[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MEASUREMENT = re.compile(rf"[-+]?{_DIGITS}\s*(\D{{1,8}})")
# Whatever may be a number, with or without a unit, and more.
_LIKE_A_NUMBER = re.compile(
    r"[\s(<>~$€£¥+−.,-]*+(\d[\d.,'\s]*+(e[-+−]?\d++)?\D{0,8}|inf(inity)?|nan)", re.IGNORECASE
)
LONGEST_NUMBER = 100  # characters; patterns take quadratic time to reject longer ones

_NO_STRAYS = pd.Series(dtype=object)

DATE_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def is_number(text: str) -> bool:
    """In any of the spellings that `to_numbers` may accept or must refuse."""
    return len(text) <= LONGEST_NUMBER and bool(_ANY_NUMBER.fullmatch(text))


def is_missing(text: str) -> bool:
    return text in MISSING_SPELLINGS


def with_text(raw: RawTable, names: Iterable[str]) -> pd.DataFrame:
    """The table, with these columns as they were before the reader parsed numbers."""
    frame = raw.frame.copy(deep=False)
    if raw.as_text and (names := list(dict.fromkeys(names))):
        for name, column in raw.as_text(names).items():
            frame[name] = column
    return frame


def to_text(column: pd.Series, keeps_spelling: bool = False) -> pd.Series:
    """Trimmed text, in which 1 and 1.0 are both "1". Missing cells stay missing.

    "1,000" and "1.000" stay as they are, since they may be a thousand.
    """

    def spell(value: object) -> str | None:
        text = " ".join(unicodedata.normalize("NFKC", str(value)).split())
        text = re.sub(r"^(?!-?[1-9]\d{0,2}[.,]000$)(-?\d+)[.,]0+$", r"\1", text)
        text = text.removesuffix(" 00:00:00") if isinstance(value, datetime) else text
        if text in MISSING:
            return None
        return " ".join(value.split()) if keeps_spelling and isinstance(value, str) else text

    codes, values = pd.factorize(column)
    spellings = np.array([*map(spell, values), None], dtype=object)
    return pd.Series(spellings[codes], column.index, dtype=object, name=column.name)


def to_keys(column: pd.Series, keeps_case: bool = False) -> pd.Series:
    """What cells are compared by."""
    codes, texts = pd.factorize(to_text(column))
    keys = np.array([*(texts if keeps_case else map(str.casefold, texts)), None], dtype=object)
    return pd.Series(keys[codes], column.index, object, column.name)


def without_codes(column: pd.Series, missing: Sequence[str], decimal: str = ".") -> pd.Series:
    """The cells that hold one of these codes become missing."""
    if not missing or is_block(column):
        return column
    codes = pd.Series(missing, dtype=object)
    if column.dtype.kind in "iuf":
        is_code = column.isin(to_numbers(codes, decimal)[0].dropna())
    else:
        is_code = to_keys(column).isin(to_keys(codes).dropna())
    if not is_code.any():
        return column
    return (column.convert_dtypes() if column.dtype.kind in "iub" else column).mask(is_code)


def to_dates(texts: Sequence[str]) -> list[datetime] | None:
    """The days that these spell, unless one is no date or the order of day and month is open."""
    plain = [re.sub("[-/., ]+", " ", text.removesuffix(" 00:00:00")) for text in texts]
    if not all(re.search(r"\d{4}", text) for text in plain):
        return None  # much sooner, for categories
    readings = set()
    for order in DATE_ORDERS:
        with suppress(ValueError):
            readings.add(tuple(datetime.strptime(text, order) for text in plain))
    return list(readings.pop()) if len(readings) == 1 else None


def to_numbers(column: pd.Series, decimal: str = ".") -> tuple[pd.Series, pd.Series]:
    """The column as floats, and as text those cells that are neither numbers nor missing."""
    if pd.api.types.is_numeric_dtype(column):
        return column if column.dtype == float else column.astype(float), _NO_STRAYS
    decimal = decimal if decimal == "." or is_text(column) else "."  # Python's floats have points
    grouping = re.compile("[. '\u00a0\u202f]" if decimal == "," else "[, '\u00a0\u202f]")
    grouped = re.compile(rf"[-+]?[1-9]\d{{0,2}}({grouping.pattern}\d{{3}})+([{decimal}]\d*)?")
    codes, values = pd.factorize(column.astype("string").array)
    texts = [*(value.strip().replace("−", "-") for value in values.tolist()), ""]
    plain = [
        (grouping.sub("", t) if grouped.fullmatch(t) else t).replace(decimal, ".") for t in texts
    ]
    numbers = pd.to_numeric(np.array(plain, object), errors="coerce").astype(float)
    is_stray = np.isnan(numbers)
    with suppress(ValueError):  # pandas may miss the last digit
        numbers[~is_stray] = list(map(float, compress(plain, ~is_stray)))
    is_stray[is_stray] = [not is_missing(text) for text in compress(texts, is_stray)]
    rows = np.flatnonzero(is_stray[codes])
    strays = pd.Series(
        np.array(texts, object)[codes[rows]], column.index[rows], object, column.name
    )
    return pd.Series(numbers[codes], column.index, name=column.name), strays


def require_numbers(column: pd.Series, decimal: str = ".") -> pd.Series:
    """Floats that fit float32, or are infinite."""
    numbers, strays = to_numbers(column, decimal)
    if len(strays):
        others = f", and {len(strays) - 1:,} more such cells" if len(strays) > 1 else ""
        remedy = "Write a plain number, or leave the cell empty."
        if to_numbers(column, other := "," if decimal == "." else ".")[1].empty:
            remedy = f"If its decimal mark is {other!r}, pass --decimal {other}"
        raise InputError(
            f"{place(strays)} has {strays.iloc[0][:40]!r} in the numeric column {column.name!r}"
            f"{others}. {remedy}"
        )
    sizes = np.abs(numbers.to_numpy())
    if (is_huge := (sizes > np.finfo(np.float32).max) & (sizes < np.inf)).any():
        huge = numbers[is_huge]
        raise InputError(
            f"{place(huge)} has {huge.iloc[0]:g} in the column {column.name!r}. Values must be "
            "below 3e38; leave the cell empty if it is unknown."
        )
    return numbers


def is_mostly_numbers(column: pd.Series, decimal: str = ".") -> bool:
    if column.dtype.kind in "iuf":
        return True
    if column.dtype.kind == "O" and _are_words(column.dropna().unique()):
        return False  # much sooner, for categories
    numbers, strays = to_numbers(column, decimal)
    if strays.empty:
        return True
    n_with_units = _count_with_units(strays.tolist())
    return bool(numbers.count() + n_with_units >= len(strays) - n_with_units)


def has_leading_zeros(column: pd.Series) -> bool:
    """Or a telephone number's plus. Codes have them, and quantities do not."""
    if column.dtype.kind != "O":
        return False
    texts = "\n".join(map(str, column.unique().tolist()))
    has_code = re.search(r"^ *(0\d+|\+\d{9,}) *$", texts, re.MULTILINE)
    return bool(has_code) and not re.search(r"[.,]\d", texts)


def is_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) == "string"


def is_declared(column: pd.Series) -> bool:
    """Categories by their type, which are taken as they are."""
    return isinstance(column.dtype, pd.CategoricalDtype)


def _count_with_units(texts: Iterable[str]) -> int:
    n_with_signs, by_unit = 0, defaultdict[str, list[int]](list)
    for text, count in Counter(text for text in texts if len(text) <= LONGEST_NUMBER).items():
        n_with_signs += count * bool(re.fullmatch(_NUMBER_WITH_UNIT, text))
        if measurement := _MEASUREMENT.fullmatch(text):
            by_unit[measurement[1]].append(count)
    counts = max((by_unit[unit] for unit in sorted(by_unit)), key=sum, default=[])
    # "5 kg" and "7 kg" are measurements. "1st" and "2nd" are not.
    return max(n_with_signs, sum(counts) * (len(counts) > 2))


def _are_words(values: Iterable[object]) -> bool:
    """Not by pandas, whose every call takes too long for a table of thousands of columns."""
    texts = {str(value).strip() for value in values}.difference(MISSING_SPELLINGS)
    return bool(texts) and not any(map(_LIKE_A_NUMBER.fullmatch, texts))


def place(cells: pd.Series) -> str:
    """Where the first of these cells is. Readers index rows by their line in the file."""
    return f"{(cells.index.name or 'row').capitalize()} {cells.index[0]}"


def refuse_collections(name: object, column: pd.Series) -> None:
    """scikit-learn's checks ask for this type of error, and for some of its words."""
    for cell in column if column.dtype == object and not is_text(column) else ():
        if not isinstance(cell, Hashable):
            raise TypeError(
                f"Each cell of the argument must be a string, a date or a number, and {name!r} has "
                f"a {type(cell).__name__}. Split the column up, or drop it."
            )


def refuse_repeated_names(table: pd.DataFrame) -> None:
    if len(twice := table.columns[table.columns.map(str).duplicated()]):
        raise InputError(f"Several columns are named {twice[0]!r}. Give each a name of its own.")


def find_column(name: str, names: Sequence[str]) -> str | None:
    """The exact name, or else the only one that differs just in case, spacing, quotes or a #."""
    if name in names:
        return name
    alike = [other for other in names if _words(other) == _words(name)]
    return alike[0] if len(alike) == 1 else None


def _words(name: str) -> list[str]:
    return (name.lstrip("#").strip('"') or name).casefold().split()
