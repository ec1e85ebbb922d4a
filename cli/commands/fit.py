"""dbn fit"""

import click

from dbn_cli import file_options, options
from dbn_cli.file_options import DATA_FILE, NEW_FILE
from dbn_cli.lazy import runs_in
from dbn_cli.setting_flags import TrainingCommand, setting_flags


@click.command(cls=TrainingCommand)
@click.argument("file", type=DATA_FILE)
@click.option("--out", type=NEW_FILE, required=True, help="The model file, such as model.dbn.")
@file_options.file_columns
@options.layers
@options.count("--pretrain-layers", 0, "Pretrain only this many layers.")
@options.seed_and_machine
@setting_flags()
@runs_in("fit")
def fit() -> None:
    """Train a model on every row of FILE. Rows without a label pretrain, and under semi also teach.

    \b
    dbn fit train.csv --target species --out model.dbn
    """
