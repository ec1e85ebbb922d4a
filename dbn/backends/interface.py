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


class Layer(NamedTuple):
    weights: Floats  # (inputs, outputs)
    bias: Floats  # (outputs,)


class Targets(NamedTuple):
    values: Indices | Floats  # class indices (rows,), or for "regression" (rows, outputs)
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
    cd_steps: int
    persistent: bool
    noise: float
    steepness: float
    gaussian: bool = False  # linear visible units with a variance of 1 / steepness


@dataclass(frozen=True)
class RpropSettings:
    """iRprop- (Igel & Hüsken 2000). The defaults are those of Accord.NET."""

    loss: Loss
    l2: float = 0.0  # adds l2/2 · Σ w² to the loss summed over the rows; biases are exempt
    first_step: float = 0.0125
    min_step: float = 1e-6
    max_step: float = 50.0
    growth: float = 1.2
    shrinkage: float = 0.5


class CDTrainer(Protocol):
    def epoch(self, order: Indices, seed: int) -> float:
        """Train on the rows in this order; return the mean squared reconstruction error."""

    def state(self) -> CDState: ...


class RpropTrainer(Protocol):
    def epoch(self) -> float:
        """Take one full-batch step; return the mean loss before it, without the penalty."""

    def layers(self) -> list[Layer]: ...


class Backend(Protocol):
    """A trainer keeps its state on the device, in a layout of its own, until asked for it."""

    def cd_trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer: ...

    def rprop_trainer(
        self, layers: Sequence[Layer], rows: Rows, targets: Targets, settings: RpropSettings
    ) -> RpropTrainer: ...

    def forward(self, layers: Sequence[Layer], rows: Rows, output: Output) -> Floats:
        """Push the rows through sigmoid layers, the last of which may be linear."""
