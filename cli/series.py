"""What the commands do with a model of windows. They read the whole log."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import click
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.data.columns.cells import find_column
from dbn.data.columns.description import RowTally
from dbn.data.columns.encoding import Encoding
from dbn.data.columns.new_rows import NewRows, RowReader
from dbn.data.columns.periods import as_periods
from dbn.data.columns.roles import Roles, pick_column, pick_times
from dbn.data.columns.time_kinds import DAY, ClockColumn, TimeColumn
from dbn.data.columns.user_tables import WholeTable, about
from dbn.data.opening import read_options
from dbn.data.series.examples import irregularities
from dbn.data.series.log import Log
from dbn.data.series.new_rows import log_of, read_log, with_future
from dbn.data.series.recipe import WindowRecipe
from dbn.errors import InputError, ResultWarning
from dbn.stack.series_model import SeriesModel
from dbn.stack.windows import Windows
from dbn.study.running_score import ClassTally, ErrorTally
from dbn.tabular.in_time import SeriesRBM
from dbn.tabular.spelling import with_values
from dbn.tabular.table_rbm import TableRBM
from dbn.text import listed

from .messages import tell
from .row_output import Destination


@dataclass(frozen=True)
class LogFile:
    """The log has the file's rows, and then any future ones."""

    rows: NewRows
    log: Log
    keys: pd.DataFrame  # groups and times, as the file writes them
    history: NDArray[np.int64]

    @classmethod
    def read(
        cls, reader: RowReader, recipe: WindowRecipe, encoding: Encoding,
        arguments: Mapping[str, Any], looks_ahead: bool = False,
    ) -> Self:  # fmt: skip
        rows, cells = read_log(reader, file := arguments["file"], read_options(arguments), recipe)
        with about(file):
            log, lasts = log_of(cells, recipe, encoding), np.empty(0, np.intp)
        tally = replace(RowTally(encoding).add(rows), n_empty=0)  # such a row is still a step
        tell(*tally.describe(str(file)), *irregularities(log))
        tally.warn_of_empty_columns()
        tally.warn_of_unknown_categories()
        if n_short := int(np.sum(~recipe.is_full(log))):
            tell(f"Rows too early for a whole window: {n_short:,}.")
        if looks_ahead:
            log, lasts = with_future(log, recipe, encoding)
            tell(f"Forecasts beyond the file's rows, which come last: {len(lasts):,}.")
            counts = np.bincount(log.groups[lasts], minlength=log.groups.max() + 1)
            if n_waiting := int(np.sum(counts < recipe.horizon)):
                tell(
                    f"Series whose last rows have no {recipe.target!r}: {n_waiting:,}. Forecasts "
                    f"reach {recipe.horizon:,} past the last value, and include those rows."
                )
        return cls(rows, log, _keys(rows, log, lasts, recipe), recipe.history(log, encoding))

    def around(self, found: pd.DataFrame, keep: list[str] | None) -> pd.DataFrame:
        """What was found of each row, between the columns that name it and its history."""
        kept = self.rows.written(keep or ()).reset_index(drop=True)
        kept = kept.drop(columns=self.keys.columns, errors="ignore")
        output = pd.concat([self.keys, kept, found.assign(history=self.history)], axis=1)
        if len(clash := output.columns[output.columns.duplicated()]):
            raise click.UsageError(f"The output has a column {clash[0]!r}. Rename the file's.")
        return output


def predict(
    model: SeriesModel,
    proba: bool,
    tally: ClassTally | ErrorTally,
    arguments: Mapping[str, Any],
    **rule: Any,
) -> None:
    destination, file = Destination.of(arguments), log_file(model, arguments, looks_ahead=True)
    log, truth = file.log, file.rows.target
    found = pd.DataFrame({"prediction": (predicted := model.predictions(log, **rule))})
    if proba:
        names = [f"probability_{label}" for label in model.classes_]
        found = found.join(pd.DataFrame(model.outputs(log, "predict_proba"), columns=names))
    with destination.writing() as write:
        write(file.around(found, arguments["keep"]))
    if truth is not None:
        rows = np.flatnonzero(truth.notna())
        if len(rows := rows[model.recipe_.is_full(log)[rows] & pd.notna(predicted[rows])]):
            tally.add(truth.to_numpy()[rows], predicted[rows])
    whole = np.flatnonzero(model.recipe_.is_full(log))  # training had no padded windows
    pieces = model.pieces(log, whole) if len(whole) else ()
    if far := dict.fromkeys(name for piece in pieces for name in model.far_columns(piece)):
        message = f"{listed(map(repr, far))}: some windows lie far beyond the training data."
        warnings.warn(message, ResultWarning, stacklevel=1)


def transform(model: SeriesModel, prefix: str, arguments: Mapping[str, Any]) -> None:
    destination, file = Destination.of(arguments), log_file(model, arguments, looks_ahead=False)
    found = pd.DataFrame(model.outputs(file.log, "transform"), copy=False)
    found.columns = [f"{prefix}_{number + 1}" for number in found.columns]
    with destination.writing() as write:
        write(file.around(found, arguments["keep"]))


def model_in_time(estimator: TableRBM, table: WholeTable, roles: Roles) -> SeriesRBM:
    if roles.shuffle or not roles.window:
        raise click.UsageError("Anomalies in time take --window, and no --shuffle.")
    names = list(table.cells)
    times = pick_times(roles.time, names, "--time") if roles.time else []
    group = roles.group and pick_column(roles.group, names, "--group")
    windows = Windows(roles.window, horizon=roles.horizon or 1, stride=roles.stride)
    windows.set_params(time=",".join(times) or None, group=group)
    used = [name for name in names if name in {*table.schema.names, *times, group}]
    declared = [name for name in table.categorical if name in used]
    cells = table.cells[used].astype(dict.fromkeys(declared, "category"))
    estimator.set_params(drop=[], categorical=[], missing=[], rules=False)
    model = SeriesRBM(windows, estimator, names).fit(cells)
    marks = {"missing": table.schema.missing, "decimal": table.schema.decimal}
    model.windows_.encoding_ = replace(model.windows_.encoding_, **marks)
    return model


def departures(model: SeriesRBM, file: Path, reading: Mapping[str, Any]) -> NewRows:
    """The file's rows, with the table that the model's RBM scores in place of their features."""
    if click.get_current_context().info_name != "score":
        raise click.UsageError(
            "A model from --joint --window only scores. Fit one without windows."
        )
    recipe, encoding = model.windows_.recipe_, model.windows_.encoding_
    reader = RowReader(encoding, model.columns or encoding.names)
    found = LogFile.read(reader, recipe, encoding, {**reading, "file": file})
    if (is_early := ~recipe.is_full(found.log)).all():
        raise InputError(
            f"{file} is too short to score: a row needs the {recipe.lags[-1]:,} steps before it. "
            "Put earlier rows in front."
        )
    return replace(found.rows, features=model.departures(found.log), is_early=is_early)


def log_file(model: SeriesModel, arguments: Mapping[str, Any], looks_ahead: bool) -> LogFile:
    looks_ahead &= bool(model.recipe_.horizon)
    return LogFile.read(model.reader(), model.recipe_, model.encoding_, arguments, looks_ahead)


def _keys(rows: NewRows, log: Log, lasts: NDArray[np.intp], recipe: WindowRecipe) -> pd.DataFrame:
    """`lasts` has, for each future row, the last of its series."""
    n_rows, time, keys = len(rows.features), recipe.clock.column, {}
    sources = np.append(np.arange(n_rows), lasts)

    def written(name: str) -> pd.Series:
        return rows.written([name]).iloc[sources, 0].reset_index(drop=True)

    if recipe.group and find_column(recipe.group, list(rows.sources)):
        keys[recipe.group] = written(recipe.group)
    if not time:
        return pd.DataFrame({**keys, "step": recipe.clock.cells(log.times)})
    cells = keys[time.name] = written(time.name)
    times, is_future = log.times[n_rows:], np.arange(len(log)) >= n_rows
    if name := recipe.clock.time_of_day:
        keys[name], seconds, times = written(name), times % DAY, times // DAY * DAY
        if len(lasts):
            keys[name] = with_values(ClockColumn(name), keys[name], is_future, seconds)
    if len(lasts):
        future = recipe.clock.cells(times)
        if isinstance(time, TimeColumn) and (periods := as_periods(future, cells)) is not None:
            keys[time.name] = pd.concat([cells[:n_rows].astype(object), periods], ignore_index=True)
        else:
            keys[time.name] = with_values(
                time, cells, is_future, time.read(future), rows.raw.decimal
            )
    return pd.DataFrame(keys)
