"""dbn impute and dbn score"""

import click

from dbn_cli import file_options, options
from dbn_cli.file_options import DATA_FILE, MODEL_FILE, NEW_FILE
from dbn_cli.lazy import runs_in

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)


@click.command()
@click.argument("model_file", metavar="MODEL", type=MODEL_FILE)
@click.argument("file", type=DATA_FILE)
@click.option("--out", type=NEW_FILE, help="A new .csv or .parquet. Without it, CSV is printed.")
@options.count("--draws", 1, "Give this many plausible tables, in place of the best guesses.")
@click.option("--interval", type=_SHARE, metavar="SHARE", help="Add intervals, as with 0.9.")
@click.option("--proba", is_flag=True, help="Add the probabilities of the categories.")
@file_options.file_reading
@options.seed_and_machine
@runs_in("tables")
def impute() -> None:
    """Print FILE with its gaps filled. MODEL comes from dbn fit --joint.

    \b
    dbn impute table.dbn gaps.csv --out filled.csv
    """


@click.command()
@file_options.model_and_rows
@click.option(
    "--false-alarms",
    type=_SHARE,
    metavar="SHARE",
    help="The share of ordinary rows that may be called outliers; 0.05 by default.",
)
@options.count("--top", 1, "Give only this many rows, the most unusual first.")
@options.machine
@runs_in("tables")
def score() -> None:
    """Say how typical each row of FILE is, and which of its cells are not.

    A lower score is more unusual. MODEL comes from dbn fit --joint.

    \b
    dbn score table.dbn new.csv --keep id --top 10
    """
