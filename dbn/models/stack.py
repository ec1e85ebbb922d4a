"""A stack of RBMs, trained greedily from the bottom up."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from ..backends.interface import Layer
from ..backends.rows import Floats, Rows, Scaling
from ..errors import InputError
from .autoencoder import Autoencoder
from .base import Data, Estimator, Transformer, derive_seed
from .checks import check_layers, check_memory
from .rbm import RBM, sample_stack
from .recipes import DEFAULT_LAYERS, PLAIN_CD, Recipe, resolve_recipe
from .scaling import choose_units, fit_scaling, ranges_of, unscaled, warn_unless_unit_range
from .tied import TiedLayer

_PRETRAINING = 0  # the branch of the run's seed that the RBMs draw from


@dataclass(eq=False, repr=False)
class StackEstimator(Estimator):
    """The arguments and the pretraining of every estimator that is built on a stack."""

    hidden_layer_sizes: Sequence[int] = DEFAULT_LAYERS
    _: KW_ONLY
    recipe: str = "standard"
    pretrain: str = "rbm"
    corruption: float = 0.0
    visible_units: str | None = None
    learning_rate: float | None = None
    momentum: float | None = None
    weight_decay: float | None = None
    batch_size: int | None = None
    cd_epochs: int | None = None
    cd_steps: int = 1
    persistent: bool = False
    noise: float = 0.0
    steepness: float = 1.0
    scale: bool = True
    pretrained: Any = None

    def sample(
        self,
        n_samples: int = 1,
        *,
        n_steps: int = 1000,
        means: bool = False,
        random_state: int | None = None,
    ) -> NDArray[np.float64]:
        """New rows from the pretrained RBMs, in the features' own units. See `RBM.sample`."""
        check_is_fitted(self)
        self._backend()  # refuses a device that is not there
        rows = sample_stack(self.rbms_, n_samples, n_steps, means, self._seed(random_state))
        return unscaled(rows, self.scaling_, self.n_features_in_)

    def set_params(self, **params: Any) -> Self:
        """`device` and `n_threads` also move the layers that are already fitted."""
        super().set_params(**params)
        for rbm in getattr(self, "rbms_", []):
            rbm.set_params(device=self.device, n_threads=self.n_threads)
        return self

    def _pretrain(
        self,
        X: Data,
        sizes: tuple[int, ...],
        recipe: Recipe,
        seed: int,
        above: tuple[int, ...] = (),
    ) -> None:
        """Set the fitted attributes of a `DBN`, taking from `pretrained` what it has.

        There must be room for the layers `above` as well.
        """
        rbms: list[TiedLayer] = []
        if self.pretrained is not None:
            rbms = self._inherit(X.shape[1], sizes)
            units, scaling = self.pretrained.visible_units_, self.pretrained.scaling_
        else:
            units, scaling = recipe.visible_units, None
            if units == "auto" or self.scale:
                ranges = ranges_of(X)
                units = choose_units(X, ranges) if units == "auto" else units
                scaling = fit_scaling(X, ranges, units) if self.scale else None
            if sizes and units == "bernoulli" and not self.scale:
                warn_unless_unit_range(X)
        check_memory(X.shape[0], (Rows(X, scaling).width, *sizes, *above), recipe.batch_size)
        kind: Callable[..., TiedLayer] = partial(Autoencoder, corruption=recipe.corruption)
        if recipe.pretrain == "rbm":
            kind = partial(RBM, **{name: getattr(self, name) for name in PLAIN_CD})
        for depth in range(len(rbms), len(sizes)):
            # Each layer's input comes from the data anew, so that only one is ever in memory.
            rows = Rows(X, scaling)
            if rbms:
                rows = Rows(self._backend().forward(layers_of(rbms), rows, "sigmoid"))
            rbm = kind(
                sizes[depth],
                visible_units="bernoulli" if depth else units,
                learning_rate=recipe.learning_rate,
                momentum=recipe.momentum,
                weight_decay=recipe.weight_decay,
                batch_size=recipe.batch_size,
                n_iter=recipe.cd_epochs,
                # A layer depends only on those below it, so stacks that begin alike can share it.
                random_state=derive_seed(seed, _PRETRAINING, *sizes[: depth + 1]),
                device=self.device,
                n_threads=self.n_threads,
            )
            rbms.append(rbm._fit_rows(rows))
        self.visible_units_: str = units
        self.scaling_: Scaling | None = scaling
        self.rbms_: list[TiedLayer] = rbms

    def _inherit(self, n_features: int, sizes: tuple[int, ...]) -> list[TiedLayer]:
        if not hasattr(self.pretrained, "rbms_"):
            raise InputError(
                "`pretrained` must be a fitted DBN. Pass FrozenEstimator(dbn), from "
                "sklearn.frozen, so that it stays fitted when the estimator is cloned."
            )
        rbms = self.pretrained.rbms_[: len(sizes)]
        theirs = (self.pretrained.n_features_in_, *(rbm._n_features_out for rbm in rbms))
        ours = (n_features, *sizes)[: len(theirs)]
        if theirs != ours:
            raise InputError(
                f"The features and layers of `pretrained`, {theirs}, differ from this model's, "
                f"{ours}. Give both the same columns and the same first layers."
            )
        names = (getattr(model, "feature_names_in_", None) for model in (self, self.pretrained))
        for name, other in zip(*(() if n is None else n for n in names), strict=False):
            if name != other:
                raise InputError(
                    f"`pretrained` has the column {other!r} where this table has {name!r}. Give "
                    "both the same columns, in the same order."
                )
        return [copy(rbm).set_params(device=self.device, n_threads=self.n_threads) for rbm in rbms]


def layers_of(rbms: Sequence[TiedLayer]) -> list[Layer]:
    return [rbm._upward() for rbm in rbms]


@dataclass(eq=False, repr=False)
class DBN(Transformer, StackEstimator):
    """A deep belief network: each RBM is trained on the probabilities of the one below.

    It takes the arguments of `DBNClassifier` that concern pretraining. With no hidden layers it
    only scales.

    Attributes
    ----------
    rbms_ : the fitted `RBM`s from the bottom up, each with its training curve.
    visible_units_ : the first layer's kind of input, "bernoulli" or "gaussian".
    scaling_ : `(low, factor)`, applied as `(X - low) * factor`, or None.
    """

    def fit(self, X: Data, y: Any = None) -> Self:
        recipe = resolve_recipe(self.recipe, vars(self))
        sizes = check_layers(self.hidden_layer_sizes)
        X = self._training_data(X)
        self._pretrain(X, sizes, recipe, self._seed())
        return self

    def transform(self, X: Data) -> Floats:
        """The top layer's probabilities, of shape (rows, hidden_layer_sizes[-1])."""
        rows = Rows(self._new_data(X), self.scaling_)
        if not self.rbms_:
            return rows.take(slice(None))
        return self._backend().forward(layers_of(self.rbms_), rows, "sigmoid")

    def reconstruct(self, X: Data) -> NDArray[np.float64]:
        """Up through every layer and down again, on means, and back in the features' own units."""
        values = np.asarray(self.transform(X), np.float32)
        for rbm in reversed(self.rbms_):
            values = rbm._decode(values)
        return unscaled(values, self.scaling_, self.n_features_in_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "rbms_")

    @property
    def _n_features_out(self) -> int:
        return len(self.rbms_[-1].components_) if self.rbms_ else self.n_features_in_
