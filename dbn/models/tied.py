"""What an RBM and an autoencoder share: one matrix that leads both up and down."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..backends.checked import checked_parameters
from ..backends.interface import CDSettings, CDState, CDTrainer, Layer, RBMParameters
from ..backends.rows import Floats, Rows
from ..errors import InputError
from .base import Data, Estimator, Transformer
from .checks import check_memory, check_settings
from .scaling import warn_unless_unit_range
from .training import train_cd

INITIAL_DEVIATION = 0.1


@dataclass(eq=False, repr=False)
class TiedLayer(Transformer, Estimator):
    n_components: int = 256
    _: KW_ONLY
    visible_units: str = "bernoulli"
    learning_rate: float = 0.1
    learning_rate_decay: bool = False
    batch_size: int = 10
    n_iter: int = 10
    momentum: float = 0.0
    weight_decay: float = 0.0
    steepness: float = 1.0
    verbose: int = 0

    def fit(self, X: Data, y: Any = None) -> Self:
        return self._fit_rows(self._suitable_rows(self._training_data(X)))

    def transform(self, X: Data) -> Floats:
        """The hidden units' probabilities, of shape (rows, n_components)."""
        return self._encode(self._new_data(X))

    def reconstruct(self, X: Data) -> Floats:
        """The visible units' means, given the hidden units' probabilities. Nothing is sampled."""
        return self._decode(self._encode(self._new_data(X)))

    def plot_filters(self, image_shape: tuple[int, int] | None = None) -> Any:
        """A matplotlib figure of up to 100 units' weights. Images are square by default."""
        from .pictures import filter_figure

        check_is_fitted(self)
        return filter_figure(self.components_, image_shape)

    def plot_reconstructions(self, X: Data, image_shape: tuple[int, int] | None = None) -> Any:
        """A matplotlib figure of up to 12 rows, each above its reconstruction."""
        from .pictures import reconstruction_figure

        rows = Rows(self._new_data(X)).take(slice(12))
        return reconstruction_figure(rows, self._decode(self._encode(rows)), image_shape)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    @property
    def _n_features_out(self) -> int:
        return len(self._parameters().hidden_bias)

    @property
    def _is_gaussian(self) -> bool:
        check_settings({"visible_units": self.visible_units})
        return self.visible_units == "gaussian"

    def _trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        raise NotImplementedError

    def _new_data(self, X: Data) -> Data:
        if self.__sklearn_is_fitted__() and not hasattr(self, "n_features_in_"):
            self.n_features_in_ = np.atleast_2d(self.components_).shape[1]  # the weights were set by hand
        return super()._new_data(X)

    def _suitable_rows(self, X: Data) -> Rows:
        if self.visible_units == "auto":
            raise InputError("An RBM does not scale its input. Use bernoulli or gaussian units.")
        if not self._is_gaussian:
            warn_unless_unit_range(X)
        return Rows(X)

    def _fit_rows(self, rows: Rows, epochs: int | None = None) -> Self:
        check_settings(vars(self))
        shape = (rows.width, self.n_components)
        check_memory(0, shape, self.batch_size)
        self.n_features_in_ = rows.width
        self._rng = np.random.default_rng(self._seed())
        weights = INITIAL_DEVIATION * self._rng.standard_normal(shape, np.float32)
        biases = [np.zeros(size, np.float32) for size in shape]
        state = CDState(
            parameters=RBMParameters(weights, *biases),
            velocity=RBMParameters(np.zeros_like(weights), *biases),
            chain=np.zeros((self.batch_size, self.n_components), np.float32),
        )
        epochs = self.n_iter if epochs is None else epochs
        self.reconstruction_errors_ = self._train(state, rows, epochs)
        return self

    def _train(self, state: CDState, rows: Rows, epochs: int) -> list[float]:
        slowdown = max(10, self.n_components / 8) if self._is_gaussian else 1
        settings = CDSettings(
            learning_rate=self.learning_rate / slowdown,
            momentum=self.momentum,
            weight_decay=self.weight_decay,
            batch_size=self.batch_size,
            steepness=self.steepness,
            gaussian=self._is_gaussian,
        )
        paces = (1 - self.learning_rate_decay * epoch / epochs for epoch in range(epochs))
        trainer = self._trainer(state, rows, settings)
        extent = len(rows), rows.width, len(state.parameters.hidden_bias)
        state, errors = train_cd(trainer, extent, paces, self._rng, bool(self.verbose))
        self.components_: Floats = state.parameters.weights.T
        self.intercept_visible_: Floats = state.parameters.visible_bias
        self.intercept_hidden_: Floats = state.parameters.hidden_bias
        self.h_samples_: Floats = state.chain
        self._velocity: RBMParameters = state.velocity
        return errors

    def _encode(self, X: Data) -> Floats:
        return self._backend().forward([self._upward()], Rows(X), "sigmoid")

    def _decode(self, hidden: Floats) -> Floats:
        downward = [self._steepened(self._parameters().weights.T, self.intercept_visible_)]
        if self._is_gaussian:
            return self._backend().forward(downward, Rows(hidden), "linear") / self.steepness
        return self._backend().forward(downward, Rows(hidden), "sigmoid")

    def _upward(self) -> Layer:
        return self._steepened(self._parameters().weights, self.intercept_hidden_)

    def _steepened(self, weights: Floats, bias: Floats) -> Layer:
        """A plain sigmoid layer, with the steepness folded into its weights."""
        if self.steepness != 1:
            weights, bias = self.steepness * weights, self.steepness * np.asarray(bias)
        return Layer(weights, bias)

    def _parameters(self) -> RBMParameters:
        weights = np.transpose(self.components_)
        return checked_parameters(
            RBMParameters(weights, self.intercept_visible_, self.intercept_hidden_),
            getattr(self, "n_features_in_", len(np.atleast_1d(weights))),
        )
