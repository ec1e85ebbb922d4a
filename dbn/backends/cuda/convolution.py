"""A convolutional layer on the device: patches as rows, one product, and pooling."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from dbn.backends.interface import Filters, Layer, Pooling
from dbn.backends.rows import Floats
from dbn.units import RECTIFIED

from . import kernels
from .forward import apply_layer
from .gpu import GPU
from .layout import check_room, download, joined, padded, upload

BLOCK_VALUES = 2**26  # of the patches and their responses


def convolve(
    gpu: GPU, filters: Filters, poolings: Sequence[Pooling], images: Floats
) -> list[Floats]:
    *kernel, _, n_filters = filters.weights.shape
    map_shape = tuple(side - k + 1 for side, k in zip(images.shape[1:3], kernel, strict=True))
    layer = Layer(filters.weights.reshape(-1, n_filters), filters.bias, RECTIFIED)
    per_image = math.prod(map_shape) * (padded(len(layer.weights)) + padded(n_filters))
    size = min(len(images), max(1, BLOCK_VALUES // per_image))
    check_room(gpu, size * per_image, layer.weights.size)
    results = [np.empty((len(images), *p.shape, n_filters), np.float32) for p in poolings]
    with gpu.own_stream():
        matrix = upload(gpu, joined(layer))
        tables = [[upload(gpu, part) for axis in pooling for part in axis] for pooling in poolings]
        for start in range(0, len(images), size):
            block = upload(gpu, images[start : start + size])
            n_patches, floor = len(block) * math.prod(map_shape), np.float32(filters.floor)
            patches = torch.empty((n_patches, len(matrix)), device=gpu.device)
            gpu.launch(kernels.cut_patches, n_patches, patches, block, tuple(kernel), floor)
            maps = apply_layer(gpu, matrix, layer, patches).view(len(block), *map_shape, -1)
            for result, table in zip(results, tables, strict=True):
                pooled = torch.empty((len(block), *result.shape[1:]), device=gpu.device)
                gpu.launch(kernels.pool, pooled.numel(), pooled, maps, *table)
                result[start : start + size] = download(pooled)
    return results
