"""dbn predict, transform, impute and score: a model goes over the rows of a file.

The library is imported only once a command runs, so that --help is quick.
"""

import warnings
from collections.abc import Iterable
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dbn.errors import DataWarning, ResultWarning

from . import codes, file_options, options
from .applying import (
    after_kept,
    apply_to_pieces,
    load_for,
    model_of_a_file,
    ready_for_a_file,
    refuse_clashes,
)
from .messages import tell

if TYPE_CHECKING:
    from dbn import TableRBM
    from dbn.data.columns.new_rows import NewRows

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)
_UNUSUAL, _NOTABLE = 3.0, 1.0  # nats: of any cell that is named, and of an outlier's first
_MOST_NAMED = 3  # cells of a row


@click.command()
@click.option("--proba", is_flag=True, help="Add a column for each class's probability.")
@click.option(
    "--threshold",
    metavar="CLASS=P",
    help="Predict this class from this probability on. P alone is for the second of two classes.",
)
@file_options.keep
@file_options.model_and_rows
@options.machine
def predict(proba: bool, threshold: str | None, **arguments: Any) -> None:
    """Print a prediction for each row of FILE, as CSV. The FILE - is standard input.

    If FILE has the target column, the score goes to stderr. A model of windows takes the raw log,
    and with a horizon adds forecasts past its end.

    \b
    dbn predict model.dbn new.csv --keep id --out predictions.csv
    dbn predict model.dbn new.csv --threshold fraud=0.1
    """
    import pandas as pd

    from dbn.stack.series_model import SeriesModel
    from dbn.study.metrics import METRICS, UNDEFINED_R2
    from dbn.study.running_score import ClassTally, ErrorTally

    from . import series

    model = model_of_a_file(**arguments)
    if not hasattr(model, "predict"):
        raise click.UsageError("An autoencoder has no target. Use transform, reconstruct or score.")
    has_classes = hasattr(model, "classes_")
    if (proba or threshold) and not has_classes:
        flag = "--proba" if proba else "--threshold"
        raise click.UsageError(f"A regression has no probabilities. Leave out {flag}.")
    rule = {"threshold": _threshold(threshold, model.classes_)} if threshold else {}
    tally = ClassTally() if has_classes else ErrorTally()

    def predictions(encoded: Any, truth: pd.Series | None) -> pd.DataFrame:
        predicted = model.estimator_.predict(encoded, **rule)
        output = pd.DataFrame({"prediction": predicted})
        if truth is not None and (known := truth.notna().to_numpy()).any():
            tally.add(truth[known].to_numpy(), predicted[known])
        if not proba:
            return output
        names = [f"probability_{label}" for label in model.classes_]
        return output.join(pd.DataFrame(model.estimator_.predict_proba(encoded), columns=names))

    if isinstance(model, SeriesModel):
        series.predict(model, proba, tally, arguments, **rule)
    else:
        apply_to_pieces(model, predictions, **arguments)
    if isinstance(tally, ClassTally) and tally.has_none_of(model.classes_):
        warnings.warn(
            f"No value of {model.target!r} is a class of the model. If the file has no header, its "
            "columns were matched by position, and one too many shifts them.",
            DataWarning,
            stacklevel=1,
        )
    if tally.n_rows:
        found = tally.scores()
        shown = (
            f"{m.title} {m.text(m.factor * score)}"
            for name, m in METRICS.items()
            if (score := found.get(name)) is not None
        )
        tell(f"Score on {tally.n_rows:,} rows: {', '.join(shown)}.")
        tell(*[UNDEFINED_R2] * (None in found.values()))


@click.command()
@file_options.keep
@file_options.model_and_rows_or_figure
@click.option("--colour", "--color", metavar="COLUMN", help="Of a map's rows; else the target.")
@options.machine
def transform(colour: str | None, **arguments: Any) -> None:
    """Print MODEL's top hidden layer or an autoencoder's codes for each row of FILE, or map them.

    \b
    dbn transform model.dbn new.csv --keep id --out features.parquet
    dbn transform coder.dbn digits.csv --out map.png
    """
    import pandas as pd

    from dbn.stack.series_model import SeriesModel
    from dbn.stack.table_model import is_autoencoder

    from . import series

    def features(encoded: Any, truth: pd.Series | None) -> pd.DataFrame:
        values = model.estimator_.transform(encoded)
        return pd.DataFrame(values, columns=[f"{prefix}_{n + 1}" for n in range(values.shape[1])])

    prefix = "code" if is_autoencoder(model := model_of_a_file(**arguments)) else "feature"
    if codes.is_figure(arguments):
        codes.draw_map(model, colour, arguments)
    elif colour:
        raise click.UsageError("--colour is for a map, as with --out map.png.")
    elif isinstance(model, SeriesModel):
        series.transform(model, prefix, arguments)
    else:
        apply_to_pieces(model, features, **arguments)


@click.command()
@options.count("--draws", 1, "Give this many plausible tables, in place of the best guesses.")
@click.option("--interval", type=_SHARE, metavar="SHARE", help="Add intervals, as with 0.9.")
@click.option("--proba", is_flag=True, help="Add the probabilities of the categories.")
@file_options.model_and_rows
@options.seed_and_machine
def impute(
    draws: int | None, interval: float | None, proba: bool, seed: int, **arguments: Any
) -> None:
    """Print FILE with its missing values filled. MODEL comes from dbn fit --joint.

    \b
    dbn impute table.dbn patients.csv --out filled.csv
    """
    import numpy as np
    import pandas as pd

    from dbn.tabular.spelling import typed, with_values

    from .row_output import Destination

    destination = Destination.of(arguments, looks_like_data=True)
    model, rows = _model_and_table(load_for(**arguments), **arguments)
    cells, decimal, extras = rows.features, rows.raw.decimal, dict[str, pd.Series]()
    model.set_params(random_state=seed)
    versions = model.impute_draws(cells, draws) if draws else [model.impute(cells)]
    if interval:
        low, high = model.impute_interval(cells, interval)
        extras |= {f"{n}_{end}": t[n] for n in low for end, t in [("low", low), ("high", high)]}
    if proba:
        for name, shares in model.impute_proba(cells).items():
            extras |= {f"{name}_probability_{c}": p.round(4) for c, p in shares.items()}
    written = rows.written()
    refuse_clashes(written.columns, [*extras, *["draw"] * bool(draws)])
    places = model.schema_.places(written.columns)
    columns = dict(zip(written.columns[places], model.schema_.columns, strict=True))
    missing = {name: column.is_missing(cells[column.name]) for name, column in columns.items()}
    n_filled, nowhere = 0, np.zeros(len(written), bool)
    copied = {i: ~missing.get(name, nowhere) for i, name in enumerate(written, int(bool(draws)))}
    # A typed file's text was never a formula, and must not become one in CSV.
    is_text_file = rows.raw.as_text and not rows.raw.as_written
    with destination.writing(decimal, copied=copied if is_text_file else None) as write:
        for number, filled in enumerate(versions, 1):
            table = dict(written.items())
            for name, column in columns.items():
                is_missing = missing[name] & ~column.is_missing(filled[column.name])
                n_filled += is_missing.sum() * (number == 1)
                if is_missing.any():
                    values = column.read(filled[column.name][is_missing])
                    table[name] = with_values(column, table[name], is_missing, values, decimal)
            if destination.is_typed and rows.raw.as_text:
                table = {name: typed(c, columns.get(name), decimal) for name, c in table.items()}
            frame = pd.DataFrame(({"draw": number} if draws else {}) | table | extras)
            write(frame if destination.is_typed else frame.rename(columns=rows.raw.written_names))
    tell(f"Missing values filled: {n_filled:,}.")
    if n_left := sum(map(sum, missing.values())) - n_filled:
        tell(f"Left empty by a rule: {n_left:,}. A model from dbn fit --no-rules fills them.")


@click.command()
@file_options.keep
@file_options.model_and_rows
@click.option(
    "--false-alarms",
    type=_SHARE,
    metavar="SHARE",
    help="The share of ordinary rows that may be called outliers; 0.05 by default.",
)
@options.count("--top", 1, "Give only this many rows, the most unusual first.")
@options.machine
def score(
    keep: list[str] | None, false_alarms: float | None, top: int | None, **arguments: Any
) -> None:
    """Say how typical each row of FILE is, and which of its cells are not.

    A lower score is more unusual. MODEL comes from dbn fit --joint. One from --autoencoder gives
    each row's error, and there a higher one is.

    \b
    dbn score table.dbn new.csv --keep id --top 10
    """
    import numpy as np
    import pandas as pd

    from dbn.stack.table_model import is_autoencoder

    from .row_output import Destination

    destination = Destination.of(arguments)
    if hasattr(model := load_for(**arguments), "outputs_") or is_autoencoder(model):
        if false_alarms:
            raise click.UsageError("--false-alarms needs a model from dbn fit --joint.")
        model = ready_for_a_file(model, **arguments)
        return codes.rank_errors(model, top, arguments | {"keep": keep})
    model, rows = _model_and_table(model, **arguments)
    model.set_params(false_alarms=false_alarms or model.false_alarms)
    scores, surprisals = model.score_samples(rows.features), model.surprises(rows.features)
    scores = np.where(rows.is_early, np.nan, scores)
    is_outlier, names = scores < model.offset_, np.array(list(map(str, surprisals.columns)))
    order = np.argsort(-surprisals.to_numpy(), axis=1)[:, :_MOST_NAMED]
    is_named = np.take_along_axis(surprisals.to_numpy(), order, axis=1) > _UNUSUAL
    is_named[:, 0] |= is_outlier & (surprisals.max(axis=1).to_numpy() > _NOTABLE)
    found = {
        str(rows.features.index.name): rows.features.index,
        "score": scores.round(2),
        "rank": scores.argsort(kind="stable").argsort() + 1,
        "outlier": is_outlier.astype(int),
        "unusual_cells": ["; ".join(n[i]) for n, i in zip(names[order], is_named, strict=True)],
    }
    if model.rules_:
        broken = model.broken_rules(rows.features)
        found["broken_rules"] = ["; ".join(compress(broken, row)) for row in broken.to_numpy()]
    verdicts, is_judged = pd.DataFrame(found), ~np.isnan(scores)
    if not is_judged.all():
        verdicts = verdicts.astype({"rank": "Int64", "outlier": "Int64"})
        verdicts.loc[~is_judged, verdicts.columns[1:]] = None
    output = after_kept(rows, keep, verdicts)
    with destination.writing() as write:
        write(output[is_judged].nsmallest(top, "rank") if top else output)
    if model.false_alarms * ((n_held_out := len(model.model_.scores)) + 1) < 1:
        message = f"{n_held_out:,} held-out rows are too few to set so low a rate."
        warnings.warn(message, ResultWarning, stacklevel=1)
    tell(
        f"{is_outlier.sum():,} of {is_judged.sum():,} rows are outliers. Of ordinary new rows, "
        f"{100 * model.false_alarms:g}% would be."
    )


COMMANDS = (predict, transform, impute, score)


def _model_and_table(
    model: Any, model_file: Path, file: Path, jobs: int | None, device: str, **reading: Any
) -> tuple["TableRBM", "NewRows"]:
    from dbn import TableRBM
    from dbn.data.columns.description import RowTally
    from dbn.data.columns.new_rows import RowReader
    from dbn.data.columns.user_tables import about
    from dbn.data.opening import read_options
    from dbn.tabular.in_time import SeriesRBM

    from .series import departures

    if isinstance(model, SeriesRBM):
        rows = departures(model, file, reading)
        return model.estimator_.set_params(device=device, n_threads=jobs), rows
    if not isinstance(model, TableRBM):
        raise click.UsageError(
            f"{model_file} is no model of a whole table. Make one with dbn fit --joint."
        )
    reader = RowReader(model.schema_, list(map(str, model.columns_)))
    rows = reader.whole(file, read_options(reading))
    with about(file):
        tell(*(tally := RowTally(model.schema_).add(rows)).describe(str(file)))
    tally.warn_of_unknown_categories()
    return model.set_params(device=device, n_threads=jobs), rows


def _threshold(text: str, classes: Iterable[Any]) -> float | dict[Any, float]:
    name, is_named, number = text.rpartition("=")
    least = _SHARE(number)
    return {{str(label): label for label in classes}.get(name, name): least} if is_named else least
