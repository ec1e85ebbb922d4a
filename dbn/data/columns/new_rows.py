"""The one reader of new rows: to test on, to predict, to fill or to score."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from dbn.data.formats.blocks import is_block
from dbn.data.formats.raw_table import RawTable, ReadOptions, from_frame
from dbn.data.formats.readers import read_pieces, read_whole
from dbn.data.formats.table_file import TableFile
from dbn.data.formats.tidying import spread, tidy
from dbn.errors import InputError
from dbn.text import listed

from . import one_hot
from .block_kinds import BlockColumn, ImageColumn
from .cells import find_column, place, with_text, without_codes
from .kinds import Column
from .roles import pick_column
from .schema import Schema
from .targets import as_known, read_target
from .time_kinds import TimeColumn
from .times import from_seconds, is_mostly_times, read_times
from .user_tables import Source, about


@dataclass(frozen=True)
class NewRows:
    features: pd.DataFrame  # the schema's columns
    target: pd.Series | None
    raw: RawTable
    sources: dict[str, str]  # `raw`'s columns. Without a header, by their names in training
    is_early: Any = False  # for each row of a log, whether it lacks a whole window

    def written(self, references: Sequence[str] | None = None) -> pd.DataFrame:
        """These columns, or all, as the file has them."""
        names = list(self.sources)
        if references is not None:
            names = list(dict.fromkeys(pick_column(r, names, "--keep") for r in references))
        cells = self.raw.written(self.sources[name] for name in names).set_axis(names, axis=1)
        if blocks := [name for name in names if is_block(self.raw.frame[self.sources[name]])]:
            raise InputError(f"--keep cannot copy {blocks[0]!r}, which has many numbers in a cell.")
        return cells

    def colours(self, reference: str | None, missing: Sequence[str]) -> pd.Series | None:
        """This column, or else the target, as numbers if it has those and otherwise as text."""
        if reference is None:
            cells = self.target
        else:
            name = pick_column(reference, list(self.sources), "--colour")
            if is_block(cells := self.raw.frame[self.sources[name]]):
                raise InputError(
                    f"--colour cannot take {name!r}, which has many numbers in a cell."
                )
            if cells.dtype.kind == "M" or (cells.dtype.kind == "O" and is_mostly_times(cells)):
                return from_seconds(read_times(cells).seconds).rename(name)
            cells = read_target(self.raw, self.sources[name], missing, False).rename(name)
        if cells is None:
            return None
        numbers = pd.to_numeric(cells, errors="coerce")
        return numbers if numbers.count() == cells.count() else cells


@dataclass
class RowReader:
    """What it finds out in one piece of a file holds for the next."""

    schema: Schema
    known: Sequence[str]  # all columns of the training file
    target: str | None = None  # new rows may lack it
    labels: Collection[Any] | None = None  # the target's, unless it is a quantity
    sources: dict[str, str] = field(default_factory=dict, init=False)
    day_first: dict[str, bool] = field(default_factory=dict, init=False)

    def whole(self, source: Source, options: ReadOptions) -> NewRows:
        with about(source):
            if isinstance(source, Path):
                raw = read_whole(self._file(source, options))
            else:
                raw = replace(from_frame(source), n_known_columns=len(self.known))
            if tidy(raw).frame.empty:
                raise InputError("It has no rows of data.")
            return self._matched(raw)

    def pieces(self, path: Path, options: ReadOptions) -> Iterator[NewRows]:
        """So that memory does not grow with the number of rows."""
        with about(path):
            for raw in read_pieces(self._file(path, options)):
                if not tidy(raw, is_first_piece=not self.sources).frame.empty:
                    yield self._matched(raw)
            if not self.sources:
                raise InputError("It has no rows of data.")

    def locate(self, name: Any) -> str | None:
        """The file's column for one of the training data."""
        found = name if name in self.sources else find_column(str(name), list(self.sources))
        return None if found is None else self.sources[found]

    def _file(self, path: Path, options: ReadOptions) -> TableFile:
        shapes = [c.shape for c in self.schema.columns if isinstance(c, ImageColumn)]
        if (shape := self.schema.image_shape) and shape.channels in (1, 3):
            shapes.append(list(shape[:3]))
        return TableFile(
            path,
            options,
            known=self.known,
            known_decimal=self.schema.decimal,
            image_shape=shapes[0] if shapes else None,
            pixel_range=self.schema.pixel_range,
        )

    def _matched(self, raw: RawTable) -> NewRows:
        columns, shape = self.schema.columns, self.schema.image_shape
        if not any(isinstance(column, BlockColumn) for column in columns):
            raw = spread(raw, self.known, bool(shape and shape.has_channels_last))
        elif raw.sides and any(isinstance(column, ImageColumn) for column in columns):
            raise InputError("The model takes images. Name a folder of them.")
        if shape:
            shape.require(raw.sides)
        in_file = list(raw.frame.columns)
        if raw.sides and raw.has_header:  # whose names x1, x2, … are only places
            width = math.prod(raw.sides)
            names = self._by_position(width, f"rows of {' × '.join(map(str, raw.sides))} values")
            self.sources = dict(zip(names, in_file[:width], strict=True))
            self.sources |= {name: name for name in in_file[width:] if name not in names}
        elif raw.has_header:
            self.sources = dict(zip(in_file, in_file, strict=True))
        elif not self.sources:
            names = self._by_position(len(in_file), f"{len(in_file)} columns and no header")
            self.sources = dict(zip(names, in_file, strict=True))
        found = list(self.sources.values())
        sources = [found[i] for i in self.schema.places(self.sources)]
        pairs = list(zip(columns, sources, strict=True))
        frame = with_text(raw, [source for column, source in pairs if column.needs_text])
        features = {c.name: self._parsed(c, frame[source], raw.decimal) for c, source in pairs}
        return NewRows(pd.DataFrame(features, copy=False), self._target(raw), raw, self.sources)

    def _parsed(self, column: Column, cells: pd.Series, decimal: str) -> pd.Series:
        cells = column.parsed(without_codes(cells, self.schema.missing, decimal), decimal)
        if not isinstance(column, TimeColumn):
            return cells
        order = read_times(cells, self.day_first.get(column.name, column.day_first)).day_first
        if order is not None and self.day_first.setdefault(column.name, order) != order:
            raise InputError(
                f"{place(cells)} or a later one has day and month of {cells.name!r} in another "
                "order than earlier dates were read in. Write dates as in 2024-03-31."
            )
        return replace(column, day_first=order).settled(cells)

    def _target(self, raw: RawTable) -> pd.Series | None:
        if self.target is None:
            return None
        if source := self.locate(self.target):
            if self.labels is None:
                return read_target(raw, source, self.schema.missing, is_regression=True)
            return as_known(raw, source, self.schema.missing, self.labels)
        parts = one_hot.parts_of(self.target, self.known)
        if len(parts) > 1 and all(sources := list(map(self.locate, parts))):
            return one_hot.labels_from(raw.frame[sources], parts)
        return None

    def _by_position(self, width: int, what: str) -> list[str]:
        targets = one_hot.parts_of(self.target, self.known) if self.target else []
        features = [name for name in self.known if name not in targets]
        for names in (self.known, features, self.schema.names):
            if len(names) == width:
                return list(map(str, names))
        raise InputError(
            f"It has {what}; the training data had {len(self.known)}: {listed(self.known)}."
        )
