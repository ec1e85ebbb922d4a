"""dbn predict"""

import click

from dbn_cli import file_options, options
from dbn_cli.file_options import DATA_FILE, MODEL_FILE
from dbn_cli.lazy import runs_in


@click.command()
@click.argument("model_file", metavar="MODEL", type=MODEL_FILE)
@click.argument("file", type=DATA_FILE)
@click.option("--proba", is_flag=True, help="Add a column for each class's probability.")
@file_options.file_reading
@options.machine
@runs_in("predict")
def predict() -> None:
    """Print a prediction for each row of FILE, as CSV.

    If FILE has the target column, the score goes to stderr.
    """
