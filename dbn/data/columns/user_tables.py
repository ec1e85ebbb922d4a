"""From a user's file to a schema, parsed columns and a target."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from dbn.data.formats.blocks import SPARSE, is_block
from dbn.data.formats.raw_table import RawTable, ReadOptions, from_frame
from dbn.data.formats.readers import read_whole
from dbn.data.formats.table_file import TableFile
from dbn.data.formats.tidying import is_worth_keeping_sparse, spread, tidy
from dbn.data.series.recipe import WindowRecipe, codes_of
from dbn.errors import DataWarning, InputError
from dbn.text import listed

from . import one_hot
from .cells import (
    find_column,
    has_leading_zeros,
    is_mostly_numbers,
    with_text,
    without_codes,
)
from .doubts import doubts_about, doubts_about_groups
from .encoding import Encoding
from .kinds import LONG_INTEGER
from .order import Order, declared_order, found_order, order_of_a_log, refuse_newest_first
from .roles import (
    Picked,
    Roles,
    as_groups,
    dropped_and_categorical,
    pick_column,
    pick_times,
    read_groups,
)
from .schema import LEFT_OUT, Note, Schema, learn_schema, sentences
from .targets import NO_LABEL, check_target, is_quantity, read_target
from .ties import TableTies

Source: TypeAlias = Path | pd.DataFrame

_MOST_CODE_COLUMNS = 200  # more of whole numbers are pixels or counts, and not read a second time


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
    ties: TableTies
    order: Order | None = None  # of a series, which has it even where `ties` shuffle
    recipe: WindowRecipe | None = None  # in a forecast, the target is also among the features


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
    asked = roles.of_windows
    with about(path):
        raw = read_raw_table(path, roles, options)
        picked = Picked.of(raw, roles)
        is_alone = not picked.dropped and set(picked.kept) <= set(picked.times)
        if any(asked) or (is_alone and _is_a_measurement(raw, picked.target)):
            if roles.shape is not None:
                raise InputError("--shape is for rows that are images. A window has its own.")
            return _series(raw, roles, picked)
        table = _table(raw, roles, picked)
        table.encoding = table.encoding.shaped(roles.shape, raw.sides)
        if roles.shape is not None:
            table.roles["shape"] = list(table.encoding.image_shape or ())[:4]
        features, y = table.features[table.encoding.names], table.target
        order = order_by(raw, picked.times, roles)
        if order and not (picked.group or roles.shuffle):
            table.roles["time"] = picked.times[0]
        if not (order or picked.group or roles.shuffle):
            others = raw.frame.drop(columns=picked.targets)
            order = found_order(others, features, y, table.is_regression)
        table.ties = TableTies.of(features, y, table.groups, None if roles.shuffle else order)
        table.notes += table.ties.notes()
        if order and order.column and table.encoding.names == [order.column.name]:
            table.notes.append("To predict the target from its own past, pass --horizon 1.")
        if not picked.group:
            unused = raw.frame[sorted(picked.dropped)]
            table.doubts += doubts_about_groups(unused, features, y, table.is_regression)
        return table


def read_raw_table(path: Source, roles: Roles, options: ReadOptions) -> RawTable:
    raw = _read(path, options)
    return spread(raw) if SPARSE in raw.frame and not _may_stay_sparse(raw, roles) else raw


def _is_a_measurement(raw: RawTable, name: str) -> bool:
    return name in raw.frame and is_mostly_numbers(raw.frame[name], raw.decimal)


def order_by(raw: RawTable, names: list[str], roles: Roles) -> Order | None:
    return declared_order(raw.frame[names], roles.missing, raw.decimal) if names else None


def in_time(
    raw: RawTable, roles: Roles, picked: Picked, groups: pd.Series | None
) -> tuple[Order | None, Picked]:
    """A log's order, and its columns without those that give it."""
    order, codes = order_by(raw, picked.times, roles), codes_of(groups, len(raw.frame))
    if not (order := order or order_of_a_log(raw.frame[picked.kept], codes)):
        refuse_newest_first(raw.frame[[*picked.kept, *sorted(picked.dropped)]], codes)
    times = {order.column and order.column.name, order.time_of_day} if order else set()
    return order, picked._replace(kept=[name for name in picked.kept if name not in times])


def _series(raw: RawTable, roles: Roles, picked: Picked) -> UserTable:
    """With nothing else to go by, the target is forecast from its own past."""
    groups = read_groups(raw, picked.group) if picked.group else None
    order, picked = in_time(raw, roles, picked, groups)
    time = order.column.name if order and order.column else None
    asked = roles.of_windows._replace(horizon=roles.horizon or int(not picked.kept))
    if asked.horizon and picked.targets[1:]:
        raise InputError("A forecast takes one column as its --target.")
    table = _table(raw, roles, picked, is_series=True, is_forecast=bool(asked.horizon))
    if asked.horizon and picked.target not in table.encoding.names:
        raise InputError(f"The values of {picked.target!r} never recur. Is it the right --target?")
    table.order, table.recipe = order, WindowRecipe.of(
        asked, table.encoding, table.features, groups, order, picked.target,
        time not in picked.dropped,
    )  # fmt: skip
    if not (table.recipe.views or asked.horizon):
        raise InputError(
            "No feature changes within a series, so a window adds nothing. To predict the target "
            "from its own past, pass --horizon 1."
        )
    settled = asked._replace(window=table.recipe.window, summary=bool(table.recipe.summarised))
    table.roles |= {name: value for name, value in settled._asdict().items() if value}
    return table


def _table(
    raw: RawTable, roles: Roles, picked: Picked, is_series: bool = False, is_forecast: bool = False
) -> UserTable:
    targets, group, _, dropped, categorical, kept = picked
    target, is_regression = picked.target, roles.is_regression
    is_declared = target in categorical | raw.nominal
    if is_forecast:
        if is_regression is None:
            is_regression = not is_declared and is_quantity(raw, target, roles.missing, None)
        kept = [*kept, target]
        categorical = categorical - {target} if is_regression else categorical | {target}
    if not kept:
        raise InputError(f"It has no column beside the target {target!r} to learn from.")
    used = picked._replace(kept=kept, categorical=categorical)
    features, encoding, losses, doubts = encoded_columns(raw, used, roles.missing)

    if len(targets) > 1:
        y, is_regression = one_hot.labels_from(raw.frame[targets], targets), False
    else:
        if is_regression is None:
            inputs = features, encoding
            is_regression = not is_declared and is_quantity(raw, target, roles.missing, inputs)
        no_label = () if is_declared else NO_LABEL
        y = read_target(raw, target, roles.missing, is_regression, is_declared, no_label)
    check_target(y, is_regression, is_declared or len(targets) > 1)
    unlabelled = features[y.isna()]
    if is_forecast:
        features[target] = features[target].mask(y.isna())
    elif not is_series and len(blank := unlabelled.index[unlabelled.isna().all(axis=1)]):
        raw.frame, features, y = raw.frame.drop(blank), features.drop(blank), y.drop(blank)
        _, encoding, losses, doubts = encoded_columns(raw, used, roles.missing)

    # A forecast sees no column of the row that it predicts, and a rare grey level is no code.
    are_pixels = roles.shape is not None or len(raw.sides) > 1
    seen = features[[] if is_forecast or are_pixels else encoding.names]
    doubts += doubts_about(raw, seen, y, is_regression, roles.missing)
    named: dict[str, Any] = {"target": target, "group": group} | (
        {"shuffle": True} if roles.shuffle else {}
    )
    named |= {"dropped": sorted(dropped), "categorical": sorted(picked.categorical)}
    groups, names = read_groups(raw, group) if group else None, list(raw.frame.columns)
    notes = [*notes_on(raw, {group, *targets, *dropped}), *losses]
    return UserTable(
        features, y, is_regression, encoding, names, groups, notes, doubts, named, TableTies()
    )


def encoded_columns(
    raw: RawTable, picked: Picked, missing: Sequence[str]
) -> tuple[pd.DataFrame, Encoding, list[str], list[Warning]]:
    """Also what is to be said of the columns that are left out, and of the others."""
    features, schema, found = _learned(raw, picked.kept, picked.categorical, missing)
    encoding, found = Encoding.of(schema, found, features)
    losses = [note for note in found if note.text.endswith(LEFT_OUT)]
    doubts = sentences(note for note in found if note not in losses)
    return features, encoding, list(sentences(losses)), [*map(DataWarning, doubts)]


def read_whole_table(path: Source, roles: Roles, options: ReadOptions) -> WholeTable:
    with about(path):
        raw = spread(_read(path, options))
        dropped, categorical = dropped_and_categorical(roles, names := list(raw.frame.columns))
        notes, dropped = notes_on(raw, dropped), dropped | raw.ignored.keys()
        kept = [name for name in names if name not in dropped]
        cells, schema, _ = _learned(raw, kept, categorical, roles.missing)
        cells = pd.concat([cells, raw.frame[sorted(dropped)]], axis=1)[names]
        return WholeTable(cells, schema, sorted(dropped), sorted(categorical), notes)


def ties_of(table: WholeTable, roles: Roles) -> TableTies:
    cells, names = table.cells, list(table.cells)
    features = cells[table.schema.names]
    groups = as_groups(cells[pick_column(roles.group, names, "--group")]) if roles.group else None
    if roles.shuffle:
        return TableTies.of(features, None, groups, None)
    if not roles.time:
        return TableTies.of(features, None, groups, found_order(cells, features))
    times = cells[pick_times(roles.time, names, "--time")]
    return TableTies.of(features, None, groups, declared_order(times, (), "."))


def _read(path: Source, options: ReadOptions) -> RawTable:
    raw = tidy(read_whole(TableFile(path, options)) if isinstance(path, Path) else from_frame(path))
    if raw.frame.empty:
        raise InputError("It has no rows of data.")
    return raw


def notes_on(raw: RawTable, unused: Collection[str | None]) -> list[str]:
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
    named = filter(None, [roles.target, roles.group, roles.time, *roles.drop, *roles.categorical])
    outside = [name for name in raw.frame.columns if name != SPARSE]
    are_outside = all(find_column(name, outside) for name in named)
    return bool(outside) and are_outside and is_worth_keeping_sparse(raw)
