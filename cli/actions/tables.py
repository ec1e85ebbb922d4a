"""dbn fit --joint, dbn impute and dbn score"""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from dbn import TableRBM, load
from dbn.config.settings import SETTINGS
from dbn.data.columns.user_tables import about
from dbn.data.columns.whole_tables import WholeTable, read_like, read_to_model
from dbn.data.opening import read_options
from dbn.study.execution.study import check_device
from dbn.study.report.rendering import inert
from dbn.tabular.spelling import with_cells
from dbn.text import listed
from dbn_cli.messages import tell

from .row_output import check_output, writing_rows

_UNUSUAL, _MOST_NAMED = 3.0, 3  # nats, and cells of a row
_ARGUMENTS = {"layers": "n_components", "learning_rate": "learning_rate", "l2": "l2"}
_ARGUMENTS["n_updates"] = "n_updates"
_FLAGS = {"is_regression": "--regression"} | {name: s.flag for name, s in SETTINGS.items()}


def fit_joint(file: Path, seed: int, jobs: int | None, device: str, **options: Any) -> TableRBM:
    """`options` has those that were given."""
    reading = read_options(options)
    drop, categorical = options.pop("drop", ()), options.pop("categorical", ())
    if other := options.keys() - vars(reading).keys() - _ARGUMENTS.keys():
        flag = _FLAGS.get(name := min(other), f"--{name.replace('_', '-')}")
        raise click.UsageError(
            f"--joint models all columns alike, and takes no {flag}. Its settings are --layers, "
            "--alpha, --l2 and --n-updates."
        )
    settings = {to: np.ravel(options[n]).tolist() for n, to in _ARGUMENTS.items() if n in options}
    if any(len(values) > 1 for values in settings.values()):
        raise click.UsageError("--joint takes one layer, and one value for each setting.")
    table, dropped, nominal = read_to_model(file, drop, categorical, reading)
    tell(*table.describe(str(file)))
    model = TableRBM(drop=dropped, categorical=nominal, random_state=seed, n_threads=jobs)
    model.set_params(device=device, **{name: values[0] for name, values in settings.items()})
    with about(file), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The column")
        model.fit(table.typed)
    tell(*model.notes_)
    for title, has_categories in [("Quantities", False), ("Categories", True)]:
        if names := [f.name for f in model.fields_ if bool(f.categories) == has_categories]:
            tell(f"{title}: {listed(names, 20)}.")
    return model


def impute(
    out: Path | None,
    draws: int | None,
    interval: float | None,
    proba: bool,
    seed: int,
    **options: Any,
) -> None:
    if out:
        check_output(out, options["file"], None)
    model, table = _model_and_table(**options)
    rows = table.typed
    with about(options["file"]):
        gaps, extras = model.set_params(random_state=seed)._gaps(rows), dict[str, pd.Series]()
        versions = model.impute_draws(rows, draws) if draws else [model.impute(rows)]
    if interval:
        low, high = model.impute_interval(rows, interval)
        extras |= {f"{n}_{end}": t[n] for n in low for end, t in [("low", low), ("high", high)]}
    if proba:
        for name, shares in model.impute_proba(rows).items():
            extras |= {f"{name}_probability_{c}": p.round(4) for c, p in shares.items()}
    _refuse_clashes(rows.columns, [*extras, *["draw"] * bool(draws)])
    is_typed = out is not None and out.suffix.lower() != ".csv"
    with writing_rows(out, table.raw.decimal) as write:
        for number, filled in enumerate(versions, 1):
            columns = dict((filled if is_typed else table.written).items())
            for name, is_gap in gaps.items() if not is_typed else ():
                columns[name] = with_cells(
                    columns[name], is_gap, filled[name][is_gap], table.raw.decimal
                )
            write(pd.DataFrame(({"draw": number} if draws else {}) | columns | extras))
    texts = (c.dropna().unique() for _, c in table.written.items() if c.dtype.kind == "O")
    if not is_typed and any(inert(str(cell)) != str(cell) for cells in texts for cell in cells):
        tell("Text that a spreadsheet would run as a formula got a ' in front. Parquet needs none.")
    n_filled = sum(is_gap.sum() for is_gap in gaps.values())
    tell(f"Gaps filled: {n_filled:,}.", *[f"Wrote {out}."] * bool(out))


def score(
    out: Path | None,
    keep: list[str] | None,
    false_alarms: float | None,
    top: int | None,
    **options: Any,
) -> None:
    if out:
        check_output(out, options["file"], "unusual_cells")
    model, table = _model_and_table(**options)
    model.set_params(false_alarms=false_alarms or model.false_alarms)
    with about(options["file"]):
        kept = table.written[table.columns(keep or (), "--keep")]
        scores, surprises = model.score_samples(table.typed), model.surprises(table.typed)
    is_outlier, names = scores < model.offset_, np.array(list(map(str, surprises.columns)))
    order = np.argsort(-surprises.to_numpy(), axis=1)[:, :_MOST_NAMED]
    is_named = np.take_along_axis(surprises.to_numpy(), order, axis=1) > _UNUSUAL
    is_named[:, 0] |= is_outlier
    found = pd.DataFrame(
        {
            str(kept.index.name): kept.index,
            "score": scores.round(2),
            "rank": scores.argsort(kind="stable").argsort() + 1,
            "outlier": is_outlier.astype(int),
            "unusual_cells": ["; ".join(n[i]) for n, i in zip(names[order], is_named, strict=True)],
        }
    )
    _refuse_clashes(kept.columns, found.columns)
    found = kept.reset_index(drop=True).join(found)
    with writing_rows(out) as write:
        write(found.nsmallest(top, "rank") if top else found)
    if model.false_alarms * (len(model.model_.scores) + 1) < 1:
        tell(
            f"Warning: {len(model.model_.scores):,} held-out rows are too few to set so low a rate."
        )
    tell(
        f"{is_outlier.sum():,} of {len(scores):,} rows are outliers. Of ordinary new rows, "
        f"{100 * model.false_alarms:g}% would be.",
        *[f"Wrote {out}."] * bool(out),
    )


def _model_and_table(
    model_file: Path, file: Path, jobs: int | None, device: str, **reading: Any
) -> tuple[TableRBM, WholeTable]:
    check_device(device)
    if file.suffix == ".dbn":
        command = click.get_current_context().info_name
        raise click.UsageError(f"The model comes first: dbn {command} {file} {model_file}")
    if not isinstance(model := load(model_file), TableRBM):
        raise click.UsageError(
            f"{model_file} is no model of a whole table. Make one with dbn fit --joint."
        )
    numbers = [str(f.name) for f in model.fields_ if not (f.categories or f.is_date)]
    table = read_like(file, list(map(str, model.columns_)), numbers, read_options(reading))
    tell(*table.describe(str(file)))
    with about(file):
        for name, values in model._unknown_categories(table.typed).items():
            tell(f"Warning: training did not see these values of {name!r}: {listed(values)}.")
    return model.set_params(device=device, n_threads=jobs), table


def _refuse_clashes(of_file: Iterable[str], added: Iterable[str]) -> None:
    if clash := set(of_file) & set(added):
        raise click.UsageError(f"The output has a column {min(clash)!r}. Rename the file's.")
