"""dbn reconstruct and dbn units, and what transform and score do with codes.

The library is imported only once a command runs, so that --help is quick.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import file_options, options
from .applying import after_kept, apply_to_pieces, encoded_rows, model_of_a_file, pieces_of
from .messages import tell

if TYPE_CHECKING:
    import pandas as pd

    from dbn.data.columns.new_rows import NewRows
    from dbn.stack.table_model import TableModel

_shape = click.option(
    "--shape", metavar="HxW|NAME", help="Of an image, or a data set's; else the model's own."
)
_NOTABLE, _MOST_NAMED = 0.15, 3  # the share of a row's error that names a column, and how many


@click.command()
@file_options.keep
@file_options.model_and_rows_or_figure
@_shape
@options.machine
def reconstruct(shape: str | None, **arguments: Any) -> None:
    """Print what an autoencoder makes of each row of FILE, or draw the first twelve.

    \b
    dbn reconstruct coder.dbn new.csv --keep id --out rebuilt.csv
    dbn reconstruct coder.dbn digits.csv --out pairs.png
    """
    from dbn.data.columns.cells import find_column
    from dbn.stack.series_model import SeriesModel
    from dbn.stack.table_model import is_autoencoder

    if not is_autoencoder(model := model_of_a_file(**arguments)):
        raise click.UsageError("That is no autoencoder. Make one with dbn fit --autoencoder.")
    if is_figure(arguments):
        rows, places = encoded_rows(model, arguments, 12)
        _save(model.estimator_._pairs_figure(rows, shape, model.feature_names(), places), arguments)
    elif shape or isinstance(model, SeriesModel):
        what = "--shape is for" if shape else "Windows are reconstructed in"
        raise click.UsageError(f"{what} a figure, as with --out pairs.png.")
    else:

        def rebuilt(encoded: Any, truth: Any) -> "pd.DataFrame":
            rows, kept = (
                model.estimator_._reconstructed(encoded, model.encoding_),
                arguments["keep"] or [],
            )
            return rows.rename(
                columns=lambda n: f"{n}_reconstructed" if find_column(n, kept) else n
            )

        apply_to_pieces(model, rebuilt, float_format="%.7g", looks_like_data=True, **arguments)


@click.command()
@click.argument("model_file", metavar="MODEL", type=file_options.MODEL_FILE)
@click.argument("file", type=file_options.DATA_FILE)
@click.option("--out", type=file_options.NEW_FILE, required=True, help="A .png, .pdf or .svg.")
@file_options.overwrite
@options.count("--layer", 1, "From 1, for the lowest; by default the top one, or the code.")
@_shape
@file_options.file_reading
@options.machine
def units(layer: int | None, shape: str | None, **arguments: Any) -> None:
    """Draw what the units of a hidden layer respond to, by the rows of FILE that excite them most.

    \b
    dbn units model.dbn digits.csv --layer 2 --out units.png
    """
    from dbn.stack.responses import MOST_ROWS, units_figure

    if not is_figure(arguments):
        raise click.UsageError("--out names a .png, a .pdf or an .svg.")
    rows, _ = encoded_rows(model := model_of_a_file(**arguments), arguments, MOST_ROWS)
    _save(units_figure(model.estimator_, rows, layer, shape, model.feature_names()), arguments)


COMMANDS = (reconstruct, units)


def is_figure(arguments: Mapping[str, Any]) -> bool:
    """If so, it is checked that it may be written."""
    from .row_output import FIGURES, Destination

    if not ((out := arguments["out"]) and out.suffix.lower() in FIGURES):
        return False
    if arguments.get("keep"):
        raise click.UsageError("A figure keeps no columns. Leave out --keep.")
    Destination.of(arguments, looks_like_data=True, suffixes=FIGURES)
    return True


def draw_map(model: "TableModel", colour: str | None, arguments: Mapping[str, Any]) -> None:
    import numpy as np
    import pandas as pd

    from dbn.stack.autoencoding.figures import map_figure
    from dbn.stack.table_model import is_autoencoder

    if not is_autoencoder(model):
        raise click.UsageError("A map is of codes. Make them with dbn fit --autoencoder.")
    codes, colours = [], []
    for rows, which, encoded in pieces_of(model, arguments):
        codes.append(model.estimator_.transform(encoded))
        if (values := rows.colours(colour, model.encoding_.missing)) is not None:
            colours.append(values.iloc[which])
    if colours and colours[0].name in model.encoding_.names:
        tell(f"{colours[0].name!r} is a feature, so it has shaped the map. --target leaves it out.")
    _save(map_figure(np.vstack(codes), pd.concat(colours) if colours else None), arguments)


def rank_errors(model: "TableModel", top: int | None, arguments: Mapping[str, Any]) -> None:
    """Each row's error, and the columns that have most of it."""
    import numpy as np
    import pandas as pd

    from dbn.backends.rows import Rows

    from .row_output import Destination

    destination, parts = Destination.of(arguments), []
    owners, names = pd.factorize(model.owners())
    for rows, which, encoded in pieces_of(model, arguments):
        for chunk in (features := Rows(encoded)).chunks():
            cells = model.estimator_._cell_errors(features.unscaled(chunk))
            errors = pd.DataFrame(cells.T).groupby(owners).sum().to_numpy().T
            order, totals = np.argsort(-errors, axis=1)[:, :_MOST_NAMED], errors.sum(axis=1)
            is_named = np.take_along_axis(errors, order, 1) > _NOTABLE * totals[:, None]
            found = {
                str(rows.features.index.name): rows.features.index[which[chunk]],
                "error": totals,
                "rank": 0,
                "worst_columns": [
                    "; ".join(n[i]) for n, i in zip(names[order], is_named, strict=True)
                ],
            }
            parts.append(
                after_kept(
                    rows,
                    [*_keys(model, rows), *(arguments["keep"] or ())],
                    pd.DataFrame(found),
                    which[chunk],
                )
            )
    output = pd.concat(parts, ignore_index=True)
    output = output.drop(columns=["worst_columns"] * (len(names) == 1))
    output["rank"] = (errors := output["error"]).rank(method="first", ascending=False).astype(int)
    with destination.writing(float_format="%.6g") as write:
        write(output.nsmallest(top, "rank") if top else output)
    tell(f"The mean error is {errors.mean():.4g}, and the median {errors.median():.4g}.")


def _keys(model: "TableModel", rows: "NewRows") -> list[str]:
    """The columns that place a log's rows or name a folder's images, if the file has them."""
    from dbn.data.columns.cells import find_column

    if not (recipe := getattr(model, "recipe_", None)):
        return ["file"] * ("file" in rows.raw.ignored)
    names = recipe.group, recipe.clock.column and recipe.clock.column.name, recipe.clock.time_of_day
    return [name for name in names if name and find_column(name, list(rows.sources))]


def _save(figure: Any, arguments: Mapping[str, Any]) -> None:
    import io
    import warnings

    from dbn.io.atomic import write_file

    out: Path = arguments["out"]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(content := io.BytesIO(), format=out.suffix.lower()[1:], dpi=150)
    write_file(out, content.getvalue())
    tell(f"Wrote {out}.")
