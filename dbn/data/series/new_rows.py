"""Placing new rows in time, by the recipe of training."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from dbn.data.columns.cells import find_column, with_text
from dbn.data.columns.encoding import Encoding
from dbn.data.columns.kinds import NumberColumn, Values
from dbn.data.columns.new_rows import NewRows, RowReader
from dbn.data.columns.order import all_times, refuse_newest_first, seconds_of_the_day
from dbn.data.columns.roles import as_groups
from dbn.data.columns.user_tables import Source
from dbn.data.formats.raw_table import ReadOptions
from dbn.errors import DataWarning, InputError

from .log import Log
from .recipe import WindowRecipe, codes_of


def read_log(
    reader: RowReader, source: Source, options: ReadOptions, recipe: WindowRecipe
) -> tuple[NewRows, pd.DataFrame]:
    """Also returns the features, with the groups and times as a DataFrame would hold them."""
    rows = reader.whole(source, options)
    if recipe.clock.column or recipe.group:  # then a line of empty cells is no step
        is_row = rows.raw.frame.replace("", None).notna().any(axis=1)
        if is_row.any() and not is_row.all():
            target = None if rows.target is None else rows.target[is_row]
            raw = replace(rows.raw, frame=rows.raw.frame[is_row])
            rows = NewRows(rows.features[is_row], target, raw, rows.sources)
    keys, time = {}, recipe.clock.column
    if recipe.group and (source := reader.locate(recipe.group)):
        keys[recipe.group] = with_text(rows.raw, [source])[source]
    if time and (source := reader.locate(time.name)):
        cells = rows.raw.frame[source]
        is_number = isinstance(time, NumberColumn)
        keys[time.name] = time.parsed(cells, rows.raw.decimal) if is_number else cells
    if (name := recipe.clock.time_of_day) and (source := reader.locate(name)):
        keys[name] = rows.raw.frame[source]
    return rows, rows.features.assign(**keys)


def keys_in(table: pd.DataFrame, recipe: WindowRecipe) -> tuple[pd.Series | None, Values | None]:
    """Each row's group and time, as far as the recipe has them."""
    groups, times = None, None
    if recipe.group and (cells := cells_named(table, recipe.group)) is not None:
        groups = as_groups(cells)
    elif recipe.group:
        message = f"There is no column {recipe.group!r}, so all rows count as one series."
        warnings.warn(message, DataWarning, stacklevel=2)
    if time := recipe.clock.column:
        times = all_times(time, _cells_of_a_time(table, time.name))
        if name := recipe.clock.time_of_day:
            times = times + seconds_of_the_day(_cells_of_a_time(table, name))
        recipe.clock.check_pace(times, codes_of(groups, len(table)))
    else:
        refuse_newest_first(table, codes_of(groups, len(table)))
    return groups, times


def log_of(table: pd.DataFrame, recipe: WindowRecipe, encoding: Encoding) -> Log:
    groups, times = keys_in(table, recipe)
    cells = table.iloc[:, encoding.places(table.columns)]
    return Log.of(cells, codes_of(groups, len(table)), times, recipe.clock)


def with_future(log: Log, recipe: WindowRecipe, encoding: Encoding) -> tuple[Log, np.ndarray]:
    """With an empty row for each step that a forecast reaches beyond a series' last row.

    Also returns that last row, for each of the new ones.
    """
    rows = log.in_order
    lasts = rows[np.diff(log.groups[rows], append=-1) != 0]
    known = np.where(recipe.has_target(log, encoding), log.steps, -recipe.horizon)
    reach = pd.Series(known).groupby(log.groups).max().to_numpy() + recipe.horizon
    counts = (reach - log.steps[lasts]).clip(0)
    lasts = lasts.repeat(counts)
    ahead = 1 + np.arange(len(lasts)) - (counts.cumsum() - counts).repeat(counts)
    cells = log.cells.reset_index(drop=True).reindex(range(len(log) + len(lasts)))
    groups = np.append(log.groups, log.groups[lasts])
    times = np.append(log.times, recipe.clock.after(log.times[lasts], ahead))
    steps = np.append(log.steps, log.steps[lasts] + ahead)
    rows = np.append(rows, np.arange(len(log), len(cells)))
    return Log(cells, groups, times, steps, rows[np.lexsort((steps[rows], groups[rows]))]), lasts


def _cells_of_a_time(table: pd.DataFrame, name: str) -> pd.Series:
    if (cells := cells_named(table, name)) is None:
        raise InputError(f"The table lacks {name!r}, which places its rows in time.")
    return cells


def cells_named(table: pd.DataFrame, name: str) -> pd.Series | None:
    names = list(map(str, table.columns))
    found = find_column(str(name), names)
    return None if found is None else table.iloc[:, names.index(found)]
