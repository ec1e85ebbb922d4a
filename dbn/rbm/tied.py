"""What an RBM and an autoencoder share: one matrix that leads both up and down."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from dbn import progress
from dbn.backends.checked import checked_parameters
from dbn.backends.interface import (
    CDSettings,
    CDState,
    CDTrainer,
    Doubles,
    Indices,
    Layer,
    Machine,
    RBMParameters,
)
from dbn.backends.rows import Floats, Rows, Scaling
from dbn.config import defaults, rules
from dbn.config.recipes import built_from, check_values
from dbn.config.settings import LayerSettings
from dbn.errors import DivergenceError, InputError
from dbn.estimator import INPUT_STATE, Data, Estimator, Transformer
from dbn.io.model_files import storable
from dbn.memory import check_memory
from dbn.pictures import filter_figure, reconstruction_figure
from dbn.ranges import count_categories, unscaled
from dbn.seeds import kernel_seed
from dbn.units import CATEGORICAL, SPIN, UnitLayer, Units, units_named

from .first_weights import first_parameters
from .inference.gibbs import visible_field

LAYER_STATE = (*INPUT_STATE, "components_", "intercept_hidden_", "intercept_visible_")
LAYER_STATE += ("h_samples_", "reconstruction_errors_", "n_categories_")

Watch = Callable[[int, int, CDTrainer], bool]  # epochs done, of how many; True stops the training

_OUTLYING = 4  # times the mean square; a row beyond that sets the rate alone
_SPIN_SLOWDOWN = 4.0  # a spin moves twice as far as a bit, which counts twice in a step
_DIVERGED = (
    "Pretraining diverged: the weights are no longer finite. Use a smaller learning rate (α), such "
    "as 0.1 or less, and scaled features."
)

storable()(RBMParameters)


@dataclass(eq=False, repr=False)
class TiedLayer(Transformer, Estimator, LayerSettings):
    n_components: int = 256
    _: KW_ONLY
    n_iter: int | str = 10
    verbose: int = 0
    # A single layer has no recipe. These are the defaults of scikit-learn's BernoulliRBM.
    visible_units: str = "bernoulli"
    learning_rate: float = 0.1
    batch_size: int = 10
    momentum: float = 0.0
    weight_decay: float | str = 0.0
    learning_rate_decay: bool = False
    sparse_initialisation: bool = False
    n_updates: int = 0
    n_categories: Any = None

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
        return self._encode(self._rows(X))

    def reconstruct(self, X: Data) -> Floats:
        """The visible units' means, given the hidden units' means. Nothing is sampled.

        Categorical units give their likeliest codes.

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
        return self._as_features(self._decode(self._encode(self._rows(X))))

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
        rows = self._rows(X)
        rows = rows.select(np.arange(min(12, len(rows))))
        both = map(self._as_features, (rows.take(slice(None)), self._decode(self._encode(rows))))
        return reconstruction_figure(next(both), next(both), image_shape)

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

    @property
    def _n_features(self) -> int:
        return len(self._n_categories) if self._visible == CATEGORICAL else self._n_visible

    @property
    def _n_visible(self) -> int:
        if self._visible == CATEGORICAL:
            return int(self._n_categories.sum())
        return getattr(self, "n_features_in_", None) or np.atleast_2d(self.components_).shape[1]

    @property
    def _visible_layer(self) -> UnitLayer:
        return self._layer_of(self._n_visible)

    def _layer_of(self, width: int) -> UnitLayer:
        if self._visible == CATEGORICAL:
            return UnitLayer.categorical(self._n_categories)
        return UnitLayer.of(self._visible, width)

    @property
    def _n_categories(self) -> NDArray[np.intp]:
        """Weights that were set by hand go by the argument."""
        if (counts := getattr(self, "n_categories_", self.n_categories)) is None:
            raise InputError("Categorical units need n_categories. Give it, or fit the model.")
        if np.ndim(counts) == 0:
            counts = [counts] * (np.atleast_2d(self.components_).shape[1] // counts)
        return np.asarray(counts, np.intp)

    @property
    def _one_hot(self) -> Scaling | None:
        return Scaling.one_hot(self._n_categories) if self._visible == CATEGORICAL else None

    @property
    def _is_strict(self) -> bool:
        """Whether unsuitable values are refused. Like BernoulliRBM, a plain layer takes any."""
        return self._visible in (SPIN, CATEGORICAL)

    def _trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        raise NotImplementedError

    def _new_data(self, X: Data) -> Data:
        if self.__sklearn_is_fitted__() and not hasattr(self, "n_features_in_"):  # set by hand
            self.n_features_in_ = self._n_features
        return super()._new_data(X)

    def _rows(self, X: Data) -> Rows:
        X, one_hot = self._new_data(X), self._one_hot
        if self._is_strict:
            self._values(X).require(self.visible_units, self._n_categories if one_hot else None)
        return Rows(X, one_hot)

    def _first_rows(self, X: Data) -> Rows:
        """Those of a new fit."""
        X = self._training_data(X)
        self._check_arguments()
        if not self._is_strict:
            self._values(X).warn_unless_suited(self.visible_units)
            return Rows(X)
        self._values(X).require(self.visible_units)
        if self._visible != CATEGORICAL:
            return Rows(X)
        if self.n_categories is None:
            return Rows(X, Scaling.one_hot(count_categories(X)))
        if np.shape(self.n_categories) not in ((), X.shape[1:]):
            raise InputError(f"n_categories must be one number, or {X.shape[1]}: one a column.")
        for count in (counts := np.broadcast_to(self.n_categories, X.shape[1])):
            rules.whole(1, 4).check("n_categories", count)
        self._values(X).require(self.visible_units, counts)
        return Rows(X, Scaling.one_hot(counts))

    def _check_arguments(self) -> None:
        is_stacked = self.visible_units == "relu"  # on the rectified units of a layer below
        check_values(vars(self) | {"visible_units": "gaussian"} if is_stacked else vars(self))
        for name in ("visible_units", "persistent"):
            if getattr(self, name, None) == "auto":
                raise InputError(
                    f"{name}='auto' is for a stack. Use a value of its own for one layer."
                )
        rules.whole(1, 256).check("n_components", self.n_components)
        rules.repetitions(0, 10).or_auto().check("n_iter", self.n_iter)

    def _fit_rows(
        self,
        rows: Rows,
        epochs: int | None = None,
        start: RBMParameters | None = None,
        weights: Doubles | None = None,
        watch: Watch | None = None,
    ) -> Self:
        check_memory(0, (rows.width, self.n_components), self.batch_size)
        self.n_features_in_ = rows.width
        if (counts := rows.n_categories) is not None:
            self.n_categories_, self.n_features_in_ = counts, len(counts)
        self._rng = np.random.default_rng(self._seed())
        if start is None:
            units = self._visible_layer, self._hidden
            start = first_parameters(
                self._resampled(rows, weights),
                self.n_components,
                *units,
                self.sparse_initialisation,
                self._rng,
            )
        state = CDState(
            parameters=start,
            velocity=RBMParameters(*map(np.zeros_like, vars(start).values())),
            chain=np.zeros((self.batch_size, self.n_components), np.float32),
        )
        epochs = defaults.epochs(self.n_iter, self, len(rows)) if epochs is None else epochs
        self.reconstruction_errors_: list[float] = []
        self._train(state, rows, epochs, weights, watch)
        return self

    def _train(
        self, state: CDState, rows: Rows, epochs: int, weights: Doubles | None, watch: Watch | None
    ) -> None:
        """The one loop of pretraining."""
        n_hidden = len(state.parameters.hidden_bias)
        trainer = self._trainer(state, rows, self._cd_settings(rows, n_hidden))
        with progress.bar("Training", epochs, "epoch"):
            for epoch in range(epochs):
                self._rng.shuffle(order := self._drawn(len(rows), weights))
                schedule = 1 - self.learning_rate_decay * epoch / epochs
                error = trainer.epoch(order, kernel_seed(self._rng), schedule)
                if not math.isfinite(error):
                    raise DivergenceError(_DIVERGED)
                self.reconstruction_errors_.append(error)
                if self.verbose:
                    print(f"[RBM] Epoch {epoch + 1}, reconstruction error = {error:.5f}")
                progress.advance(1, progress.cd_work(len(rows), rows.width, n_hidden))
                if watch and watch(epoch + 1, epochs, trainer):
                    break
        self._keep(trainer.state())

    def _drawn(self, n_rows: int, weights: Doubles | None) -> Indices:
        """An epoch's rows. Each comes as often as its share of the weights, to within one."""
        if weights is None:
            return np.arange(n_rows, dtype=np.int32)
        ends = np.cumsum(weights)
        points = (np.arange(n_rows) + 1 - self._rng.random()) / n_rows * ends[-1]
        return np.searchsorted(ends, points).astype(np.int32)

    def _resampled(self, rows: Rows, weights: Doubles | None) -> Rows:
        if weights is None:
            return rows
        return rows.select(self._drawn(len(rows), weights).astype(np.intp))

    def _cd_settings(self, rows: Rows, n_hidden: int) -> CDSettings:
        slowdown = _SPIN_SLOWDOWN if self._visible == SPIN else 1.0
        if not (self._visible.is_bounded and self._hidden.is_bounded):
            slowdown = max(10, n_hidden / 8)
        if not self._hidden.is_bounded:  # they grow with their input, and so does the gradient
            squares = np.concatenate([np.square(rows.take(c)).mean(axis=1) for c in rows.chunks()])
            slowdown *= max(1, float(squares.mean()), float(squares.max()) / _OUTLYING)
        return built_from(
            vars(self),
            CDSettings,
            learning_rate=self.learning_rate / slowdown,
            weight_decay=defaults.weight_decay(self.weight_decay, len(rows)),
            visible=self._visible_layer,
            hidden=self._hidden,
        )

    def _keep(self, state: CDState) -> None:
        if not all(np.isfinite(array).all() for array in vars(state.parameters).values()):
            raise DivergenceError(_DIVERGED)
        self.components_: Floats = state.parameters.weights.T
        self.intercept_visible_: Floats = state.parameters.visible_bias
        self.intercept_hidden_: Floats = state.parameters.hidden_bias
        self.h_samples_: Floats = state.chain
        self._velocity: RBMParameters = state.velocity

    def _encode(self, rows: Rows) -> Floats:
        return self._backend().forward([self._upward()], rows)

    def _as_features(self, units: Floats) -> Floats:
        return unscaled(units, self._one_hot, self.n_features_in_).astype(np.float32)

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
        base = parameters.visible_bias, parameters.hidden_bias
        return Machine(parameters, self._visible_layer, self._hidden, self.steepness, base)

    def _parameters(self) -> RBMParameters:
        arrays = np.transpose(self.components_), self.intercept_visible_, self.intercept_hidden_
        return checked_parameters(RBMParameters(*arrays), self._n_visible)
