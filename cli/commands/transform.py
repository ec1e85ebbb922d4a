"""dbn transform"""

import click

from dbn_cli import file_options, options
from dbn_cli.lazy import runs_in


@click.command()
@file_options.model_and_rows
@options.machine
@runs_in("transform")
def transform() -> None:
    """Print the features that MODEL has learned, its top hidden layer, for each row of FILE.

    \b
    dbn transform model.dbn new.csv --keep id --out features.parquet
    """
