"""Reading CSV, TSV, UCI's headerless files and KEEL's .dat, gzipped or not."""

import csv
import gzip
import re
import warnings
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd

from dbn.errors import InputError

from .cells import MISSING_SPELLINGS
from .layout import Layout, Row, find_layout, split_lines
from .raw_table import RawTable, ReadOptions, column_names, most_rows

_HEAD_LINES = 200
_LONGEST_LINE = 2**20


def open_text(path: Path) -> IO[str]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig")


def read_text(path: Path, options: ReadOptions) -> RawTable:
    with open_text(path) as file:
        lines = list(islice(iter(lambda: file.readline(_LONGEST_LINE), ""), _HEAD_LINES))
    if any(len(line) == _LONGEST_LINE or "\0" in line for line in lines):
        raise InputError("It is not a table of UTF-8 text with lines under 1 MB.")
    if next(filter(str.strip, lines), "").lower().startswith("@relation"):
        return _read_keel(path)
    separator, rows = split_lines(lines)
    layout = find_layout(rows, options.has_header)
    decimal = options.decimal or _decimal_mark(rows[layout.first_data_row :], separator)
    frame, as_text = _read_body(path, layout, separator, decimal)
    return RawTable(frame, layout.header is not None, decimal, as_text)


def _read_keel(path: Path) -> RawTable:
    names, nominal, outputs, n_lines = [], set(), [], 0
    with open_text(path) as file:
        for n_lines, line in enumerate(map(str.strip, file), 1):
            if match := re.match(r"@attribute\s+('[^']*'|[^\s{]+)\s*(\{?)", line, re.IGNORECASE):
                names.append(match[1].strip("'"))
                nominal |= {names[-1]} if match[2] else set()
            elif match := re.match(r"@outputs?\s+(.*)", line, re.IGNORECASE):
                outputs = [name.strip(" '") for name in match[1].split(",")]
            elif line.lower().startswith("@data"):
                break
            elif line and not line.startswith(("@", "%")):
                raise InputError(f"Line {n_lines} comes before @data, and is not a declaration.")
    if not names:
        raise InputError("It declares no @attribute.")
    frame, as_text = _read_body(path, Layout(n_lines, names, len(names)), ",", ".")
    frame = frame[sorted(frame.columns, key=lambda name: name in outputs)]
    return RawTable(frame, True, ".", as_text, nominal)


def _decimal_mark(rows: Sequence[Row], separator: str | None) -> str:
    cells = [cell.strip() for row in rows for cell in row]

    def votes(mark: str) -> int:
        """Numbers in which `mark` cannot be separating thousands."""
        decimal = re.compile(rf"[-+−]?[\d., ']*\d[{mark}](\d+)([eE][-+]?\d+)?")
        grouped = re.compile(rf"[-+−]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+")
        return sum(bool(decimal.fullmatch(cell)) and not grouped.fullmatch(cell) for cell in cells)

    commas, points = votes(","), votes(".")
    if commas or points:
        return "," if commas > points else "."
    unclear = r"-?[1-9]\d{0,2}[.,]\d{3}" if separator == ";" else r"-?[1-9]\d{0,2},\d{3}"
    if example := next((cell for cell in cells if re.fullmatch(unclear, cell)), None):
        raise InputError(
            f"{example!r} may be a fraction or over a thousand. Give the decimal mark, with "
            "--decimal , or --decimal ."
        )
    return "."


def _read_body(
    path: Path, layout: Layout, separator: str | None, decimal: str
) -> tuple[pd.DataFrame, Callable[[list[str]], pd.DataFrame]]:
    """The rows with numbers parsed, and a way to get columns as they were typed."""
    # One column more than the header has shows up rows that are too long.
    names = [*column_names(layout.header, layout.width), "\0"]

    def read(**options: Any) -> pd.DataFrame:
        with open_text(path) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are read again
            frame = pd.read_csv(
                file,
                sep=separator or r"\s+",
                names=names,
                skiprows=layout.first_data_row,
                nrows=most_rows(layout.width) + 1,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                **options,
            )
        if not isinstance(frame.index, pd.RangeIndex):
            _check_row_lengths(path, layout, separator)
        first = layout.first_data_row + 1
        return frame.set_axis(pd.RangeIndex(first, first + len(frame), name="line"))

    def as_text(columns: list[str]) -> pd.DataFrame:
        names[:] = names[: layout.width]
        return read(usecols=columns, dtype=object, na_values=[""], index_col=False)

    try:
        frame = read(decimal=decimal, na_values=MISSING_SPELLINGS)
    except pd.errors.ParserError:
        _check_row_lengths(path, layout, separator)
        raise
    # pandas pads a short row, which would pass for one without a label.
    if frame.pop("\0").notna().any() or frame.iloc[:, -1].isna().any():
        _check_row_lengths(path, layout, separator)
    return frame, as_text


def _check_row_lengths(path: Path, layout: Layout, separator: str | None) -> None:
    with open_text(path) as file:
        reader = csv.reader(file, delimiter=separator or " ", skipinitialspace=True)
        rows = islice(reader if separator else map(str.split, file), layout.first_data_row, None)
        n_named = layout.width - (layout.header is not None and not layout.header[-1])
        for line, row in enumerate(rows, layout.first_data_row + 1):
            is_long = any(cell.strip() for cell in row[layout.width :])
            if is_long or (len(row) < n_named and any(cell.strip() for cell in row)):
                raise InputError(
                    f"Line {line} has {len(row)} cells, and the table has {layout.width} columns. "
                    "Complete or remove the line, and quote text that holds the separator."
                )
