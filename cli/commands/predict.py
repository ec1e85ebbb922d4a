"""dbn predict"""

import click

from dbn_cli import file_options, options
from dbn_cli.lazy import runs_in


@click.command()
@click.option("--proba", is_flag=True, help="Add a column for each class's probability.")
@file_options.model_and_rows
@options.machine
@runs_in("predict")
def predict() -> None:
    """Print a prediction for each row of FILE, as CSV. The FILE - is standard input.

    If FILE has the target column, the score goes to stderr.

    \b
    dbn predict model.dbn new.csv --keep id --out predictions.csv
    """
