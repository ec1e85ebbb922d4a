"""Saying what was read from a user's table, so that a misreading shows."""

import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from dbn.errors import DataWarning
from dbn.text import listed

from .block_kinds import BlockColumn, ImageColumn
from .kinds import CategoryColumn, NumberColumn
from .new_rows import NewRows
from .schema import Schema
from .user_tables import UserTable

_SHOWN_VALUES = 8


def describe_training_table(title: str, table: UserTable) -> list[str]:
    y, features, columns = table.target, table.features, table.encoding.columns
    facts = [f"{len(y):,} rows", _kinds(table.encoding)]
    if n_missing := int(features.size - features.count().sum()):
        facts.append(f"{n_missing:,} missing values")
    if y.count() and (n_unlabelled := len(y) - y.count()):
        facts.append(f"{n_unlabelled:,} rows without a label")
    if not y.count():
        task = "left out, to colour maps by. With --no-target it is a feature"
    elif table.is_regression:
        task = f"regression, from {y.min():g} to {y.max():g}"
    else:
        task = f"{y.nunique()} classes ({listed(sorted(y.dropna().unique()))})"
    target = "No column is a target." if y.name is None else f"Target {y.name!r}: {task}."
    others = [c for c in columns if not isinstance(c, NumberColumn | CategoryColumn | BlockColumn)]
    lines = [f"Read {title}: {', '.join(facts)}.", target, *table.notes]
    return [*lines, *describe_kinds(Schema(others))]


def describe_kinds(schema: Schema) -> list[str]:
    names = defaultdict[str, list[Any]](list)
    for column in schema.columns:
        names[column.title].append(column.name)
    return [f"{title.capitalize()}: {listed(some, 20)}." for title, some in names.items()]


def _kinds(schema: Schema) -> str:
    if isinstance(first := schema.columns[0], ImageColumn):
        channels, height, width = first.shape
        return (
            f"{'grey' if channels == 1 else 'colour'} images {height} pixels high and {width} wide"
        )
    n_text = sum(isinstance(column, CategoryColumn) for column in schema.columns)
    n_numeric = sum(max(1, column.n_numbers) for column in schema.columns) - n_text
    return f"{n_numeric:,} numeric and {n_text} categorical features"


@dataclass
class RowTally:
    """Of the pieces of a file of new rows."""

    schema: Schema
    n_rows: int = 0
    n_empty: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    notes: dict[str, None] = field(default_factory=dict)
    unknown: dict[str, list[Any]] = field(default_factory=dict)

    def add(self, rows: NewRows) -> "RowTally":
        self.n_rows += len(rows.features)
        self.n_empty += int(rows.features.isna().all(axis=1).sum())
        self.counts.update(rows.features.count().to_dict())
        self.notes |= dict.fromkeys(rows.raw.notes)
        for name, new in self.schema.unknown_categories(rows.features):
            self.unknown[name] = [*dict.fromkeys(self.unknown.get(name, []) + new)]
            del self.unknown[name][_SHOWN_VALUES + 1 :]
        return self

    def describe(self, title: str) -> list[str]:
        facts = [f"{self.n_rows:,} rows"]
        if n_missing := self.n_rows * len(self.counts) - self.counts.total():
            facts.append(f"{n_missing:,} missing values")
        if self.n_empty:
            facts.append(f"{self.n_empty:,} rows without any value")
        return [f"Read {title}: {', '.join(facts)}.", *self.notes]

    def warn_of_empty_columns(self) -> None:
        if empty := [name for name, count in self.counts.items() if not count]:
            message = f"{listed(map(repr, empty))}: no row has a value."
            warnings.warn(message, DataWarning, stacklevel=2)

    def warn_of_unknown_categories(self) -> None:
        for name, new in self.unknown.items():
            self.schema.warn_of_unknown(name, new[:_SHOWN_VALUES], len(new) > _SHOWN_VALUES)
