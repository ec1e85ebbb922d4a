"""Writing rows in pieces: CSV to stdout or a file, or Parquet."""

import csv
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

import click
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from dbn.data.formats.parquet import SUFFIXES as PARQUET
from dbn.data.formats.table_file import STDIN
from dbn.errors import StorageError
from dbn.io.atomic import check_destination, replacing
from dbn.study.report.rendering import inert

from .messages import tell

Write = Callable[[pd.DataFrame], None]
Copied = Mapping[int, Any]  # by a column's place: its name, and the cells that a mask marks

FIGURES = (".png", ".pdf", ".svg")

_CELLS_AT_ONCE = 2**18  # as text


@dataclass(frozen=True)
class Destination:
    """Without --overwrite, only an earlier output is replaced: a file with just its columns."""

    out: Path | None
    must_match: bool

    @classmethod
    def of(
        cls,
        arguments: Mapping[str, Any],
        looks_like_data: bool = False,
        suffixes: tuple[str, ...] = (".csv", *PARQUET),
    ) -> Self:
        """Where the output `looks_like_data`, no columns tell an earlier one from a user's file."""
        if (out := arguments["out"]) is None:
            return cls(None, False)
        if out.suffix.lower() not in suffixes:
            raise click.UsageError(f"--out names a .csv or a .parquet, and {out} is neither.")
        check_destination(out)
        if not (out.exists() and out.stat().st_size):
            return cls(out, False)
        if any(_holds(arguments[n], out) for n in ("model_file", "file") if n in arguments):
            raise click.UsageError(
                f"{out} is an input, which is never replaced. Choose another --out."
            )
        if looks_like_data and not arguments["overwrite"]:
            raise _exists(out)
        return cls(out, not arguments["overwrite"])

    @property
    def is_typed(self) -> bool:
        return self.out is not None and self.out.suffix.lower() in PARQUET

    @contextmanager
    def writing(
        self, decimal: str = ".", float_format: str | None = None, copied: Copied | None = None
    ) -> Iterator[Write]:
        """A file appears only once it is whole. CSV with decimal commas has semicolons.

        Text that is `copied` from the user's file stays as it is, even where it is a formula.
        """
        style = {"sep": ";" if decimal == "," else ",", "decimal": decimal}
        style |= {"float_format": float_format} if float_format else {}
        if (out := self.out) is None:
            yield _csv_writer(
                lambda text: click.echo(text, nl=False, color=True), style, copied or {}
            )
            return
        there = self._columns(out) if self.must_match else None

        def checked(rows: pd.DataFrame) -> None:
            if there not in (None, [*(rows if self.is_typed else map(inert, rows))]):
                raise _exists(out)
            write(rows)

        try:
            with replacing(out) as file, ExitStack() as closing:
                if self.is_typed:
                    write = _parquet_writer(file, closing)
                else:
                    write = _csv_writer(lambda text: file.write(text.encode()), style, copied or {})
                yield checked
        except OSError as error:
            raise StorageError(f"Cannot write {out}: {error.strerror or error}.") from error
        tell(f"Wrote {out}.")

    def _columns(self, path: Path) -> list[str]:
        try:
            if self.is_typed:
                return parquet.read_schema(path).names
            with path.open(encoding="utf-8", newline="") as file:
                return next(csv.reader(file))
        except (OSError, ValueError, csv.Error):
            return []


def _holds(source: Path, out: Path) -> bool:
    """Under any of its names, as standard input, or within a folder that is read."""
    with suppress(OSError):
        if source.is_dir():
            return source.resolve() in out.resolve().parents and out.suffix.lower() in PARQUET
        return os.path.samestat(os.fstat(0) if source == STDIN else source.stat(), out.stat())
    return False


def _exists(out: Path) -> click.UsageError:
    return click.UsageError(
        f"{out} exists, and may hold data. Choose another --out, or pass --overwrite."
    )


def _csv_writer(emit: Callable[[str], object], style: dict[str, Any], copied: Copied) -> Write:
    is_first, has_told = True, False

    def write(rows: pd.DataFrame) -> None:
        nonlocal is_first, has_told
        names = [name if place in copied else inert(name) for place, name in enumerate(rows)]
        rows, step = rows.set_axis(names, axis=1), max(1, _CELLS_AT_ONCE // rows.shape[1])
        for place in [place for place, kind in enumerate(rows.dtypes) if kind.kind in "OU"]:
            texts = rows.iloc[:, place].astype(object).map(str, na_action="ignore")
            safe = texts.map(inert, na_action="ignore")
            rows.isetitem(
                place, safe := safe.mask(copied[place], texts) if place in copied else safe
            )
            if not has_told and (has_told := not safe.equals(texts)):
                tell("Text that a spreadsheet would run as a formula gets a ' in front.")
        for start in range(0, len(rows), step):
            part = rows.iloc[start : start + step]
            emit(part.to_csv(index=False, header=is_first, lineterminator="\n", **style))
            is_first = False

    return write


def _parquet_writer(file: IO[bytes], closing: ExitStack) -> Write:
    writer: Any = None

    def write(rows: pd.DataFrame) -> None:
        nonlocal writer
        own = {name: k for name, k in rows.dtypes.items() if not isinstance(k, pd.ArrowDtype)}
        # Every piece must have the types of the first, even where that has no values.
        text = {name: "string" for name, kind in own.items() if kind.kind == "O"}
        table = pa.Table.from_pandas(rows.astype(text), preserve_index=False, nthreads=1)
        if len(own) < rows.shape[1]:  # pandas cannot read back its own note of some Arrow types
            table = table.replace_schema_metadata()
        writer = writer or closing.enter_context(parquet.ParquetWriter(file, table.schema))
        writer.write_table(table)

    return write
