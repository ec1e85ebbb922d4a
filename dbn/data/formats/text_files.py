"""Reading separated text: CSV, TSV, UCI's headerless files, and what R and NumPy write."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import IO, Any

import pandas as pd

from dbn.data.columns.cells import LONGEST_NUMBER, MISSING_SPELLINGS, is_number
from dbn.errors import InputError

from .dialect import COMMENT, Layout, Row, find_layout, records, split_lines, with_csv_quotes
from .raw_table import RawTable, column_names, most_rows
from .table_file import TableFile

_KEY = re.compile(r"""\W{0,3}([A-Za-z_]\w*)["']?\s?[:=]\s?[^/\\\s]""")


def read_text(file: TableFile, head: Sequence[str]) -> Iterator[RawTable]:
    separator, rows = split_lines(head)
    if file.options.has_header is None:
        _refuse_keyed_cells(rows)
    layout = find_layout(rows, file.options.has_header, file.known)
    rows = [row for row in rows[layout.first_data_row :] if row and not COMMENT.match(row[0])]
    decimal = file.options.decimal or _decimal_mark(rows, separator)
    # Where rows may start with text, so may they with #.
    are_numbers = all(is_number(row[0]) for row in rows) and not any('"' in line for line in head)
    if are_numbers and (separator is None or any(map(COMMENT.match, head))):
        file = _mended(file, layout, lambda line: "\n" if COMMENT.match(line) else line)
    elif separator is None:
        file = _mended(file, layout, with_csv_quotes)
    yield from read_rows(file, layout, separator, decimal)


def read_rows(
    file: TableFile, layout: Layout, separator: str | None, decimal: str
) -> Iterator[RawTable]:
    first = layout.first_data_row
    body = _Body(file.text, first, first + 1, layout, separator, decimal)
    if not file.in_pieces:
        yield body.table()
        return
    lines, n_rows = file.lines(), file.piece_rows(layout.width)
    _take(lines, first, separator)
    while piece := _take(lines, n_rows, separator):
        if piece.strip():
            opener = partial(io.StringIO, piece)
            yield replace(body, open=opener, n_above=0, first_line=first + 1).table()
        first += n_rows


def _take(lines: Iterator[str], n_rows: int, separator: str | None) -> str:
    """A row takes several lines if a quoted cell does."""
    taken = list(islice(lines, n_rows))

    def more() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    if any('"' in line for line in taken):
        for _ in islice(records(chain(taken[:], more()), separator), n_rows):
            pass
    return "".join(taken)


def _mended(file: TableFile, layout: Layout, mend: Callable[[str], str]) -> TableFile:
    """It is copied only if a row changes."""
    if all(mend(line) == line for line in islice(file.lines(), layout.first_data_row, None)):
        return file
    return file.rewritten(map(mend, file.lines()))


def _refuse_keyed_cells(rows: Sequence[Row]) -> None:
    """Logs and the like would pass for a table of categories."""
    filled = [row for row in rows if any(row)][:3]
    keys = [[match[1] for cell in row if (match := _KEY.match(cell))] for row in filled]
    if len(filled) > 1 and all(2 * len(k) > len(row) for k, row in zip(keys, filled, strict=True)):
        raise InputError(
            f"Its cells are names with values, as in {filled[0][-1][:30]!r}. Save it as CSV or "
            "JSON Lines, or pass --no-header if they are categories."
        )


def _decimal_mark(rows: Sequence[Row], separator: str | None) -> str:
    cells = [cell.strip() for row in rows for cell in row if len(cell) <= LONGEST_NUMBER]
    cells = [cell for cell in cells if not re.fullmatch(r"\d+\.\d\d?\.\d+( .*)?", cell)]  # dates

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


@dataclass(frozen=True)
class _Body:
    """The rows of a file, or a piece of them."""

    open: Callable[[], IO[str]]
    n_above: int
    first_line: int
    layout: Layout
    separator: str | None
    decimal: str

    def table(self) -> RawTable:
        try:
            # One column more than the header has shows up rows that are too long.
            frame = self._parse(["\0"], decimal=self.decimal, na_values=MISSING_SPELLINGS)
        except pd.errors.ParserError:
            self._check_row_lengths()
            raise
        # pandas pads a short row, which would pass for one without a label.
        if frame.pop("\0").notna().any() or frame.iloc[:, -1].isna().any():
            self._check_row_lengths()
        has_header, notes = self.layout.header is not None, list(self.layout.notes)
        return RawTable(frame, has_header, self.decimal, self._as_text, notes=notes)

    def _as_text(self, columns: list[str]) -> pd.DataFrame:
        options: dict[str, Any] = {"dtype": object, "na_values": [""]}
        try:
            return self._parse([], usecols=columns, index_col=False, **options)
        except pd.errors.ParserError:  # pandas picks no columns where no row has all of them
            return self._parse(["\0"], **options)[columns]

    def _parse(self, more_names: list[str], **options: Any) -> pd.DataFrame:
        with self.open() as text, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are read again
            frame = pd.read_csv(
                text,
                sep=self.separator or r"\s+",
                names=[*column_names(self.layout.header, self.layout.width), *more_names],
                skiprows=self.n_above,
                nrows=most_rows(self.layout.width) + 1,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                **options,
            )
        if not isinstance(frame.index, pd.RangeIndex):
            self._check_row_lengths()
        lines = pd.RangeIndex(self.first_line, self.first_line + len(frame), name="line")
        return frame.set_axis(lines)

    def _check_row_lengths(self) -> None:
        header, width = self.layout.header, self.layout.width
        n_named = width - (header is not None and not header[-1])
        with self.open() as text:
            rows = islice(records(text, self.separator), self.n_above, None)
            for line, row in enumerate(rows, self.first_line):
                is_long = any(cell.strip() for cell in row[width:])
                if is_long or (len(row) < n_named and any(cell.strip() for cell in row)):
                    raise InputError(
                        f"Line {line} has {len(row)} cells, and the table has {width} columns. "
                        "Complete or remove the line, and quote text that holds the separator."
                    )
