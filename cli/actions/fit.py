"""dbn fit"""

from pathlib import Path
from typing import Any

import click
import numpy as np
from tqdm import tqdm

from dbn import DBNClassifier, DBNRegressor, load, progress
from dbn.data.opening import FILE_OPTIONS, read_table
from dbn.errors import InputError
from dbn.estimators.table_model import TableModel
from dbn.recipes import built_from, check_regression, refuse_idle, resolve
from dbn.storage.atomic import check_destination
from dbn.study.execution import check_device
from dbn_cli.options import given, take

from .messages import tell


def fit(file: Path, out: Path, layers: Any, seed: int, jobs: int | None, **options: Any) -> None:
    _check_destination(out)
    check_device(options["device"])
    refuse_idle([settings := resolve(options)])
    table = read_table(file, take(options, FILE_OPTIONS), tell)
    if table.is_regression:
        check_regression(settings)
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
    model.save(out)
    tell(f"Wrote {out}.")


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
