"""dbn sample"""

import math
import re
from pathlib import Path
from typing import Any

import click
import pandas as pd

from dbn import load
from dbn.data.named.catalogue import catalogue
from dbn.data.named.loader import load_named
from dbn.pictures import as_png, filter_sheet, pixels_for, sheet, stretched
from dbn.storage.atomic import check_destination, write_file
from dbn.study.report.rendering import inert

from .messages import tell

_MOST_PICTURES = 10_000


def sample(
    model_file: Path,
    n: int,
    steps: int | None,
    out: Path | None,
    shape: str | None,
    filters: bool,
    seed: int,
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

    model, drawing = load(model_file), {"random_state": seed}
    if steps:
        drawing["n_steps"] = steps
    if suffix == ".png":
        content = _sheet(getattr(model, "estimator_", model), n, shape, filters, drawing)
    else:
        content = _csv(model.sample(n, **drawing)).encode()
    if not out:
        click.echo(content.decode(), nl=False)
        return
    write_file(out, content)
    tell(f"Wrote {out}.")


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
