"""Reading a table from an Excel or OpenDocument workbook."""

from collections.abc import Iterator
from contextlib import closing
from typing import IO

import pandas as pd

from dbn.data.columns.cells import find_column
from dbn.errors import InputError
from dbn.text import listed

from .headers import find_layout
from .raw_table import RawTable, check_size, column_names, written_names
from .sheet_extents import is_scattered
from .table_file import TableFile


def read_spreadsheet(file: TableFile) -> Iterator[RawTable]:
    """The sheet that was asked for, or else the fullest: notes and legends are small."""
    sheets = _read_sheets(file)
    n_filled = {name: int((cells != "").to_numpy().sum()) for name, cells in sheets.items()}
    cells, notes = sheets[name := max(sheets, key=n_filled.__getitem__)], []
    if sum(map(bool, n_filled.values())) > 1:
        notes.append(f"Taking the fullest sheet, {name!r}. Choose another with --sheet.")
    counts = (cells != "").sum()
    counts = counts[counts > 0]
    # A remark or a slip beside the table would otherwise be its last column, and so the target.
    while len(counts) > 1 and counts.iloc[-1] == 1 and counts.index[-1] - counts.index[-2] > 1:
        row = (cells[counts.index[-1]] != "").idxmax() + 1
        notes.append(f"Passing over a lone cell beside the table, in row {row}.")
        counts = counts.iloc[:-1]
    cells = cells[counts.index]
    skipped = file.options.skipped
    cells = cells[(cells != "").any(axis=1) & ~(cells.index + 1).isin(skipped)]
    first_rows = [list(map(str, row)) for row in cells.head(200).to_numpy()]
    layout = find_layout(first_rows, file.options.has_header, file.known, cells.index + 1)
    body = cells.iloc[layout.first_data_row :]
    if file.known and len(body):  # an empty row between new rows is one of them
        first = (
            body.index[0] if layout.header is None else cells.index[layout.first_data_row - 1] + 1
        )
        check_size(body.index[-1] - first, layout.width)
        body = body.reindex(range(first, body.index[-1] + 1), fill_value="")
    notes += layout.notes
    alike = body[body.iloc[:, -1].isin((layout.header or [])[-1:])]
    if repeats := [index for index, row in alike.iterrows() if layout.repeats_header(list(row))]:
        notes.append(
            f"Leaving out the repeated header in row {listed(str(i + 1) for i in repeats)}."
        )
        body = body.drop(repeats)
    body = body.set_axis(column_names(layout.header, layout.width), axis=1)
    body = body.mask(body == "").set_axis((body.index + 1).rename("row"))
    frame, decimal = body.infer_objects(), file.options.decimal or "."

    def as_text(names: list[str]) -> pd.DataFrame:
        """Whole numbers beside a missing value or a fraction have become floats."""
        floats = [name for name in names if frame[name].dtype == float]
        return pd.DataFrame(
            {n: body[n].map(str, na_action="ignore") if n in floats else frame[n] for n in names}
        )

    yield RawTable(
        frame,
        layout.header is not None,
        decimal,
        as_text,
        notes=notes,
        as_written=body.__getitem__,
        written_names=written_names(layout.header),
    )


def _read_sheets(file: TableFile) -> dict[str, pd.DataFrame]:
    """Rows and columns are numbered from 0, and an empty cell is ""."""
    from python_calamine import CalamineError, SheetVisibleEnum

    try:
        with file.open() as stream:
            has_far_cells = is_scattered(stream)
            stream.seek(0)
            with pd.ExcelFile(stream, engine="calamine") as book:
                names, sheets = list(map(str, book.sheet_names)), book.book.sheets_metadata
                if wanted := file.options.sheet:
                    if not (found := find_column(wanted, names)):
                        raise InputError(f"It has no sheet {wanted!r}, only {', '.join(names)}.")
                    names = [found]
                shown = {s.name for s in sheets if s.visible == SheetVisibleEnum.Visible}
                names = [name for name in names if name in shown] or names
                if has_far_cells:
                    return _read_filled_cells(stream, names)
                return pd.read_excel(book, names, header=None, dtype=object, na_filter=False)
    except CalamineError as error:
        raise ValueError(error) from error


def _read_filled_cells(stream: IO[bytes], names: list[str]) -> dict[str, pd.DataFrame]:
    from openpyxl import load_workbook

    sheets = {}
    with closing(load_workbook(stream, read_only=True, data_only=True)) as book:
        for name in names:
            book[name].reset_dimensions()
            rows = {
                number: filled
                for number, row in enumerate(book[name].iter_rows(values_only=True))
                if row and (filled := {i: cell for i, cell in enumerate(row) if cell is not None})
            }
            columns = sorted({column for row in rows.values() for column in row})
            check_size(len(rows), len(columns))
            cells = [[row.get(column, "") for column in columns] for row in rows.values()]
            sheets[name] = pd.DataFrame(cells, list(rows), columns, object)
    return sheets
