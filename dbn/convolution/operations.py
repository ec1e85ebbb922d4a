"""A fitted convolutional layer as ONNX operators."""

import numpy as np

from dbn.backends.interface import Filters
from dbn.backends.rows import Floats
from dbn.config.shapes import Geometry
from dbn.layers import Fork, Operation, Steps

from . import pooling
from .balancing import Flattening

_SQUARE = Fork("Mul", ([], []))
_ROOTS_AS_A_ROW = [Operation("Flatten"), Operation("Sqrt")]


def operations(
    geometry: Geometry, filters: Filters, of_channels: Floats, of_features: Floats
) -> Steps:
    """The last two hold centres and factors."""
    shape = geometry.inputs
    images: Steps = [_columns(0, shape.n_values)]
    if shape.has_channels_last:
        images += [_reshape(shape.height, shape.width, shape.channels), _transpose(0, 3, 1, 2)]
    else:
        images += [_reshape(shape.channels, shape.height, shape.width)]
    images += _scaled(of_channels[..., None, None])

    down, across = (windows.weights for windows in pooling.coarse(geometry))
    coarse: Steps = [Operation("MatMul", (across.T,)), _transpose(0, 1, 3, 2)]
    coarse += [Operation("MatMul", (down.T,)), _transpose(0, 3, 2, 1), *_ROOTS_AS_A_ROW]
    lengths, strides = map(list, zip(*geometry.pooling, strict=True))
    fine: Steps = [Operation("AveragePool", (), {"kernel_shape": lengths, "strides": strides})]
    fine += [_transpose(0, 2, 3, 1), *_ROOTS_AS_A_ROW]
    parts = [[*_responses(geometry, filters), _joined(*[fine] * (not geometry.is_top), coarse)]]
    if geometry.is_first:
        mean = Operation("AveragePool", (), {"kernel_shape": [shape.height, shape.width]})
        parts += [[mean, Operation("Flatten")], [_SQUARE, mean, *_ROOTS_AS_A_ROW]]
    beside: Steps = [_columns(shape.n_values, shape.n_values + shape.n_beside)]
    of_maps = np.repeat([[0], [1]], geometry.outputs.n_values, axis=1)
    whole = _joined([*images, _joined(*parts)], *[beside] * bool(shape.n_beside))
    return [whole, *_scaled(np.hstack([of_maps, of_features]))]


def flattened(flattening: Flattening) -> Fork:
    excess: Steps = [Operation("MatMul", (matrix,)) for matrix in flattening[:2]]
    return Fork("Sub", ([Operation("Mul", (np.float32(flattening.gain),))], excess))


def _responses(geometry: Geometry, filters: Filters) -> Steps:
    ones = np.ones((1, geometry.inputs.channels, *geometry.kernel), np.float32)
    mean = Operation("Conv", (ones / geometry.patch_size,))
    deviation: Steps = [Fork("Sub", ([_SQUARE, mean], [mean, _SQUARE])), Operation("Relu")]
    deviation += [Operation("Add", (np.float32(filters.floor),)), Operation("Sqrt")]
    sums = Operation("Conv", (np.ascontiguousarray(filters.weights.transpose(3, 2, 0, 1)),))
    bias = Operation("Add", (filters.bias[:, None, None],))
    return [Fork("Div", ([sums], deviation)), bias, Operation("Relu")]


def _scaled(scaling: Floats) -> Steps:
    centre, factor = scaling.astype(np.float32)
    return [Operation("Sub", (centre,)), Operation("Mul", (factor,))]


def _joined(*branches: Steps) -> Fork:
    return Fork("Concat", branches, {"axis": 1})


def _columns(start: int, stop: int) -> Operation:
    return Operation("Slice", tuple(np.array([[start], [stop], [1]], np.int64)))


def _reshape(*sizes: int) -> Operation:
    return Operation("Reshape", (np.array([-1, *sizes], np.int64),))


def _transpose(*axes: int) -> Operation:
    return Operation("Transpose", (), {"perm": list(axes)})
