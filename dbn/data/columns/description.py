"""Saying what was read from a user's table, so that a misreading shows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from dbn.data.formats.blocks import is_block
from dbn.text import listed

from .column_kinds import ImageColumn, TimeColumn, is_declared
from .encoding import Encoding
from .times import is_mostly_times
from .user_tables import UserTable


def describe_training_table(title: str, table: UserTable) -> list[str]:
    y, features, encoding = table.target, table.features, Encoding.fit(table.features)
    assert y is not None
    facts = [f"{len(y):,} rows", _kinds(encoding)]
    if n_missing := int(features.size - features.count().sum()):
        facts.append(f"{n_missing:,} missing values")
    if n_unlabelled := len(y) - y.count():
        facts.append(f"{n_unlabelled:,} rows without a label")
    if table.is_regression:
        task = f"regression, from {y.min():g} to {y.max():g}"
    else:
        task = f"{y.nunique()} classes ({listed(sorted(y.dropna().unique()))})"
    lines = [f"Read {title}: {', '.join(facts)}.", f"Target {y.name!r}: {task}.", *table.notes]
    if times := [column.name for column in encoding.columns if isinstance(column, TimeColumn)]:
        lines.append(f"Taking {listed(map(repr, times))} as times, with weekday and hour.")
    return [*lines, *describe_losses(features, encoding)]


def describe_losses(features: pd.DataFrame, encoding: Encoding) -> Iterator[str]:
    """The columns that the encoding makes little or nothing of."""
    counts, used = features.count(), {column.name for column in encoding.columns}
    if len(empty := counts.index[counts == 0]):
        yield f"Nothing is learned from {listed(map(repr, empty))}: empty in every row."
    if unused := [name for name, count in counts.items() if count and name not in used]:
        yield f"Leaving out {listed(map(repr, unused))}: no text recurs, as in a column of IDs."
    for column in encoding.columns:
        if column.categories is not None:
            n_known = column.spelled_as_known(features[column.name]).isin(column.categories).sum()
            if 2 * n_known < counts[column.name]:
                yield (
                    f"Most rows of {column.name!r} ({1 - n_known / counts[column.name]:.0%}) match "
                    "no value that is learned, as in free text. Only whole cells are compared."
                )
    times = {column.name for column in encoding.columns if isinstance(column, TimeColumn)}
    for name, values in features.items():
        is_text = values.dtype.kind == "O" and not (
            name in times or is_declared(values) or is_block(values)
        )
        if is_text and is_mostly_times(values):
            yield (
                f"Warning: {name!r} is read as text, since no date shows whether the day or "
                "the month comes first. Write dates as in 2024-03-31."
            )


def _kinds(encoding: Encoding) -> str:
    if isinstance(first := encoding.columns[0], ImageColumn):
        channels, height, width = first.shape
        return f"{'grey' if channels == 1 else 'colour'} images of {width} × {height} pixels"
    n_text = sum(column.categories is not None for column in encoding.columns)
    n_numeric = sum(getattr(column, "shape", [1])[0] for column in encoding.columns) - n_text
    return f"{n_numeric:,} numeric and {n_text} categorical features"


@dataclass
class NewRows:
    """A tally of a file's pieces."""

    n_rows: int = 0
    first: int = 0  # of the lines or rows in the file
    last: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    notes: dict[str, None] = field(default_factory=dict)

    def add(self, table: UserTable) -> None:
        self.first, self.last = self.first or table.features.index[0], table.features.index[-1]
        self.n_rows += len(table.features)
        self.counts.update(table.features.count().to_dict())
        self.notes |= dict.fromkeys(table.notes)

    def describe(self, title: str) -> list[str]:
        facts = [f"{self.n_rows:,} rows"]
        if n_missing := self.n_rows * len(self.counts) - self.counts.total():
            facts.append(f"{n_missing:,} missing values")
        if n_empty := self.last - self.first + 1 - self.n_rows:
            facts.append(f"{n_empty:,} empty rows passed over")
        lines = [f"Read {title}: {', '.join(facts)}.", *self.notes]
        if empty := [name for name, count in self.counts.items() if not count]:
            lines.append(f"Warning: {listed(map(repr, empty))}: no row has a value.")
        return lines


def describe_new_rows(title: str, table: UserTable) -> list[str]:
    (rows := NewRows()).add(table)
    return rows.describe(title)
