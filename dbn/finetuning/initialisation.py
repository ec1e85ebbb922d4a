"""The first weights of the layers that are not pretrained."""

import math
from collections.abc import Sequence

import numpy as np

from dbn.backends.checked import require_finite
from dbn.backends.interface import Backend, Layer
from dbn.backends.rows import Floats, Rows
from dbn.blas import one_blas_thread
from dbn.config.settings import Settings
from dbn.rbm.first_weights import INITIAL_DEVIATION, resting_field
from dbn.seeds import Branch, generator
from dbn.units import LINEAR, units_named

from .held_out import Examples

_FIELD_DEVIATION = {"bernoulli": 1.5, "relu": 1.0, "gaussian": 0.5}
# Few labels span few of an image's directions, and random weights along the others stay as noise.
_SHRUNK_AT_THE_ENDS, _SHRUNK_BETWEEN = 0.1, 1 / 3
_FLATTENING = (1.0, 0.1)  # the power of the singular values, in the first layer and above it
_MEASURED_ROWS = 1000


def complete(
    backend: Backend,
    pretrained: Sequence[Layer],
    sizes: Sequence[int],
    examples: Examples,
    settings: Settings,
    seed: int,
) -> list[Layer]:
    """Add new layers up to `sizes`, which run from the input to the output."""
    rows, shares = examples.rows, examples.targets.weights
    which = np.arange(len(rows)) if shares is None else np.flatnonzero(shares)
    which = which[:: math.ceil(len(which) / _MEASURED_ROWS)]
    sample, shares = rows.select(which), None if shares is None else shares[which]
    if settings.temperature == "auto":
        layers = _rescaled(backend, pretrained, sample, shares)
    else:
        factor = np.float32(1 / float(settings.temperature))
        layers = [Layer(factor * w, factor * b, units) for w, b, units in pretrained]
    is_shrunk = not pretrained and settings.is_for_images
    for depth in range(len(layers), len(sizes) - 1):
        n_inputs, n_outputs = sizes[depth : depth + 2]
        rng = generator(seed, Branch.INITIALISATION, depth)
        weights = INITIAL_DEVIATION * rng.standard_normal((n_inputs, n_outputs), np.float32)
        units = LINEAR if depth == len(sizes) - 2 else units_named(settings.hidden_units)
        layer = Layer(weights, np.zeros(n_outputs, np.float32), units)
        if settings.is_convolved and len(sizes) == 2:  # no hidden units have to be told apart
            layer = layer._replace(weights=np.zeros_like(weights))
        elif settings.scaled_initialisation:
            fields = backend.forward([*layers, layer._replace(units=LINEAR)], sample)
            deviation = _FIELD_DEVIATION[units.name]
            if is_shrunk:
                deviation *= _SHRUNK_BETWEEN if depth and units != LINEAR else _SHRUNK_AT_THE_ENDS
            layer = _scaled(layer, fields, shares, deviation)
        layers.append(layer)
    return layers


def _rescaled(
    backend: Backend, pretrained: Sequence[Layer], sample: Rows, shares: Floats | None
) -> list[Layer]:
    """Keep the directions that the units have learned, at the strength that new units have.

    On correlated inputs an RBM's weights grow along a few directions, until its units saturate
    and the layers above see little else.
    """
    layers = list[Layer]()
    for weights, bias, units in pretrained:
        if _FLATTENING[bool(layers)] != 1:
            require_finite([weights])
            with one_blas_thread():
                left, strengths, right = np.linalg.svd(weights.astype(float), full_matrices=False)
                weights = (left * strengths ** _FLATTENING[bool(layers)] @ right).astype(np.float32)
        fields = backend.forward([*layers, Layer(weights, 0 * bias, LINEAR)], sample)
        layer = Layer(weights, bias, units)
        layers.append(_scaled(layer, fields, shares, _FIELD_DEVIATION[units.name], True))
    return layers


def _scaled(
    layer: Layer, fields: Floats, shares: Floats | None, wanted: float, each: bool = False
) -> Layer:
    """So that the fields vary as much at any depth, and for any input (Mishkin & Matas 2016)."""
    means = np.average(fields.astype(float), 0, shares)
    variances = np.average(np.square(fields - means), 0, shares)
    deviation = np.sqrt(variances).mean()
    is_varied = deviation > 1e-5 * np.abs(means).max()  # beyond rounding
    if each:  # a unit that has learned next to nothing is not blown up all the way
        deviation = np.sqrt(0.9 * variances + 0.1 * variances.mean())
    factor = wanted / deviation if is_varied else 1
    bias = resting_field(layer.units, len(means)) - factor * means
    return Layer(
        np.asarray(factor, np.float32) * layer.weights, bias.astype(np.float32), layer.units
    )
