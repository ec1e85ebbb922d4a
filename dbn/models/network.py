"""From pretrained layers to a fine-tuned network."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..backends.interface import Backend, Indices, Layer, RpropSettings
from ..backends.rows import Rows
from .base import derive_seed
from .rbm import INITIAL_DEVIATION
from .recipes import Recipe
from .training import train_rprop

_INITIALISATION = 1  # the branch of the run's seed that new layers draw from


class FineTuned(NamedTuple):
    layers: list[Layer]
    top_losses: list[float]
    losses: list[float]


def fine_tune(
    backend: Backend,
    pretrained: Sequence[Layer],
    sizes: Sequence[int],
    rows: Rows,
    labels: Indices,
    recipe: Recipe,
    seed: int,
) -> FineTuned:
    """Complete the network to `sizes`, which run from the input to the output, and train it."""
    layers = list(pretrained)
    for depth in range(len(layers), len(sizes) - 1):
        rng = np.random.default_rng(derive_seed(seed, _INITIALISATION, depth))
        layers.append(_new_layer(sizes[depth], sizes[depth + 1], recipe, rng))
    settings = RpropSettings(loss=recipe.loss, l2=recipe.l2, max_step=recipe.max_step)

    top_losses: list[float] = []
    if pretrained and len(pretrained) == len(layers) - 1 and recipe.top_epochs:
        features = Rows(backend.forward(pretrained, rows, "sigmoid"))
        layers[-1:], top_losses = train_rprop(
            backend, layers[-1:], features, labels, settings, recipe.top_epochs
        )
        del features
    layers, losses = train_rprop(backend, layers, rows, labels, settings, recipe.epochs)
    return FineTuned(layers, top_losses, losses)


def _new_layer(n_inputs: int, n_outputs: int, recipe: Recipe, rng: np.random.Generator) -> Layer:
    weights = rng.standard_normal((n_inputs, n_outputs), np.float32)
    if not recipe.scaled_initialisation:
        return Layer(INITIAL_DEVIATION * weights, np.zeros(n_outputs, np.float32))
    # Glorot & Bengio's variance, times 4² for the sigmoid's slope, keeps deep networks trainable.
    weights *= 4 * (2 / (n_inputs + n_outputs)) ** 0.5
    # Inputs lie around ½, not 0. This bias starts each unit on the steep part of its sigmoid.
    return Layer(weights, -0.5 * weights.sum(axis=0))
