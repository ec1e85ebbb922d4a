"""A stack of RBMs, trained greedily from the bottom up."""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from dbn.backends.interface import Layer
from dbn.backends.rows import Rows, Scaling
from dbn.config import defaults
from dbn.config.recipes import built_from, effective, refuse_idle, resolve
from dbn.config.settings import SETTINGS, Phase, Settings, StackSettings
from dbn.errors import InputError
from dbn.estimator import INPUT_STATE, Data, Estimator
from dbn.io.model_files import storable
from dbn.memory import check_memory
from dbn.ranges import count_categories, ranges_of
from dbn.rbm.autoencoder import Autoencoder
from dbn.rbm.drawing import Request, draw
from dbn.rbm.first_weights import mirrored
from dbn.rbm.label_rbm import LabelRBM
from dbn.rbm.rbm import RBM
from dbn.rbm.tied import TiedLayer
from dbn.row_weights import Labelled
from dbn.seeds import Branch, derive_seed, generator
from dbn.text import listed

from .scaling import choose_units, fit_scaling

STACK_STATE = (*INPUT_STATE, "visible_units_", "scaling_", "rbms_", "label_rbm_")

_LAYERS: dict[str, type[TiedLayer]] = {"rbm": RBM, "autoencoder": Autoencoder}
_PRETRAINING = [name for name, setting in SETTINGS.items() if setting.phase == Phase.PRETRAINING]
_UNSCALED = ("spin", "categorical")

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
        label: Any = None,
        given: Data | None = None,
        start: Data | None = None,
        n_steps: int | None = None,
        tempering: int | None = None,
        means: bool = False,
        random_state: int | None = None,
    ) -> NDArray[np.float64]:
        """New rows from the pretrained RBMs, in the features' own units.

        A Gibbs chain runs in the top RBM, and one pass leads down through those below.

        Parameters
        ----------
        n_samples : int, default=1
            With several rows in `given` or `start`, there is one sample for each.
        label : object, default=None
            Draw rows of this class. It needs the recipe generative, and labels in `fit`.
        given : array-like of shape (n_samples, n_features) or (n_features,), default=None
            Rows that the lowest RBM completes. NaN marks the cells to draw.
        start : array-like of shape (n_samples, n_features) or (n_features,), default=None
            Where the chains begin. None is where training left its own.
        n_steps : int or None, default=None
            Gibbs steps of each row's chain. None is 1,000, or 10 on Gaussian units that had no
            persistent chains: CD shapes them only near the data, and long chains drift away.
        tempering : int or None, default=None
            Steps in each tempered transition, or 0 for none. None is the model's own.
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
            has_chains = any(getattr(rbm, "persistent", False) for rbm in self.rbms_)
            n_steps = 1000 if has_chains or self.visible_units_ != "gaussian" else 10
        layers, number = self.rbms_, None
        if label is not None:
            number = self._class_number(label, given)
            layers = [*layers[:-1], self.label_rbm_]
        seed = self._seed(random_state)
        request = Request(n_samples, given, start, n_steps, tempering, means, seed, number)
        return draw(self, layers, self.scaling_, request)

    def _class_number(self, label: Any, given: Data | None) -> int:
        if not hasattr(self, "label_rbm_"):
            raise InputError(
                "No RBM of this model has seen the labels. Fit it with recipe='generative', and "
                "with the classes as y."
            )
        if given is not None:
            raise InputError("A label clamps the top RBM, and given the lowest. Pass one of them.")
        classes = self.label_rbm_.classes_.tolist()
        if np.ndim(label) or label not in classes:
            raise InputError(f"{label!r} is not a class. Use one of: {listed(classes, 20)}.")
        return int(classes.index(label))

    def _fit_labels(self, X: Data, y: Any, labelled: Labelled = slice(None)) -> None:
        """Under the recipe generative, train a copy of the top RBM that also sees the classes."""
        if self.recipe == "generative" and self.rbms_ and isinstance(top := self.rbms_[-1], RBM):
            rows = Rows(X, self.scaling_, None if isinstance(labelled, slice) else labelled)
            self.label_rbm_ = LabelRBM.from_top(top, self._input_above(self.rbms_[:-1], rows), y)

    def _input_above(self, rbms: Sequence[TiedLayer], rows: Rows) -> Rows:
        return Rows(self._backend().forward(layers_of(rbms), rows)) if rbms else rows

    def _new_data(self, X: Data) -> Data:
        X = super()._new_data(X)
        if self.visible_units_ in _UNSCALED:
            self._values(X).require(self.visible_units_, Rows(X, self.scaling_).n_categories)
        return X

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
        for rbm in filter(None, [*getattr(self, "rbms_", []), getattr(self, "label_rbm_", None)]):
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
            units, scaling = self._fit_input(X, settings, has_layers=bool(sizes))
        check_memory(X.shape[0], (Rows(X, scaling).width, *sizes, *above), settings.batch_size)
        settings = defaults.for_input(defaults.for_rows(settings, X.shape[0]), units, X.shape[1])
        for depth in range(len(rbms), len(sizes)):
            # Each layer's input comes from the data anew, so that only one is ever in memory.
            rows = self._input_above(rbms, Rows(X, scaling))
            rbm = built_from(
                {name: getattr(settings, name) for name in _PRETRAINING},
                _LAYERS[settings.pretrain],
                n_components=sizes[depth],
                visible_units=rbms[-1].hidden_units if depth else units,
                n_iter=settings.cd_epochs,
                # A layer depends only on those below it, so stacks that begin alike can share it.
                random_state=derive_seed(seed, Branch.PRETRAINING, *sizes[: depth + 1]),
                device=self.device,
                n_threads=self.n_threads,
            )
            start = None
            if rbms and settings.mirrored:
                rng = generator(seed, Branch.INITIALISATION, *sizes[: depth + 1])
                start = mirrored(rbms[-1]._machine(), sizes[depth], rng)
            rbm._fit_rows(rows, start=start)
            rbms.append(rbm._balance(rows) if isinstance(rbm, RBM) else rbm)
        self.visible_units_: str = units
        self.scaling_: Scaling | None = scaling
        self.rbms_: list[TiedLayer] = rbms

    def _fit_input(
        self, X: Data, settings: Settings, has_layers: bool
    ) -> tuple[str, Scaling | None]:
        units, scaling = settings.visible_units, None
        if units in _UNSCALED:
            self._values(X).require(units)
            return units, Scaling.one_hot(count_categories(X)) if units == "categorical" else None
        if units == "auto" or self.scale:
            ranges = ranges_of(X)
            units = choose_units(X, ranges, settings.binarise) if units == "auto" else units
            scaling = fit_scaling(X, ranges, units, settings.spread) if self.scale else None
        if settings.visible_units == "auto" and settings.recipe == "generative" and has_layers:
            may_be_codes = ranges.high.max() > 1 and choose_units(X, ranges) == "gaussian"
            if may_be_codes and self._values(X).are_codes():
                warnings.warn(
                    f"These whole numbers get {units} units, which take them for quantities. If "
                    "they are codes, set visible_units (--visible-units) to categorical.",
                    stacklevel=4,
                )
        if has_layers and not self.scale:
            values = self._values(X)
            (values.require if settings.binarise else values.warn_unless_suited)(units)
        return units, scaling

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
