"""Options about a user's file and its columns, shared between commands."""

from pathlib import Path
from typing import Any

import click

from .options import Parsed, bundle

DATA_FILE = click.Path(exists=True, allow_dash=True, path_type=Path)
MODEL_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)


def _flattened(ctx: click.Context, param: click.Parameter, lists: Any) -> list[str] | None:
    return [item for items in lists for item in items] or None


def _columns(name: str, help: str, items: str = "columns") -> Any:
    kind = Parsed(items, str, many=True)
    return click.option(name, type=kind, multiple=True, callback=_flattened, help=help)


file_reading = bundle(
    click.option(
        "--header/--no-header",
        "has_header",
        default=None,
        help="Whether a file's first row names its columns; found out by default.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="A file's decimal mark."),
    click.option("--sheet", metavar="NAME", help="A workbook's sheet; the fullest by default."),
    click.option("--encoding", metavar="NAME", help="Of a text file, as cp1252; UTF-8 by default."),
    click.option("--skip-lines", metavar="LINES", help="Lines that are no rows, as in 1 or 2-3."),
)

keep = _columns("--keep", "Columns to copy from FILE, such as an ID.")
overwrite = click.option(
    "--overwrite", is_flag=True, help="Let --out replace a file that is no earlier output."
)


def _model_and_rows(out: str) -> Any:
    return bundle(
        click.argument("model_file", metavar="MODEL", type=MODEL_FILE),
        click.argument("file", type=DATA_FILE),
        click.option("--out", type=NEW_FILE, help=f"{out} Without it, CSV is printed."),
        overwrite,
        file_reading,
    )


model_and_rows = _model_and_rows("A .csv or .parquet.")
model_and_rows_or_figure = _model_and_rows("A .csv or .parquet, or a .png, .pdf or .svg.")

file_columns = bundle(
    click.option(
        "--target",
        metavar="COLUMN",
        help="By name or position from 1; else the last. One-hot columns are a range, as in 3-5.",
    ),
    _columns("--drop", "Columns to leave out."),
    _columns("--categorical", "Columns whose numbers or dates are categories."),
    _columns("--missing", "What stands for a missing value in any column, as -99,-98.", "codes"),
    click.option(
        "--shape",
        metavar="HxW",
        help="The features are images, as 28x28 or 3x32x32, or signals, as 1024.",
    ),
    click.option(
        "--regression/--classification",
        "is_regression",
        default=None,
        help="Whether the target is a quantity or a class; found out by default.",
    ),
    file_reading,
)
