"""How matrices lie on the device.

Each has one unit more than its layer, which is always 1, and then zeros up to a width that cuBLAS
likes. Biases are that unit's weights, so the products add them and yield their gradients too.
"""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from dbn.backends.interface import Layer, RBMParameters
from dbn.backends.rows import Floats, Rows
from dbn.errors import InputError
from dbn.units import UnitLayer, Units

from .gpu import GPU

_ALIGNMENT = 8


def padded(n_units: int) -> int:
    return (n_units // _ALIGNMENT + 1) * _ALIGNMENT


def zeros(gpu: GPU, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.zeros(shape, dtype=dtype, device=gpu.device)


def upload(gpu: GPU, array: np.ndarray) -> Tensor:
    return torch.tensor(np.ascontiguousarray(array), device=gpu.device)


def put(tensor: Tensor, values: ArrayLike) -> None:
    """Into a buffer that graphs read. The driver takes a copy, so the host need not wait."""
    tensor.copy_(torch.from_numpy(np.array(values, order="C")).to(tensor.dtype), non_blocking=True)


def download(tensor: Tensor) -> np.ndarray:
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
    matrix[:n_inputs, :n_outputs], matrix[n_inputs, :n_outputs] = layer.arrays
    return matrix


def parted(matrix: Tensor, n_inputs: int, n_outputs: int) -> Layer:
    return Layer(download(matrix[:n_inputs, :n_outputs]), download(matrix[n_inputs, :n_outputs]))


def pack_rbm(gpu: GPU, parameters: RBMParameters) -> Tensor:
    matrix = joined(Layer(parameters.weights, parameters.hidden_bias))
    n_visible, n_hidden = parameters.weights.shape
    matrix[:n_visible, n_hidden] = parameters.visible_bias
    return upload(gpu, matrix)


def unpack_rbm(matrix: Tensor, n_visible: int, n_hidden: int) -> RBMParameters:
    weights, hidden_bias = parted(matrix, n_visible, n_hidden).arrays
    return RBMParameters(weights, download(matrix[:n_visible, n_hidden]), hidden_bias)


def unit_table(gpu: GPU, units: Units | UnitLayer, width: int) -> Tensor:
    """For each unit, its code and its span's start and stop."""
    spans = [(u.code, start, stop) for u, start, stop in UnitLayer.of(units, width).spans]
    return upload(gpu, np.repeat(np.array(spans, np.int32), [b - a for _, a, b in spans], axis=0))


def check_room(gpu: GPU, n_data_values: int, n_model_values: int) -> None:
    data, model = 4 * n_data_values, 4 * n_model_values
    if data + model > (free := gpu.free_bytes(data + model)):
        raise InputError(
            f"The data ({data / 2**20:,.0f} MiB) and the network ({model / 2**20:,.0f} MiB) do not "
            f"fit the GPU's free {free / 2**20:,.0f} MiB. Use fewer rows or units, or the CPU."
        )
