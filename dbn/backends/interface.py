"""What the models ask of a device. Everything crosses this line as plain NumPy arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbn.units import BERNOULLI, LINEAR, UnitLayer, Units

from .rows import Floats, Rows

Indices = NDArray[np.int32]
Codes = NDArray[np.int16]  # -1 is a missing value
Doubles = NDArray[np.float64]
Mask = NDArray[np.bool_]
Loss = Literal["squared_error", "cross_entropy", "regression"]

CENTRE_RENEWAL = 0.01  # a batch's least share in the running means, which restart in each epoch
CSM_ROWS = 32  # CSM compares the rows of a batch in groups of this many
SHORTEST_FEATURES = 1e-6  # a row's length for CSM, since rectified units can all be off
BINARISING_DRAW, RESTART_DRAW = 2**30, 2**30 + 1  # beyond the draws of a batch's Gibbs steps
SGD_MOMENTUM = 0.9
ADAM_DECAYS, ADAM_EPSILON = (0.9, 0.99), 1e-8
LEARNER_RENEWAL, LEARNER_EPSILON = 0.02, 1e-5
TABLE_GIBBS_STEPS = 2  # of the model's chains, in each step of training


class Layer(NamedTuple):
    weights: Floats  # (inputs, outputs)
    bias: Floats  # (outputs,)
    units: Units = BERNOULLI  # a network's output layer is linear, and its loss does the rest

    @property
    def arrays(self) -> tuple[Floats, Floats]:
        return self.weights, self.bias


class Filters(NamedTuple):
    """A patch x gives max(0, x · weights / √(var x + floor) + bias), wherever it fits the image."""

    weights: Floats  # (height, width, channels, filters)
    bias: Floats  # (filters,)
    floor: float


class Windows(NamedTuple):
    """Weighted sums along one side of a map."""

    starts: Indices  # (windows,)
    weights: Floats  # (windows, length), none below 0


class Pooling(NamedTuple):
    """The square root of the sum in each window."""

    down: Windows
    across: Windows

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.down.starts), len(self.across.starts)


class Targets(NamedTuple):
    values: Indices | Floats  # class indices (rows,), or the wanted outputs (rows, outputs)
    weights: Floats | None = None  # of each row in the loss

    def visited(self, factors: Floats | None) -> tuple[Indices, Floats]:
        """The rows whose factors are not 0, and their weights times those."""
        factors = np.ones(len(self.values), np.float32) if factors is None else factors
        rows = np.flatnonzero(factors).astype(np.int32)
        return rows, factors[rows] * (1 if self.weights is None else self.weights[rows])

    def mean(self, losses: Floats) -> float:
        """Of the rows' losses, each times its weight."""
        return float((losses if self.weights is None else losses * self.weights).mean(dtype=float))


@dataclass(frozen=True)
class RBMParameters:
    weights: Floats  # (visible, hidden)
    visible_bias: Floats
    hidden_bias: Floats


@dataclass(frozen=True)
class Machine:
    """An RBM: E(v, h) = A (Σ precision · v²/2 - v·b - v W h - c·h), for the steepness A.

    At the inverse temperature β, W is multiplied by β, and the biases move from `base` at β = 0 to
    their own values at β = 1.
    """

    parameters: RBMParameters
    visible: UnitLayer
    hidden: Units
    steepness: float
    base: tuple[Floats, Floats]  # visible and hidden

    @property
    def layers(self) -> tuple[UnitLayer, UnitLayer]:
        return self.visible, UnitLayer.of(self.hidden, len(self.parameters.hidden_bias))

    @property
    def widths(self) -> NDArray[np.intp]:
        """Of the visible spans."""
        return np.array([stop - start for _, start, stop in self.visible.spans], np.intp)

    @property
    def is_binary(self) -> bool:
        return {self.hidden, *(span.units for span in self.visible.spans)} == {BERNOULLI}


@dataclass(frozen=True)
class Factors:
    """Weights W = B A for a fixed basis B, in the energy -(v - μ) W (h - λ) - v·b - h·c.

    The centre λ starts at σ(c), and follows the hidden units' means.
    """

    basis: sparse.csr_array  # (visible, features)
    start: RBMParameters  # A as (features, hidden), b and c
    visible_means: Floats  # μ
    decay: float  # of A
    pull: float  # of b, towards its start


class TableStep(NamedTuple):
    """The choices for one step of a `TableTrainer`, which has a chain for each row of a batch."""

    rows: Indices  # (batch,), no two alike
    is_restarted: Mask  # (batch,)
    is_clamped: Mask  # (batch, columns)
    seeds: tuple[int, int]  # of the data's chains and the model's
    rate: float  # Adam's running sums are not scaled by their decays, so that is part of it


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
    visible: Units | UnitLayer = BERNOULLI
    hidden: Units = BERNOULLI
    centred: bool = False
    binarise: bool = False
    restart: float = 0.0
    corruption: float = 0.0  # for an autoencoder: the share of its inputs that are set to zero


@dataclass(frozen=True)
class Objective:
    loss: Loss
    l2: float = 0.0  # adds l2/2 · Σ w² to the loss that a step descends; biases are exempt
    output_l2: float = 0.0  # the same once more, for the output layer alone
    anchor: float = 0.0  # adds anchor/2 · Σ (w - w₀)² over the hidden layers, with their biases
    dropout: float = 0.0  # the share of hidden units that each step drops, for each row anew
    input_dropout: float = 0.0
    seed: int = 0  # of dropout
    csm: float = 0.0  # adds csm · m · mean (YYᵀ - ΦΦᵀ)² for each group of m rows to the summed loss
    radius: float | None = None  # each step ends with every hidden layer this near to w₀ at most

    def with_output(self, layers: Sequence[Layer]) -> list[Layer]:
        """The squared error is that of sigmoid units. The other losses take the sums."""
        units = BERNOULLI if self.loss == "squared_error" else LINEAR
        return [*layers[:-1], layers[-1]._replace(units=units)]

    def penalties(self, n_layers: int) -> list[float]:
        return [self.l2] * (n_layers - 1) + [self.l2 + self.output_l2]


@dataclass(frozen=True)
class RpropSettings(Objective):
    """iRprop- (Igel & Hüsken 2000) on the summed loss. The defaults are those of Accord.NET."""

    first_step: float = 0.0125
    min_step: float = 1e-6
    max_step: float = 50.0
    step_growth: float = 1.2
    step_shrinkage: float = 0.5


@dataclass(frozen=True)
class MinibatchSettings(Objective):
    """Steps on a batch's summed loss over `batch_size`, so that a short batch counts for less.

    Adam sees each layer with its inputs centred on the batch's mean. Sigmoid units are all
    positive, which otherwise ties a unit's weights together.
    """

    optimizer: str = "adam"  # or "sgd", with momentum
    batch_size: int = 128
    input_gain: float = 1.0  # on the rate of the first layer's weights
    adversarial_length: float = 0.0  # of virtual adversarial training: how far each row is moved


class CDTrainer(Protocol):
    def epoch(self, order: Indices, seed: int, rate_factor: float = 1.0) -> float:
        """Train on the rows in this order, with the learning rate times `rate_factor`.

        Return the mean squared reconstruction error.
        """

    def state(self) -> CDState: ...


class NetworkTrainer(Protocol):
    def layers(self) -> list[Layer]: ...

    def set_anchors(self, layers: Sequence[Layer]) -> None:
        """The w₀ of `Objective.anchor` and `radius`, before the first epoch."""


class RpropTrainer(NetworkTrainer, Protocol):
    def epoch(self, factors: Floats | None = None) -> float:
        """Take one step on the summed loss, with each row's times its factor. At 0 it is skipped.

        Return the weighted mean of `row_losses`, which leaves out the penalties.
        """

    def epochs(self, most: int) -> list[float]:
        """`epoch` on all rows, once or as often as the device likes to run without an answer."""

    def row_losses(self) -> Floats:
        """Each row's, before the last step that visited it, and without its weight."""


class MinibatchTrainer(NetworkTrainer, Protocol):
    def epoch(self, order: Indices, targets: Targets, rates: Floats) -> float:
        """Train on these rows, which may recur, with a rate for each batch; return the mean loss.

        The targets are wanted outputs. Adam's bias correction is part of the rates.
        """


class TableTrainer(Protocol):
    def step(self, step: TableStep) -> None:
        """Adam's, on the difference of two sets of chains' moments.

        The data's start at the rows, and draw their missing values in one Gibbs step. The model's
        persist, or restart at the data's, and take `TABLE_GIBBS_STEPS`.
        """

    def parameters(self) -> RBMParameters: ...

    def codes(self) -> Codes:
        """With each missing value as its chain last drew it."""


class Chains(Protocol):
    """Gibbs chains, a row each. Their state is the visible units'."""

    def gibbs(self, betas: Doubles, seed: int) -> Doubles:
        """Take a step, up and then down, at each inverse temperature after the first.

        `betas` is (steps + 1, 1), or (steps + 1, chains). Return each chain's log importance
        weight: the sum of F(v; last β) - F(v; new β) before each step.
        """

    def free_energy(self) -> Doubles:
        """F(v) = -log Σₕ exp(-E(v, h))"""

    def visible(self) -> Floats: ...

    def means(self) -> Floats:
        """The visible units' means in the last step, whether or not they are clamped."""

    def hidden(self) -> Floats:
        """The states that the visible ones were last drawn from."""

    def set_visible(self, visible: Floats, clamp: Mask | None = None) -> None:
        """Start again, as `Sampler.chains` does."""

    def moments(self) -> RBMParameters:
        """The means of v hᵀ, v and h over the chains, with h summed out. That is -∇F / A."""


class Sampler(Protocol):
    """A machine on the device. New algorithms are written once, on this and its chains."""

    def chains(self, visible: Floats, clamp: Mask | None = None) -> Chains:
        """Chains that start at these rows. The units where `clamp` is true never change."""

    def set_parameters(self, parameters: RBMParameters) -> None:
        """Its chains go on under the new ones."""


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

    def table_trainer(
        self, machine: Machine, factors: Factors, codes: Codes, batch_size: int
    ) -> TableTrainer:
        """For a machine with a categorical unit for each column. `factors` replace its parameters.

        A missing value starts as its units' means, and the model's chains at the first rows.
        """

    def sampler(self, machine: Machine) -> Sampler: ...

    def forward(self, layers: Sequence[Layer], rows: Rows) -> Floats:
        """The last layer's means, where each layer gets the means of the one below."""

    def convolve(
        self, filters: Filters, poolings: Sequence[Pooling], images: Floats
    ) -> list[Floats]:
        """The responses under each pooling. All are (images, height, width, channels)."""
