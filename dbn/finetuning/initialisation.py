"""The first weights of the layers that are not pretrained."""

import math
from collections.abc import Sequence

import numpy as np

from dbn.backends.interface import Backend, Layer
from dbn.backends.rows import Floats
from dbn.config.settings import Settings
from dbn.rbm.first_weights import INITIAL_DEVIATION, resting_field
from dbn.seeds import Branch, generator
from dbn.units import LINEAR, units_named

from .held_out import Examples

_FIELD_DEVIATION = {"bernoulli": 1.5, "relu": 1.0, "gaussian": 0.5}
# Few labels span few of an image's directions, and random weights along the others stay as noise.
_SHRUNK_AT_THE_ENDS, _SHRUNK_BETWEEN = 0.1, 1 / 3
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
    factor = np.float32(1 / float(settings.temperature))
    layers = [Layer(factor * weights, factor * bias, units) for weights, bias, units in pretrained]
    rows, shares = examples.rows, examples.targets.weights
    which = np.arange(len(rows)) if shares is None else np.flatnonzero(shares)
    which = which[:: math.ceil(len(which) / _MEASURED_ROWS)]
    sample, shares = rows.select(which), None if shares is None else shares[which]
    is_shrunk = not pretrained and settings.is_for_images
    for depth in range(len(layers), len(sizes) - 1):
        n_inputs, n_outputs = sizes[depth : depth + 2]
        rng = generator(seed, Branch.INITIALISATION, depth)
        weights = INITIAL_DEVIATION * rng.standard_normal((n_inputs, n_outputs), np.float32)
        units = LINEAR if depth == len(sizes) - 2 else units_named(settings.hidden_units)
        layer = Layer(weights, np.zeros(n_outputs, np.float32), units)
        if settings.scaled_initialisation:
            fields = backend.forward([*layers, layer._replace(units=LINEAR)], sample)
            deviation = _FIELD_DEVIATION[units.name]
            if is_shrunk:
                deviation *= _SHRUNK_BETWEEN if depth and units != LINEAR else _SHRUNK_AT_THE_ENDS
            layer = _scaled(layer, fields, shares, deviation)
        layers.append(layer)
    return layers


def _scaled(layer: Layer, fields: Floats, shares: Floats | None, wanted: float) -> Layer:
    """So that the fields vary as much at any depth, and for any input (Mishkin & Matas 2016)."""
    means = np.average(fields.astype(float), 0, shares)
    deviation = np.sqrt(np.average(np.square(fields - means), 0, shares)).mean()
    is_varied = deviation > 1e-5 * np.abs(means).max()  # beyond rounding
    factor = wanted / deviation if is_varied else 1
    bias = resting_field(layer.units, len(means)) - factor * means
    return Layer(np.float32(factor) * layer.weights, bias.astype(np.float32), layer.units)
