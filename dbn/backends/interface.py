"""What the models ask of a device. Everything crosses this line as plain NumPy arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .rows import Floats, Rows

Indices = NDArray[np.int32]
Loss = Literal["squared_error", "cross_entropy", "regression"]
Output = Literal["sigmoid", "linear"]

CENTRE_RENEWAL = 0.01  # a batch's least share in the running means, which restart in each epoch
SGD_MOMENTUM = 0.9
ADAM_DECAYS, ADAM_EPSILON = (0.9, 0.99), 1e-8


class Layer(NamedTuple):
    weights: Floats  # (inputs, outputs)
    bias: Floats  # (outputs,)


class Targets(NamedTuple):
    values: Indices | Floats  # class indices (rows,), or the wanted outputs (rows, outputs)
    weights: Floats | None = None  # of each row in the loss


@dataclass(frozen=True)
class RBMParameters:
    weights: Floats  # (visible, hidden)
    visible_bias: Floats
    hidden_bias: Floats


@dataclass(frozen=True)
class CDState:
    """All that one CD step hands to the next."""

    parameters: RBMParameters
    velocity: RBMParameters
    chain: Floats  # (batch, hidden): the hidden states that a persistent chain resumes from


@dataclass(frozen=True)
class CDSettings:
    learning_rate: float
    momentum: float
    weight_decay: float
    batch_size: int
    cd_steps: int = 1
    persistent: bool = False
    noise: float = 0.0
    steepness: float = 1.0
    gaussian: bool = False  # linear visible units with a variance of 1 / steepness
    centred: bool = False
    corruption: float = 0.0  # for an autoencoder: the share of its inputs that are set to zero


@dataclass(frozen=True)
class Objective:
    loss: Loss
    l2: float = 0.0  # adds l2/2 · Σ w² to the loss that a step descends; biases are exempt
    output_l2: float = 0.0  # the same once more, for the output layer alone

    def penalties(self, n_layers: int) -> list[float]:
        return [self.l2] * (n_layers - 1) + [self.l2 + self.output_l2]


@dataclass(frozen=True)
class RpropSettings(Objective):
    """iRprop- (Igel & Hüsken 2000) on the summed loss. The defaults are those of Accord.NET."""

    first_step: float = 0.0125
    min_step: float = 1e-6
    max_step: float = 50.0
    growth: float = 1.2
    shrinkage: float = 0.5


@dataclass(frozen=True)
class MinibatchSettings(Objective):
    """Steps on a batch's summed loss over `batch_size`, so that a short batch counts for less.

    Adam sees each layer with its inputs centred on the batch's mean. Sigmoid units are all
    positive, which otherwise ties a unit's weights together.
    """

    optimizer: str = "adam"  # or "sgd", with momentum
    batch_size: int = 128
    input_gain: float = 1.0  # on the rate of the first layer's weights
    perturbation: float = 0.0  # how far each row is first moved, towards its rival classes


class Similarity(NamedTuple):
    """CSM adds φ · features - classes[label] to the gradient by a row's unit-length features φ."""

    features: Floats  # (top hidden units, top hidden units)
    classes: Floats  # (classes, top hidden units)


class CDTrainer(Protocol):
    def epoch(self, order: Indices, seed: int, pace: float = 1.0) -> float:
        """Train on the rows in this order, with the learning rate times `pace`.

        Return the mean squared reconstruction error.
        """

    def state(self) -> CDState: ...


class NetworkTrainer(Protocol):
    def layers(self) -> list[Layer]: ...

    def set_layers(self, layers: Sequence[Layer]) -> None:
        """Replace the weights, and keep the optimiser's state."""

    def set_similarity(self, similarity: Similarity) -> None: ...


class RpropTrainer(NetworkTrainer, Protocol):
    def epoch(self) -> float:
        """Take one full-batch step; return the mean loss before it, without the penalties."""


class MinibatchTrainer(NetworkTrainer, Protocol):
    def epoch(self, order: Indices, targets: Targets, rates: Floats) -> float:
        """Train on these rows, which may recur, with a rate for each batch; return the mean loss.

        The targets are wanted outputs. Adam's bias correction is part of the rates.
        """


class Backend(Protocol):
    """A trainer keeps its state on the device, in a layout of its own, until asked for it."""

    def cd_trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer: ...

    def autoencoder_trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        """The same weights and update, on the gradient of the reconstruction's loss."""

    def rprop_trainer(
        self, layers: Sequence[Layer], rows: Rows, targets: Targets, settings: RpropSettings
    ) -> RpropTrainer: ...

    def minibatch_trainer(
        self, layers: Sequence[Layer], rows: Rows, settings: MinibatchSettings
    ) -> MinibatchTrainer: ...

    def forward(self, layers: Sequence[Layer], rows: Rows, output: Output) -> Floats:
        """Push the rows through sigmoid layers, the last of which may be linear."""
