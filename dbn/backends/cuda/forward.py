"""The forward pass on the device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dbn.backends.interface import Layer
from dbn.backends.rows import Floats, Rows

from . import kernels
from .gpu import GPU
from .layout import check_room, download, padded, upload_rows
from .resident import ResidentLayers

BLOCK_ROWS = 16_384  # enough to fill a GPU; it bounds the memory for activations


def forward(gpu: GPU, resident: ResidentLayers, layers: Sequence[Layer], rows: Rows) -> Floats:
    sizes = [len(layer.bias) for layer in layers]
    n_block_values = min(len(rows), BLOCK_ROWS) * sum(map(padded, [rows.width, *sizes]))
    check_room(gpu, n_block_values, sum(layer.weights.size for layer in layers))
    result = np.empty((len(rows), sizes[-1]), np.float32)
    with gpu.own_stream():
        matrices = [resident.matrix(depth, layer) for depth, layer in enumerate(layers)]
        for start in range(0, len(rows), BLOCK_ROWS):
            block = np.arange(start, min(start + BLOCK_ROWS, len(rows)))
            inputs = upload_rows(gpu, rows.select(block))
            outputs = propagate(gpu, matrices, layers, inputs)[-1]
            result[block] = download(outputs[:, : sizes[-1]])
    return result


def propagate(
    gpu: GPU, matrices: Sequence[Tensor], layers: Sequence[Layer], inputs: Tensor
) -> list[Tensor]:
    """The inputs, and then every layer's outputs. `layers` gives the sizes and the units."""
    values = [inputs]
    for matrix, layer in zip(matrices, layers, strict=True):
        values.append(apply_layer(gpu, matrix, layer, values[-1]))
    return values


def apply_layer(gpu: GPU, matrix: Tensor, layer: Layer, inputs: Tensor) -> Tensor:
    sums = torch.mm(inputs, matrix)
    gpu.launch(kernels.activate, sums.numel(), sums, len(layer.bias), layer.units.code)
    return sums
