"""The columns that a user names as target, group, time or category, or drops."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NamedTuple, Self

import pandas as pd

from dbn.data.formats.raw_table import RawTable
from dbn.data.series.recipe import Asked
from dbn.errors import InputError
from dbn.text import listed

from . import one_hot
from .cells import (
    MISSING_SPELLINGS,
    find_column,
    place,
    to_text,
    with_text,
)


@dataclass(frozen=True)
class Roles:
    """What the user said of the columns, by name or by position from 1."""

    target: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    group: str | None = None
    is_regression: bool | None = None
    missing: Sequence[str] = ()  # codes, in any column
    time: str | None = None
    shuffle: bool = False  # test on random rows, even if they are ordered
    window: int | None = None
    stride: int | None = None
    horizon: int | None = None
    spectrum: bool = False
    summary: bool | None = None
    shape: Any = None  # of the images or signals that the features make

    @property
    def of_windows(self) -> Asked:
        return Asked(*(getattr(self, name) for name in Asked._fields)).checked()


class Picked(NamedTuple):
    """`Roles`, by the file's names."""

    targets: list[str]
    group: str | None
    times: list[str]
    dropped: set[str]
    categorical: set[str]
    kept: list[str]

    @classmethod
    def of(cls, raw: RawTable, roles: Roles, needs_target: bool = True) -> Self:
        names = list(raw.frame.columns)
        group = pick_column(roles.group, names, "--group") if roles.group else None
        times = pick_times(roles.time, names, "--time") if roles.time else []
        dropped, categorical = dropped_and_categorical(roles, names)
        targets = _targets(raw, roles.target, dropped) if needs_target or roles.target else []
        if clash := next((name for name in targets if name in {group, *times, *dropped}), None):
            raise InputError(f"{clash!r} is the target. Name another with --target.")
        unused = {group, *targets, *dropped, *raw.ignored}
        kept = [name for name in names if name not in unused]
        return cls(targets, group, times, dropped, categorical, kept)

    @property
    def target(self) -> str:
        return one_hot.joined_name(self.targets)


def dropped_and_categorical(roles: Roles, names: list[str]) -> tuple[set[str], set[str]]:
    dropped = {pick_column(name, names, "--drop") for name in roles.drop}
    return dropped, {pick_column(name, names, "--categorical") for name in roles.categorical}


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


def pick_times(reference: str, names: list[str], option: str) -> list[str]:
    parts = [reference] if find_column(reference, names) else reference.split(",")
    return [pick_column(part.strip(), names, option) for part in parts]


def read_groups(raw: RawTable, name: str) -> pd.Series:
    return as_groups(with_text(raw, [name])[name])


def as_groups(cells: pd.Series) -> pd.Series:
    groups = to_text(cells)
    if len(lacking := groups[groups.isna() | groups.isin(MISSING_SPELLINGS)]):
        raise InputError(f"{place(lacking)} has no {cells.name!r}, so its group is unknown.")
    return groups.str.casefold()
