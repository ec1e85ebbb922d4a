"""A stack of RBMs, trained greedily from the bottom up."""

from collections.abc import Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from dbn import defaults
from dbn.backends.interface import Layer
from dbn.backends.rows import Floats, Rows, Scaling
from dbn.errors import InputError
from dbn.memory import check_memory
from dbn.recipes import built_from, effective, refuse_idle, resolve
from dbn.seeds import Branch, derive_seed
from dbn.settings import Settings, StackSettings
from dbn.storage.model_files import storable

from .autoencoder import Autoencoder
from .base import INPUT_STATE, Data, Estimator, Transformer
from .docstrings import documented
from .rbm import RBM, sample_stack
from .scaling import choose_units, fit_scaling, ranges_of, unscaled, warn_unless_unit_range
from .tied import TiedLayer

STACK_STATE = (*INPUT_STATE, "visible_units_", "scaling_", "rbms_")

_LAYERS: dict[str, type[TiedLayer]] = {"rbm": RBM, "autoencoder": Autoencoder}

storable()(Scaling)
storable()(FrozenEstimator)


@dataclass(eq=False, repr=False)
class StackEstimator(Estimator, StackSettings):
    """The arguments and the pretraining of every estimator that is built on a stack."""

    hidden_layer_sizes: Sequence[int] | str = "auto"
    _: KW_ONLY
    pretrained: Any = None

    def sample(
        self,
        n_samples: int = 1,
        *,
        n_steps: int | None = None,
        means: bool = False,
        random_state: int | None = None,
    ) -> NDArray[np.float64]:
        """New rows from the pretrained RBMs, in the features' own units.

        A Gibbs chain runs in the top RBM, and one pass leads down through those below.

        Parameters
        ----------
        n_samples : int, default=1
        n_steps : int or None, default=None
            Gibbs steps of each row's chain. None is 1,000, or 10 on Gaussian units: CD shapes them
            only near the data, and long chains drift away.
        means : bool, default=False
            Let the last step give the visible units' means, which make clearer pictures.
        random_state : int or None, default=None
            None is the model's own.

        Returns
        -------
        ndarray of shape (n_samples, n_features)

        Examples
        --------
        >>> from dbn import DBN
        >>> DBN((4, 3)).fit([[0, 1], [1, 0]]).sample(5).shape
        (5, 2)
        """
        check_is_fitted(self)
        if n_steps is None:
            n_steps = 10 if self.visible_units_ == "gaussian" else 1000
        rows = sample_stack(self.rbms_, n_samples, n_steps, means, self._seed(random_state))
        return unscaled(rows, self.scaling_, self.n_features_in_)

    def set_params(self, **params: Any) -> Self:
        """`device` and `n_threads` also move the layers that are already fitted.

        Parameters
        ----------
        **params : dict
            Arguments of the constructor.

        Returns
        -------
        self

        Examples
        --------
        >>> from dbn import DBN
        >>> DBN((4,)).fit([[0, 1], [1, 0]]).set_params(n_threads=1).rbms_[0].n_threads
        1
        """
        super().set_params(**params)
        for rbm in getattr(self, "rbms_", []):
            rbm.set_params(device=self.device, n_threads=self.n_threads)
        return self

    def _settings(self) -> Settings:
        refuse_idle([settings := resolve(vars(self))])
        return effective(settings)

    def _hidden_layers(self, n_features: int) -> tuple[int, ...]:
        if isinstance(self.hidden_layer_sizes, str) and getattr(self.pretrained, "rbms_", None):
            defaults.hidden_layers(self.hidden_layer_sizes, self.recipe, n_features)  # checks it
            return tuple(rbm._n_features_out for rbm in self.pretrained.rbms_)
        return defaults.hidden_layers(self.hidden_layer_sizes, self.recipe, n_features)

    def _pretrain(
        self,
        X: Data,
        sizes: tuple[int, ...],
        settings: Settings,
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
            units, scaling = settings.visible_units, None
            if units == "auto" or self.scale:
                ranges = ranges_of(X)
                units = choose_units(X, ranges) if units == "auto" else units
                scaling = fit_scaling(X, ranges, units, settings.spread) if self.scale else None
            if sizes and units == "bernoulli" and not self.scale:
                warn_unless_unit_range(X)
        check_memory(X.shape[0], (Rows(X, scaling).width, *sizes, *above), settings.batch_size)
        settings = defaults.for_input(defaults.for_rows(settings, X.shape[0]), units, X.shape[1])
        for depth in range(len(rbms), len(sizes)):
            # Each layer's input comes from the data anew, so that only one is ever in memory.
            rows = Rows(X, scaling)
            if rbms:
                rows = Rows(self._backend().forward(layers_of(rbms), rows))
            rbm = built_from(
                vars(settings),
                _LAYERS[settings.pretrain],
                n_components=sizes[depth],
                visible_units=rbms[-1].hidden_units if depth else units,
                n_iter=settings.cd_epochs,
                # A layer depends only on those below it, so stacks that begin alike can share it.
                random_state=derive_seed(seed, Branch.PRETRAINING, *sizes[: depth + 1]),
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
        if other := {rbm.hidden_units for rbm in rbms} - {self.hidden_units}:
            raise InputError(
                f"`pretrained` has {other.pop()} hidden units. Set hidden_units alike."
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


@storable(*STACK_STATE)
@documented
@dataclass(eq=False, repr=False)
class DBN(Transformer, StackEstimator):
    """A deep belief network: each RBM is trained on the probabilities of the one below.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int or "auto", default="auto"
        Units in each hidden layer, from the input up, as in `DBNClassifier`. With none, it only
        scales.
    {settings}

    Attributes
    ----------
    rbms_ : list of RBM
        From the bottom up, each with its training curve.
    visible_units_ : str
        The type of the input's units.
    scaling_ : named tuple or None
        Its `low` and `factor` are applied as ``(X - low) * factor``.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from dbn import DBN
    >>> DBN((40, 20), cd_epochs=5, random_state=0).fit_transform(load_digits().data).shape
    (1797, 20)
    """

    def fit(self, X: Data, y: Any = None) -> Self:
        """Scale the features, and pretrain one layer after the other.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> from dbn import DBN
        >>> len(DBN((4, 3)).fit([[0, 1], [1, 0]]).rbms_)
        2
        """
        settings, X = self._settings(), self._training_data(X)
        self._pretrain(X, self._hidden_layers(X.shape[1]), settings, self._seed())
        return self

    def transform(self, X: Data) -> Floats:
        """The top layer's means, which for binary units are probabilities.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, hidden_layer_sizes[-1])

        Examples
        --------
        >>> from dbn import DBN
        >>> DBN((4, 3)).fit([[0, 1], [1, 0]]).transform([[1, 1]]).shape
        (1, 3)
        """
        rows = Rows(self._new_data(X), self.scaling_)
        if not self.rbms_:
            return rows.take(slice(None))
        return self._backend().forward(layers_of(self.rbms_), rows)

    def reconstruct(self, X: Data) -> NDArray[np.float64]:
        """Up through every layer and down again, on means, and back in the features' own units.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features)

        Examples
        --------
        >>> from dbn import DBN
        >>> DBN((4, 3)).fit([[0, 10], [10, 0]]).reconstruct([[0, 10]]).shape
        (1, 2)
        """
        values = np.asarray(self.transform(X), np.float32)
        for rbm in reversed(self.rbms_):
            values = rbm._decode(values)
        return unscaled(values, self.scaling_, self.n_features_in_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "rbms_")

    @property
    def _n_features_out(self) -> int:
        return len(self.rbms_[-1].components_) if self.rbms_ else self.n_features_in_
