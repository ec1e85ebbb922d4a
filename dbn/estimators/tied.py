"""What an RBM and an autoencoder share: one matrix that leads both up and down."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from dbn import progress, rules
from dbn.backends.checked import checked_parameters
from dbn.backends.interface import CDSettings, CDState, CDTrainer, Layer, Machine, RBMParameters
from dbn.backends.rows import Floats, Rows
from dbn.errors import DivergenceError, InputError
from dbn.generative.sampling import visible_field
from dbn.memory import check_memory
from dbn.pictures import filter_figure, reconstruction_figure
from dbn.recipes import built_from, check_values
from dbn.seeds import kernel_seed
from dbn.settings import LayerSettings
from dbn.storage.model_files import storable
from dbn.units import BERNOULLI, UnitLayer, Units, units_named

from .base import INPUT_STATE, Data, Estimator, Transformer
from .first_weights import first_parameters
from .scaling import warn_unless_unit_range

LAYER_STATE = (*INPUT_STATE, "components_", "intercept_hidden_", "intercept_visible_")
LAYER_STATE += ("h_samples_", "reconstruction_errors_")

_OUTLYING = 4  # times the mean square; a row beyond that sets the rate alone
_DIVERGED = (
    "Pretraining diverged: the weights are no longer finite. Use a smaller learning rate (α), such "
    "as 0.1 or less, and scaled features."
)

storable()(RBMParameters)


@dataclass(eq=False, repr=False)
class TiedLayer(Transformer, Estimator, LayerSettings):
    n_components: int = 256
    _: KW_ONLY
    n_iter: int = 10
    verbose: int = 0
    # A single layer has no recipe. These are the defaults of scikit-learn's BernoulliRBM.
    visible_units: str = "bernoulli"
    learning_rate: float = 0.1
    batch_size: int = 10
    momentum: float = 0.0
    weight_decay: float = 0.0
    learning_rate_decay: bool = False
    sparse_initialisation: bool = False

    def fit(self, X: Data, y: Any = None) -> Self:
        """Train from new weights, for `n_iter` epochs.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Values that suit the visible units. They are not scaled.
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> from dbn import RBM
        >>> len(RBM(2, n_iter=5).fit([[0, 1], [1, 0]]).reconstruction_errors_)
        5
        """
        return self._fit_rows(self._suitable_rows(self._training_data(X)))

    def transform(self, X: Data) -> Floats:
        """The hidden units' means, which for binary units are probabilities.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components)

        Examples
        --------
        >>> from dbn import RBM
        >>> RBM(3).fit([[0, 1], [1, 0]]).transform([[1, 1]]).shape
        (1, 3)
        """
        return self._encode(self._new_data(X))

    def reconstruct(self, X: Data) -> Floats:
        """The visible units' means, given the hidden units' means. Nothing is sampled.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features)

        Examples
        --------
        >>> from dbn import RBM
        >>> RBM(3).fit([[0, 1], [1, 0]]).reconstruct([[1, 1]]).shape
        (1, 2)
        """
        return self._decode(self._encode(self._new_data(X)))

    def plot_filters(self, image_shape: tuple[int, int] | None = None) -> Any:
        """Draw the weights of up to 100 hidden units as images.

        Parameters
        ----------
        image_shape : (height, width), default=None
            None is a square.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> from dbn import RBM
        >>> RBM(3).fit([[0, 1, 1, 0]]).plot_filters().savefig("filters.png")
        """
        check_is_fitted(self)
        return filter_figure(self.components_, image_shape)

    def plot_reconstructions(self, X: Data, image_shape: tuple[int, int] | None = None) -> Any:
        """Draw up to 12 rows as images, each above its reconstruction.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        image_shape : (height, width), default=None
            None is a square.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> from dbn import RBM
        >>> X = [[0, 1, 1, 0], [1, 0, 0, 1]]
        >>> RBM(3).fit(X).plot_reconstructions(X).savefig("reconstructions.png")
        """
        rows = Rows(self._new_data(X)).take(slice(12))
        return reconstruction_figure(rows, self._decode(self._encode(rows)), image_shape)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    @property
    def _n_features_out(self) -> int:
        return len(self._parameters().hidden_bias)

    @property
    def _visible(self) -> Units:
        return units_named(self.visible_units)

    @property
    def _hidden(self) -> Units:
        return units_named(self.hidden_units)

    def _trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        raise NotImplementedError

    def _new_data(self, X: Data) -> Data:
        if self.__sklearn_is_fitted__() and not hasattr(self, "n_features_in_"):
            self.n_features_in_ = np.atleast_2d(self.components_).shape[1]  # they were set by hand
        return super()._new_data(X)

    def _suitable_rows(self, X: Data) -> Rows:
        self._check_arguments()
        if self._visible == BERNOULLI:
            warn_unless_unit_range(X)
        return Rows(X)

    def _check_arguments(self) -> None:
        is_stacked = self.visible_units == "relu"  # on the rectified units of a layer below
        check_values(vars(self) | {"visible_units": "gaussian"} if is_stacked else vars(self))
        for name, value in vars(self).items():
            if isinstance(value, str) and value == "auto":
                raise InputError(
                    f"{name}='auto' is for a stack. Use a value of its own for one layer."
                )
        rules.whole(1, 256).check("n_components", self.n_components)
        rules.repetitions(0, 10).check("n_iter", self.n_iter)

    def _fit_rows(self, rows: Rows, epochs: int | None = None) -> Self:
        shape = (rows.width, self.n_components)
        check_memory(0, shape, self.batch_size)
        self.n_features_in_ = rows.width
        self._rng = np.random.default_rng(self._seed())
        units = self._visible, self._hidden
        parameters = first_parameters(
            rows, self.n_components, units, self.sparse_initialisation, self._rng
        )
        state = CDState(
            parameters=parameters,
            velocity=RBMParameters(*map(np.zeros_like, vars(parameters).values())),
            chain=np.zeros((self.batch_size, self.n_components), np.float32),
        )
        epochs = self.n_iter if epochs is None else epochs
        self.reconstruction_errors_ = self._train(state, rows, epochs)
        return self

    def _train(self, state: CDState, rows: Rows, epochs: int) -> list[float]:
        """The one loop of pretraining. Return each epoch's reconstruction error."""
        n_hidden = len(state.parameters.hidden_bias)
        units = {"visible": self._visible, "hidden": self._hidden}
        slowdown = 1 if all(u.is_bounded for u in units.values()) else max(10, n_hidden / 8)
        if (
            not self._hidden.is_bounded
        ):  # such units grow with their input, and so does the gradient
            squares = np.concatenate([np.square(rows.take(c)).mean(axis=1) for c in rows.chunks()])
            slowdown *= max(1, float(squares.mean()), float(squares.max()) / _OUTLYING)
        settings = built_from(
            vars(self), CDSettings, learning_rate=self.learning_rate / slowdown, **units
        )
        trainer, errors = self._trainer(state, rows, settings), []
        for epoch in range(epochs):
            order = np.arange(len(rows), dtype=np.int32)
            self._rng.shuffle(order)
            schedule = 1 - self.learning_rate_decay * epoch / epochs
            errors.append(trainer.epoch(order, kernel_seed(self._rng), schedule))
            if not math.isfinite(errors[-1]):
                raise DivergenceError(_DIVERGED)
            if self.verbose:
                print(f"[RBM] Epoch {epoch + 1}, reconstruction error = {errors[-1]:.5f}")
            progress.report(progress.cd_work(len(rows), rows.width, n_hidden))
        self._keep(trainer.state())
        return errors

    def _keep(self, state: CDState) -> None:
        if not all(np.isfinite(array).all() for array in vars(state.parameters).values()):
            raise DivergenceError(_DIVERGED)
        self.components_: Floats = state.parameters.weights.T
        self.intercept_visible_: Floats = state.parameters.visible_bias
        self.intercept_hidden_: Floats = state.parameters.hidden_bias
        self.h_samples_: Floats = state.chain
        self._velocity: RBMParameters = state.velocity

    def _encode(self, X: Data) -> Floats:
        return self._backend().forward([self._upward()], Rows(X))

    def _decode(self, hidden: Floats) -> Floats:
        machine = self._machine()
        return machine.visible.mean(visible_field(self._backend(), machine, hidden), self.steepness)

    def _upward(self) -> Layer:
        """A plain layer, with the steepness folded into its weights."""
        weights, _, bias = vars(self._parameters()).values()
        if self.steepness != 1:
            weights, bias = self.steepness * weights, self.steepness * bias
        return Layer(weights, bias, self._hidden)

    def _machine(self) -> Machine:
        parameters = self._parameters()
        visible = UnitLayer.of(self._visible, len(parameters.weights))
        return Machine(parameters, visible, self._hidden, self.steepness, parameters.visible_bias)

    def _parameters(self) -> RBMParameters:
        weights = np.transpose(self.components_)
        return checked_parameters(
            RBMParameters(weights, self.intercept_visible_, self.intercept_hidden_),
            getattr(self, "n_features_in_", len(np.atleast_1d(weights))),
        )
