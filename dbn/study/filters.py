"""Hidden units' weights as a sheet of small pictures."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ACROSS, _DOWN = 12, 4


def filter_sheet(components: NDArray[np.floating], pixels: Any) -> NDArray[np.uint8]:
    """The first units, each scaled to its own largest weight. Mid-grey is zero."""
    components = components[: _ACROSS * _DOWN]
    height, width = pixels.shape
    n_down = math.ceil(len(components) / _ACROSS)
    tiles = np.full((n_down * _ACROSS, height + 1, width + 1), 255, np.uint8)
    for tile, weights in zip(tiles, components, strict=False):
        picture = np.zeros(pixels.shape)
        picture[pixels] = weights / (np.abs(weights).max() or 1)
        tile[:height, :width] = np.rint(127.5 + 127.5 * picture)
    return np.block([list(row) for row in tiles.reshape(n_down, _ACROSS, *tiles.shape[1:])])
