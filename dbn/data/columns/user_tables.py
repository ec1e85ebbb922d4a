"""From a user's file to typed features and a target."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from dbn.data.formats.blocks import SPARSE
from dbn.data.formats.raw_table import RawTable, ReadOptions, from_frame
from dbn.data.formats.readers import read_whole
from dbn.data.formats.table_file import TableFile
from dbn.data.formats.tidying import is_worth_keeping_sparse, spread, tidy
from dbn.errors import InputError
from dbn.text import listed

from . import one_hot
from .cells import MISSING_SPELLINGS, place, to_text
from .column_kinds import differ_in_case
from .columns import is_numeric, typed, with_text
from .doubts import doubts_about
from .encoding import Column, find_column
from .matching import Matcher
from .targets import check_target, is_quantity, read_target
from .times import is_mostly_times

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
    features: pd.DataFrame  # floats, text and blocks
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
        raw = _read_with_blocks(path, options)
        if SPARSE in raw.frame and not _may_stay_sparse(raw, roles):
            raw = spread(raw)
        names = list(raw.frame.columns)
        group = pick_column(roles.group, names, "--group") if roles.group else None
        dropped = {pick_column(name, names, "--drop") for name in roles.drop}
        targets = _targets(raw, roles.target, dropped)
        if clash := next((name for name in targets if name in {group, *dropped}), None):
            raise InputError(f"{clash!r} is the target. Name another with --target.")
        categorical = {pick_column(name, names, "--categorical") for name in roles.categorical}
        nominal, target = categorical | raw.nominal, one_hot.joined_name(targets)
        unused = {group, *targets, *dropped}
        kept = [name for name in names if name not in unused and name not in raw.ignored]
        if not kept:
            raise InputError(f"It has no column beside the target {target!r} to learn from.")
        features, frame = _features(raw, kept, categorical, group)

        is_regression = roles.is_regression
        if len(targets) > 1:
            y, is_regression = one_hot.labels_from(raw.frame[targets], targets), False
        else:
            if is_regression is None:
                is_regression = target not in nominal and is_quantity(raw, target)
            y = read_target(raw, target, is_regression, target in nominal)
        check_target(y, is_regression, target in nominal or len(targets) > 1)
        unlabelled = features[y.isna()]
        if len(blank := unlabelled.index[unlabelled.isna().all(axis=1)]):  # dashes under a header
            frame, features, y = frame.drop(blank), features.drop(blank), y.drop(blank)

        notes = list(raw.notes)
        if not raw.has_header:
            notes.append(f"There is no header, so the columns are x1 to {names[-1]}.")
        for reason in dict.fromkeys(raw.ignored.values()):
            if left := [n for n in raw.ignored if raw.ignored[n] == reason and n not in unused]:
                notes.append(f"Leaving out {listed(map(repr, left))}: {reason}.")
        notes += doubts_about(raw, features, y, is_regression)
        named = {"target": target, "group": group}
        chosen = {"dropped": sorted(dropped), "categorical": sorted(categorical)}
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
    matcher = Matcher(wanted, target, known, labels)
    with about(path):
        raw = _read_with_blocks(path, options, known, matcher.image_shape)
        features, y = matcher.take(raw := matcher.shaped(raw))
        group = group and matcher.locate(group)
        groups = _groups(with_text(raw, {group})[group]) if group else None
        return UserTable(features, y, labels is None, list(matcher.sources), groups, raw.notes)


def read_plain(path: Source, options: ReadOptions, known: Sequence[str] = ()) -> RawTable:
    """Tidied, and with ordinary columns only."""
    return spread(_read_with_blocks(path, options, known), known)


def _read_with_blocks(
    path: Source,
    options: ReadOptions,
    known: Sequence[str] = (),
    image_shape: Sequence[int] | None = None,
) -> RawTable:
    if isinstance(path, Path):
        raw = tidy(read_whole(TableFile(path, options, known, image_shape)))
    else:
        raw = tidy(from_frame(path))
    if raw.frame.empty:
        raise InputError("It has no rows of data.")
    return raw


def _may_stay_sparse(raw: RawTable, roles: Roles) -> bool:
    """Not if the user names a column inside the block."""
    named = filter(None, [roles.target, roles.group, *roles.drop, *roles.categorical])
    outside = [name for name in raw.frame.columns if name != SPARSE]
    are_outside = all(find_column(name, outside) for name in named)
    return bool(outside) and are_outside and is_worth_keeping_sparse(raw)


def _targets(raw: RawTable, reference: str | None, dropped: set[str]) -> list[str]:
    """One column, or those of a one-hot block: a list, or a range of names or positions."""
    names = list(raw.frame.columns)
    if not reference:
        if not raw.has_target:
            raise InputError(
                "It has no targets. Save arrays as X and y in an .npz file, or images in a "
                "subfolder for each class."
            )
        passed_over = dropped | raw.ignored.keys()
        return [next((name for name in reversed(names) if name not in passed_over), names[-1])]
    if find_column(reference, names):
        return [pick_column(reference, names, "--target")]
    if ends := re.fullmatch(r"(x?[0-9]+)-(x?[0-9]+)|(.+?)(?:\.\.|:)(.+)", reference):
        given = filter(None, ends.groups())
        first, last = sorted(names.index(pick_column(end, names, "--target")) for end in given)
        return names[first : last + 1]
    picked = {pick_column(part.strip(), names, "--target") for part in reference.split(",")}
    return [name for name in names if name in picked]


def _features(
    raw: RawTable, kept: list[str], categorical: set[str], group: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The typed features, and the whole table with its text as it was written."""
    nominal = categorical | raw.nominal
    text = {name for name in kept if name in nominal or not is_numeric(raw, name)}
    frame = with_text(raw, {*text, *filter(None, [group])})
    features = typed(frame, kept, text, raw.decimal)
    for name in text & nominal:
        # Only their type keeps these from being read as dates, or from merging a and A.
        column = features[name]
        if is_mostly_times(column) or (name in raw.nominal and differ_in_case(column)):
            features[name] = column.astype("category")
    return features, frame


def pick_column(reference: str, names: list[str], option: str) -> str:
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


def _groups(column: pd.Series) -> pd.Series:
    groups = to_text(column)
    if len(lacking := groups[groups.isna() | groups.isin(MISSING_SPELLINGS)]):
        raise InputError(f"{place(lacking)} has no {column.name!r}, so its group is unknown.")
    return groups.str.casefold()
