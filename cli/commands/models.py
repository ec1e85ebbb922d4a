"""dbn fit, predict and sample"""

from pathlib import Path

import click

from dbn_cli import options
from dbn_cli.lazy import runs_in
from dbn_cli.setting_flags import TrainingCommand, setting_flags

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_NEW_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command(cls=TrainingCommand)
@click.argument("file", type=_FILE)
@click.option("--out", type=_NEW_FILE, required=True, help="The model file, such as model.dbn.")
@options.file_columns
@options.layers
@options.count("--pretrain-layers", 0, "Pretrain only this many layers.")
@options.seed_and_machine
@setting_flags()
@runs_in("models")
def fit() -> None:
    """Train a model on every row of FILE. Rows without a label pretrain, and under semi also teach.

    \b
    dbn fit train.csv --target species --out model.dbn
    """


@click.command()
@click.argument("model_file", metavar="MODEL", type=_FILE)
@click.argument("file", type=_FILE)
@click.option("--proba", is_flag=True, help="Add a column for each class's probability.")
@options.file_reading
@options.machine
@runs_in("models")
def predict() -> None:
    """Print a prediction for each row of FILE, as CSV.

    If FILE has the target column, the score goes to stderr.
    """


@click.command()
@click.argument("model_file", metavar="MODEL", type=_FILE)
@click.option("-n", "--rows", "n", type=click.IntRange(1), default=100, help="100 by default.")
@options.count("--steps", 1, "Gibbs steps for each row: 1,000, or 10 for a stack on measurements.")
@click.option(
    "--out",
    type=_NEW_FILE,
    help="A .png for a sheet of images, or a .csv. Without it, rows are printed.",
)
@click.option("--shape", metavar="HxW|NAME", help="Of an image, or a data set's; else square.")
@click.option("--filters", is_flag=True, help="Draw the first layer's weights instead.")
@options.count("--seed", 0, "The random seed.", default=0)
@runs_in("sample")
def sample() -> None:
    """Draw new rows from the RBMs in MODEL.

    \b
    dbn sample model.dbn -n 20
    dbn sample digits.dbn --out sheet.png --shape 8x8
    """
