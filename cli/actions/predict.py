"""dbn predict"""

from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from dbn import load
from dbn.data.opening import read_options
from dbn.data.tables.description import describe_new_rows
from dbn.data.tables.user_tables import listed, read_matching_table
from dbn.estimators.table_model import TableModel
from dbn.study.execution import check_device
from dbn.study.metrics import METRICS, UNDEFINED_R2, scores
from dbn.study.report.rendering import inert

from .messages import tell


def predict(
    model_file: Path, file: Path, proba: bool, jobs: int | None, device: str, **reading: Any
) -> None:
    check_device(device)
    if file.suffix == ".dbn":
        raise click.UsageError(f"The model comes first: dbn predict {file} {model_file}")
    model = _load_for_tables(model_file)
    model.estimator_.set_params(device=device, n_threads=jobs)
    classes = model.classes_.tolist() if hasattr(model, "classes_") else None
    if proba and classes is None:
        raise click.UsageError("A regression has no probabilities. Leave out --proba.")
    table = read_matching_table(
        file,
        model.encoding_.columns,
        model.target,
        model.columns,
        classes,
        read_options(reading),
    )
    tell(*describe_new_rows(str(file), table))
    for name, new in model.encoding_.unknown_categories(table.features):
        tell(
            f"Warning: ignoring values of {name!r} that training did not see twice: {listed(new)}."
        )
    predicted = model.predict(table.features)
    if far := model.far_columns(table.features):
        tell(f"Warning: {listed(map(repr, far))}: some values lie far beyond the training data.")
    output = pd.DataFrame(
        {"prediction": predicted if classes is None else [inert(str(p)) for p in predicted]}
    )
    if proba:
        names = [f"probability_{label}" for label in classes or ()]
        output[names] = model.predict_proba(table.features)
    click.echo(output.to_csv(index=False, lineterminator="\n"), nl=False)

    if table.target is not None and (known := table.target.notna().to_numpy()).any():
        kind = float if classes is None else str
        truth = np.array(table.target[known].tolist(), kind)
        found = scores(truth, predicted[known].astype(kind), classes is None)
        shown = (
            f"{m.title} {m.factor * found[k]:{m.number_format}}"
            for k, m in METRICS.items()
            if found.get(k) is not None
        )
        tell(f"Score on {known.sum():,} rows: {', '.join(shown)}.")
        tell(*[UNDEFINED_R2] * (None in found.values()))


def _load_for_tables(path: Path) -> Any:
    if not isinstance(model := load(path), TableModel):
        raise click.UsageError(
            f"{path} holds a model from Python ({type(model).__name__}), which does not know a "
            "file's columns. Use dbn.load there, or train with dbn fit."
        )
    return model
