"""The column of a user's table that is to be predicted."""

import re
from collections.abc import Collection
from typing import Any

import pandas as pd

from dbn.data.formats.raw_table import RawTable
from dbn.data.labels import loosely
from dbn.errors import InputError

from .cells import place, require_numbers, to_text
from .columns import is_numeric, typed, with_text

MOST_CLASSES = 1000


def is_quantity(raw: RawTable, target: str) -> bool:
    """Numbers are classes if they are few, and whole or at least often repeated."""
    if not is_numeric(raw, target):
        return False
    values = typed(raw.frame, [target], set(), raw.decimal)[target].dropna()
    n_distinct = values.nunique()
    return bool(
        (values % 1 != 0).any() or n_distinct > 100 or n_distinct > max(10, len(values) / 5)
    )


def read_target(raw: RawTable, name: str, is_regression: bool, is_text: bool) -> pd.Series:
    """Labels are integers if all of them can be, and else text."""
    if is_regression:
        return require_numbers(raw.frame[name], raw.decimal)
    labels = to_text(with_text(raw, {name})[name])
    if is_text or not is_numeric(raw, name):
        labels = labels.mask(labels.isin(["NA", "NaN", "nan"]), None)
    else:
        numbers = to_text(typed(raw.frame, [name], set(), raw.decimal)[name])
        are_codes = any(re.fullmatch("0[0-9]+", label) for label in labels.dropna().unique())
        labels = labels.mask(numbers.isna(), None) if are_codes else numbers
    if not all(re.fullmatch("0|-?[1-9][0-9]{0,17}", label) for label in labels.dropna().unique()):
        return labels
    return pd.Series([None if pd.isna(x) else int(x) for x in labels], labels.index, object, name)


def check_target(y: pd.Series, is_regression: bool, is_exact: bool) -> None:
    n_distinct = y.nunique()
    if n_distinct < 2:
        found = f"only the value {y.dropna().iloc[0]!r}" if n_distinct else "no values"
        raise InputError(f"The target {y.name!r} has {found}. Is it the right --target?")
    if is_regression:
        return
    if n_distinct > MOST_CLASSES or n_distinct == y.count() > 10:
        raise InputError(
            f"The target {y.name!r} has {n_distinct:,} different values in {y.count():,} rows; the "
            f"limit is {MOST_CLASSES:,} classes, which must recur. Is it the right --target?"
        )
    firsts = y.dropna().drop_duplicates().astype(str)
    if not is_exact and len(twins := firsts[firsts.map(loosely).duplicated()]):
        raise InputError(
            f"{place(twins)} has the label {twins.iloc[0]!r}, which differs from another only in "
            f"case, a full stop or leading zeros. Spell them alike, or pass --categorical "
            f"{y.name!r} to keep both."
        )


def as_known(y: pd.Series, labels: Collection[Any]) -> pd.Series:
    """Spell labels as the training data did. UCI's test files, for one, add a full stop."""
    known = {loosely(label): label for label in labels} | {str(label): label for label in labels}
    respelled = [None if pd.isna(x) else known.get(str(x), known.get(loosely(x), x)) for x in y]
    return pd.Series(respelled, y.index, object, y.name)
