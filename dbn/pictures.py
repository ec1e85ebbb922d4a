"""Rows of numbers as a sheet of small pictures."""

import io
import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .text import printable

_MOST_LABELS, _LONGEST_LABEL = 45, 28

Pixels = NDArray[np.bool_]  # where in the picture the features lie


def pixels_for(n_features: int, shape: tuple[int, int] | None) -> Pixels:
    height, width = shape or (math.isqrt(n_features),) * 2
    if height * width != n_features or height < 1:
        asked = f"{height}×{width}" if shape else "square"
        raise InputError(
            f"{n_features} features make no {asked} image. Give their true shape, as --shape or "
            "image_shape."
        )
    return np.ones((height, width), bool)


def sheet(
    levels: NDArray[Any], pixels: Pixels, across: int, background: float = 0
) -> NDArray[np.uint8]:
    """Each row, with values from 0 for black to 1 for white, as a tile with a white edge."""
    height, width = pixels.shape
    down = math.ceil(len(levels) / across)
    tiles = np.full((down * across, height + 1, width + 1), 255, np.uint8)
    pictures = np.full((len(levels), height, width), background, float)
    pictures[:, pixels] = levels
    tiles[: len(levels), :height, :width] = np.rint(255 * pictures.clip(0, 1))
    return np.block([list(row) for row in tiles.reshape(down, across, *tiles.shape[1:])])


def filter_sheet(components: NDArray[Any], pixels: Pixels, across: int) -> NDArray[np.uint8]:
    """Each unit is scaled to its own largest weight. Mid-grey is zero."""
    largest = np.abs(components).max(axis=1, keepdims=True)
    return sheet(0.5 + 0.5 * components / np.where(largest > 0, largest, 1), pixels, across, 0.5)


def kernel_sheet(kernels: NDArray[Any], across: int) -> NDArray[np.uint8]:
    """Of (height, width, channels, filters)."""
    kernels = np.moveaxis(kernels / np.abs(kernels).max(axis=(0, 1, 2)).clip(1e-20), 3, 0)
    return image_sheet(0.5 + kernels / 2, across)


def image_sheet(levels: NDArray[Any], across: int) -> NDArray[np.uint8]:
    """Of (images, height, width, channels): in colour, as curves, or channel beside channel."""
    n_images, height, _, n_channels = levels.shape
    if height == 1:
        planes = [_curves(2 * levels[:, 0].transpose(0, 2, 1) - 1)]
    elif n_channels == 3:
        planes = list(np.moveaxis(levels, 3, 0))
    else:
        planes = [levels.transpose(0, 1, 3, 2).reshape(n_images, height, -1)]
    pixels, across = np.ones(planes[0].shape[1:], bool), min(across, n_images)
    sheets = [sheet(plane.reshape(n_images, -1), pixels, across) for plane in planes]
    return np.dstack(sheets) if sheets[1:] else sheets[0]


def _curves(signals: NDArray[Any], height: int = 48, width: int = 96) -> NDArray[np.float64]:
    """A picture of each (channels, steps), whose values lie within ±1."""
    steps = np.linspace(0, width, signals.shape[2])
    edges = np.apply_along_axis(lambda y: np.interp(np.arange(width + 1), steps, y), 2, signals)
    edges, rows = (1 - 0.9 * edges[:, :, None]) * height / 2, np.arange(height)[:, None] + 0.5
    ends = edges[..., :-1], edges[..., 1:]
    distances = np.maximum(np.minimum(*ends) - rows, rows - np.maximum(*ends))
    return 0.92 * distances.min(axis=1).clip(0, 1)


def stretched(values: NDArray[Any]) -> NDArray[Any]:
    return (values - values.min()) / (np.ptp(values) or 1)


def filter_figure(components: NDArray[Any], shape: tuple[int, int] | None) -> Any:
    shown = components[:100]
    pixels, across = pixels_for(components.shape[1], shape), math.ceil(math.sqrt(len(shown)))
    return sheet_figure(
        filter_sheet(shown, pixels, across), f"The weights of {len(shown)} hidden units"
    )


def reconstruction_figure(
    rows: NDArray[Any], reconstructions: NDArray[Any], shape: tuple[int, int] | None
) -> Any:
    both = stretched(np.vstack([rows, reconstructions]))
    picture = sheet(both, pixels_for(rows.shape[1], shape), len(rows))
    return sheet_figure(picture, "Rows, above their reconstructions")


def as_png(picture: NDArray[np.uint8]) -> bytes:
    from matplotlib.image import imsave

    zoom, content = max(1, 800 // picture.shape[1]), io.BytesIO()
    picture = picture.repeat(zoom, axis=0).repeat(zoom, axis=1)
    imsave(content, picture, vmin=0, vmax=255, cmap="gray", format="png")
    return content.getvalue()


def sheet_figure(picture: NDArray[np.uint8], title: str) -> Any:
    from matplotlib.figure import Figure

    height = 0.5 + 0.2 * title.count("\n") + min(7 * len(picture) / picture.shape[1], 9)
    figure = Figure((7, height), layout="constrained")
    axes = figure.add_subplot(title=title)
    axes.imshow(picture, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
    axes.set_axis_off()
    return figure


def literal(name: Any) -> str:
    """A user's name, short, and such that matplotlib takes none of it for a formula."""
    text = printable(str(name))
    text = text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
    return text.replace("$", r"\$")


def label_features(axes: Any, names: Sequence[str]) -> None:
    """Along the x axis. Neighbours of one name, as a window's steps are, share a label."""
    runs = [(name, len(list(run))) for name, run in groupby(names)]
    ends = np.cumsum([length for _, length in runs])
    middles = [end - (length + 1) / 2 for end, (_, length) in zip(ends, runs, strict=True)]
    if runs[1:]:
        some = slice(None, None, math.ceil(len(runs) / _MOST_LABELS))
        labels = [literal(name) for name, _ in runs[some]]
        axes.set_xticks(middles[some], labels, rotation=90, fontsize=7)
    else:
        axes.set_xlabel(literal(names[0]))
