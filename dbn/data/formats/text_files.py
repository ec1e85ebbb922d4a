"""Reading separated text: CSV, TSV, UCI's headerless files, and what R and NumPy write."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pandas as pd

from dbn.data.columns.cells import MISSING_SPELLINGS, is_number
from dbn.errors import InputError
from dbn.text import listed

from .dialect import COMMENT, Row, decimal_mark, find_separator, records, with_csv_quotes
from .headers import Layout, find_layout
from .raw_table import RawTable, column_names, most_rows, written_names
from .table_file import TableFile

_KEY = re.compile(r"""\W{0,3}([A-Za-z_]\w*)["']?\s?[:=]\s?[^/\\\s]""")
_SPARE = "\0"  # one column more than the header has, which shows up rows that are too long


def read_text(file: TableFile, head: Sequence[str]) -> Iterator[RawTable]:
    skipped = file.options.skipped  # they need not even be cut like the others
    separator = find_separator([line for n, line in enumerate(head, 1) if n not in skipped])
    rows = [[] if n in skipped else row for n, row in enumerate(records(head, separator), 1)]
    if file.options.has_header is None:
        _refuse_keyed_cells(rows)
    layout = find_layout(rows, file.options.has_header, file.known)
    rows = [row for row in rows[layout.first_data_row :] if row and not COMMENT.match(row[0])]

    def data_lines() -> Iterator[str]:
        lines = islice(enumerate(file.lines(), 1), layout.first_data_row, None)
        return (line for number, line in lines if not (number in skipped or COMMENT.match(line)))

    decimal = file.options.decimal or decimal_mark(data_lines, separator, file.known_decimal)
    # Where rows may start with text, so may they with #.
    are_numbers = all(is_number(row[0]) for row in rows) and not any('"' in line for line in head)
    if are_numbers and (separator is None or any(map(COMMENT.match, head))):
        file = _mended(file, layout, lambda line: "\n" if COMMENT.match(line) else line)
    elif separator is None:
        file = _mended(file, layout, with_csv_quotes)
    last_line = 0
    if layout.width == 1 and file.known:
        last_line = max(n for n, row in enumerate(records(file.lines(), separator), 1) if row)
    yield from read_rows(file, layout, separator, decimal, last_line)


def read_rows(
    file: TableFile, layout: Layout, separator: str | None, decimal: str, blanks_until: int = 0
) -> Iterator[RawTable]:
    """Up to the line `blanks_until`, a blank line is a row: the empty cell of the only column."""
    first, skipped = layout.first_data_row, file.options.skipped
    body = _Body(file.text, first, first + 1, layout, separator, decimal, blanks_until, skipped)
    if not file.in_pieces:
        yield body.table()
        return
    lines, n_rows = file.lines(), file.piece_rows(layout.width)
    _take(lines, first, separator)
    while piece := _take(lines, n_rows, separator):
        opener = partial(io.StringIO, piece)
        yield replace(body, open=opener, n_above=0, first_line=first + 1).table()
        first += n_rows


def _is_blank(row: Row) -> bool:
    """Unlike `,`, which is two empty cells."""
    return len(row) < 2 and not "".join(row).strip()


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


@dataclass(frozen=True)
class _Body:
    """The rows of a file, or a piece of them."""

    open: Callable[[], IO[str]]
    n_above: int
    first_line: int
    layout: Layout
    separator: str | None
    decimal: str
    blanks_until: int
    skipped: set[int]  # lines that are no rows

    def table(self) -> RawTable:
        body, notes = self, list(self.layout.notes)
        try:
            frame = self._as_values()
        except pd.errors.ParserError:
            self._other_lines()
            raise
        if self._may_have_other_lines(frame):
            blank, repeats = self._other_lines()
            if repeats:  # their words have made text of all numbers
                notes.append(
                    f"Leaving out the repeated header in line {listed(map(str, repeats))}."
                )
                body = replace(self, skipped=self.skipped | set(repeats))
                frame = body._as_values()
            frame = frame.drop(blank, errors="ignore") if blank else frame
        del frame[_SPARE]
        # pandas parses in chunks, and may give a column numbers from one and text from another.
        objects = frame.columns[frame.dtypes == np.dtype(object)]
        if mixed := [name for name in objects if "mixed" in pd.api.types.infer_dtype(frame[name])]:
            frame[mixed] = body._as_text(mixed)[mixed]
        header = self.layout.header
        return RawTable(
            frame,
            header is not None,
            self.decimal,
            body._as_text,
            notes=notes,
            written_names=written_names(header),
        )

    def _as_values(self) -> pd.DataFrame:
        return self._parse([_SPARE], decimal=self.decimal, na_values=MISSING_SPELLINGS)

    def _may_have_other_lines(self, frame: pd.DataFrame) -> bool:
        """pandas pads a short row, which would pass for one without a label."""
        last = frame.iloc[:, -2]
        is_header = last.dtype.kind == "O" and last.isin((self.layout.header or [])[-1:]).any()
        return bool(is_header or last.isna().any() or frame[_SPARE].notna().any())

    def _as_text(self, columns: list[str]) -> pd.DataFrame:
        options: dict[str, Any] = {"dtype": object, "na_values": [""]}
        try:
            return self._parse([], usecols=columns, index_col=False, **options)
        except pd.errors.ParserError:  # pandas picks no columns where no row has all of them
            return self._parse([_SPARE], **options)[columns]

    def _parse(self, more_names: list[str], **options: Any) -> pd.DataFrame:
        skipped = sorted(line for line in self.skipped if line >= self.first_line)
        positions = [line - self.first_line + self.n_above for line in skipped]
        with self.open() as text, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are read again
            frame = pd.read_csv(
                text,
                sep=self.separator or r"\s+",
                names=[*column_names(self.layout.header, self.layout.width), *more_names],
                skiprows=[*range(self.n_above), *positions],
                nrows=most_rows(self.layout.width) + 1,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                **options,
            )
        if len(frame) and not isinstance(frame.index, pd.RangeIndex):
            self._other_lines()  # a long first row, which pandas takes for one with an index
        lines = pd.RangeIndex(len(frame) + len(skipped), name="line") + self.first_line
        return frame.set_axis(lines.drop(skipped, errors="ignore")[: len(frame)])

    def _other_lines(self) -> tuple[list[int], list[int]]:
        """Those that are blank, and those that repeat the header. A wrong length is refused."""
        header, width = self.layout.header, self.layout.width
        n_named = width - (header is not None and not header[-1])
        blank, repeats = [], []
        with self.open() as text:
            rows = islice(records(text, self.separator), self.n_above, None)
            for line, row in enumerate(rows, self.first_line):
                if line in self.skipped:
                    continue
                if _is_blank(row):
                    blank += [line] * (line > self.blanks_until)
                elif self.layout.repeats_header(row):
                    repeats.append(line)
                elif "".join(row[width:] if len(row) >= n_named else row).strip():
                    raise InputError(
                        f"Line {line} has {len(row)} cells, and the table has {width} columns. "
                        "Complete it, and quote text that holds the separator. If it is no row, "
                        f"pass --skip-lines {line}."
                    )
        return blank, repeats
