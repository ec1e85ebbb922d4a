"""From a user's file to typed features and a target."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import MISSING_SPELLINGS, is_mostly_numbers, place, require_numbers, to_text
from .encoding import Column, find_column
from .raw_table import UNNAMED, RawTable, ReadOptions
from .readers import read_raw

MOST_CLASSES = 1000


@dataclass(frozen=True)
class Roles:
    """What the user said of the columns, by name or by position from 1."""

    target: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    group: str | None = None
    is_regression: bool | None = None


@dataclass
class UserTable:
    features: pd.DataFrame  # floats and text
    target: pd.Series | None  # floats for regression, else labels; missing where a row has none
    is_regression: bool
    columns: list[str]  # all of the file's
    groups: pd.Series | None = None
    notes: list[str] = field(default_factory=list)


@contextmanager
def about(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_training_table(path: Path, roles: Roles, options: ReadOptions) -> UserTable:
    with about(path):
        raw = _read(path, options)
        names = list(raw.frame.columns)
        target = _pick(roles.target, names, "--target") if roles.target else names[-1]
        group = _pick(roles.group, names, "--group") if roles.group else None
        dropped = {_pick(name, names, "--drop") for name in roles.drop}
        if target in dropped and not roles.target:
            target = next((name for name in reversed(names) if name not in dropped), target)
        if target in dropped or target == group:
            raise InputError(f"{target!r} is the target. Name another with --target.")
        categorical = {_pick(name, names, "--categorical") for name in roles.categorical}

        notes = list(raw.notes)
        if not raw.has_header:
            notes.append(f"There is no header, so the columns are x1 to {names[-1]}.")
        if names[0].startswith(UNNAMED) and names[0] != target and raw.frame[names[0]].is_unique:
            dropped.add(names[0])
            notes.append("Leaving out the first column, an unnamed row index.")
        kept = [name for name in names if name not in {target, group, *dropped}]
        if not kept:
            raise InputError(f"It has no column beside the target {target!r} to learn from.")
        nominal = categorical | raw.nominal
        text = {name for name in kept if name in nominal or not _is_numeric(raw, name)}
        frame = _with_text(raw, {*text, *filter(None, [group])})
        features = _typed(frame, kept, text, raw.decimal)
        notes += _counters(features)

        is_regression = roles.is_regression
        if is_regression is None:
            is_regression = target not in nominal and _is_quantity(raw, target)
        y = _target(raw, target, is_regression, target in nominal)
        _check_target(y, is_regression, target in nominal)
        unlabelled = features[y.isna()]
        if len(blank := unlabelled.index[unlabelled.isna().all(axis=1)]):  # dashes under a header
            frame, features, y = frame.drop(blank), features.drop(blank), y.drop(blank)
        groups = _groups(frame[group]) if group else None
        return UserTable(features, y, is_regression, names, groups, notes)


def read_matching_table(
    path: Path,
    wanted: Sequence[Column],
    target: str,
    known: Sequence[str],
    labels: Collection[Any] | None,
    options: ReadOptions,
    group: str | None = None,
) -> UserTable:
    """Read a file with the features of an earlier one, whose columns were `known`.

    `labels` are its classes, or None for regression. The target may be absent.
    """
    with about(path):
        raw = _read(path, options)
        in_file = list(raw.frame.columns)
        names = (
            in_file if raw.has_header else _names_by_position(len(in_file), wanted, target, known)
        )

        def locate(name: str) -> str | None:
            found = find_column(name, names)
            return None if found is None else in_file[names.index(found)]

        if lacking := [column.name for column in wanted if not locate(column.name)]:
            raise InputError(f"It lacks these columns of the training data: {listed(lacking)}.")
        sources = [str(locate(column.name)) for column in wanted]
        text = {
            s for s, column in zip(sources, wanted, strict=True) if column.categories is not None
        }
        group = group and locate(group)
        frame = _with_text(raw, {*text, *filter(None, [group])})
        features = _typed(frame, sources, text, raw.decimal).set_axis(
            [c.name for c in wanted], axis=1
        )
        y = None
        if source := locate(target):
            are_words = labels is not None and any(isinstance(label, str) for label in labels)
            y = _target(raw, source, labels is None, is_text=are_words)
            y = y if labels is None else _as_known(y, labels)
        groups = _groups(frame[group]) if group else None
        return UserTable(features, y, labels is None, names, groups, raw.notes)


def listed(values: Iterable[object], most: int = 8) -> str:
    texts = [str(value)[:30] for value in values]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def _read(path: Path, options: ReadOptions) -> RawTable:
    """Without empty rows, and without the empty columns that a trailing separator makes."""
    raw = read_raw(path, options)
    is_filled, frame = np.zeros(len(raw.frame), bool), raw.frame
    for name, column in frame.items():
        has_value = column.notna()
        if not pd.api.types.is_numeric_dtype(column):
            has_value &= column.astype("string").str.strip().ne("").fillna(False)
        is_filled |= has_value.to_numpy(bool)
        is_nameless = name.startswith(UNNAMED) or (not raw.has_header and name == frame.columns[-1])
        if is_nameless and not has_value.any():
            raw.frame = raw.frame.drop(columns=name)
    if raw.as_text and not is_filled.all():
        # A row of nothing but "NA" is still a row, whose prediction is owed.
        first = raw.as_text(list(frame.columns[:1])).iloc[:, 0]
        is_filled |= first.fillna("").str.strip().ne("").to_numpy(bool)
    if not is_filled.any():
        raise InputError("It has no rows of data.")
    raw.frame = raw.frame if is_filled.all() else raw.frame[is_filled]
    return raw


def _pick(reference: str, names: list[str], option: str) -> str:
    if name := find_column(reference, names):
        return name
    if reference.removeprefix("-").isdecimal() and 1 <= abs(position := int(reference)) <= len(
        names
    ):
        return names[position - (position > 0)]
    raise InputError(
        f"{option} {reference} is not a column. Give a position from 1 to {len(names)}, or one "
        f"of: {listed(names)}."
    )


def _names_by_position(
    width: int, wanted: Sequence[Column], target: str, known: Sequence[str]
) -> list[str]:
    features = [column.name for column in wanted]
    for names in (known, [name for name in known if name != target], features):
        if len(names) == width:
            return list(names)
    raise InputError(f"It has {width} columns and no header; the training data had {len(known)}.")


def _is_numeric(raw: RawTable, name: str) -> bool:
    column = raw.frame[name]
    return not pd.api.types.is_bool_dtype(column) and is_mostly_numbers(column, raw.decimal)


def _with_text(raw: RawTable, names: set[str]) -> pd.DataFrame:
    if not raw.as_text or not names:
        return raw.frame
    return raw.frame.assign(**dict(raw.as_text(list(names)).items()))


def _typed(frame: pd.DataFrame, names: list[str], text: set[str], decimal: str) -> pd.DataFrame:
    remedy = " If it holds categories, pass --categorical {!r} when training."
    columns = {
        name: to_text(frame[name])
        if name in text
        else require_numbers(frame[name], decimal, remedy.format(name))
        for name in names
    }
    return pd.DataFrame(columns, copy=False)


def _counters(features: pd.DataFrame) -> Iterator[str]:
    for name, column in features.select_dtypes(float).items():
        if (
            len(column) >= 20
            and column.iloc[1] - column.iloc[0] == 1
            and (np.diff(column) == 1).all()
        ):
            yield f"{name!r} counts the rows. If it is an ID, leave it out with --drop {name!r}."


def _is_quantity(raw: RawTable, target: str) -> bool:
    """Numbers are classes if they are few, and whole or at least often repeated."""
    if not _is_numeric(raw, target):
        return False
    values = _typed(raw.frame, [target], set(), raw.decimal)[target].dropna()
    n_distinct = values.nunique()
    return bool(
        (values % 1 != 0).any() or n_distinct > 100 or n_distinct > max(10, len(values) / 5)
    )


def _target(raw: RawTable, name: str, is_regression: bool, is_text: bool) -> pd.Series:
    """Labels are integers if all of them can be, and else text."""
    if is_regression:
        return require_numbers(raw.frame[name], raw.decimal)
    if not is_text and _is_numeric(raw, name):
        labels = to_text(_typed(raw.frame, [name], set(), raw.decimal)[name])
    else:
        labels = to_text(_with_text(raw, {name})[name])
        labels = labels.mask(labels.isin(["NA", "NaN", "nan"]), None)
    if not all(re.fullmatch("0|-?[1-9][0-9]{0,17}", label) for label in labels.dropna().unique()):
        return labels
    return pd.Series([None if pd.isna(x) else int(x) for x in labels], labels.index, object, name)


def _check_target(y: pd.Series, is_regression: bool, is_exact: bool) -> None:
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
    if not is_exact and len(twins := firsts[firsts.map(_loosely).duplicated()]):
        raise InputError(
            f"{place(twins)} has the label {twins.iloc[0]!r}, which differs from another only in "
            f"case or a full stop. Spell them alike, or pass --categorical {y.name!r} to keep both."
        )


def _loosely(label: object) -> str:
    return str(label).casefold().removesuffix(".")


def _as_known(y: pd.Series, labels: Collection[Any]) -> pd.Series:
    """Spell labels as the training data did. UCI's test files, for one, add a full stop."""
    known = {_loosely(label): label for label in labels} | {str(label): label for label in labels}
    respelled = [None if pd.isna(x) else known.get(str(x), known.get(_loosely(x), x)) for x in y]
    return pd.Series(respelled, y.index, object, y.name)


def _groups(column: pd.Series) -> pd.Series:
    groups = to_text(column)
    if len(lacking := groups[groups.isna() | groups.isin(MISSING_SPELLINGS)]):
        raise InputError(f"{place(lacking)} has no {column.name!r}, so its group is unknown.")
    return groups.str.casefold()
