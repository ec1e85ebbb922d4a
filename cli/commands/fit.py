"""dbn fit"""

import click

from dbn.config.rules import parse_layers
from dbn_cli import file_options, options
from dbn_cli.file_options import DATA_FILE, NEW_FILE
from dbn_cli.lazy import runs_in
from dbn_cli.setting_flags import TrainingCommand, setting_flags


@click.command(cls=TrainingCommand)
@click.argument("file", type=DATA_FILE)
@click.option("--out", type=NEW_FILE, required=True, help="The model file, such as model.dbn.")
@click.option("--joint", is_flag=True, help="Model the whole table, for impute, score and sample.")
@file_options.file_columns
@click.option(
    "--layers",
    type=options.Parsed("networks", parse_layers, many=True),
    help="Hidden layer sizes, as in 60-45-30, or a list to choose from.",
)
@options.count("--pretrain-layers", 0, "Pretrain only this many layers.")
@options.count("--folds", 2, "Folds that choose among lists, 5 by default; or score one model.")
@options.group
@options.metric
@options.seed_and_machine
@setting_flags(many=True)
@runs_in("fit")
def fit() -> None:
    """Train a model on every row of FILE. Rows without a label pretrain, and under semi also teach.

    Give settings lists, and cross-validation chooses among them. A fifth of the rows is kept out
    of that choice, and scores it.

    \b
    dbn fit train.csv --target species --out model.dbn
    dbn fit train.csv --layers 50,200 --pretrain rbm,autoencoder --out model.dbn
    dbn fit table.csv --joint --out table.dbn
    """
