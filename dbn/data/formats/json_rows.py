"""Reading JSON Lines, or one JSON list of rows."""

import json
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

import pandas as pd

from dbn.errors import InputError

from .raw_table import RawTable, check_size, column_names
from .table_file import TableFile

# Numbers stay as they are spelt, which keeps long IDs whole.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda word: None if word == "NaN" else word
)
_REMEDY = "Write an object for each row: to_json(orient='records', lines=True, date_format='iso')."


def read_json(file: TableFile) -> Iterator[RawTable]:
    unit, rows = _rows(file)
    keys, parts, n_rows, has_header = list[str](), [], 0, True
    while batch := dict(islice(rows, file.piece_rows(len(keys)) if keys else 200)):
        if not keys:
            has_header = isinstance(first := next(iter(batch.values())), dict)
            is_nested = has_header and all(isinstance(v, dict | list) for v in first.values())
            if is_nested and len(batch) == 1 and not file.known:
                raise InputError(f"It is one object, and no list of rows. {_REMEDY}")
        cells = [_cells(row, has_header, f"{unit} {number}") for number, row in batch.items()]
        keys = _in_order(keys, cells)
        check_size(len(cells) if file.in_pieces else (n_rows := n_rows + len(cells)), len(keys))
        columns = {key: pd.array([row.get(key) for row in cells], "string") for key in keys}
        parts.append(pd.DataFrame(columns, pd.Index(list(batch), name=unit.lower())))
        if file.in_pieces and len(parts) > 1:  # the first part is only a look at the width
            yield _table(pd.concat(parts)[keys], has_header)
            parts = []
    if parts:
        yield _table(pd.concat(parts)[keys], has_header)


def _in_order(keys: list[str], rows: Iterable[Collection[str]]) -> list[str]:
    """A key that earlier rows lack goes before the next one of its row: the last is the target."""
    known = set(keys)
    for row in rows:
        if known.issuperset(row):
            continue
        before, new = dict[str, list[str]](), list[str]()
        for key in row:
            if key in known:
                before[key], new = new, []
            else:
                new.append(key)
        keys = [*(key for old in keys for key in (*before.get(old, ()), old)), *new]
        known.update(row)
        check_size(0, len(keys))
    return keys


def _table(frame: pd.DataFrame, has_header: bool) -> RawTable:
    spellings: dict[str, str] = {}
    for key in frame.columns:
        other = spellings.setdefault(key.casefold(), key)
        if other != key and not (frame[key].notna() & frame[other].notna()).any():
            raise InputError(f"Some rows have the key {other!r}, others {key!r}. Spell them alike.")
    names = column_names(list(frame.columns) if has_header else None, frame.shape[1])
    return RawTable(frame.set_axis(names, axis=1), has_header)


def _rows(file: TableFile) -> tuple[str, Iterator[tuple[int, Any]]]:
    """What the rows are counted in, and each with its number."""
    with file.text() as text:
        start = "".join(text.read(1000).split())
        is_one_list = start.startswith(("[{", "[["))
        if is_one_list:
            text.seek(0)
            return "Row", enumerate(_parsed(text.read(), 0), 1)
    skipped = file.options.skipped
    lines = (
        (n, line) for n, line in enumerate(file.lines(), 1) if line.strip() and n not in skipped
    )
    return "Line", ((number, _parsed(line.rstrip(), number - 1)) for number, line in lines)


def _parsed(text: str, n_above: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {n_above + error.lineno} cannot be read as JSON ({error.msg}). {_REMEDY}"
        ) from None


def _cells(row: Any, has_header: bool, where: str) -> dict[str, str | None]:
    if not isinstance(row, dict if has_header else list):
        raise InputError(f"{where} is not a row like the others. {_REMEDY}")
    return dict(_flattened(row, "", where))


def _flattened(value: Any, prefix: str, where: str) -> Iterator[tuple[str, str | None]]:
    """{"a": {"b": [5]}} has the cell a.b.1."""
    is_list = isinstance(value, list)
    for key, item in enumerate(value, 1) if is_list else value.items():
        if is_list and isinstance(item, dict) and prefix.count(".") == 1:
            raise InputError(f"{where} has a table under {prefix[:-1][:40]!r}. {_REMEDY}")
        if isinstance(item, dict | list):
            yield from _flattened(item, f"{prefix}{key}.", where)
        else:
            yield f"{prefix}{key}", json.dumps(item) if isinstance(item, bool) else item
