"""Finding the training data's columns in new rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from dbn.data.formats.raw_table import RawTable
from dbn.data.formats.tidying import spread
from dbn.errors import InputError
from dbn.text import listed

from . import one_hot
from .cells import place
from .column_kinds import BlockColumn, Column, ImageColumn, TimeColumn
from .columns import typed, with_text
from .encoding import find_column
from .targets import as_known, read_target
from .times import from_seconds, to_seconds


@dataclass
class Matcher:
    """What it finds out in one piece of a file holds for the next."""

    wanted: Sequence[Column]
    target: str
    known: Sequence[str]  # all columns of the training file
    labels: Collection[Any] | None  # None for regression
    sources: dict[str, str] = field(default_factory=dict)  # each column's name in the new file
    day_first: dict[str, bool] = field(default_factory=dict)

    @property
    def image_shape(self) -> list[int] | None:
        return next((c.shape for c in self.wanted if isinstance(c, ImageColumn)), None)

    def shaped(self, raw: RawTable) -> RawTable:
        """With a block only if training had one."""
        has_block = any(isinstance(column, BlockColumn) for column in self.wanted)
        raw = raw if has_block else spread(raw, self.known)
        in_file = list(raw.frame.columns)
        if raw.has_header:
            self.sources = dict(zip(in_file, in_file, strict=True))
        elif not self.sources:
            self.sources = dict(zip(self._by_position(len(in_file)), in_file, strict=True))
        return raw

    def locate(self, name: str) -> str | None:
        found = name if name in self.sources else find_column(name, list(self.sources))
        return None if found is None else self.sources[found]

    def take(self, raw: RawTable) -> tuple[pd.DataFrame, pd.Series | None]:
        """The features under their names in training, and the target if it is there."""
        if lacking := [column.name for column in self.wanted if not self.locate(column.name)]:
            raise InputError(f"It lacks these columns of the training data: {listed(lacking)}.")
        sources = {str(self.locate(column.name)): column for column in self.wanted}
        times = {name: column for name, column in sources.items() if isinstance(column, TimeColumn)}
        text = {name for name, column in sources.items() if column.categories is not None}
        frame = with_text(raw, text)
        columns = dict(
            typed(frame, [n for n in sources if n not in times], text, raw.decimal).items()
        )
        for name, column in times.items():
            seconds, order = to_seconds(frame[name], self.day_first.get(name, column.day_first))
            if order is not None and self.day_first.setdefault(name, order) != order:
                raise InputError(
                    f"{place(seconds)} or a later one has day and month of {name!r} in another "
                    "order than earlier dates were read in. Write dates as in 2024-03-31."
                )
            columns[name] = from_seconds(seconds)
        features = pd.DataFrame({c.name: columns[name] for name, c in sources.items()}, copy=False)
        return features, self._target(raw)

    def _target(self, raw: RawTable) -> pd.Series | None:
        if source := self.locate(self.target):
            labels = self.labels
            are_words = labels is not None and any(isinstance(label, str) for label in labels)
            y = read_target(raw, source, labels is None, is_text=are_words)
            return y if labels is None else as_known(y, labels)
        parts = one_hot.parts_of(self.target, self.known)
        if len(parts) > 1 and all(sources := list(map(self.locate, parts))):
            return one_hot.labels_from(raw.frame[sources], parts)
        return None

    def _by_position(self, width: int) -> list[str]:
        targets, known = one_hot.parts_of(self.target, self.known), self.known
        features = [column.name for column in self.wanted]
        for names in (known, [name for name in known if name not in targets], features):
            if len(names) == width:
                return list(names)
        raise InputError(
            f"It has {width} columns and no header; the training data had {len(known)}."
        )
