"""From pretrained layers to a fine-tuned network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..backends.interface import Backend, Layer, Loss, Objective, RpropSettings
from ..backends.rows import Rows
from .base import derive_seed
from .optimizers import Descent, minibatches, rprop
from .recipes import Recipe
from .regularisers import similarity_of, within_radius
from .self_training import Teacher
from .tied import INITIAL_DEVIATION
from .training import train_network
from .validation import EarlyStopping, Examples

_INITIALISATION, _SHUFFLING, _SAMPLING = 1, 3, 7  # branches of the run's seed
_CSM_ROWS = 128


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


@dataclass(frozen=True)
class FineTuning:
    """A way to fine-tune the layers `start`, around which `recipe.radius` draws its balls."""

    backend: Backend
    start: list[Layer]
    recipe: Recipe
    loss: Loss
    seed: int
    l2: float = 0.0

    def run(
        self,
        layers: Sequence[Layer],
        examples: Examples,
        epochs: tuple[int, int],
        stopping: EarlyStopping | None = None,
        teacher: Teacher | None = None,
    ) -> FineTuned:
        """Train the output layer alone for `epochs[0]`, then the whole network for `epochs[1]`."""
        layers, top_losses, recipe = list(layers), list[float](), self.recipe
        if epochs[0]:
            features = Rows(self.backend.forward(layers[:-1], examples.rows, "sigmoid"))
            top = self._descent(layers[-1:], examples._replace(rows=features), epochs[0])
            layers[-1:], top_losses = train_network(top, epochs[0])
            del features, top
        descent = self._descent(layers, examples, epochs[1], teacher)

        rng = np.random.default_rng(derive_seed(self.seed, _SAMPLING))
        has_csm = recipe.csm > 0 and len(layers) > 1

        def regularise() -> None:
            current = descent.trainer.layers()
            if recipe.radius is not None:
                current = within_radius(current, self.start, recipe.radius)
                descent.trainer.set_layers(current)
            if has_csm:
                # Fresh for each mini-batch: statistics that are an epoch old make SGD oscillate.
                n_rows, sample = len(examples.rows), examples
                if recipe.optimizer != "rprop" and n_rows > _CSM_ROWS:
                    sample = examples.select(rng.choice(n_rows, _CSM_ROWS, replace=False))
                similarity = similarity_of(self.backend, current, sample, recipe.csm)
                descent.trainer.set_similarity(similarity)

        after_step = regularise if has_csm or recipe.radius is not None else None
        if after_step:
            after_step()
        layers, losses = train_network(descent, epochs[1], after_step, stopping)
        return FineTuned((stopping and stopping.best) or layers, top_losses, losses)

    def _descent(
        self, layers: list[Layer], examples: Examples, epochs: int, teacher: Teacher | None = None
    ) -> Descent:
        recipe = self.recipe
        # Equation 2 sets λ‖v‖² against the mean loss, and an objective counts the sum.
        objective = Objective(self.loss, self.l2, 2 * len(examples.rows) * recipe.output_penalty)
        if recipe.optimizer == "rprop":
            settings = RpropSettings(**vars(objective), max_step=recipe.max_step)
            return rprop(self.backend, layers, examples, settings)
        rate = recipe.fine_tuning_rate
        rng = np.random.default_rng(derive_seed(self.seed, _SHUFFLING))
        return minibatches(
            self.backend, layers, examples, objective, recipe.optimizer, rate, epochs, rng, teacher
        )
