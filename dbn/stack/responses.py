"""What the units of a layer respond to: the rows, or parts of images, that excite them most."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbn.backends.rows import Floats, Rows
from dbn.convolution.layer import Convolution
from dbn.data.layouts import Layout
from dbn.errors import InputError
from dbn.pictures import image_sheet, label_features, sheet_figure, stretched
from dbn.ranges import inverse
from dbn.units import LINEAR

from .greedy import through
from .image_arrays import layout_for

MOST_ROWS = 2000

_UNITS, _EXAMPLES, _FEATURES = 20, 6, 40  # that a figure shows
_TOP_SHARE, _FEWEST_TOP = 0.02, 10  # of the rows, whose mean stands for a unit
_ROWS_AT_ONCE = 50


def units_figure(model: Any, X: Any, layer: int | None, image_shape: Any, names: list[str]) -> Any:
    """`X` has encoded rows, whose features have these `names`."""
    fixed, dense = model.convolutions, model._hidden_dense()
    depth = len(fixed) + len(dense)
    if (layer := depth if layer is None else layer) not in range(1, depth + 1):
        raise InputError(f"There is no hidden layer {layer!r}. This model has {depth}.")
    rows = Rows(X).unscaled(np.sort(np.random.default_rng(0).permutation(X.shape[0])[:MOST_ROWS]))
    if layer <= len(fixed):
        return _convolution_figure(rows, fixed[:layer])
    *below, top = dense[: layer - len(fixed)]
    fields = model._backend().forward([*below, top._replace(units=LINEAR)], model._scaled(rows))
    return _dense_figure(rows, fields, layout_for(model, image_shape, X.shape[1]), names, layer)


def _dense_figure(
    rows: NDArray[Any], fields: Floats, layout: Layout | None, names: Sequence[str], layer: int
) -> Any:
    """The `fields` tell rows apart even where a unit saturates."""
    units, tops = _strongest(fields)
    if layout:
        return _sheet(layout.images(rows[tops.ravel()]), tops.shape, layer)
    from matplotlib.figure import Figure

    rows = rows.astype(float)
    means = (rows[tops].mean(axis=1) - rows.mean(axis=0)) * inverse(rows.std(axis=0))
    is_cut = len(set(names)) > _FEATURES
    shown = np.sort(np.argsort(-np.abs(means).max(axis=0))[: _FEATURES if is_cut else None])
    title = f"Layer {layer}: the mean of the {tops.shape[1]} rows that excite each unit most"
    figure = Figure((8, 2.4 + 0.17 * max(len(units), 8)), layout="constrained")
    axes, end = figure.add_subplot(title=title, ylabel="unit"), min(np.abs(means).max(), 3) or 1
    cells = axes.imshow(means[:, shown], "RdBu_r", vmin=-end, vmax=end, aspect="auto")
    axes.set_yticks(range(len(units)), map(str, units + 1), fontsize=8)
    label_features(axes, [names[feature] for feature in shown])
    figure.colorbar(cells, label="deviations from the mean")
    return figure


def _convolution_figure(rows: NDArray[Any], layers: Sequence[Convolution]) -> Any:
    """Of the last layer's filters. Each image gives the patch that a filter responds to most."""
    *below, top = layers
    peaks, places = [], []
    for piece in np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE)):
        maps = top.maps(through(below, piece.astype(np.float32)))
        maps = maps.reshape(len(piece), -1, top.geometry.n_filters)
        peaks.append(maps.max(axis=1))
        places.append(maps.argmax(axis=1))
    filters, tops = _strongest(np.vstack(peaks))
    corners = np.unravel_index(np.vstack(places)[tops, filters[:, None]].ravel(), top.geometry.maps)
    starts, size = np.column_stack(corners), np.array(top.geometry.kernel)
    for geometry in (layer.geometry for layer in reversed(below)):
        length, stride = np.transpose(geometry.pooling)
        starts, size = starts * stride, (size - 1) * stride + length + geometry.kernel - 1
    images = Layout.of(layers[0].geometry.inputs, rows.shape[1]).images(rows[tops.ravel()])
    pairs = zip(images, starts, strict=True)
    patches = [image[y : y + size[0], x : x + size[1]] for image, (y, x) in pairs]
    return _sheet(np.array(patches), tops.shape, len(layers))


def _strongest(responses: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The units that vary most, and for each its rows from the strongest response down."""
    units = np.sort(np.argsort(-responses.std(axis=0), kind="stable")[:_UNITS])
    n_top = max(math.ceil(_TOP_SHARE * len(responses)), min(_FEWEST_TOP, len(responses) // 4), 1)
    return units, np.argsort(-responses[:, units].T, kind="stable")[:, :n_top]


def _sheet(images: NDArray[Any], shape: tuple[int, ...], layer: int) -> Any:
    """A column for each unit. Signals are wide, so that half as many fit."""
    n_units = shape[0] if images.shape[1] > 1 else min(shape[0], _UNITS // 2)
    images = stretched(images).reshape(*shape, *images.shape[1:])[:n_units]
    means = np.array([stretched(mean) for mean in images.mean(axis=1)])
    tiles = np.vstack([means, *images.swapaxes(0, 1)[:_EXAMPLES]])
    title = (
        f"Layer {layer}, a unit in each column: the mean of the {shape[1]} inputs\n"
        "that excite it most, above the first of them"
    )
    return sheet_figure(image_sheet(tiles, n_units), title)
