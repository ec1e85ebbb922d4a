"""dbn fit and dbn predict"""

from pathlib import Path
from typing import Any

import click

from . import files, options
from .options import Parsed


@click.command()
@click.argument("file", type=files.FILE)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The model file to write, such as model.dbn.",
)
@files.columns
@click.option("--layers", type=Parsed("sizes", options.parse_layers), help="As in 60-45-30.")
@click.option(
    "--alpha", "learning_rate", type=Parsed("number", options.parse_alpha), help="CD learning rate."
)
@options.recipe(default="standard")
@options.count("--pretrain-layers", 0, "Pretrain only this many layers.")
@options.training
@click.option("--early-stopping", is_flag=True, help="Stop on a tenth of the labelled rows.")
@click.option("--balanced", is_flag=True, help="Give every class the same total weight.")
@options.seed_and_machine
def fit(
    file: Path,
    out: Path,
    layers: tuple[int, ...] | None,
    balanced: bool,
    seed: int,
    jobs: int | None,
    **settings: Any,
) -> None:
    """Train a model on every row of FILE. Rows without a label pretrain, and under semi also teach.

    \b
    dbn fit train.csv --target species --out model.dbn
    """
    _check_destination(out)
    options.check_device(settings["device"])
    table = files.read_training_file(file, files.take_file_options(settings))
    if balanced and table.is_regression:
        raise click.UsageError("--balanced weighs classes. Add --classification, or leave it out.")

    import numpy as np
    from tqdm import tqdm

    from dbn import DBNClassifier, DBNRegressor, progress
    from dbn.models.table_model import TableModel

    settings |= {"hidden_layer_sizes": layers, "random_state": seed, "n_threads": jobs}
    settings["class_weight"] = "balanced" if balanced else None
    given = {name: value for name, value in settings.items() if value is not None}
    estimator = (DBNRegressor if table.is_regression else DBNClassifier)(unlabeled=np.nan, **given)
    y = table.target
    assert y is not None
    model = TableModel(estimator, str(y.name), table.columns)
    with (
        tqdm(bar_format="Training: {n} epochs [{elapsed}]", disable=None, leave=False) as bar,
        progress.listening(lambda work: bar.update()),
    ):
        model.fit(table.features, y.where(y.notna(), np.nan).to_numpy())
    files.tell(_choices(model.estimator_))
    model.save(out)
    files.tell([f"Wrote {out}."])


def _choices(model: Any) -> list[str]:
    lines = [
        f"Trained with {model.visible_units_} visible units and the penalty --l2 {model.l2_:g}."
    ]
    if model.recipe == "semi":
        lines.append(
            "Self-training used the neighbours of each row."
            if model.self_trained_
            else "Neighbouring rows were a poor guide to held-out labels, so semi fine-tuned as "
            "standard does."
        )
    return lines


def _check_destination(out: Path) -> None:
    """Before training, and so that a slip of the hand cannot replace data by a model."""
    from dbn.errors import InputError
    from dbn.files import check_destination

    check_destination(out)
    if out.exists() and out.stat().st_size and out.suffix != ".dbn":
        from dbn import load

        try:
            load(out)
        except InputError as error:
            raise click.UsageError(
                f"{out} exists and is not a model. Choose another --out."
            ) from error


@click.command()
@click.argument("model_file", metavar="MODEL", type=files.FILE)
@click.argument("file", type=files.FILE)
@click.option("--proba", is_flag=True, help="Add a column for each class's probability.")
@files.reading
@options.machine
def predict(
    model_file: Path, file: Path, proba: bool, jobs: int | None, device: str, **given: Any
) -> None:
    """Print a prediction for each row of FILE, as CSV.

    If FILE has the target column, the score goes to stderr.
    """
    import numpy as np
    import pandas as pd

    from dbn.data.user_tables import listed, read_matching_table
    from dbn.study.metrics import METRICS, UNDEFINED_R2, scores
    from dbn.study.rendering import inert

    options.check_device(device)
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
        files.read_options(given),
    )
    files.tell_of_new_rows(file, table)
    files.tell(
        f"Warning: ignoring values of {name!r} that training did not see twice: {listed(new)}."
        for name, new in model.encoding_.unknown_categories(table.features)
    )
    predicted = model.predict(table.features)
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
        files.tell([f"Score on {known.sum():,} rows: {', '.join(shown)}."])
        files.tell([UNDEFINED_R2] * (None in found.values()))


def _load_for_tables(path: Path) -> Any:
    from dbn import load
    from dbn.models.table_model import TableModel

    if not isinstance(model := load(path), TableModel):
        raise click.UsageError(
            f"{path} holds a model from Python ({type(model).__name__}), which does not know a "
            "file's columns. Use dbn.load there, or train with dbn fit."
        )
    return model
