"""How far a workbook's cells lie apart. Calamine holds the whole rectangle around them."""

import re
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import IO

from dbn.errors import InputError

from .raw_table import check_bytes, check_size

_XLSX_SHEET = re.compile(r"xl/worksheets/[^/]*\.xml")
_XLSX_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})([0-9]{1,7})"[^>]*(?<!/)>')
_ODS_TAG = re.compile(rb"<table:(?:covered-)?table(-row|-cell|)(?=[\s/>])([^>]*)>")
_ODS_REPEATS = re.compile(rb'-repeated="([0-9]{1,9})"')
_SMALL_AREA, _AREA_PER_CELL = 2**18, 10


def is_scattered(stream: IO[bytes]) -> bool:
    """Whether an .xlsx has a sheet that is mostly empty. Such an .ods is refused."""
    if not zipfile.is_zipfile(stream):
        return False
    with zipfile.ZipFile(stream) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        if "content.xml" in (names := archive.namelist()):
            _check_ods(_parts(archive, "content.xml"))
        sheets = filter(_XLSX_SHEET.fullmatch, names)
        return any(_is_scattered_xlsx(_parts(archive, name)) for name in sheets)


def _parts(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """Of XML, cut between tags."""
    rest = b""
    with archive.open(name) as member:
        for part in iter(partial(member.read, 2**20), b""):
            whole, end, rest = (rest[-1000:] + part).rpartition(b">")
            yield whole + end


def _is_scattered_xlsx(parts: Iterator[bytes]) -> bool:
    from openpyxl.utils import column_index_from_string

    height, letters, n_cells = 0, {b"A"}, 0
    for found in map(_XLSX_CELL.findall, parts):
        height = max([height, *map(int, {row for _, row in found})])
        letters |= {column for column, _ in found}
        n_cells += len(found)
    width = max(column_index_from_string(column.decode()) for column in letters)
    return _is_mostly_empty(height, width, n_cells) or width > 100 + 2 * len(letters)


def _check_ods(parts: Iterator[bytes]) -> None:
    row = column = n_rows = width = n_cells = 0
    for kind, attributes in (tag for part in parts for tag in _ODS_TAG.findall(part)):
        repeats = int(match[1]) if (match := _ODS_REPEATS.search(attributes)) else 1
        if not kind:
            row = width = n_cells = 0
        elif kind == b"-row":
            row, column, n_rows = row + repeats, 0, repeats
        else:
            column += repeats
            if b"value-type" in attributes:
                width, n_cells = max(width, column), n_cells + repeats * n_rows
                if _is_mostly_empty(row, width, n_cells):
                    raise InputError(
                        f"It has a cell far from the others, in row {row} and column {column}. "
                        "Clear it, or save the workbook as .xlsx."
                    )
                check_size(row, width)


def _is_mostly_empty(height: int, width: int, n_cells: int) -> bool:
    return height * width > _SMALL_AREA + _AREA_PER_CELL * n_cells
