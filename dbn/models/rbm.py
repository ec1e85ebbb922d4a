"""The restricted Boltzmann machine."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..backends.interface import CDSettings, CDState, Layer, RBMParameters
from ..backends.rows import Floats, Rows
from ..errors import InputError
from .base import Data, Estimator, Transformer
from .checks import check_memory, check_settings, checked_layer
from .scaling import warn_unless_unit_range
from .training import train_cd

INITIAL_DEVIATION = 0.1


@dataclass(eq=False, repr=False)
class RBM(Transformer, Estimator):
    """A restricted Boltzmann machine with binary hidden units, trained by contrastive divergence.

    It has the arguments, methods and weight attributes of scikit-learn's `BernoulliRBM`.

    Parameters
    ----------
    n_components : number of hidden units.
    visible_units : "bernoulli" for features within [0, 1], or "gaussian" for standardised ones.
    learning_rate : the α of Rusiecki & Kordos. Gaussian units divide it by
        `max(10, n_components / 8)`, since nothing bounds their reconstruction.
    batch_size : rows in a mini-batch. They are shuffled in every epoch.
    n_iter : epochs.
    momentum : share of the last update that is added to the next.
    weight_decay : each update shrinks the weights by `learning_rate * weight_decay`.
    cd_steps : the k of CD-k.
    persistent : continue the Gibbs chains from batch to batch (PCD).
    noise : standard deviation of the Gaussian R added to a hidden unit's input in training.
    steepness : the A in σ(A · x), for both layers.
    verbose : print each epoch's reconstruction error.
    random_state, device, n_threads : see `DBNClassifier`.

    Attributes
    ----------
    components_ : (n_components, n_features)
    intercept_hidden_ : (n_components,)
    intercept_visible_ : (n_features,)
    h_samples_ : (batch_size, n_components), the last sampled hidden states.
    reconstruction_errors_ : mean squared error of one reconstruction, for each epoch.
    """

    n_components: int = 256
    _: KW_ONLY
    visible_units: str = "bernoulli"
    learning_rate: float = 0.1
    batch_size: int = 10
    n_iter: int = 10
    momentum: float = 0.5
    weight_decay: float = 0.001
    cd_steps: int = 1
    persistent: bool = False
    noise: float = 0.0
    steepness: float = 1.0
    verbose: int = 0

    def fit(self, X: Data, y: Any = None) -> Self:
        return self._fit_rows(self._suitable_rows(self._training_data(X)))

    def partial_fit(self, X: Data, y: Any = None) -> Self:
        """Train for one more epoch on these rows, keeping the momentum and the chains."""
        if not self.__sklearn_is_fitted__():
            return self._fit_rows(self._suitable_rows(self._training_data(X)), epochs=1)
        check_settings(vars(self))
        rows, parameters = self._suitable_rows(self._new_data(X)), self._parameters()
        checked_layer(self.n_features_in_, self._velocity.weights, parameters.hidden_bias)
        chain = np.resize(self.h_samples_, (self.batch_size, len(self.components_)))
        state = CDState(parameters, self._velocity, chain)
        self.reconstruction_errors_ += self._train(state, rows, epochs=1)
        return self

    def transform(self, X: Data) -> Floats:
        """The hidden units' probabilities, of shape (rows, n_components)."""
        rows = Rows(self._new_data(X))
        return self._backend().forward([self._upward()], rows, "sigmoid")

    def gibbs(self, v: Data) -> NDArray[Any]:
        """Sample the hidden units given `v`, then the visible ones given those."""
        rows = Rows(self._new_data(np.atleast_2d(v) if np.ndim(v) == 1 else v))
        forward, rng = self._backend().forward, self._rng
        p = forward([self._upward()], rows, "sigmoid")
        hidden = Rows(rng.random(p.shape, np.float32) < p)
        downward = [self._steepened(self.components_, self.intercept_visible_)]
        visible: NDArray[Any]
        if self._is_gaussian:
            mean = forward(downward, hidden, "linear") / self.steepness
            visible = rng.normal(mean, self.steepness**-0.5)
        else:
            p = forward(downward, hidden, "sigmoid")
            visible = rng.random(p.shape, np.float32) < p
        return visible[0] if np.ndim(v) == 1 else visible

    def score_samples(self, X: Data) -> NDArray[np.float64]:
        """Each row's log pseudo-likelihood, estimated from one randomly flipped feature."""
        rows = Rows(self._new_data(X))
        if self._is_gaussian:
            raise InputError("The pseudo-likelihood flips bits, so it needs Bernoulli units.")
        flips = np.random.default_rng(self._seed()).integers(rows.width, size=len(rows))
        scores = []
        for chunk in rows.chunks():
            v = rows.take(chunk)
            flipped, where = v.copy(), (np.arange(len(v)), flips[chunk])
            flipped[where] = 1 - v[where]
            scores.append(-np.logaddexp(0, self._free_energy(v) - self._free_energy(flipped)))
        return rows.width * np.concatenate(scores)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    @property
    def _is_gaussian(self) -> bool:
        return self.visible_units == "gaussian"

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
            cd_steps=self.cd_steps,
            persistent=self.persistent,
            noise=self.noise,
            steepness=self.steepness,
            gaussian=self._is_gaussian,
        )
        state, errors = train_cd(
            self._backend(), state, rows, settings, epochs, self._rng, bool(self.verbose)
        )
        self.components_: Floats = state.parameters.weights.T
        self.intercept_visible_: Floats = state.parameters.visible_bias
        self.intercept_hidden_: Floats = state.parameters.hidden_bias
        self.h_samples_: Floats = state.chain
        self._velocity: RBMParameters = state.velocity
        return errors

    def _upward(self) -> Layer:
        return self._steepened(self._parameters().weights, self.intercept_hidden_)

    def _steepened(self, weights: Floats, bias: Floats) -> Layer:
        """A plain sigmoid layer, with the steepness folded into its weights."""
        if self.steepness != 1:
            weights, bias = self.steepness * weights, self.steepness * bias
        return checked_layer(len(weights), weights, bias)

    def _parameters(self) -> RBMParameters:
        weights, bias = checked_layer(
            self.n_features_in_, self.components_.T, self.intercept_hidden_
        )
        return RBMParameters(weights, np.reshape(self.intercept_visible_, len(weights)), bias)

    def _free_energy(self, v: Floats) -> NDArray[np.float64]:
        """F(v) = -A v·b - Σ log(1 + exp(A (v W + c)))"""
        sums = self._backend().forward([self._upward()], Rows(v), "linear")
        visible = self.steepness * (v @ self.intercept_visible_.astype(float))
        return -visible - np.logaddexp(0, sums).sum(axis=1, dtype=float)
