"""The estimator."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, check_is_fitted

from dbn.backends.interface import Doubles, Layer, Targets
from dbn.backends.rows import Floats, Rows
from dbn.config import defaults, rules
from dbn.config.docstrings import documented
from dbn.config.recipes import effective, refuse_idle, resolve, values_in
from dbn.config.settings import Phase, Settings
from dbn.data.columns.encoding import Encoding
from dbn.errors import InputError
from dbn.estimator import Data
from dbn.finetuning.held_out import Examples
from dbn.holding_out import Ties
from dbn.io.model_files import storable
from dbn.memory import check_memory
from dbn.ranges import unscaled
from dbn.stack.frames import FRAME_STATE, feature_names
from dbn.stack.greedy import Greedy
from dbn.stack.image_arrays import layout_for
from dbn.stack.network import TunedStack
from dbn.stack.stack import STACK_STATE
from dbn.units import units_named

from .figures import map_figure, pairs_figure
from .outputs import Outputs
from .rows import are_isolated, in_blocks
from .training import Training
from .unrolling import along_principal_axes

_STATE = (*STACK_STATE, *FRAME_STATE, "coefs_", "intercepts_", "units_", "outputs_", "l2_")
_STATE += ("loss_curve_", "error_over_pca_", "is_linear_", "isolated_rows_")
_SHOWN_ROWS = 12

storable()(Outputs)


@storable(*_STATE)
@documented
@dataclass(eq=False, repr=False, kw_only=True)
class DBNAutoencoder(TunedStack):
    """A pretrained stack under a linear code, unrolled and fine-tuned to reconstruct its input.

    It descends the squared error, of pixels from 0 to 1 or of standardised features.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int or "auto", default="auto"
        Units in each layer of the encoder. The last is the code, and the decoder mirrors the
        others. "auto" is (500, 250, 30) for images, and otherwise 256 units under a third as many
        codes as features, from 2 to 30.
    epochs : int or None, default=None
        Of fine-tuning with Adam. None is from 50 to 250: as many as make 4,000 updates.
    fine_tuning_rate : float or None, default=None
        Adam's. None is 0.02, or 0.04 for images in at most four codes. It is less where a layer
        has over 256 units.
    fine_tuning_batch_size : int or None, default=None
        None is a sixteenth of the rows, from 16 to 100.
    l2 : float or "auto", default="auto"
        Fine-tuning adds l2/2 · Σ w² to the loss summed over the rows. "auto" is 1, or for a small
        network the best of 0.1, 0.7 and 5 on held-out rows.
    linear_path : bool or None, default=None
        Where `l2` is "auto", keep principal components instead, unless the network is clearly
        better on the held-out rows. None does so, except under the recipe paper.
    input_dropout : float or "auto", default="auto"
        The share of features that fine-tuning hides, for it to denoise. "auto" is 0.2 for images
        in at most four codes, and otherwise 0.
    temperature : float or "auto", default="auto"
        Fine-tuning starts from the pretrained weights divided by this. "auto" gives each unit's
        input the spread that a new unit's has.
    {settings}

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        The weights, of shape (inputs, outputs), and biases of the encoder and then the decoder.
    rbms_ : list of RBM
        The pretrained layers as they were before fine-tuning.
    error_over_pca_ : float or None
        The network's error on held-out rows, over that of as many principal components.
    is_linear_ : bool
        Whether principal components were kept instead of the network.
    isolated_rows_ : ndarray of int
        Training rows that lie far from all others, and that fine-tuning left out.
    l2_ : float
        The penalty that was used.
    loss_curve_ : list of float
        Half the mean training error in each epoch.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from dbn import DBNAutoencoder
    >>> X = load_digits().images
    >>> coder = DBNAutoencoder((50, 2), epochs=20, random_state=0).fit(X)
    >>> coder.transform(X).shape, coder.error_over_pca_ < 0.8
    ((1797, 2), True)
    """

    epochs: int | None = None
    fine_tuning_rate: float | None = None
    fine_tuning_batch_size: int | None = None
    l2: float | str = "auto"
    linear_path: bool | None = None
    input_dropout: float | str = "auto"
    temperature: float | str = "auto"

    def fit(
        self,
        X: Data,
        y: Any = None,
        groups: Any = None,
        times: Any = None,
        feature_groups: Any = None,
    ) -> Self:
        """Pretrain the layers below the code, unroll them, and fine-tune.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features), or images
            In any units. A DataFrame may have text, dates and missing values.
        y : ignored
        groups : array-like of shape (n_samples,), default=None
            Such as each row's patient. What the fit chooses, it chooses on whole other groups.
        times : array-like of shape (n_samples,), default=None
            Numbers or dates. Then it chooses on the latest rows, of each group if there are any.
        feature_groups : array-like of shape (n_features,), default=None
            Features with the same value, such as a category's one-hot codes, together count for
            as much as one number. A DataFrame's columns are such groups without this.

        Returns
        -------
        self

        Examples
        --------
        >>> from dbn import DBNAutoencoder
        >>> [w.shape for w in DBNAutoencoder((4, 1), l2=1).fit([[0, 1], [1, 0]]).coefs_]
        [(2, 4), (4, 1), (1, 4), (4, 2)]
        """
        asked, X = self._settings(), self._training_data(X)
        ties, backend, seed = Ties.of(X.shape[0], groups, times), self._backend(), self._seed()
        rows, _, settings, _ = self._pretrain(X, asked, seed, self._n_pretrained())
        are_images = self.are_images_ or self._has_pictures
        sizes = self._sizes(X.shape[1], are_images)
        if hasattr(self, "encoding_"):
            feature_groups = self.encoding_.feature_groups
        may_be_levels = are_images or self.visible_units_ == "bernoulli"
        outputs = Outputs.of(X, may_be_levels, settings.robust, feature_groups)
        settings = defaults.for_autoencoder(settings, asked, len(rows), sizes, are_images)
        below = [rbm.dense() for rbm in self.rbms_]
        training = Training(backend, below, sizes, settings, outputs.are_levels, seed)
        examples = Examples(rows, Targets(wanted := outputs.wanted(X)), ties)
        if not are_images and groups is None and times is None:
            examples = examples._replace(ties=in_blocks(wanted))
        self.isolated_rows_ = np.flatnonzero(
            not are_images and settings.robust and are_isolated(wanted)
        )
        if len(self.isolated_rows_):
            examples = examples.select(np.delete(np.arange(len(rows)), self.isolated_rows_))
        trained = training.best(examples)
        if trained.is_linear:
            self.scaling_, self.rbms_ = outputs.scaling, []
            self.visible_units_, rows = "gaussian", Rows(X, outputs.scaling)
        layers = along_principal_axes(backend, trained.layers, rows)
        self.outputs_, self.loss_curve_, self.l2_ = outputs, trained.losses, trained.penalty
        self.error_over_pca_, self.is_linear_ = trained.over_linear, trained.is_linear
        self.settings_ = values_in(replace(settings, l2=self.l2_), *Phase)
        self.units_ = [layer.units.name for layer in layers]
        self.intercepts_ = [layer.bias for layer in layers]
        self.coefs_ = [layer.weights for layer in layers]
        return self

    def transform(self, X: Data) -> Floats:
        """Each row's code. In training, the first varied most, by a standard deviation of 1.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features), or images

        Returns
        -------
        ndarray of shape (n_samples, hidden_layer_sizes[-1])

        Examples
        --------
        >>> from dbn import DBNAutoencoder
        >>> DBNAutoencoder((4, 1)).fit([[0, 1], [1, 0]]).transform([[1, 1]]).shape
        (1, 1)
        """
        return self._codes(self._new_data(X))

    def inverse_transform(self, X: Any) -> Any:
        """The rows that these codes stand for, in the features' own units.

        Parameters
        ----------
        X : array-like of shape (n_samples, hidden_layer_sizes[-1])

        Returns
        -------
        ndarray of shape (n_samples, n_features), or DataFrame
            A DataFrame if training's had text, dates or missing values. No cell is missing.

        Examples
        --------
        >>> from dbn import DBNAutoencoder
        >>> DBNAutoencoder((1,)).fit([[0, 0], [4, 8]]).inverse_transform([[0]]).round(3).tolist()
        [[2.0, 4.0]]
        """
        return self._table(self._decoded(self._checked(X)), getattr(self, "encoding_", None))

    def reconstruct(self, X: Data) -> Any:
        """Through the code and back. A cell is missing exactly where it is in `X`.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features), or images

        Returns
        -------
        ndarray of shape (n_samples, n_features), or DataFrame

        Examples
        --------
        >>> from dbn import DBNAutoencoder
        >>> DBNAutoencoder((1,)).fit([[0, 0], [4, 8]]).reconstruct([[1, 2]]).round(3).tolist()
        [[1.0, 2.0]]
        """
        rows = self._reconstructed(self._new_data(X), getattr(self, "encoding_", None))
        is_table = isinstance(rows, pd.DataFrame) and isinstance(X, pd.DataFrame)
        return rows.set_axis(X.index) if is_table else rows

    def reconstruction_errors(self, X: Data) -> Doubles:
        """Each row's squared error, summed over pixels from 0 to 1 or standardised features.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features), or images

        Returns
        -------
        ndarray of shape (n_samples,)

        Examples
        --------
        >>> from dbn import DBNAutoencoder
        >>> coder = DBNAutoencoder((1,)).fit([[0, 0], [1, 1], [2, 2]])
        >>> coder.reconstruction_errors([[1, 1], [0, 2]]).round(3).tolist()
        [0.0, 3.0]
        """
        rows = Rows(self._new_data(X))
        parts = (self._cell_errors(rows.unscaled(chunk)).sum(axis=1) for chunk in rows.chunks())
        return np.concatenate(list(parts))

    def score(self, X: Data, y: Any = None) -> float:
        """Minus the mean of `reconstruction_errors`, so that higher is better.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features), or images
        y : ignored

        Returns
        -------
        float

        Examples
        --------
        >>> from dbn import DBNAutoencoder
        >>> round(DBNAutoencoder((1,)).fit([[0, 0], [1, 1], [2, 2]]).score([[0, 2]]), 3)
        -3.0
        """
        return -float(self.reconstruction_errors(X).mean())

    def plot_codes(self, X: Data, y: Any = None) -> Any:
        """Draw each row at its first two codes.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features), or images
        y : array-like of shape (n_samples,), default=None
            Classes or a quantity, to colour the rows by.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> from dbn import DBNAutoencoder
        >>> X = [[0, 1], [1, 0], [2, 2]]
        >>> DBNAutoencoder((2,)).fit(X).plot_codes(X, list("aab")).savefig("map.png")
        """
        return map_figure(self._codes(self._new_data(X)), y)

    def plot_reconstructions(self, X: Data, image_shape: Any = None) -> Any:
        """Draw the first twelve rows with their reconstructions: as images, or else as curves.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features), or images
        image_shape : tuple of int, str or None, default=None
            As in `plot_units`.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> from dbn import DBNAutoencoder
        >>> X = [[0, 1], [1, 0], [2, 2]]
        >>> DBNAutoencoder((1,)).fit(X).plot_reconstructions(X).savefig("reconstructions.png")
        """
        return self._pairs_figure(self._new_data(X), image_shape, feature_names(self))

    def _pairs_figure(self, X: Data, image_shape: Any, names: list[str], titles: Any = None) -> Any:
        """`plot_reconstructions`, for encoded rows whose features have these names."""
        rows = Rows(X).unscaled(slice(_SHOWN_ROWS))
        both = np.stack([rows, self._decoded(self._codes(rows))])
        scaled = (both - self.outputs_.scaling.low) * self.outputs_.weights
        layout = layout_for(self, image_shape, rows.shape[1])
        return pairs_figure(both if layout else scaled, layout, names, titles)

    def _checked(self, X: Any) -> Floats:
        check_is_fitted(self)
        codes = check_array(X, dtype=np.float32)
        if codes.shape[1] != self._n_features_out:
            raise InputError(
                f"A code has {self._n_features_out} numbers, and these rows have {codes.shape[1]}. "
                "Pass what transform gives, or pass the rows to reconstruct."
            )
        return np.asarray(codes)

    def _reconstructed(self, features: Data, encoding: Encoding | None) -> Any:
        return self._table(self._decoded(self._codes(features)), encoding, features)

    def _table(self, rows: Doubles, encoding: Encoding | None, originals: Data = None) -> Any:
        """The decoder's guess at what is missing would drop real values, and make up others."""
        if encoding is None:
            return rows
        flags = encoding.missing_flags
        rows[:, flags] = 0 if originals is None else Rows(originals[:, flags]).unscaled(slice(None))
        return encoding.decode(rows)

    def _cell_errors(self, features: NDArray[Any]) -> Doubles:
        """The terms of `reconstruction_errors`, for a dense array of encoded rows."""
        return self.outputs_.squared_errors(features, self._decoded(self._codes(features)))

    def dense_layers(self) -> list[Layer]:
        """The encoder's, and then as many of the decoder."""
        layers = zip(self.coefs_, self.intercepts_, map(units_named, self.units_), strict=True)
        return [Layer(*layer) for layer in layers]

    def _hidden_dense(self) -> list[Layer]:
        layers = self.dense_layers()
        return layers[: len(layers) // 2]

    def _codes(self, features: Data) -> Floats:
        return self._backend().forward(self._hidden_dense(), self._scaled(features))

    def _decoded(self, codes: Floats) -> Doubles:
        layers = self.dense_layers()
        values = self._backend().forward(layers[len(layers) // 2 :], Rows(codes))
        return unscaled(values, self.outputs_.scaling, len(self.outputs_.scaling.low))

    @property
    def _n_features_out(self) -> int:
        return len(self.coefs_[len(self.coefs_) // 2])

    def _settings(self) -> Settings:
        asked = resolve(vars(self) | {"optimizer": "adam"})
        if asked.self_training:
            raise InputError("The recipe semi spreads labels, and an autoencoder has none.")
        if asked.visible_units == "categorical":
            raise InputError("An autoencoder takes categories as a DataFrame's, and not as codes.")
        refuse_idle([asked])
        return effective(asked)

    def _sizes(self, n_features: int, are_images: bool) -> tuple[int, ...]:
        given, are_images = self.hidden_layer_sizes, are_images or self._has_pictures
        if not (given is None or (isinstance(given, str) and given == "auto")):
            sizes = rules.check_layers(given)
        else:
            sizes = defaults.autoencoder_layers(n_features, are_images)
            if self.pretrained is not None:
                sizes = (*(rbm.size(0) for rbm in self.pretrained.rbms_), sizes[-1])
        if not sizes or not all(isinstance(size, int) for size in sizes):
            raise InputError(
                "An autoencoder's layers are dense, since a convolution has no way back down, and "
                "the last is the code. Use sizes such as 500-250-2."
            )
        return sizes

    def _hidden_layers(
        self, X: Data, are_images: bool, asked: Settings, greedy: Greedy
    ) -> tuple[list[Any], tuple[int, ...]]:
        """Those below the code."""
        *hidden, n_codes = self._sizes(X.shape[1], are_images)
        check_memory(0, (X.shape[1], *hidden, n_codes, *hidden[::-1], X.shape[1]), asked.batch_size)
        return [], tuple(hidden)

    @property
    def _has_pictures(self) -> bool:
        return hasattr(self, "image_shape_") and self.image_shape_.height > 1
