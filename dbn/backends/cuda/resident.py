"""Weights that are on the device already, and need not be uploaded again."""

import numpy as np
from torch import Tensor

from dbn.backends.interface import Layer

from .gpu import GPU
from .layout import joined, upload


class ResidentLayers:
    """The last layer of each depth and shape. Values are compared, since arrays can be edited."""

    def __init__(self, gpu: GPU) -> None:
        self._gpu = gpu
        self._known: dict[tuple[int, ...], tuple[Layer, Tensor]] = {}

    def matrix(self, depth: int, layer: Layer) -> Tensor:
        known = self._known.get((depth, *layer.weights.shape))
        if known and all(map(np.array_equal, known[0].arrays[::-1], layer.arrays[::-1])):
            return known[1]
        self.keep(depth, layer, matrix := upload(self._gpu, joined(layer)))
        return matrix

    def keep(self, depth: int, layer: Layer, matrix: Tensor) -> None:
        """Nothing may write to `matrix` any more."""
        copy = Layer(layer.weights.copy(), layer.bias.copy())
        self._known[depth, *layer.weights.shape] = copy, matrix
