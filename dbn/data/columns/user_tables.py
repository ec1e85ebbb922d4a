"""From a user's file to a schema, parsed columns and a target."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from dbn.data.formats.blocks import SPARSE, is_block
from dbn.data.formats.raw_table import RawTable, ReadOptions, from_frame
from dbn.data.formats.readers import read_whole
from dbn.data.formats.table_file import TableFile
from dbn.data.formats.tidying import is_worth_keeping_sparse, spread, tidy
from dbn.errors import DataWarning, InputError
from dbn.text import listed

from . import one_hot
from .cells import (
    MISSING_SPELLINGS,
    find_column,
    has_leading_zeros,
    place,
    to_text,
    with_text,
    without_codes,
)
from .doubts import doubts_about
from .encoding import Encoding
from .kinds import LONG_INTEGER
from .schema import LEFT_OUT, Note, Schema, learn_schema, sentences
from .targets import NO_LABEL, check_target, is_quantity, read_target

Source: TypeAlias = Path | pd.DataFrame

_MOST_CODE_COLUMNS = 200  # more of whole numbers are pixels or counts, and not read a second time


@dataclass(frozen=True)
class Roles:
    """What the user said of the columns, by name or by position from 1."""

    target: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    group: str | None = None
    is_regression: bool | None = None
    missing: Sequence[str] = ()  # codes, in any column


@dataclass
class UserTable:
    features: pd.DataFrame  # numbers, text and blocks
    target: pd.Series  # floats for regression, else labels; missing where a row has none
    is_regression: bool
    encoding: Encoding
    columns: list[str]  # all of the file's
    groups: pd.Series | None
    notes: list[str]
    doubts: list[Warning]
    roles: dict[str, Any]  # the user's `Roles`, by the file's names


class WholeTable(NamedTuple):
    """A table without a target."""

    cells: pd.DataFrame
    schema: Schema
    dropped: list[str]
    categorical: list[str]
    notes: list[str]


@contextmanager
def about(path: Source) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path if isinstance(path, Path) else 'The table'}: {error}") from error


def read_training_table(path: Source, roles: Roles, options: ReadOptions) -> UserTable:
    with about(path):
        raw = _read(path, options)
        if SPARSE in raw.frame and not _may_stay_sparse(raw, roles):
            raw = spread(raw)
        names = list(raw.frame.columns)
        group = pick_column(roles.group, names, "--group") if roles.group else None
        dropped, categorical = _dropped_and_categorical(roles, names)
        targets = _targets(raw, roles.target, dropped)
        if clash := next((name for name in targets if name in {group, *dropped}), None):
            raise InputError(f"{clash!r} is the target. Name another with --target.")
        target, unused = one_hot.joined_name(targets), {group, *targets, *dropped}
        kept = [name for name in names if name not in unused and name not in raw.ignored]
        if not kept:
            raise InputError(f"It has no column beside the target {target!r} to learn from.")
        features, schema, found = _learned(raw, kept, categorical, roles.missing)
        encoding, found = Encoding.of(schema, found, features)

        is_regression, is_declared = roles.is_regression, target in categorical | raw.nominal
        if len(targets) > 1:
            y, is_regression = one_hot.labels_from(raw.frame[targets], targets), False
        else:
            if is_regression is None:
                is_regression = not is_declared and is_quantity(
                    raw, target, roles.missing, features, encoding
                )
            no_label = () if is_declared else NO_LABEL
            y = read_target(raw, target, roles.missing, is_regression, is_declared, no_label)
        check_target(y, is_regression, is_declared or len(targets) > 1)
        unlabelled = features[y.isna()]
        if len(blank := unlabelled.index[unlabelled.isna().all(axis=1)]):
            raw.frame, features, y = raw.frame.drop(blank), features.drop(blank), y.drop(blank)
            _, schema, found = _learned(raw, kept, categorical, roles.missing)
            encoding, found = Encoding.of(schema, found, features)

        losses = [note for note in found if note.text.endswith(LEFT_OUT)]
        doubts: list[Warning] = [*map(DataWarning, sentences(n for n in found if n not in losses))]
        doubts += doubts_about(raw, features[encoding.names], y, is_regression, roles.missing)
        named = {"target": target, "group": group}
        chosen = {"dropped": sorted(dropped), "categorical": sorted(categorical)}
        groups = read_groups(raw, group) if group else None
        notes = [*_notes(raw, unused), *sentences(losses)]
        return UserTable(
            features, y, is_regression, encoding, names, groups, notes, doubts, named | chosen
        )


def read_whole_table(path: Source, roles: Roles, options: ReadOptions) -> WholeTable:
    with about(path):
        raw = spread(_read(path, options))
        dropped, categorical = _dropped_and_categorical(roles, names := list(raw.frame.columns))
        notes, dropped = _notes(raw, dropped), dropped | raw.ignored.keys()
        kept = [name for name in names if name not in dropped]
        cells, schema, _ = _learned(raw, kept, categorical, roles.missing)
        cells = pd.concat([cells, raw.frame[sorted(dropped)]], axis=1)[names]
        return WholeTable(cells, schema, sorted(dropped), sorted(categorical | raw.nominal), notes)


def _read(path: Source, options: ReadOptions) -> RawTable:
    raw = tidy(read_whole(TableFile(path, options)) if isinstance(path, Path) else from_frame(path))
    if raw.frame.empty:
        raise InputError("It has no rows of data.")
    return raw


def _dropped_and_categorical(roles: Roles, names: list[str]) -> tuple[set[str], set[str]]:
    dropped = {pick_column(name, names, "--drop") for name in roles.drop}
    return dropped, {pick_column(name, names, "--categorical") for name in roles.categorical}


def _notes(raw: RawTable, unused: Collection[str | None]) -> list[str]:
    notes = list(raw.notes)
    if not raw.has_header:
        notes.append(f"There is no header, so the columns are x1 to {raw.frame.columns[-1]}.")
    for reason in dict.fromkeys(raw.ignored.values()):
        if left := [n for n in raw.ignored if raw.ignored[n] == reason and n not in unused]:
            notes.append(f"Leaving out {listed(map(repr, left))}: {reason}.")
    return notes


def _learned(
    raw: RawTable, names: list[str], categorical: set[str], missing: Sequence[str]
) -> tuple[pd.DataFrame, Schema, list[Note]]:
    """The parsed columns, which as a DataFrame are of the same kinds, and their schema."""
    cells = _as_meant(raw, names, categorical)
    schema, notes = learn_schema(pd.DataFrame(cells, copy=False), categorical, missing, raw.decimal)
    for column in schema.columns:
        given = without_codes(cells[column.name], missing, raw.decimal)
        parsed = column.parsed(given, raw.decimal)
        cells[column.name] = parsed.astype("category") if column.name in categorical else parsed
    return pd.DataFrame(cells, copy=False), replace(schema, pixel_range=raw.pixel_range), notes


def _as_meant(raw: RawTable, names: list[str], categorical: set[str]) -> dict[str, pd.Series]:
    """A reader's numbers, unless they lost something: NA among words, leading zeros or digits."""
    cells, declared = {name: raw.frame[name] for name in names}, categorical | raw.nominal
    if raw.as_text:
        words = [n for n, c in cells.items() if n in declared or c.dtype.kind not in "iufMm"]
        numbers = {n: c for n, c in cells.items() if c.dtype.kind in "iuf" and n not in declared}
        whole = [
            n for n, c in numbers.items() if c.dtype.kind != "f" or not (c.head(100) % 1 > 0).any()
        ]
        whole = whole if len(whole) <= _MOST_CODE_COLUMNS else []
        words = [name for name in words if not is_block(cells[name])]
        texts = with_text(raw, words + whole)
        for name in whole:
            is_rounded = cells[name].dtype.kind == "f" and cells[name].abs().min() >= LONG_INTEGER
            words += [name] * bool(is_rounded or has_leading_zeros(texts[name]))
        cells |= {name: texts[name] for name in words}
    return cells | {name: cells[name].astype("category") for name in raw.nominal & cells.keys()}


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


def read_groups(raw: RawTable, name: str) -> pd.Series:
    groups = to_text(with_text(raw, [name])[name])
    if len(lacking := groups[groups.isna() | groups.isin(MISSING_SPELLINGS)]):
        raise InputError(f"{place(lacking)} has no {name!r}, so its group is unknown.")
    return groups.str.casefold()
