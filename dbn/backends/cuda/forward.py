"""The forward pass on the device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..interface import Layer, Output
from ..rows import Floats, Rows
from . import kernels
from .gpu import GPU
from .layout import check_room, download, joined, padded, upload, upload_rows

BLOCK_ROWS = 16_384  # enough to fill a GPU; it bounds the memory for activations


def forward(gpu: GPU, layers: Sequence[Layer], rows: Rows, output: Output) -> Floats:
    sizes = [len(layer.bias) for layer in layers]
    n_block_values = min(len(rows), BLOCK_ROWS) * sum(map(padded, [rows.width, *sizes]))
    check_room(gpu, n_block_values, sum(layer.weights.size for layer in layers))
    result = np.empty((len(rows), sizes[-1]), np.float32)
    with gpu.own_stream():
        matrices = [upload(gpu, joined(layer)) for layer in layers]
        for start in range(0, len(rows), BLOCK_ROWS):
            block = np.arange(start, min(start + BLOCK_ROWS, len(rows)))
            inputs = upload_rows(gpu, rows.select(block))
            outputs = propagate(gpu, matrices, sizes, inputs, output == "linear")[-1]
            result[block] = download(outputs[:, : sizes[-1]])
    return result


def propagate(
    gpu: GPU, matrices: Sequence[Tensor], sizes: Sequence[int], inputs: Tensor, is_linear: bool
) -> list[Tensor]:
    """The inputs, and then every layer's outputs."""
    values = [inputs]
    for depth, (matrix, n_units) in enumerate(zip(matrices, sizes, strict=True), 1):
        values.append(torch.mm(values[-1], matrix))
        if not (is_linear and depth == len(matrices)):
            gpu.launch(kernels.activate, values[-1].numel(), values[-1], n_units)
    return values
