"""dbn sample"""

import io
import math
import re
from pathlib import Path
from typing import Any

import click

from . import files, options

_MOST_PICTURES = 10_000


@click.command()
@click.argument("model_file", metavar="MODEL", type=files.FILE)
@click.option("-n", "--rows", "n", type=click.IntRange(1), default=100, help="100 by default.")
@options.count("--steps", 1, "Steps of Gibbs sampling for each row.", default=1000)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .png for a sheet of images, or a .csv. Without it, rows are printed.",
)
@click.option("--shape", metavar="HxW|NAME", help="Of an image, or a data set's; else square.")
@click.option("--filters", is_flag=True, help="Draw the first layer's weights instead.")
@options.count("--seed", 0, "The random seed.", default=0)
def sample(
    model_file: Path,
    n: int,
    steps: int,
    out: Path | None,
    shape: str | None,
    filters: bool,
    seed: int,
) -> None:
    """Draw new rows from the RBMs in MODEL.

    \b
    dbn sample model.dbn -n 20
    dbn sample digits.dbn --out sheet.png --shape 8x8
    """
    suffix = out.suffix.lower() if out else ".csv"
    if suffix not in (".csv", ".png") or (suffix == ".csv" and (filters or shape)):
        raise click.UsageError("--out names a .csv or a .png; --shape and --filters need a .png.")
    if suffix == ".png" and n > _MOST_PICTURES:
        raise click.UsageError(f"A sheet holds {_MOST_PICTURES:,} images at most.")

    from dbn.files import check_destination, write_file

    if out:
        check_destination(out)
        if out.exists():
            raise click.UsageError(f"{out} exists. Remove it, or choose another --out.")

    from dbn import load

    model, drawing = load(model_file), {"n_steps": steps, "random_state": seed}
    if suffix == ".png":
        content = _sheet(getattr(model, "estimator_", model), n, shape, filters, drawing)
    else:
        content = _csv(model.sample(n, **drawing)).encode()
    if not out:
        click.echo(content.decode(), nl=False)
        return
    write_file(out, content)
    files.tell([f"Wrote {out}."])


def _csv(rows: Any) -> str:
    import pandas as pd

    from dbn.study.rendering import inert

    table = pd.DataFrame(rows).map(lambda cell: inert(cell) if isinstance(cell, str) else cell)
    header = [inert(name) if isinstance(name, str) else f"x{name + 1}" for name in table.columns]
    return table.to_csv(index=False, header=header, float_format="%.12g", lineterminator="\n")


def _sheet(model: Any, n: int, shape: str | None, filters: bool, drawing: dict[str, Any]) -> bytes:
    from matplotlib.image import imsave

    from dbn.models.pictures import filter_sheet, sheet, stretched

    pixels, layers = _pixels(model.n_features_in_, shape), getattr(model, "rbms_", [model])
    if filters and not layers:
        raise click.UsageError("This model has no pretrained layer, and so no filters.")
    if filters:
        shown = layers[0].components_[:n]
        picture = filter_sheet(shown, pixels, math.ceil(math.sqrt(len(shown))))
    else:
        levels = stretched(model.sample(n, means=True, **drawing))
        picture = sheet(levels, pixels, math.ceil(math.sqrt(n)))
    zoom, content = max(1, 800 // picture.shape[1]), io.BytesIO()
    picture = picture.repeat(zoom, axis=0).repeat(zoom, axis=1)
    imsave(content, picture, vmin=0, vmax=255, cmap="gray", format="png")
    return content.getvalue()


def _pixels(n_features: int, shape: str | None) -> Any:
    from dbn.data.catalogue import catalogue
    from dbn.data.named import load_dataset
    from dbn.models.pictures import pixels_for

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
        return load_dataset(entry.name).pixels
    return pixels_for(n_features, (entry.image[0], entry.image[1]))
