"""From a user's file to typed features and a target."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from dbn.data.labels import looks_like_a_marker
from dbn.errors import InputError

from .cells import MISSING_SPELLINGS, place, to_text
from .columns import is_numeric, typed, with_text
from .encoding import Column, find_column
from .raw_table import UNNAMED, RawTable, ReadOptions
from .readers import from_frame, read_raw
from .targets import as_known, check_target, is_quantity, read_target

Source: TypeAlias = Path | pd.DataFrame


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
    roles: dict[str, Any] = field(default_factory=dict)  # the user's `Roles`, by the file's names


@contextmanager
def about(path: Source) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path if isinstance(path, Path) else 'The table'}: {error}") from error


def read_training_table(path: Source, roles: Roles, options: ReadOptions) -> UserTable:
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

        named = {"target": target, "group": group}
        chosen = {"dropped": sorted(dropped), "categorical": sorted(categorical)}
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
        text = {name for name in kept if name in nominal or not is_numeric(raw, name)}
        frame = with_text(raw, {*text, *filter(None, [group])})
        features = typed(frame, kept, text, raw.decimal)
        notes += _counters(features)

        is_regression = roles.is_regression
        if is_regression is None:
            is_regression = target not in nominal and is_quantity(raw, target)
        y = read_target(raw, target, is_regression, target in nominal)
        check_target(y, is_regression, target in nominal)
        if not is_regression and looks_like_a_marker(sorted(y.dropna().unique())):
            notes.append("Warning: -1 is a class. If it marks missing labels, empty those cells.")
        unlabelled = features[y.isna()]
        if len(blank := unlabelled.index[unlabelled.isna().all(axis=1)]):  # dashes under a header
            frame, features, y = frame.drop(blank), features.drop(blank), y.drop(blank)
        groups = _groups(frame[group]) if group else None
        return UserTable(features, y, is_regression, names, groups, notes, named | chosen)


def read_matching_table(
    path: Source,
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
        frame = with_text(raw, {*text, *filter(None, [group])})
        features = typed(frame, sources, text, raw.decimal).set_axis(
            [c.name for c in wanted], axis=1
        )
        y = None
        if source := locate(target):
            are_words = labels is not None and any(isinstance(label, str) for label in labels)
            y = read_target(raw, source, labels is None, is_text=are_words)
            y = y if labels is None else as_known(y, labels)
        groups = _groups(frame[group]) if group else None
        return UserTable(features, y, labels is None, names, groups, raw.notes)


def listed(values: Iterable[object], most: int = 8) -> str:
    texts = [str(value)[:30] for value in values]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def _read(path: Source, options: ReadOptions) -> RawTable:
    """Without empty rows, and without the empty columns that a trailing separator makes."""
    raw = read_raw(path, options) if isinstance(path, Path) else from_frame(path)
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
    likely = get_close_matches(reference, names)
    raise InputError(
        f"{option} {reference} is not a column. Give a position from 1 to {len(names)}, or one "
        f"of: {listed(dict.fromkeys([*likely, *names]))}."
    )


def _names_by_position(
    width: int, wanted: Sequence[Column], target: str, known: Sequence[str]
) -> list[str]:
    features = [column.name for column in wanted]
    for names in (known, [name for name in known if name != target], features):
        if len(names) == width:
            return list(names)
    raise InputError(f"It has {width} columns and no header; the training data had {len(known)}.")


def _counters(features: pd.DataFrame) -> Iterator[str]:
    for name, column in features.select_dtypes(float).items():
        if (
            len(column) >= 20
            and column.iloc[1] - column.iloc[0] == 1
            and (np.diff(column) == 1).all()
        ):
            yield f"{name!r} counts the rows. If it is an ID, leave it out with --drop {name!r}."


def _groups(column: pd.Series) -> pd.Series:
    groups = to_text(column)
    if len(lacking := groups[groups.isna() | groups.isin(MISSING_SPELLINGS)]):
        raise InputError(f"{place(lacking)} has no {column.name!r}, so its group is unknown.")
    return groups.str.casefold()
