"""A user's file for an autoencoder. Its target, if it has one, is left out and colours maps."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from dbn.data.formats.blocks import is_block
from dbn.data.formats.raw_table import RawTable, ReadOptions
from dbn.data.series.recipe import WindowRecipe
from dbn.errors import InputError

from .cells import is_mostly_numbers, to_keys, without_codes
from .doubts import doubts_about_features
from .order import found_order
from .roles import Picked, Roles, read_groups
from .ties import TableTies
from .user_tables import (
    Source,
    UserTable,
    about,
    encoded_columns,
    in_time,
    notes_on,
    order_by,
    read_raw_table,
)

_NAME_OF_A_TARGET = r"(?i)labels?|class|target|digit"
_MOST_NUMBERED, _MOST_NAMED = 10, 50  # classes


def read_coded_table(
    path: Source, roles: Roles, options: ReadOptions, may_guess: bool
) -> UserTable:
    """No row has a target. The `target` only bears its name, or None."""
    if (asked := roles.of_windows).horizon:
        raise InputError("An autoencoder forecasts nothing. Leave out --horizon.")
    if asked.window and roles.shape is not None:
        raise InputError("--shape is for rows that are images. A window has its own.")
    with about(path):
        raw = read_raw_table(path, roles, options)
        picked = Picked.of(raw, roles, needs_target=False)
        if may_guess and not roles.target and (guess := _likely_target(raw, picked, roles)):
            picked = Picked.of(raw, replace(roles, target=guess))
        groups, order = read_groups(raw, picked.group) if picked.group else None, None
        if asked.window:
            order, picked = in_time(raw, roles, picked, groups)
        elif (is_blank := raw.frame[picked.kept].isna().all(axis=1)).any() and picked.kept:
            raw.frame, groups = raw.frame[~is_blank], None if groups is None else groups[~is_blank]
        if not picked.kept or raw.frame.empty:
            raise InputError("It has no column left to learn from.")
        features, encoding, losses, doubts = encoded_columns(raw, picked, roles.missing)
        y = pd.Series(np.nan, features.index, name=picked.target if picked.targets else None)
        notes = [*notes_on(raw, {picked.group, *picked.targets, *picked.dropped}), *losses]
        named = {"shuffle": True} if roles.shuffle else {}
        columns = list(raw.frame.columns)
        table = UserTable(
            features, y, False, encoding, columns, groups, notes, doubts, named, TableTies()
        )
        if roles.shape is None and len(raw.sides) < 2:  # a rare grey level is no code
            table.doubts += doubts_about_features(features[encoding.names])
        if asked.window:
            asked = asked._replace(summary=bool(asked.summary))
            recipe = WindowRecipe.of(asked, encoding, features, groups, order, None, False)
            if not recipe.views:
                raise InputError("No column changes within a series, so a window adds nothing.")
            return replace(table, order=order, recipe=recipe.bare(asked))
        order = order_by(raw, picked.times, roles)
        if not (order or picked.group):
            order = found_order(raw.frame.drop(columns=picked.targets), features[encoding.names])
        ties = TableTies.of(
            features[encoding.names], None, groups, None if roles.shuffle else order
        )
        table.notes += ties.notes()
        return replace(table, encoding=encoding.shaped(roles.shape, raw.sides), ties=ties)


def _likely_target(raw: RawTable, picked: Picked, roles: Roles) -> str | None:
    """By its name, by the file's format, or as a last column of classes."""
    names = [name for name in picked.kept if name not in picked.times]
    if len(names) < 2 or not raw.has_target:
        return None
    if named := [name for name in names if re.fullmatch(_NAME_OF_A_TARGET, name.strip())]:
        return named[-1]
    *others, last = names
    is_unnamed = [is_block(raw.frame[n]) or bool(re.fullmatch(r"x\d+", n)) for n in names]
    if is_unnamed[-1] and raw.has_header:
        return None
    if all(is_unnamed[:-1]) and not is_unnamed[-1]:  # as the y of an .npz
        return last
    cells = without_codes(raw.frame[last], roles.missing, raw.decimal)
    values, before = (set(to_keys(c).dropna()) for c in (cells, raw.frame[others[-1]]))
    most = _MOST_NUMBERED if is_mostly_numbers(cells, raw.decimal) else _MOST_NAMED
    is_like_its_neighbour = values == before  # as answers on one scale are
    return (
        last
        if 2 <= len(values) <= min(most, len(cells) / 2) and not is_like_its_neighbour
        else None
    )
