"""dbn fit"""

from pathlib import Path
from typing import Any

import click
import numpy as np
from tqdm import tqdm

from dbn import DBNClassifier, DBNRegressor, load, progress
from dbn.config.recipes import (
    built_from,
    check_regression,
    effective,
    given_values,
    refuse_idle,
    resolve,
)
from dbn.config.settings import SETTINGS
from dbn.data.columns.user_dataset import as_dataset
from dbn.data.opening import FILE_OPTIONS, read_table
from dbn.errors import InputError
from dbn.io.atomic import check_destination
from dbn.stack.table_model import TableModel
from dbn.study.execution.study import check_device
from dbn.study.planning.selection import Choice, choose
from dbn.study.tracks.dbn.tables import score_table
from dbn_cli.messages import tell
from dbn_cli.options import given, take

from .tables import fit_joint


def fit(file: Path, out: Path, joint: bool, seed: int, jobs: int | None, **options: Any) -> None:
    _check_destination(out)
    check_device(options["device"])
    (fit_joint if joint else _fit_target)(file, seed, jobs, **given(options)).save(out)
    tell(f"Wrote {out}.")


def _fit_target(file: Path, seed: int, jobs: int | None, **options: Any) -> TableModel:
    lists, judging = take(options, ["layers", *SETTINGS]), take(options, ["folds", "metric"])
    is_a_choice = any(len(set(values)) > 1 for values in lists.values())
    chosen = {name: values[0] for name, values in lists.items()}
    if not is_a_choice:
        refuse_idle([resolve(chosen)])
    table = read_table(file, take(options, FILE_OPTIONS))
    if is_a_choice or judging:
        data = as_dataset(file.name, table, None, None)
        contest = lists | judging | given(options)
        choice = choose(data, is_a_choice, seed=seed, jobs=jobs, **contest)
        _show(choice, is_a_choice)
        # A list may hold a value that has no effect beside the other chosen ones.
        chosen = given_values(effective(choice.run.settings)) | {"layers": choice.run.layers}
    if table.is_regression:
        check_regression(resolve(chosen))
    layers = chosen.pop("layers", None)
    options |= chosen
    options |= {"hidden_layer_sizes": layers, "random_state": seed, "n_threads": jobs}
    kind = DBNRegressor if table.is_regression else DBNClassifier
    estimator = built_from(given(options), kind, unlabeled=np.nan)
    y = table.target
    assert y is not None
    model = TableModel(estimator, str(y.name), table.columns)
    with (
        tqdm(bar_format="Training: {n} epochs [{elapsed}]", disable=None, leave=False) as bar,
        progress.listening(lambda work: bar.update()),
    ):
        model.fit(table.features, y.where(y.notna(), np.nan).to_numpy())
    tell(*_choices(model.estimator_))
    return model


def _show(choice: Choice, is_a_choice: bool) -> None:
    if is_a_choice:
        table = score_table(choice.contest)
        table.caption = table.caption.replace("Test", "Validation", 1)
        table.notes.append("These scores made the choice, so the best of them is too hopeful.")
        click.echo(f"\n{table.render('table')}\n", err=True)
    click.echo("\n".join(choice.summary))
    tell("Training on all rows.")


def _choices(model: Any) -> list[str]:
    lines = [
        f"Trained with {model.visible_units_} visible units and the penalty --l2 {model.l2_:g}."
    ]
    if model._settings().self_training:
        lines.append(
            "Self-training used the neighbours of each row."
            if model.self_trained_
            else "Neighbouring rows were a poor guide to held-out labels, so semi fine-tuned as "
            "standard does."
        )
    return lines


def _check_destination(out: Path) -> None:
    """Before training, and so that a slip of the hand cannot replace data by a model."""
    check_destination(out)
    if out.exists() and out.stat().st_size and out.suffix != ".dbn":
        try:
            load(out)
        except InputError as error:
            raise click.UsageError(
                f"{out} exists and is not a model. Choose another --out."
            ) from error
