"""How matrices lie on the device.

Each has one unit more than its layer, which is always 1, and then zeros up to a width that cuBLAS
likes. Biases are that unit's weights, so the products add them and yield their gradients too.
"""

import numpy as np
import torch
from torch import Tensor

from ...errors import InputError
from ..interface import Layer
from ..rows import Floats, Rows
from .gpu import GPU

_ALIGNMENT = 8


def padded(n_units: int) -> int:
    return (n_units // _ALIGNMENT + 1) * _ALIGNMENT


def zeros(gpu: GPU, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.zeros(shape, dtype=dtype, device=gpu.device)


def upload(gpu: GPU, array: np.ndarray) -> Tensor:
    return torch.tensor(np.ascontiguousarray(array), device=gpu.device)


def download(tensor: Tensor) -> Floats:
    return tensor.cpu().numpy().copy()


def upload_rows(gpu: GPU, rows: Rows) -> Tensor:
    data = zeros(gpu, len(rows), padded(rows.width))
    data[:, rows.width] = 1
    for chunk in rows.chunks():
        data[chunk, : rows.width] = upload(gpu, rows.take(chunk))
    return data


def joined(layer: Layer) -> Floats:
    n_inputs, n_outputs = layer.weights.shape
    matrix = np.zeros((padded(n_inputs), padded(n_outputs)), np.float32)
    matrix[:n_inputs, :n_outputs], matrix[n_inputs, :n_outputs] = layer
    return matrix


def parted(matrix: Tensor, n_inputs: int, n_outputs: int) -> Layer:
    return Layer(download(matrix[:n_inputs, :n_outputs]), download(matrix[n_inputs, :n_outputs]))


def check_room(gpu: GPU, n_data_values: int, n_model_values: int) -> None:
    data, model, free = 4 * n_data_values, 4 * n_model_values, gpu.free_bytes()
    if data + model > free:
        raise InputError(
            f"The data ({data / 2**20:,.0f} MiB) and the network ({model / 2**20:,.0f} MiB) do not "
            f"fit the GPU's free {free / 2**20:,.0f} MiB. Use fewer rows or units, or the CPU."
        )
