"""Writing rows in pieces: CSV to stdout or a file, or Parquet."""

import csv
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import click
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from dbn.data.formats.parquet import SUFFIXES as PARQUET
from dbn.errors import StorageError
from dbn.io.atomic import check_destination, replacing
from dbn.study.report.rendering import inert

Write = Callable[[pd.DataFrame], None]

_CELLS_AT_ONCE = 2**18  # as text


def check_output(out: Path, source: Path, column: str | None) -> None:
    """Only an earlier output, which has `column`, is replaced. Anything else may be data."""
    if out.suffix.lower() not in (".csv", *PARQUET):
        raise click.UsageError(f"--out names a .csv or a .parquet, and {out} is neither.")
    check_destination(out)
    if not (out.exists() and out.stat().st_size):
        return
    if (source.exists() and out.samefile(source)) or column not in _columns_of(out):
        raise click.UsageError(f"{out} exists, and may hold data. Choose another --out.")


@contextmanager
def writing_rows(out: Path | None, decimal: str = ".") -> Iterator[Write]:
    """A file appears only once it is whole. CSV with decimal commas has semicolons."""
    if out is None:
        yield _csv_writer(lambda text: click.echo(text, nl=False, color=True), decimal)
        return
    try:
        with replacing(out) as file, ExitStack() as closing:
            if out.suffix.lower() in PARQUET:
                yield _parquet_writer(file, closing)
            else:
                yield _csv_writer(lambda text: file.write(text.encode()), decimal)
    except OSError as error:
        raise StorageError(f"Cannot write {out}: {error.strerror or error}.") from error


def _columns_of(path: Path) -> list[str]:
    try:
        if path.suffix.lower() in PARQUET:
            return parquet.read_schema(path).names
        with path.open(encoding="utf-8", newline="") as file:
            return next(csv.reader(file))
    except (OSError, ValueError, csv.Error):
        return []


def _csv_writer(emit: Callable[[str], object], decimal: str) -> Write:
    is_first, marks = True, {"sep": ";" if decimal == "," else ",", "decimal": decimal}

    def write(rows: pd.DataFrame) -> None:
        nonlocal is_first
        for name in rows.columns[[kind.kind == "O" for kind in rows.dtypes]]:
            rows[name] = rows[name].astype(object).map(_cell, na_action="ignore")
        rows, step = rows.rename(columns=inert), max(1, _CELLS_AT_ONCE // rows.shape[1])
        for start in range(0, len(rows), step):
            part = rows.iloc[start : start + step]
            emit(part.to_csv(index=False, header=is_first, lineterminator="\n", **marks))
            is_first = False

    return write


def _cell(value: object) -> str:
    return inert(str(value))


def _parquet_writer(file: IO[bytes], closing: ExitStack) -> Write:
    writer: Any = None

    def write(rows: pd.DataFrame) -> None:
        nonlocal writer
        # Every piece must have the types of the first, even where that has only gaps.
        text = {name: "string" for name, kind in rows.dtypes.items() if kind.kind == "O"}
        table = pa.Table.from_pandas(rows.astype(text), preserve_index=False, nthreads=1)
        writer = writer or closing.enter_context(parquet.ParquetWriter(file, table.schema))
        writer.write_table(table)

    return write
