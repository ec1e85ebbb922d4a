"""dbn sample"""

import math
import re
from pathlib import Path
from typing import Any

import click
import pandas as pd

from dbn import TableRBM, load
from dbn.data.columns.encoding import find_column
from dbn.data.named.catalogue import catalogue
from dbn.data.named.loader import load_named
from dbn.io.atomic import check_destination, write_file
from dbn.pictures import as_png, filter_sheet, pixels_for, sheet, stretched
from dbn.study.execution.study import check_device
from dbn.study.report.rendering import inert
from dbn_cli.messages import tell

_MOST_PICTURES = 10_000


def sample(
    model_file: Path,
    n: int,
    given: tuple[str, ...],
    steps: int | None,
    out: Path | None,
    shape: str | None,
    filters: bool,
    seed: int,
    jobs: int | None,
    device: str,
) -> None:
    suffix = out.suffix.lower() if out else ".csv"
    if suffix not in (".csv", ".png") or (suffix == ".csv" and (filters or shape)):
        raise click.UsageError("--out names a .csv or a .png; --shape and --filters need a .png.")
    if suffix == ".png" and n > _MOST_PICTURES:
        raise click.UsageError(f"A sheet holds {_MOST_PICTURES:,} images at most.")

    if out:
        check_destination(out)
        if out.exists():
            raise click.UsageError(f"{out} exists. Remove it, or choose another --out.")

    check_device(device)
    model, values = load(model_file), _pairs(given)
    estimator: Any = getattr(model, "estimator_", model)
    estimator.set_params(device=device, n_threads=jobs)
    drawing: dict[str, Any] = {"random_state": seed}
    if isinstance(model, TableRBM):
        if steps or suffix == ".png":
            raise click.UsageError("A model from --joint takes no --steps, and draws no images.")
        drawing["given"] = _with_points(model, values)
    elif not hasattr(model, "sample"):
        raise click.UsageError(f"{model_file} only fills gaps. Draw from a TableRBM.")
    else:
        drawing |= _for_a_stack(model, values)
    if steps:
        drawing["n_steps"] = steps
    if suffix == ".png":
        content = _sheet(estimator, n, shape, filters, drawing)
    else:
        content = _csv(model.sample(n, **drawing)).encode()
        if _is_for_prediction(model):
            tell(
                "Warning: this model was trained to predict, and its rows can be unrealistic. For "
                "rows like the data, use dbn fit --joint, or for columns of codes --recipe "
                "generative --visible-units categorical."
            )
    if not out:
        click.echo(content.decode(), nl=False)
        return
    write_file(out, content)
    tell(f"Wrote {out}.")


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


def _with_points(model: TableRBM, values: dict[str, str]) -> dict[str, str]:
    """A comma is a decimal mark, unless it may separate thousands."""
    names = [str(field.name) for field in model.fields_ if not field.categories]
    return {
        name: re.sub(r"^([-+]?\d+),(?!\d{3}$)(\d+)$", r"\1.\2", value)
        if find_column(name, names)
        else value
        for name, value in values.items()
    }


def _for_a_stack(model: Any, values: dict[str, str]) -> dict[str, Any]:
    """Only the class can be given."""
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


def _csv(rows: Any) -> str:
    table = pd.DataFrame(rows).map(lambda cell: inert(cell) if isinstance(cell, str) else cell)
    header = [inert(name) if isinstance(name, str) else f"x{name + 1}" for name in table.columns]
    return table.to_csv(index=False, header=header, float_format="%.12g", lineterminator="\n")


def _sheet(model: Any, n: int, shape: str | None, filters: bool, drawing: dict[str, Any]) -> bytes:

    pixels, layers = _pixels(model.n_features_in_, shape), getattr(model, "rbms_", [model])
    if filters and not layers:
        raise click.UsageError("This model has no pretrained layer, and so no filters.")
    if filters:
        shown = layers[0].components_[:n]
        picture = filter_sheet(shown, pixels, math.ceil(math.sqrt(len(shown))))
    else:
        levels = stretched(model.sample(n, means=True, **drawing))
        picture = sheet(levels, pixels, math.ceil(math.sqrt(n)))
    return as_png(picture)


def _pixels(n_features: int, shape: str | None) -> Any:

    if shape is None:
        return pixels_for(n_features, None)
    if sides := re.fullmatch(r"\s*([0-9]+)\s*[xX×,]\s*([0-9]+)\s*", shape):
        return pixels_for(n_features, (int(sides[1]), int(sides[2])))
    entry = catalogue().get(shape.strip().lower())
    if not (entry and entry.image and entry.features == n_features):
        raise click.UsageError(
            f"--shape {shape} is neither a size such as 28x28, nor a data set of images with "
            f"{n_features} features."
        )
    if entry.drop_constant:
        return load_named(entry.name).pixels
    return pixels_for(n_features, (entry.image[0], entry.image[1]))
