"""A user's file without a target: all of its columns, to model or to fill."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from dbn.data.formats.raw_table import RawTable, ReadOptions
from dbn.errors import InputError
from dbn.text import listed

from .cells import has_leading_zeros, require_numbers
from .columns import is_numeric, typed, with_text
from .encoding import find_column
from .user_tables import about, pick_column, read_plain


@dataclass(frozen=True)
class WholeTable:
    raw: RawTable
    written: pd.DataFrame  # every column, as it stands in the file
    typed: pd.DataFrame  # with its numbers parsed

    def describe(self, title: str) -> list[str]:
        n_rows, width = self.written.shape
        return [f"Read {title}: {n_rows:,} rows of {width:,} columns.", *self.raw.notes]

    def columns(self, references: Sequence[str], option: str) -> list[str]:
        return [pick_column(name, list(self.written.columns), option) for name in references]


def read_to_model(
    path: Path, drop: Sequence[str], categorical: Sequence[str], options: ReadOptions
) -> tuple[WholeTable, list[str], list[str]]:
    """The table, the columns to leave out, and those that are declared to be categories."""
    with about(path):
        raw = read_plain(path, options)
        names = list(raw.frame.columns)
        dropped = {pick_column(name, names, "--drop") for name in drop}
        nominal = {pick_column(name, names, "--categorical") for name in categorical} | raw.nominal
        if not raw.has_header:
            raw.notes.append(f"There is no header, so the columns are x1 to {names[-1]}.")
        raw.notes += [f"Leaving out {n!r}: {why}." for n, why in raw.ignored.items()]
        dropped |= raw.ignored.keys()
        numbers = [n for n in names if n not in dropped | nominal and is_numeric(raw, n)]
        written = with_text(raw, set(names))
        numbers = [name for name in numbers if not has_leading_zeros(written[name])]
        typed(raw.frame, numbers, set(), raw.decimal)  # names every column with a stray word
        return _table(raw, written, numbers), sorted(dropped), sorted(nominal)


def read_like(
    path: Path, known: Sequence[str], numbers: Collection[str], options: ReadOptions
) -> WholeTable:
    """New rows for a model whose file had the columns `known`, with `numbers` among them."""
    with about(path):
        raw = read_plain(path, options, known)
        in_file = list(raw.frame.columns)
        if not raw.has_header and len(in_file) != len(known):
            raise InputError(
                f"It has {len(in_file)} columns and no header; the training data had "
                f"{len(known)}: {listed(known)}."
            )
        names = in_file if raw.has_header else list(known)
        found = filter(None, (find_column(name, names) for name in numbers))
        written = with_text(raw, set(in_file))
        table = _table(raw, written, [in_file[names.index(name)] for name in found])
        return WholeTable(raw, *(t.set_axis(names, axis=1) for t in (table.written, table.typed)))


def _table(raw: RawTable, written: pd.DataFrame, numbers: list[str]) -> WholeTable:
    parsed = {
        name: raw.frame[name]
        if pd.api.types.is_integer_dtype(raw.frame[name])
        else require_numbers(raw.frame[name], raw.decimal, " The model has numbers there.")
        for name in numbers
    }
    return WholeTable(raw, written, pd.DataFrame(dict(written.items()) | parsed))
