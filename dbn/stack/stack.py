"""What the estimators on a stack share: their input, their pretrained layers and sampling."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dbn.backends.interface import Layer as Dense
from dbn.backends.rows import Bend, Rows, Scaling
from dbn.config import defaults
from dbn.config.recipes import (
    effective,
    refuse_idle,
    resolve,
    values_in,
    without_self_training,
)
from dbn.config.settings import Phase, Settings, StackSettings
from dbn.config.shapes import ImageShape, convolutions_in, image_shape_of
from dbn.convolution.layer import Convolution
from dbn.data.pixels import look_like_images
from dbn.errors import DataWarning, InputError
from dbn.estimator import INPUT_STATE, Data, Estimator
from dbn.io.model_files import storable
from dbn.layers import Layer
from dbn.memory import check_memory
from dbn.ranges import count_categories, ranges_of
from dbn.rbm.drawing import Columns, Request, draw
from dbn.rbm.label_rbm import LabelRBM
from dbn.rbm.rbm import RBM
from dbn.rbm.suitability import values_of
from dbn.rbm.tied import TiedLayer
from dbn.row_weights import Labelled
from dbn.text import listed

from .frames import feature_names, n_numbers
from .greedy import Greedy, through
from .image_arrays import brightest, flattened, other_range, sides_of
from .inheritance import inherited
from .responses import units_figure
from .scaling import choose_units, fit_scaling

STACK_STATE: tuple[str, ...] = (*INPUT_STATE, "visible_units_", "scaling_", "rbms_", "label_rbm_")
STACK_STATE += ("settings_", "fixed_layers_", "are_images_", "image_shape_", "brightest_")

_BY_ROWS = ("cd_epochs", "weight_decay")
_UNSCALED = ("spin", "categorical")

storable()(Scaling)
storable()(Bend)
storable()(FrozenEstimator)


class Pretrained(NamedTuple):
    """What fine-tuning goes on from."""

    rows: Rows  # as the lowest dense layer takes them
    sizes: tuple[int, ...]  # of all dense hidden layers
    settings: Settings
    fallback: Settings  # for when self-training does not go ahead


@dataclass(eq=False, repr=False)
class StackEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator, StackSettings):
    """The arguments and the pretraining of every estimator that is built on a stack."""

    hidden_layer_sizes: Sequence[int | str | Layer] | str = "auto"
    _: KW_ONLY
    image_shape: Any = None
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
        rbms = self._generative_layers("sampled")
        if n_steps is None:
            n_steps = 1000 if rbms[0].persistent or self.visible_units_ != "gaussian" else 10
        number = None if label is None else self._class_number(label, given)
        *below, top = rbms if given is None else rbms[:1]
        top = top if label is None else self.label_rbm_
        seed, steps = self._seed(random_state), top.tempering if tempering is None else tempering
        request = Request(n_samples, given, start, n_steps, steps, means, seed, number)
        width = self.encoding_.width if hasattr(self, "encoding_") else self.n_features_in_
        columns = Columns(width, getattr(self, "feature_names_in_", None), self.scaling_)
        return draw([rbm.machine() for rbm in below], top.trained(), columns, request)

    def plot_units(self, X: Data, layer: int | None = None, image_shape: Any = None) -> Any:
        """Draw what a hidden layer's units respond to, by the rows that excite them most.

        Images are drawn as they are, and under a convolution their patches. For other rows the
        figure has the features in which they stand out. It takes the 20 units that vary most.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever `transform` takes
            Up to 2,000 of its rows are looked at.
        layer : int or None, default=None
            From 1, for the lowest. None is the one that `transform` gives.
        image_shape : tuple of int, str or None, default=None
            Or the name of a data set. None is the model's own, or a square for what looks like
            images.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> from dbn import DBN
        >>> X = [[0, 1], [1, 0]]
        >>> DBN((4, 3)).fit(X).plot_units(X, layer=2).savefig("units.png")
        """
        return units_figure(self, self._new_data(X), layer, image_shape, feature_names(self))

    def _hidden_dense(self) -> list[Dense]:
        """Up to the layer that `transform` gives."""
        return [rbm.dense() for rbm in self.rbms_]

    def _generative_layers(self, use: str) -> list[RBM]:
        if fixed := self._fixed_layers:
            raise InputError(
                f"A stack with a {type(fixed[0]).__name__} layer cannot be {use}, since that has "
                "no way back down. Use dense layers, such as 500-500."
            )
        if not (rbms := [rbm for rbm in self.rbms_ if isinstance(rbm, RBM)]):
            raise InputError(f"Only RBMs can be {use}, and this model has none. Pretrain some.")
        return rbms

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
        if self.recipe != "generative" or self._fixed_layers or not self.rbms_:
            return
        if isinstance(top := self.rbms_[-1], RBM):
            rows = Rows(X, self.scaling_, None if isinstance(labelled, slice) else labelled)
            rows, asked = self._greedy(0).above(self.rbms_[:-1], rows), self._settings()
            self.label_rbm_ = LabelRBM.from_top(top, rows, y, asked.cd_epochs, asked.n_updates)

    def _training_data(self, X: Data) -> Data:
        matrix, sides = super()._training_data(flattened(X)), sides_of(X)
        if (given := self.image_shape) is not None or sides:
            self.image_shape_ = image_shape_of(sides if given is None else given, matrix.shape[1])
            self.image_shape_.require(sides)
        return matrix

    def _new_data(self, X: Data) -> Data:
        if shape := getattr(self, "image_shape_", None):
            shape.require(sides_of(X))
            X = flattened(X)
        X = super()._new_data(X)
        if doubt := other_range(X, getattr(self, "brightest_", None)):
            warnings.warn(doubt, DataWarning, stacklevel=4)
        return X

    def _rows(self, X: Data) -> Rows:
        """New rows, as the lowest dense layer takes them."""
        return self._scaled(self._new_data(X))

    def _scaled(self, X: Data) -> Rows:
        rows = Rows(through(self._fixed_layers, X), self.scaling_)
        if self.visible_units_ in _UNSCALED:
            (values := values_of(self, rows.source)).require(self.visible_units_)
            if rows.n_categories is not None:
                values.warn_of_new_codes(rows.n_categories)
        return rows

    @property
    def _is_for_images(self) -> bool:
        """Older files do not say, and their fine-tuning went by the width."""
        return getattr(self, "are_images_", self.n_features_in_ >= defaults.FEWEST_PIXELS)

    @property
    def _fixed_layers(self) -> list[Layer]:
        return getattr(self, "fixed_layers_", [])

    @property
    def convolutions(self) -> list[Convolution]:
        """The fitted ones, from the input up."""
        return [layer for layer in self._fixed_layers if isinstance(layer, Convolution)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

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
        rbms: list[Any] = [layer.rbm for layer in self.convolutions]
        rbms += [*getattr(self, "rbms_", []), getattr(self, "label_rbm_", None)]
        for rbm in filter(None, rbms):
            rbm.set_params(device=self.device, n_threads=self.n_threads)
        return self

    def _settings(self) -> Settings:
        refuse_idle([settings := resolve(vars(self))])
        return effective(settings)

    def _greedy(self, seed: int) -> Greedy:
        return Greedy(seed, self.device, self.n_threads)

    def _hidden_layers(
        self, X: Data, are_images: bool, asked: Settings, greedy: Greedy
    ) -> tuple[list[Layer], tuple[int, ...]]:
        """The fixed layers, and the sizes of the dense ones above them."""
        sizes, given = self.hidden_layer_sizes, self.pretrained
        shape: ImageShape | None = getattr(self, "image_shape_", None)
        layers = defaults.hidden_layers(sizes, self.recipe, n_numbers(self, X), are_images, shape)
        if isinstance(sizes, str) and sizes == "auto" and given is not None:
            fixed = (
                c.geometry.name if isinstance(c, Convolution) else c for c in given._fixed_layers
            )
            layers = (*fixed, *(rbm.size(0) for rbm in given.rbms_)) or layers
        dense = tuple(layer for layer in layers if isinstance(layer, int))
        if not (names := convolutions_in(layers)):
            return list(layers[: len(layers) - len(dense)]), dense
        self.image_shape_ = image_shape_of(
            shape or getattr(given, "image_shape_", None), X.shape[1]
        )
        return greedy.convolutions(names, self.image_shape_, asked), dense

    def _pretrain(
        self, X: Data, asked: Settings, seed: int, depth: int | None = None, n_outputs: int = 0
    ) -> Pretrained:
        """Set the fitted attributes of a `DBN`, taking from `pretrained` what it has.

        Only the lowest `depth` layers are pretrained, but there must be room for all.
        """
        greedy, given = self._greedy(seed), self.pretrained
        if given is not None and not hasattr(given, "rbms_"):
            raise InputError(
                "`pretrained` must be a fitted DBN. Pass FrozenEstimator(dbn), from "
                "sklearn.frozen, so that it stays fitted when the estimator is cloned."
            )
        are_images = look_like_images(X) if given is None else given._is_for_images
        fixed, sizes = self._hidden_layers(X, are_images, asked, greedy)
        depth = len(fixed) + len(sizes) if depth is None else depth
        trained = sizes[: max(0, depth - len(fixed))]
        below, done = (
            ([], []) if given is None else inherited(self, X.shape[1], fixed, trained, depth)
        )
        is_convolved = bool(fixed) and isinstance(fixed[0], Convolution)
        if is_convolved and below and (doubt := other_range(X, getattr(given, "brightest_", None))):
            raise InputError(f"`pretrained` had another range. {doubt}")
        if self.image_shape_.height > 1 if is_convolved else are_images:
            self.brightest_ = brightest(X)
        fixed = greedy.fixed_layers(X, fixed, depth, below)
        if is_convolved and not n_outputs and len(done) == len(trained):
            X = X[:1]  # nothing is left to learn from their features
        X = through(fixed, X)
        if is_convolved:  # which scale their own features
            units, scaling = "gaussian", None
        elif given is None:
            units, scaling = self._fit_input(X, asked, has_layers=bool(trained))
        else:
            units, scaling = given.visible_units_, given.scaling_
        rows, above = Rows(X, scaling), [n_outputs] if n_outputs else []
        check_memory(len(rows), (rows.width, *sizes, *above), asked.batch_size)

        has_classes = hasattr(self, "classes_")

        def resolved(asked: Settings) -> Settings:
            settings = defaults.resolved(
                asked,
                (len(rows), rows.width),
                are_images and not fixed,
                units,
                has_classes,
                is_convolved,
            )
            if done and len(done) == len(trained):  # these were trained on other rows
                theirs = getattr(given, "settings_", {})
                settings = replace(settings, **{n: theirs[n] for n in _BY_ROWS if n in theirs})
            return settings

        settings = resolved(asked)
        rbms = greedy.dense_layers(rows, trained, settings, done)
        self.visible_units_: str = units
        self.are_images_: bool = are_images
        self.scaling_: Scaling | None = scaling
        self.settings_: dict[str, Any] = values_in(settings, *Phase)
        if fixed:
            self.fixed_layers_ = fixed
        self.rbms_: list[TiedLayer] = rbms
        fallback = resolved(without_self_training(asked)) if asked.self_training else settings
        return Pretrained(rows, sizes, settings, fallback)

    def _fit_input(
        self, X: Data, settings: Settings, has_layers: bool
    ) -> tuple[str, Scaling | None]:
        units, scaling = settings.visible_units, None
        if units in _UNSCALED:
            values_of(self, X).require(units)
            return units, Scaling.one_hot(count_categories(X)) if units == "categorical" else None
        if units == "auto" or self.scale:
            ranges = ranges_of(X)
            units = choose_units(X, ranges, settings.binarise) if units == "auto" else units
            if self.scale:
                scaling = fit_scaling(X, ranges, units, settings.spread, settings.robust)
        if settings.visible_units == "auto" and settings.recipe == "generative" and has_layers:
            may_be_codes = ranges.high.max() > 1 and choose_units(X, ranges) == "gaussian"
            if may_be_codes and values_of(self, X).are_codes():
                warnings.warn(
                    f"These whole numbers get {units} units, which take them for quantities. If "
                    "they are codes, set visible_units (--visible-units) to categorical.",
                    DataWarning,
                    stacklevel=4,
                )
        if has_layers and not self.scale:
            values = values_of(self, X)
            (values.require if settings.binarise else values.warn_unless_suited)(units)
        return units, scaling
