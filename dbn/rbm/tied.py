"""What an RBM and an autoencoder share: one matrix that leads both up and down."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dbn import progress
from dbn.backends.checked import checked_parameters
from dbn.backends.interface import (
    CDSettings,
    CDState,
    CDTrainer,
    Doubles,
    Layer,
    Machine,
    RBMParameters,
)
from dbn.backends.rows import Floats, Rows, Scaling
from dbn.config import defaults, rules
from dbn.config.recipes import check_values
from dbn.config.settings import LayerSettings
from dbn.errors import InputError
from dbn.estimator import INPUT_STATE, Data, Estimator
from dbn.io.model_files import storable
from dbn.layers import Cost, Steps, operations_of
from dbn.memory import check_memory, memory_needed
from dbn.pictures import filter_figure, reconstruction_figure
from dbn.ranges import count_categories, unscaled
from dbn.units import CATEGORICAL, SPIN, UnitLayer, Units, units_named

from .first_weights import first_parameters
from .inference.gibbs import visible_field
from .pretraining import (
    Watch,
    at_rest,
    require_convergence,
    resampled,
    shuffled,
    step_settings,
    train,
)
from .sparsity import SparseTrainer
from .suitability import values_of

LAYER_STATE = (*INPUT_STATE, "components_", "intercept_hidden_", "intercept_visible_")
LAYER_STATE += ("h_samples_", "reconstruction_errors_", "n_categories_")

storable()(RBMParameters)


@dataclass(eq=False, repr=False)
class TiedLayer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator, LayerSettings):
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
    damping: float = 0.0
    sparse_initialisation: bool = False
    n_updates: int = 0
    n_categories: Any = None
    persistent: bool = True
    centred: bool = False
    cd_steps: int = 1
    binarise: bool = False
    restart: float = 0.0
    tempering: int = 0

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
        rows = self._rows(X)
        return self._backend().forward([self.dense()], rows)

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
        return self._as_features(self.backward(np.asarray(self.transform(X), np.float32)))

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
        units = rows.take(slice(12))
        both = map(self._as_features, (units, self.backward(self.forward(units))))
        return reconstruction_figure(next(both), next(both), image_shape)

    def size(self, n_inputs: int) -> int:
        """As in `dbn.layers.Layer`, like `cost`, `pretrain`, `forward` and `export`."""
        return self._n_features_out if self.__sklearn_is_fitted__() else self.n_components

    def cost(self, n_rows: int, n_inputs: int) -> Cost:
        shape = n_inputs, self.n_components
        return Cost(progress.cd_work(n_rows, *shape), memory_needed(n_rows, shape, self.batch_size))

    def pretrain(
        self, rows: Rows, learns: bool = True, start: RBMParameters | None = None,
        sparsity: float | None = None,
    ) -> Self:  # fmt: skip
        self._train(self._start(rows, start), rows, self.n_iter if learns else 0, sparsity=sparsity)
        return self

    def forward(self, X: Floats) -> Floats:
        return self._backend().forward([self.dense()], Rows(X))

    def export(self) -> Steps:
        return operations_of(self.dense())

    def backward(self, hidden: Floats) -> Floats:
        """The visible units' means, given the hidden ones'."""
        machine = self.machine()
        return machine.visible.mean(visible_field(self._backend(), machine, hidden), self.steepness)

    def dense(self) -> Layer:
        """The layer that fine-tuning starts from, with the steepness folded into its weights."""
        weights, _, bias = vars(self._parameters()).values()
        if self.steepness != 1:
            weights, bias = self.steepness * weights, self.steepness * bias
        return Layer(weights, bias, self._hidden)

    def machine(self) -> Machine:
        """Its weights and units, as the back ends' samplers take them."""
        parameters = self._parameters()
        base = parameters.visible_bias, parameters.hidden_bias
        return Machine(parameters, self._visible_layer, self._hidden, self.steepness, base)

    _machine = machine  # the name that the docs of 0.1.0 show

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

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
        return self._visible in (SPIN, CATEGORICAL) or self.binarise

    def _trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        raise NotImplementedError

    def _new_data(self, X: Data) -> Data:
        if self.__sklearn_is_fitted__() and not hasattr(self, "n_features_in_"):  # set by hand
            self.n_features_in_ = self._n_features
        return super()._new_data(X)

    def _rows(self, X: Data) -> Rows:
        X, one_hot = self._new_data(X), self._one_hot
        if self._is_strict:
            values_of(self, X).require(self.visible_units, self._n_categories if one_hot else None)
        return Rows(X, one_hot)

    def _training_rows(self, X: Data) -> Rows:
        X = self._training_data(X)
        self._check_arguments()
        if not self._is_strict:
            values_of(self, X).warn_unless_suited(self.visible_units)
            return Rows(X)
        values_of(self, X).require(self.visible_units)
        if self._visible != CATEGORICAL:
            return Rows(X)
        if self.n_categories is None:
            return Rows(X, Scaling.one_hot(count_categories(X)))
        if np.shape(self.n_categories) not in ((), X.shape[1:]):
            raise InputError(f"n_categories must be one number, or {X.shape[1]}: one a column.")
        for count in (counts := np.broadcast_to(self.n_categories, X.shape[1])):
            rules.whole(1, 4).check("n_categories", count)
        values_of(self, X).require(self.visible_units, counts)
        return Rows(X, Scaling.one_hot(counts))

    def _check_arguments(self) -> None:
        is_stacked = self.visible_units == "relu"  # on the rectified units of a layer below
        check_values(vars(self) | {"visible_units": "gaussian"} if is_stacked else vars(self))
        for name in ("visible_units", "persistent", "learning_rate", "momentum"):
            if getattr(self, name, None) == "auto":
                raise InputError(
                    f"{name}='auto' is for a stack. Use a value of its own for one layer."
                )
        rules.whole(1, 256).check("n_components", self.n_components)
        rules.repetitions(0, 10).or_auto().check("n_iter", self.n_iter)

    def _start(
        self, rows: Rows, start: RBMParameters | None = None, weights: Doubles | None = None
    ) -> CDState:
        """Forget all training, and give the state that new training begins in."""
        check_memory(0, (rows.width, self.n_components), self.batch_size)
        self.n_features_in_ = rows.width
        if (counts := rows.n_categories) is not None:
            self.n_categories_, self.n_features_in_ = counts, len(counts)
        self._rng = rng = np.random.default_rng(self._seed())
        self.reconstruction_errors_: list[float] = []
        if start is None:
            units, rows = (self._visible_layer, self._hidden), resampled(rows, weights, rng)
            start = first_parameters(
                rows, self.n_components, *units, self.sparse_initialisation, rng
            )
        return at_rest(start, self.batch_size)

    def _train(
        self,
        state: CDState,
        rows: Rows,
        epochs: int | str,
        weights: Doubles | None = None,
        watch: Watch | None = None,
        sparsity: float | None = None,
    ) -> None:
        n_hidden, epochs = (
            len(state.parameters.hidden_bias),
            defaults.epochs(epochs, self, len(rows)),
        )
        settings = step_settings(self, self._visible_layer, rows, n_hidden)
        trainer_for = partial(self._trainer, settings=settings)
        trainer: CDTrainer = (
            SparseTrainer(self._backend(), trainer_for, state, rows, sparsity)
            if sparsity
            else trainer_for(state, rows)
        )
        orders = shuffled(len(rows), weights, self._rng)
        errors = train(trainer, epochs, orders, self.learning_rate_decay, self._rng)
        with progress.bar("Training", epochs, "epoch"):
            for epoch, error in enumerate(errors, 1):
                self.reconstruction_errors_.append(error)
                if self.verbose:
                    print(f"[RBM] Epoch {epoch}, reconstruction error = {error:.5f}")
                progress.advance(1, progress.cd_work(len(rows), rows.width, n_hidden))
                if watch and watch(epoch, epochs, trainer):
                    break
        self._keep(trainer.state())

    def _keep(self, state: CDState) -> None:
        require_convergence(state)
        self.components_: Floats = state.parameters.weights.T
        self.intercept_visible_: Floats = state.parameters.visible_bias
        self.intercept_hidden_: Floats = state.parameters.hidden_bias
        self.h_samples_: Floats = state.chain
        self._velocity: RBMParameters = state.velocity

    def _as_features(self, units: Floats) -> Floats:
        return unscaled(units, self._one_hot, self.n_features_in_).astype(np.float32)

    def _parameters(self) -> RBMParameters:
        arrays = np.transpose(self.components_), self.intercept_visible_, self.intercept_hidden_
        return checked_parameters(RBMParameters(*arrays), self._n_visible)
