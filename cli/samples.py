"""dbn sample

The library is imported only once the command runs, so that --help is quick.
"""

import math
import re
import warnings
from typing import Any

import click

from dbn.errors import ResultWarning

from . import options
from .file_options import DATA_FILE, MODEL_FILE, NEW_FILE, file_reading, overwrite
from .messages import tell

_MOST_PICTURES = 10_000
_ROWS, _PLOTTED_ROWS = 100, 2000


@click.command()
@click.argument("model_file", metavar="MODEL", type=MODEL_FILE)
@click.option("-n", "--rows", "n", type=click.IntRange(1), help="100 by default.")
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
    help="A .csv, a .parquet, or a .png for images or --beside. Without it, rows are printed.",
)
@overwrite
@click.option("--beside", "file", type=DATA_FILE, help="Plot each column beside this real table's.")
@file_reading
@click.option("--shape", metavar="HxW|NAME", help="Of an image, or a data set's; else square.")
@click.option("--filters", is_flag=True, help="Draw the first layer's weights instead.")
@options.seed_and_machine
def sample(
    n: int | None,
    given: tuple[str, ...],
    steps: int | None,
    shape: str | None,
    filters: bool,
    seed: int,
    **arguments: Any,
) -> None:
    """Draw new rows from the RBMs in MODEL.

    \b
    dbn sample model.dbn -n 20
    dbn sample table.dbn -n 100 --given sex=FEMALE
    dbn sample table.dbn --beside table.csv --out columns.png
    dbn sample digits.dbn --out sheet.png --shape 8x8
    """
    import pandas as pd

    from dbn import TableRBM, load
    from dbn.io.atomic import write_file
    from dbn.study.execution.study import check_device

    from .row_output import PARQUET, Destination

    suffix = out.suffix.lower() if (out := arguments["out"]) else ".csv"
    if suffix not in (".csv", ".png", *PARQUET) or (suffix != ".png" and (filters or shape)):
        raise click.UsageError(
            "--out names a .csv, a .parquet or a .png; --shape and --filters need a .png."
        )
    if (file := arguments.pop("file")) and (suffix != ".png" or filters or shape):
        raise click.UsageError("--beside draws columns, and needs an --out such as columns.png.")
    n = n or (_PLOTTED_ROWS if file else _ROWS)
    if suffix == ".png" and not file and n > _MOST_PICTURES:
        raise click.UsageError(f"A sheet holds {_MOST_PICTURES:,} images at most.")
    destination = Destination.of(arguments, looks_like_data=True, suffixes=(suffix,))
    check_device(arguments["device"])
    model, values = load(model_file := arguments["model_file"]), _pairs(given)
    estimator: Any = getattr(model, "estimator_", model)
    estimator.set_params(device=arguments["device"], n_threads=arguments["jobs"])
    drawing: dict[str, Any] = {"random_state": seed}
    if isinstance(model, TableRBM):
        if steps or (suffix == ".png" and not file):
            raise click.UsageError(
                "A model from --joint takes no --steps, and draws no images. For a plot of its "
                "columns, pass --beside FILE."
            )
        drawing["given"] = _with_points(model, values)
    elif file:
        raise click.UsageError("--beside needs a model from dbn fit --joint.")
    elif not hasattr(model, "sample"):
        raise click.UsageError(f"{model_file} only fills missing values. Draw from a TableRBM.")
    else:
        drawing |= _for_a_stack(model, values)
    if steps:
        drawing["n_steps"] = steps
    if suffix == ".png":
        if file:
            write_file(out, _columns(model, model.sample(n, **drawing), file, arguments))
        else:
            write_file(out, _sheet(estimator, n, shape, filters, drawing))
        tell(f"Wrote {out}.")
        return
    rows = pd.DataFrame(model.sample(n, **drawing))
    with destination.writing(
        float_format="%.15g" if isinstance(model, TableRBM) else "%.12g"
    ) as write:
        write(rows.rename(columns=lambda name: name if isinstance(name, str) else f"x{name + 1}"))
    if _is_for_prediction(model):
        warnings.warn(
            "This model was trained to predict, and its rows can be unrealistic. For rows like the "
            "data, use dbn fit --joint, or for columns of codes --recipe generative "
            "--visible-units categorical.",
            ResultWarning,
            stacklevel=1,
        )


def _pairs(given: tuple[str, ...]) -> dict[str, str]:
    pairs = [part.partition("=") for text in given for part in re.split(",(?=[^,=]+=)", text)]
    for name, sign, value in pairs:
        if not (name.strip() and sign and value.strip()):
            raise click.UsageError(
                f"--given takes COLUMN=VALUE, and {name + sign + value!r} is none."
            )
    values = {name.strip(): value.strip() for name, _, value in pairs}
    if len(values) < len(pairs):
        raise click.UsageError("--given names a column twice. Give each one value.")
    return values


def _with_points(model: Any, values: dict[str, str]) -> dict[str, str]:
    """A comma is a decimal mark, unless it may separate thousands."""
    from dbn.data.columns.cells import find_column
    from dbn.data.columns.kinds import NumberColumn

    names = [str(c.name) for c in model.schema_.columns if isinstance(c, NumberColumn)]
    return {
        name: re.sub(r"^([-+]?\d+),(?!\d{3}$)(\d+)$", r"\1.\2", value)
        if find_column(name, names)
        else value
        for name, value in values.items()
    }


def _for_a_stack(model: Any, values: dict[str, str]) -> dict[str, Any]:
    """Only the class can be given."""
    from dbn.data.columns.cells import find_column

    if not values:
        return {}
    stack, target = getattr(model, "estimator_", model), getattr(model, "target", "label")
    if not (hasattr(stack, "label_rbm_") and all(find_column(n, [target]) for n in values)):
        raise click.UsageError(
            "--given needs a model from dbn fit --joint, or from --recipe generative for the class "
            "alone."
        )
    value, classes = values.popitem()[1], stack.label_rbm_.classes_.tolist()
    by_spelling = {f"{c:g}" if isinstance(c, float) else str(c).casefold(): c for c in classes}
    return {"label": by_spelling.get(value.casefold(), value)}


def _is_for_prediction(model: Any) -> bool:
    stack = getattr(model, "estimator_", model)
    is_generative = getattr(stack, "recipe", None) == "generative"
    if not (hasattr(stack, "coefs_") and is_generative):
        return hasattr(stack, "coefs_")
    # Bernoulli units give only the two ends of a range that was stretched to fit them.
    is_stretched = stack.visible_units_ == "bernoulli" and stack.scaling_ is not None
    return is_stretched or stack.visible_units_ == "gaussian"


def _columns(model: Any, samples: Any, file: Any, arguments: dict[str, Any]) -> bytes:
    from dbn.data.columns.new_rows import RowReader
    from dbn.data.opening import read_options
    from dbn.study.report.sampled_columns import MOST_PANELS, columns_png

    reader = RowReader(model.schema_, list(map(str, model.columns_)))
    if samples.shape[1] > MOST_PANELS:
        tell(f"The plot has the first {MOST_PANELS} of {samples.shape[1]:,} columns.")
    return columns_png(model.schema_, reader.whole(file, read_options(arguments)).features, samples)


def _sheet(model: Any, n: int, shape: str | None, filters: bool, drawing: dict[str, Any]) -> bytes:
    from dbn.data.layouts import Layout
    from dbn.pictures import as_png, filter_sheet, pixels_for, sheet, stretched

    if below := getattr(model, "convolutions", None):
        if not filters:
            model.sample(1)  # which says why not
        return as_png(below[0].sheet(n, math.ceil(math.sqrt(min(n, below[0].geometry.n_filters)))))
    n_features, layers = model.n_features_in_, getattr(model, "rbms_", [model])
    pixels = Layout.of(shape, n_features).pixels if shape else pixels_for(n_features, None)
    if pixels.sum() != n_features:
        raise click.UsageError("A sheet is of grey images. Give --shape a height and a width.")
    if filters and not layers:
        raise click.UsageError("This model has no pretrained layer, and so no filters.")
    if filters:
        shown = layers[0].components_[:n]
        picture = filter_sheet(shown, pixels, math.ceil(math.sqrt(len(shown))))
    else:
        levels = stretched(model.sample(n, means=True, **drawing))
        picture = sheet(levels, pixels, math.ceil(math.sqrt(n)))
    return as_png(picture)
