"""dbn run, sweep, reproduce, diagnose, report and datasets"""

from pathlib import Path

import click

from dbn.config.rules import parse_layers
from dbn_cli import file_options, options
from dbn_cli.lazy import runs_in
from dbn_cli.options import Parsed
from dbn_cli.setting_flags import TrainingCommand, setting_flags

_TABLES = [str(number) for number in range(1, 8)]


def _parse_table(text: str) -> tuple[int, ...]:
    if text.lower() not in (*_TABLES, "all"):
        raise ValueError(f"The paper has no table {text!r}. Give a number from 1 to 7, or all.")
    return tuple(map(int, _TABLES)) if text.lower() == "all" else (int(text),)


_grid_options = options.bundle(
    click.option(
        "--pretrain-layers",
        type=Parsed("counts", options.parse_pretrained, many=True),
        help="Pretrain this many layers in codes with U or L. all,0 compares with none.",
    ),
    options.count("--repeats", 1, "Runs per cell.", default=1),
    options.execution,
    file_options.file_columns,
    options.group,
    options.metric,
    options.dry_run,
)

_layout = options.bundle(
    click.option(
        "--columns",
        metavar="SETTING",
        help="The swept setting that gives the columns. The others give groups of rows.",
    ),
    click.option("--compare/--no-compare", help="Compare each column with the first, by seed."),
)


@click.command(cls=TrainingCommand)
@click.argument("dataset")
@options.splits
@options.layers
@_grid_options
@setting_flags()
@runs_in("study")
def run() -> None:
    """Train one network on DATASET, a name or a file, under each split code.

    \b
    dbn run penbased --split S25-U75-T25,S25-T25 --layers 60-45-30 --repeats 5
    dbn run penbased --split S25-U75 --folds 10 --baselines logistic,forest
    """


@click.command(cls=TrainingCommand)
@click.argument("dataset")
@options.splits
@click.option(
    "--layers", type=Parsed("networks", parse_layers, many=True), help="As in 60,60-45,60-45-30."
)
@click.option(
    "--depth",
    type=Parsed("depths", options.parse_depths, many=True),
    help="Numbers of hidden layers, as in 1-6 or 1,2,4.",
)
@options.count("--width", 1, "Units in each layer of a depth sweep; 100 by default.")
@_layout
@_grid_options
@setting_flags(many=True)
@runs_in("study")
def sweep() -> None:
    """Compare networks, or values of any settings, on DATASET.

    Give a setting a list, and a switch yes,no. The first such list gives the columns.

    \b
    dbn sweep penbased --split S08-U75-T25 --alpha 0.05,0.1,0.2 --depth 1-3 --width 60
    dbn sweep penbased --momentum 0,0.5,0.9 --centred no,yes --repeats 5 --compare
    dbn sweep --config study.toml
    """


@click.command(cls=TrainingCommand)
@click.argument("tables", nargs=-1, required=True, type=Parsed("table", _parse_table, many=True))
@options.count("--repeats", 1, "Runs per cell.", default=5)
@options.dry_run
@options.execution
@setting_flags(without=["learning_rate"])
@runs_in("study")
def reproduce() -> None:
    """Rerun TABLES (1 to 7, or all) of Rusiecki & Kordos (2015), beside the published figures.

    The recipe is paper by default.

    \b
    dbn reproduce all --dry-run
    dbn reproduce 2 --out results/
    """


@click.command(cls=TrainingCommand, short_help="Measure residuals, movement and stability.")
@click.argument("dataset")
@click.option(
    "--labels",
    type=Parsed("counts", options.parse_count, many=True),
    default="50,200,800",
    show_default=True,
    help="Numbers of labelled rows.",
)
@click.option("--split", default="U75-T25", show_default=True, help="The U and T rows.")
@options.layers
@options.count("--repeats", 1, "Runs per cell.", default=1)
@options.grid
@file_options.file_columns
@setting_flags(without=["self_training"])
@runs_in("study")
def diagnose() -> None:
    """Measure what the theory of Yao et al. (2021) rests on, with and without pretraining.

    It shows reconstruction residuals, how far the layers move, the Tikhonov matrix's spectrum and
    stability, against the number of labels. With --out it also draws them. --output-penalty is
    0.001 by default.

    \b
    dbn diagnose penbased --layers 100-50 --repeats 3 --out diagnosis/
    """


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.metric
@_layout
@options.output_format
@runs_in("study")
def report() -> None:
    """Print the tables in FOLDER, and write report.html and figures/ there.

    Grids that differ only in settings become one table.
    """


@click.command()
@options.output_format
@runs_in("datasets")
def datasets() -> None:
    """List the named data sets, with their credits."""
