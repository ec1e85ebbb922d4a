"""Saying what was read from a user's table, so that a misreading shows."""

from .encoding import Encoding
from .user_tables import UserTable, listed


def describe_training_table(title: str, table: UserTable) -> list[str]:
    y, features, encoding = table.target, table.features, Encoding.fit(table.features)
    assert y is not None
    n_text = sum(column.categories is not None for column in encoding.columns)
    facts = [
        f"{len(y):,} rows",
        f"{len(encoding.columns) - n_text:,} numeric and {n_text} categorical features",
    ]
    if n_missing := int(features.size - features.count().sum()):
        facts.append(f"{n_missing:,} missing values")
    if n_unlabelled := len(y) - y.count():
        facts.append(f"{n_unlabelled:,} rows without a label")
    if table.is_regression:
        task = f"regression, from {y.min():g} to {y.max():g}"
    else:
        task = f"{y.nunique()} classes ({listed(sorted(y.dropna().unique()))})"
    lines = [f"Read {title}: {', '.join(facts)}.", f"Target {y.name!r}: {task}.", *table.notes]
    used = {column.name for column in encoding.columns}
    if unused := [name for name in features.columns if name not in used]:
        lines.append(
            f"Leaving out {listed(map(repr, unused))}: no text recurs, as in a column of IDs."
        )
    return lines


def describe_new_rows(title: str, table: UserTable) -> list[str]:
    numbers, counts = table.features.index, table.features.count()
    facts = [f"{len(numbers):,} rows"]
    if n_missing := int(table.features.size - counts.sum()):
        facts.append(f"{n_missing:,} missing values")
    if n_empty := numbers[-1] - numbers[0] + 1 - len(numbers):
        facts.append(f"{n_empty:,} empty rows passed over")
    lines = [f"Read {title}: {', '.join(facts)}.", *table.notes]
    if len(empty := counts.index[counts == 0]):
        lines.append(f"Warning: {listed(map(repr, empty))}: no row has a value.")
    return lines
