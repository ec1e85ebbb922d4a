"""From pretrained layers to a fine-tuned network."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import progress
from ..backends.interface import Backend, Layer, RpropSettings
from ..backends.rows import Rows
from .base import derive_seed
from .rbm import INITIAL_DEVIATION
from .recipes import Recipe
from .training import train_rprop
from .validation import EarlyStopping, Examples, hold_out, summed_loss

_INITIALISATION = 1  # the branch of the run's seed that new layers draw from

WEAKEST_PENALTY = 0.01
_PENALTIES = (3.0, 1.0, 0.3, 0.1, 0.03, WEAKEST_PENALTY)
_FOLDS = 5
_ENOUGH_HELD_OUT = 400  # rows; further folds are skipped


class FineTuned(NamedTuple):
    layers: list[Layer]
    top_losses: list[float]
    losses: list[float]


def complete(
    pretrained: Sequence[Layer], sizes: Sequence[int], is_centred: bool, recipe: Recipe, seed: int
) -> list[Layer]:
    """Add new layers up to `sizes`, which run from the input to the output."""
    layers = list(pretrained)
    for depth in range(len(layers), len(sizes) - 1):
        rng = np.random.default_rng(derive_seed(seed, _INITIALISATION, depth))
        n_inputs, n_outputs = sizes[depth : depth + 2]
        weights = rng.standard_normal((n_inputs, n_outputs), np.float32)
        bias = np.zeros(n_outputs, np.float32)
        if not recipe.scaled_initialisation:
            weights *= INITIAL_DEVIATION
        else:
            # Glorot & Bengio's variance, times 4² for the sigmoid's slope: deep networks train.
            weights *= 4 * (2 / (n_inputs + n_outputs)) ** 0.5
            if depth or not is_centred:
                # For inputs around ½, this starts each unit on the steep part of its sigmoid.
                bias = -0.5 * weights.sum(axis=0)
        layers.append(Layer(weights, bias))
    return layers


def fine_tune(
    backend: Backend,
    layers: Sequence[Layer],
    examples: Examples,
    settings: RpropSettings,
    epochs: tuple[int, int],
    stopping: EarlyStopping | None = None,
) -> FineTuned:
    """Train the output layer alone for `epochs[0]`, then the whole network for `epochs[1]`."""
    layers, top_losses = list(layers), list[float]()
    if epochs[0]:
        features = Rows(backend.forward(layers[:-1], examples.rows, "sigmoid"))
        layers[-1:], top_losses = train_rprop(
            backend, layers[-1:], features, examples.targets, settings, epochs[0]
        )
        del features
    layers, losses = train_rprop(backend, layers, *examples, settings, epochs[1], stopping)
    return FineTuned((stopping and stopping.best) or layers, top_losses, losses)


def choose_penalty(
    backend: Backend,
    layers: Sequence[Layer],
    examples: Examples,
    settings: RpropSettings,
    epochs: tuple[int, int],
    seed: int,
) -> float:
    """The L2 penalty with the least held-out loss. Tables range from clean to mostly noise.

    Each fold trains once at the strongest penalty, and goes on from there with weaker ones until
    they clearly overfit.
    """
    n_rows = len(examples.rows)
    if n_rows < 2 * _FOLDS:
        return WEAKEST_PENALTY
    losses = np.zeros(len(_PENALTIES))
    with progress.uncounted():
        for fold in range(min(_FOLDS, math.ceil(_ENOUGH_HELD_OUT * _FOLDS / n_rows))):
            training, validation = hold_out(examples, 1 / _FOLDS, seed, fold)
            trained, lengths = list(layers), (epochs[0], epochs[1] // 2)
            for index, l2 in enumerate(_PENALTIES):
                trained = fine_tune(
                    backend, trained, training, replace(settings, l2=l2), lengths
                ).layers
                losses[index] += summed_loss(backend, trained, validation, settings.loss)
                lengths = (0, epochs[1] // 4)
                if losses[index] > 1.5 * losses[: index + 1].min():
                    losses[index + 1 :] = math.inf
                if index + 1 < len(losses) and losses[index + 1] == math.inf:
                    break
    return _PENALTIES[int(np.argmin(losses))]
