"""Training a network: its output layer alone, and then all of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dbn.backends.interface import Backend, Layer, Loss, Objective, RpropSettings
from dbn.backends.rows import Rows
from dbn.config.recipes import built_from
from dbn.config.settings import Settings
from dbn.seeds import Branch, derive_seed, generator

from .held_out import EarlyStopping, Examples, Judge
from .loop import train_network
from .optimizers import Descent, minibatches, rprop
from .semi.self_training import PseudoLabeller


class FineTuned(NamedTuple):
    layers: list[Layer]
    top_losses: list[float]
    losses: list[float]


@dataclass(frozen=True)
class FineTuning:
    """A way to fine-tune the layers `start`, around which `settings.radius` draws its balls."""

    backend: Backend
    start: list[Layer]
    n_pretrained: int
    settings: Settings
    loss: Loss
    seed: int

    def penalised(self, l2: float) -> "FineTuning":
        return replace(self, settings=replace(self.settings, l2=l2))

    @property
    def judge(self) -> Judge:
        return Judge(self.backend, self.loss, len(self.start[-1].bias))

    @property
    def epochs(self) -> tuple[int, int]:
        """The output layer trains alone only on top of a stack that is wholly pretrained."""
        is_all_pretrained = 0 < self.n_pretrained == len(self.start) - 1
        return self.settings.top_epochs if is_all_pretrained else 0, self.settings.epochs

    def run(
        self,
        layers: Sequence[Layer],
        examples: Examples,
        epochs: tuple[int, int],
        stopping: EarlyStopping | None = None,
        labeller: PseudoLabeller | None = None,
    ) -> FineTuned:
        """Train the output layer alone for `epochs[0]`, then the whole network for `epochs[1]`."""
        layers, top_losses, settings = list(layers), list[float](), self.settings
        if epochs[0]:
            layers[-1], top_losses = self._train_output(layers, examples, epochs[0])
        objective = replace(self._objective(examples), csm=settings.csm, radius=settings.radius)
        if settings.csm and settings.optimizer == "rprop":
            # CSM compares a row with those beside it, which in a sorted table share its class.
            rng = generator(self.seed, Branch.CSM_ROWS)
            examples = examples.select(rng.permutation(len(examples.rows)))
        descent = self._descent(layers, examples, objective, epochs[1], labeller)
        if settings.anchored or settings.radius is not None:
            descent.trainer.set_anchors(self.start)
        layers, losses = train_network(descent, epochs[1], stopping)
        return FineTuned((stopping and stopping.best) or layers, top_losses, losses)

    def _train_output(
        self, layers: list[Layer], examples: Examples, epochs: int
    ) -> tuple[Layer, list[float]]:
        """Sigmoid units are all positive, which slows Rprop down unless their means are removed."""
        features, top = self.backend.forward(layers[:-1], examples.rows), layers[-1]
        centre = np.zeros(features.shape[1], np.float32)
        if self.settings.centred_output:
            centre = features.mean(axis=0, dtype=float).astype(np.float32)
            features -= centre
            top = Layer(0 * top.weights, 0 * top.bias, top.units)
        objective = replace(self._objective(examples), dropout=0, input_dropout=0)
        plain = replace(self, settings=replace(self.settings, adversarial=None))
        descent = plain._descent([top], examples._replace(rows=Rows(features)), objective, epochs)
        (top,), losses = train_network(descent, epochs)
        return top._replace(bias=top.bias - np.einsum("h,ho->o", centre, top.weights)), losses

    def _objective(self, examples: Examples) -> Objective:
        settings, l2 = self.settings, float(self.settings.l2)
        anchor = l2 * settings.anchored
        return Objective(
            self.loss,
            l2=l2 - anchor,
            # Equation 2 sets λ‖v‖² against the mean loss, and an objective counts the sum.
            output_l2=2 * len(examples.rows) * settings.output_penalty + anchor,
            anchor=anchor,
            dropout=settings.dropout,
            input_dropout=float(settings.input_dropout),
            seed=derive_seed(self.seed, Branch.DROPOUT) // 2,  # kernels take a signed integer
        )

    def _descent(
        self,
        layers: list[Layer],
        examples: Examples,
        objective: Objective,
        epochs: int,
        labeller: PseudoLabeller | None = None,
    ) -> Descent:
        settings = self.settings
        if settings.optimizer == "rprop":
            rule = built_from(vars(settings), RpropSettings, **vars(objective))
            return rprop(self.backend, layers, examples, rule, float(settings.easy_loss))
        rng = generator(self.seed, Branch.SHUFFLING)
        return minibatches(
            self.backend, layers, examples, objective, settings, epochs, rng, labeller
        )
