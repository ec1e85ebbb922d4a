"""The map of an autoencoder's codes, and its reconstructions beside their originals."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_consistent_length

from dbn.data.layouts import Layout
from dbn.pictures import image_sheet, label_features, literal, sheet_figure

_MOST_POINTS, _MOST_CLASSES = 20_000, 20
_GREY = "#bbbbbb"


def map_figure(codes: NDArray[Any], y: Any = None) -> Any:
    """A single code is drawn against the rows' order."""
    from matplotlib import dates
    from matplotlib.figure import Figure

    figure = Figure((7, 5.6), layout="constrained")
    # At random, so that the last class of a sorted table does not cover the others.
    shown = np.random.default_rng(0).permutation(len(codes))[:_MOST_POINTS]
    title = f"{len(codes):,} rows" + f", of which {len(shown):,} show" * (len(shown) < len(codes))
    title += f", at the first 2 of {codes.shape[1]} codes" * (codes.shape[1] > 2)
    names = ("code 1", "code 2") if codes.shape[1] > 1 else ("row", "code")
    axes = figure.add_subplot(title=title, xlabel=names[0], ylabel=names[1])
    across, up = codes[shown, :2].T if codes.shape[1] > 1 else (shown + 1, codes[shown, 0])
    look: Any = {"x": across, "y": up, "s": np.clip(20_000 / len(shown), 3, 30), "linewidths": 0}
    if y is None:
        axes.scatter(**look)
        return figure
    check_consistent_length(codes, y)
    values = pd.Series(np.ravel(np.asarray(y, object))).infer_objects()
    name = literal(getattr(y, "name", None) or "")
    if (are_dates := values.dtype.kind == "M") or (
        values.dtype.kind in "iuf" and values.nunique() > _MOST_CLASSES
    ):
        numbers = (dates.date2num(values) if are_dates else values.to_numpy(float))[shown]
        low, high = np.nanquantile(numbers, [0.01, 0.99])  # a wild value would leave one colour
        dots = axes.scatter(c=numbers, vmin=low, vmax=high, plotnonfinite=True, **look)
        dots.set_cmap(dots.get_cmap().with_extremes(bad=_GREY))
        bar = figure.colorbar(dots, label=name)
        if are_dates:
            bar.locator = dates.AutoDateLocator()
            bar.formatter = dates.ConciseDateFormatter(bar.locator)
    else:
        colours, legend = _colours(values)
        axes.scatter(c=colours[shown], **look)
        figure.legend(legend.values(), legend, loc="outside right upper", title=name, frameon=False)
    return figure


def _colours(classes: pd.Series) -> tuple[NDArray[np.str_], dict[str, Any]]:
    """The commonest classes get a colour, and all other rows grey."""
    from matplotlib import colormaps, colors
    from matplotlib.lines import Line2D

    common = classes.value_counts().index[:_MOST_CLASSES]
    common = sorted(common, key=None if classes.dtype.kind in "biuf" else str)
    palette = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])
    hexes = np.array([*map(colors.to_hex, palette[: len(common)]), _GREY])
    places = pd.Index(common, dtype=object).get_indexer(classes)
    names = [literal(f"{c:.15g}" if isinstance(c, float) else c) for c in common]
    names += ["other or none"] * bool((places < 0).any())
    dots = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in hexes]
    return hexes[places], dict(zip(names, dots, strict=False))


def pairs_figure(
    both: NDArray[Any], layout: Layout | None, names: Sequence[str], titles: Any
) -> Any:
    """`both` is (2, rows, features). Without a layout, each row is a curve along its features."""
    from matplotlib.figure import Figure

    if layout:
        rows, rebuilt = map(layout.images, both)
        levels = (np.vstack([rows, rebuilt]) - rows.min()) / (np.ptp(rows) or 1)
        return sheet_figure(image_sheet(levels, len(rows)), "Rows, above their reconstructions")
    across = min(2, both.shape[1])
    down = math.ceil(both.shape[1] / across)
    figure = Figure((9, 1.8 + 1.1 * down), layout="constrained")
    grid = figure.subplots(down, across, sharex=True, squeeze=False)
    marker = "." if both.shape[2] <= 60 else None
    titles = titles or [f"row {number}" for number in range(both.shape[1])]
    for axes, title, row, rebuilt in zip(grid.flat, titles, *both, strict=False):
        axes.set_title(title, loc="left", fontsize=7, pad=2)
        axes.plot(row, color="black", linewidth=0.8, marker=marker)
        axes.plot(rebuilt, color="#d55e00", linewidth=1.2, marker=marker)
    for axes in grid[-1]:
        label_features(axes, names)
    figure.supylabel("standardised value", fontsize="medium")
    figure.legend(grid[0, 0].lines, ["row", "reconstruction"], loc="outside upper center", ncols=2)
    return figure
