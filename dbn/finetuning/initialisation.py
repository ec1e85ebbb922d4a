"""The first weights of the layers that are not pretrained."""

from collections.abc import Sequence

import numpy as np

from dbn.backends.interface import Layer
from dbn.seeds import Branch, generator
from dbn.settings import Settings
from dbn.units import BERNOULLI, LINEAR, Units

INITIAL_DEVIATION = 0.1


def complete(
    pretrained: Sequence[Layer], sizes: Sequence[int], visible: Units, settings: Settings, seed: int
) -> list[Layer]:
    """Add new layers up to `sizes`, which run from the input to the output."""
    layers = list(pretrained)
    for depth in range(len(layers), len(sizes) - 1):
        n_inputs, n_outputs = sizes[depth : depth + 2]
        rng = generator(seed, Branch.INITIALISATION, depth)
        weights = rng.standard_normal((n_inputs, n_outputs), np.float32)
        bias = np.zeros(n_outputs, np.float32)
        if not settings.scaled_initialisation:
            weights *= INITIAL_DEVIATION
        else:
            # Glorot & Bengio's variance, times 4² for the sigmoid's slope: deep networks train.
            weights *= 4 * (2 / (n_inputs + n_outputs)) ** 0.5
            if (layers[-1].units if layers else visible) == BERNOULLI:
                # For inputs around ½, this starts each unit on the steep part of its sigmoid.
                bias = -0.5 * weights.sum(axis=0)
        layers.append(Layer(weights, bias, LINEAR if depth == len(sizes) - 2 else BERNOULLI))
    return layers
