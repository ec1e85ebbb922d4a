"""dbn sample"""

import click

from dbn_cli import options
from dbn_cli.file_options import MODEL_FILE, NEW_FILE
from dbn_cli.lazy import runs_in


@click.command()
@click.argument("model_file", metavar="MODEL", type=MODEL_FILE)
@click.option("-n", "--rows", "n", type=click.IntRange(1), default=100, help="100 by default.")
@click.option(
    "--given",
    multiple=True,
    metavar="COLUMN=VALUE",
    help="A value that every row shall have, or a class under the recipe generative. Repeat it.",
)
@options.count("--steps", 1, "Gibbs steps for each row: 1,000, or 10 for a stack on measurements.")
@click.option(
    "--out",
    type=NEW_FILE,
    help="A .png for a sheet of images, or a .csv. Without it, rows are printed.",
)
@click.option("--shape", metavar="HxW|NAME", help="Of an image, or a data set's; else square.")
@click.option("--filters", is_flag=True, help="Draw the first layer's weights instead.")
@options.seed_and_machine
@runs_in("sample")
def sample() -> None:
    """Draw new rows from the RBMs in MODEL.

    \b
    dbn sample model.dbn -n 20
    dbn sample table.dbn -n 100 --given sex=FEMALE
    dbn sample digits.dbn --out sheet.png --shape 8x8
    """
