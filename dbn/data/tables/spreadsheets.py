"""Reading a table from an Excel or OpenDocument workbook."""

from pathlib import Path

import pandas as pd

from dbn.errors import InputError

from .encoding import find_column
from .layout import find_layout
from .raw_table import RawTable, ReadOptions, column_names


def read_spreadsheet(path: Path, options: ReadOptions) -> RawTable:
    """The sheet that was asked for, or else the fullest: notes and legends are small."""
    sheets = _read_sheets(path, options.sheet)
    n_filled = {name: int((cells != "").to_numpy().sum()) for name, cells in sheets.items()}
    cells = sheets[name := max(sheets, key=n_filled.__getitem__)]
    cells = cells.loc[:, (cells != "").any()]
    first_rows = [list(map(str, row)) for row in cells.head(200).to_numpy()]
    layout = find_layout(first_rows, options.has_header)
    body = cells.iloc[layout.first_data_row :]
    body = body.set_axis(column_names(layout.header, layout.width), axis=1)
    frame = body.mask(body == "").infer_objects().set_axis((body.index + 1).rename("row"))
    table = RawTable(frame, layout.header is not None, options.decimal or ".")
    if sum(map(bool, n_filled.values())) > 1:
        table.notes.append(f"Taking the fullest sheet, {name!r}. Choose another with --sheet.")
    return table


def _read_sheets(path: Path, wanted: str | None) -> dict[str, pd.DataFrame]:
    from python_calamine import CalamineError

    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            names = list(map(str, book.sheet_names))
            if wanted:
                if not (found := find_column(wanted, names)):
                    raise InputError(f"It has no sheet {wanted!r}, only {', '.join(names)}.")
                names = [found]
            return pd.read_excel(book, names, header=None, dtype=object, na_filter=False)
    except CalamineError as error:
        raise ValueError(error) from error
