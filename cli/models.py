"""dbn fit and export

The library is imported only once a command runs, so that --help is quick.
"""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dbn.config.rules import parse_layers
from dbn.config.settings import SETTINGS
from dbn.config.shapes import NO_SHAPE, convolutions_in
from dbn.errors import InputError

from . import file_options, options
from .file_options import DATA_FILE, MODEL_FILE, NEW_FILE
from .messages import tell
from .options import given, take
from .samples import sample
from .setting_flags import TrainingCommand, setting_flags

if TYPE_CHECKING:
    from dbn import TableRBM
    from dbn.data.columns.user_tables import UserTable
    from dbn.stack.table_model import TableModel
    from dbn.study.planning.selection import Choice
    from dbn.tabular.in_time import SeriesRBM

_SHOWN_RULES = 30
_ROLES_OF_JOINT = ["drop", "categorical", "missing", "group", "time", "shuffle"]
_ROLES_OF_JOINT += ["window", "stride", "horizon"]
_OF_JOINT = {"layers": "n_components"} | {n: n for n in ("learning_rate", "l2", "n_updates")}


@click.command(cls=TrainingCommand)
@click.argument("file", type=DATA_FILE)
@click.option("--out", type=NEW_FILE, required=True, help="The model file, such as model.dbn.")
@click.option("--joint", is_flag=True, help="Model the whole table, for impute, score and sample.")
@click.option(
    "--no-rules", is_flag=True, default=None, help="With --joint: learn no sums or orders."
)
@click.option("--autoencoder", is_flag=True, help="Learn codes. The last of --layers is theirs.")
@click.option(
    "--no-target", is_flag=True, default=None, help="With --autoencoder: leave no column out."
)
@file_options.file_columns
@click.option(
    "--layers",
    type=options.Parsed("networks", parse_layers, many=True),
    help="Hidden layer sizes, as in 60-45-30 or c32-c128, or a list to choose from.",
)
@options.count("--pretrain-layers", 0, "Pretrain only this many layers.")
@options.count("--folds", 2, "Folds that choose among lists, 5 by default; or score one model.")
@options.group
@options.order
@options.section("Series", options.windows)
@options.metric
@options.seed_and_machine
@setting_flags(many=True)
def fit(
    file: Path,
    out: Path,
    joint: bool,
    autoencoder: bool,
    seed: int,
    jobs: int | None,
    **chosen: Any,
) -> None:
    """Train a model on every row of FILE. Rows without a label pretrain, and under semi also teach.

    Give settings lists, and cross-validation chooses among them. A fifth of the rows is kept out
    of that choice, and scores it.

    \b
    dbn fit train.csv --target species --out model.dbn
    dbn fit train.csv --layers 50,200 --pretrain rbm,autoencoder --out model.dbn
    dbn fit load.csv --target mw --window 48 --horizon 12 --out load.dbn
    dbn fit table.csv --joint --missing -99,-98 --out table.dbn
    dbn fit digits.csv --autoencoder --layers 500-250-2 --out coder.dbn
    """
    from dbn.study.execution.study import check_device

    _check_destination(out)
    check_device(chosen["device"])
    if chosen["no_rules"] and not joint:
        raise click.UsageError("--no-rules needs --joint.")
    if chosen["no_target"] and (chosen["target"] or not autoencoder):
        raise click.UsageError("--no-target needs --autoencoder, and no --target.")
    if joint and autoencoder:
        raise click.UsageError("--joint and --autoencoder are two models. Choose one.")
    train = _fit_joint if joint else _fit_autoencoder if autoencoder else _fit_target
    train(file, seed, jobs, **given(chosen)).save(out)
    tell(f"Wrote {out}.")


@click.command()
@click.argument("model_file", metavar="MODEL", type=MODEL_FILE)
@click.option("--out", type=NEW_FILE, required=True, help="The ONNX file, such as model.onnx.")
def export(model_file: Path, out: Path) -> None:
    """Write MODEL as ONNX, with its scaling and column encoding. It needs the extra onnx.

    \b
    dbn export model.dbn --out model.onnx
    """
    if not find_spec("onnx"):
        raise click.UsageError("dbn export needs onnx. Run: pip install 'dbn-toolkit[onnx]'.")
    from dbn import load
    from dbn.io.atomic import check_destination, write_file
    from dbn.io.onnx.network import to_onnx
    from dbn.stack.network import TunedStack

    if out.suffix.lower() != ".onnx":
        raise click.UsageError(f"--out names an .onnx file, and {out} is none.")
    check_destination(out)
    model = load(model_file)
    if not isinstance(network := getattr(model, "estimator_", model), TunedStack):
        raise click.UsageError(
            f"{model_file} holds a {type(model).__name__}. Export a classifier, a regressor "
            "or an autoencoder."
        )
    if hasattr(model, "recipe_"):
        command = "predict" if hasattr(model, "predict") else "transform"
        raise click.UsageError(f"{model_file} cuts windows, which ONNX cannot. Use dbn {command}.")
    write_file(out, to_onnx(network, getattr(model, "encoding_", None)))
    tell(f"Wrote {out}.")


COMMANDS = (fit, export, sample)


def _fit_target(file: Path, seed: int, jobs: int | None, **arguments: Any) -> "TableModel":
    import numpy as np

    from dbn import DBNClassifier, DBNRegressor
    from dbn.config import recipes
    from dbn.data.opening import FILE_OPTIONS, as_dataset, read_table
    from dbn.stack.description import describe_network
    from dbn.study.planning.idle import warn_of_idle_in_fit
    from dbn.study.planning.selection import choose

    lists, judging = take(arguments, ["layers", *SETTINGS]), take(arguments, ["folds", "metric"])
    chosen = {name: values[0] for name, values in lists.items()}
    lists |= given({"window": arguments.get("window")})
    is_a_choice = any(len(set(values)) > 1 for values in lists.values())
    if not is_a_choice:
        recipes.refuse_idle([recipes.resolve(chosen)])
    table = read_table(file, take(arguments, FILE_OPTIONS))
    if is_a_choice or judging:
        data = as_dataset(file.name, table)
        choice = choose(data, is_a_choice, seed=seed, jobs=jobs, **lists | judging | arguments)
        _show(choice, is_a_choice)
        # A list may hold a value that has no effect beside the other chosen ones.
        chosen = recipes.given_values(recipes.effective(choice.run.settings))
        chosen["layers"] = choice.run.layers
        if table.recipe and choice.run.window:
            table.recipe = replace(table.recipe, window=choice.run.window)
    if table.is_regression:
        recipes.check_regression(recipes.resolve(chosen))
    layers = chosen.pop("layers", None)
    arguments |= chosen | {"hidden_layer_sizes": layers, "random_state": seed, "n_threads": jobs}
    arguments["image_shape"] = shape = table.encoding.image_shape
    if convolutions_in(layers or ()) and not (shape or table.recipe):
        raise InputError(NO_SHAPE)
    kind = DBNRegressor if table.is_regression else DBNClassifier
    model = _fitted(recipes.built_from(given(arguments), kind, unlabeled=np.nan), table)
    tell(*describe_network(model))
    if not is_a_choice:  # whose sweep has warned already
        warn_of_idle_in_fit(chosen, model.estimator_)
    return model


def _fit_autoencoder(file: Path, seed: int, jobs: int | None, **arguments: Any) -> "TableModel":
    from dbn import DBNAutoencoder
    from dbn.data.columns.coded_tables import read_coded_table
    from dbn.data.opening import FILE_OPTIONS, read_options, roles_of, told
    from dbn.stack.description import describe_autoencoder

    estimator, may_guess = (
        DBNAutoencoder(random_state=seed, n_threads=jobs),
        not arguments.pop("no_target", False),
    )
    if other := arguments.keys() - {
        *FILE_OPTIONS,
        *estimator.get_params(),
        "layers",
    } | arguments.keys() & {"is_regression"}:
        raise click.UsageError(
            f"--autoencoder learns no target, and fine-tunes with Adam. It takes no "
            f"{_flag_of(min(other))}."
        )
    lists, reading = take(arguments, ["layers", *SETTINGS]), take(arguments, FILE_OPTIONS)
    if any(len(values) > 1 for values in (*lists.values(), reading.get("window", []))):
        raise click.UsageError("--autoencoder takes one network, and one value for each setting.")
    chosen = {name: values[0] for name, values in lists.items()}
    estimator.set_params(hidden_layer_sizes=chosen.pop("layers", "auto"), **chosen, **arguments)
    table = read_coded_table(file, roles_of(reading), read_options(reading), may_guess)
    model = _fitted(estimator.set_params(image_shape=table.encoding.image_shape), told(file, table))
    tell(*describe_autoencoder(model))
    return model


def _fitted(estimator: Any, table: "UserTable") -> "TableModel":
    import numpy as np
    from tqdm import tqdm

    from dbn import progress
    from dbn.stack.series_model import SeriesModel
    from dbn.stack.table_model import TableModel

    name = None if (y := table.target).name is None else str(y.name)
    with (
        tqdm(bar_format="Training: {n} epochs [{elapsed}]", disable=None, leave=False) as bar,
        progress.listening(lambda work: bar.update()),
    ):
        if table.recipe:
            return SeriesModel(estimator, name, table.columns).fit(table)
        model, targets = TableModel(estimator, name, table.columns), y.where(y.notna(), np.nan)
        return model.fit(table.features, targets.to_numpy(), table.encoding, **table.ties.for_fit)


def _flag_of(name: str) -> str:
    return next(parameter.opts[0] for parameter in fit.params if parameter.name == name)


def _fit_joint(
    file: Path, seed: int, jobs: int | None, device: str, **arguments: Any
) -> "TableRBM | SeriesRBM":
    import numpy as np

    from dbn import TableRBM
    from dbn.data.columns.description import describe_kinds
    from dbn.data.columns.user_tables import about, read_whole_table, ties_of
    from dbn.data.opening import read_options, roles_of

    from .series import model_in_time

    roles, reading = roles_of(arguments), read_options(arguments)
    has_rules = not arguments.pop("no_rules", False)
    if other := arguments.keys() - {*_ROLES_OF_JOINT, *vars(reading), *_OF_JOINT}:
        raise click.UsageError(
            f"--joint models all columns alike, and takes no {_flag_of(min(other))}. Its settings "
            "are --layers, --alpha, --l2 and --n-updates."
        )
    lists = {_OF_JOINT[n]: np.ravel(v).tolist() for n, v in take(arguments, _OF_JOINT).items()}
    if any(len(values) > 1 for values in (*lists.values(), arguments.get("window", []))):
        raise click.UsageError("--joint takes one layer, and one value for each setting.")
    table = read_whole_table(file, roles, reading)
    n_rows, width = table.cells.shape
    tell(f"Read {file}: {n_rows:,} rows of {width:,} columns.", *table.notes)
    model = TableRBM(drop=table.dropped, categorical=table.categorical, missing=roles.missing)
    model.set_params(random_state=seed, n_threads=jobs, device=device, rules=has_rules)
    model.set_params(**{name: values[0] for name, values in lists.items()})
    with about(file):
        if any(roles.of_windows):
            return model_in_time(model, table, roles)
        tell(*(ties := ties_of(table, roles)).notes())
        model.fit(table.cells, **ties.for_fit)
    model.schema_ = replace(table.schema, columns=model.schema_.columns)  # with the file's marks
    tell(*describe_kinds(model.schema_), *(f"Rule: {r}." for r in model.rules_[:_SHOWN_RULES]))
    if (n_more := len(model.rules_) - _SHOWN_RULES) > 0:
        tell(f"And {n_more} more rules: see rules_ after dbn.load.")
    return model


def _show(choice: "Choice", is_a_choice: bool) -> None:
    from dbn.study.tracks.dbn.tables import score_table

    if is_a_choice:
        table = score_table(choice.contest)
        table.caption = table.caption.replace("Test", "Validation", 1)
        table.notes.append("These scores made the choice, so the best of them is too hopeful.")
        click.echo(f"\n{table.render('table')}\n", err=True)
    click.echo("\n".join(choice.summary))
    tell("Training on all rows.")


def _check_destination(out: Path) -> None:
    """Before training, and so that a slip of the hand cannot replace data by a model."""
    from dbn import load
    from dbn.io.atomic import check_destination

    check_destination(out)
    if out.exists() and out.stat().st_size and out.suffix != ".dbn":
        try:
            load(out)
        except InputError as error:
            raise click.UsageError(
                f"{out} exists and is not a model. Choose another --out."
            ) from error
