"""Learning filters: patches are cut at random, normalised and whitened, and an RBM models them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dbn.backends.interface import Backend, Filters, Layer
from dbn.backends.rows import Floats, Rows
from dbn.blas import one_blas_thread
from dbn.config.shapes import Geometry
from dbn.rbm.sparsity import sparse_biases
from dbn.rbm.tied import TiedLayer
from dbn.units import LINEAR

SHARE_ON = 0.125  # of the patches, for each filter

_PATCHES, _MOST_VALUES, _FEWEST_PATCHES = 40_000, 2**24, 2000
_IMAGES, _IMAGES_AT_ONCE = 2000, 50
_PRESENTATIONS = 120_000  # of patches, over all epochs
_FLOOR, _LEAST_FLOOR = 0.1, 1e-4  # of the mean variance, so that noise in a flat patch stays small
_WHITENING_FLOOR = 0.1  # of the mean eigenvalue
_MOST_WHITENED = 2000  # values in a patch
_DEVIATION = 0.7  # of the RBM's inputs, whose own noise is 1
_MEASURED = 5000


class Learned(NamedTuple):
    filters: Filters
    patterns: Floats  # what each filter stands for, in the shape of its weights


def n_patches(geometry: Geometry) -> int:
    return int(np.clip(_MOST_VALUES // geometry.patch_size, _FEWEST_PATCHES, _PATCHES))


def usual_epochs(geometry: Geometry) -> int:
    return round(_PRESENTATIONS / n_patches(geometry))


def cut_patches(
    images_of: Callable[[np.ndarray], Floats], n_images: int, geometry: Geometry,
    rng: np.random.Generator,
) -> Floats:  # fmt: skip
    """From images all over the rows, each flattened as (height, width, channels)."""
    chosen = np.sort(rng.permutation(n_images)[:_IMAGES])
    groups = np.array_split(chosen, -(-len(chosen) // _IMAGES_AT_ONCE))
    patches = np.empty(
        (n_patches(geometry), *geometry.kernel, geometry.inputs.channels), np.float32
    )
    for group, places in zip(
        groups, np.array_split(rng.permutation(len(patches)), len(groups)), strict=True
    ):
        windows = sliding_window_view(images_of(group), geometry.kernel, axis=(1, 2))
        where = (rng.integers(size, size=len(places)) for size in windows.shape[:3])
        patches[places] = windows[tuple(where)].transpose(0, 2, 3, 1)
    return patches.reshape(len(patches), -1)


def learn_filters(
    backend: Backend, rbm: TiedLayer, patches: Floats, geometry: Geometry, whitens: bool,
    learns: bool,
) -> Learned:  # fmt: skip
    """Every linear step before the RBM is folded into its weights. It changes `patches`."""
    patches -= patches.mean(axis=1, keepdims=True)
    variances = np.einsum("pv,pv->p", patches, patches) / patches.shape[1]
    floor = max(_FLOOR * float(variances.mean()), _LEAST_FLOOR)
    patches /= np.sqrt(variances + np.float32(floor))[:, None]
    measured = Rows(patches[:_MEASURED].copy())
    patches -= patches.mean(axis=0, dtype=float).astype(np.float32)
    whitening = _whitening(patches) if whitens and patches.shape[1] <= _MOST_WHITENED else None
    if whitening is not None:
        patches = _product(backend, patches, whitening)
    patches *= _DEVIATION / (float(patches[:_MEASURED].std(dtype=float)) or 1)

    directions = rbm.pretrain(Rows(patches), learns, sparsity=SHARE_ON).components_
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-20)
    weights = directions if whitening is None else _product(backend, directions, whitening)
    weights = np.ascontiguousarray((weights - weights.mean(axis=1, keepdims=True)).T)
    shape = (*geometry.kernel, -1, geometry.n_filters)
    bias = sparse_biases(backend, weights, measured, SHARE_ON)
    return Learned(Filters(weights.reshape(shape), bias, floor), directions.T.reshape(shape))


def _whitening(patches: Floats) -> Floats:
    """ZCA, whose matrix is symmetric."""
    some = patches[: 4 * _MEASURED].astype(float)
    with one_blas_thread():
        variances, axes = np.linalg.eigh(some.T @ some)
        gains = (variances / (variances.mean() or 1) + _WHITENING_FLOOR) ** -0.5
        return (axes * gains @ axes.T).astype(np.float32)


def _product(backend: Backend, rows: Floats, matrix: Floats) -> Floats:
    return backend.forward([Layer(matrix, np.zeros_like(matrix[0]), LINEAR)], Rows(rows))
