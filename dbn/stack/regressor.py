"""A regressor: greedy pretraining, then fine-tuning of linear outputs with Rprop."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array

from dbn.backends.checked import require_finite
from dbn.backends.interface import Targets
from dbn.config.docstrings import documented
from dbn.config.recipes import check_regression
from dbn.errors import InputError
from dbn.estimator import Data
from dbn.holding_out import Ties
from dbn.io.model_files import storable
from dbn.row_weights import magnitude, normalised, row_weights

from .supervised import NETWORK_STATE, SupervisedDBN


@storable(*NETWORK_STATE, "target_mean_", "target_scale_")
@documented
@dataclass(eq=False, repr=False, kw_only=True)
class DBNRegressor(MultiOutputMixin, RegressorMixin, SupervisedDBN):
    """A deep belief network with a linear output for each target, trained on squared error.

    Targets are standardised for training, so losses and penalties are in those units.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int or "auto", default="auto"
        Units in each hidden layer, from the input up. "auto" is (500, 500, 1000) for 256 to 9,999
        features and otherwise (256,). Under "paper" it is (256, 128), and with `pretrained` it is
        that stack's.
    {settings}

    Attributes
    ----------
    coefs_ : list of ndarray
        Each layer's weights, of shape (inputs, outputs).
    intercepts_ : list of ndarray
        Each layer's biases.
    rbms_ : list of RBM
        The pretrained layers as they were before fine-tuning, with their training curves.
    l2_ : float
        The penalty that was used.
    is_constant_ : bool
        Whether all training rows get the same output, which also draws a warning.
    visible_units_ : str
        The type of the input's units.
    scaling_ : named tuple or None
        Its `low` and `factor` are applied as ``(X - low) * factor``.
    top_loss_curve_, loss_curve_ : list of float
        The mean training loss in each epoch on the output layer, and on the whole network.
    validation_loss_curve_ : list of float
        With early stopping, the mean held-out loss after each epoch.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from dbn import DBNRegressor
    >>> X, y = make_friedman1(600, 5, random_state=0)
    >>> DBNRegressor((40,), random_state=0).fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.9
    True
    """

    def fit(
        self, X: Data, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Pretrain on all rows, and fine-tune on those that have a target.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            In any units. A DataFrame may have text, dates and gaps, which are encoded as a file's.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None
            It acts in fine-tuning only.
        groups : array-like of shape (n_samples,), default=None
            Such as each row's patient. What the fit chooses, it chooses on whole other groups.
        times : array-like of shape (n_samples,), default=None
            Numbers or dates. Then it chooses on the latest rows, of each group if there are any.

        Returns
        -------
        self

        Examples
        --------
        >>> from dbn import DBNRegressor
        >>> X, y = [[0], [1], [2], [3]], [0.0, 10.0, 20.0, 30.0]
        >>> len(DBNRegressor((4,)).fit(X, y).coefs_)
        2
        """
        check_regression(settings := self._settings())
        X = self._training_data(X)
        y, labelled = self._labelled(X, y)
        y = check_array(y, ensure_2d=False, dtype=float, input_name="y")
        weights = row_weights(X, sample_weight, labelled)
        unit = magnitude(y)  # in which squares neither overflow nor vanish
        deviations = y / unit - (mean := np.average(y / unit, axis=0, weights=weights))
        scale = np.average(deviations**2, axis=0, weights=weights) ** 0.5
        self.target_mean_, self.target_scale_ = np.asarray(mean * unit), np.asarray(scale * unit)
        values = (deviations / np.where(scale > 0, scale, 1)).reshape(len(y), -1)
        targets = Targets(np.ascontiguousarray(values, np.float32), normalised(weights))
        self._fit_network(
            X, labelled, targets, Ties.of(X.shape[0], groups, times), settings, "regression"
        )
        return self

    @property
    def _n_outputs(self) -> int:
        return np.size(self.target_mean_)

    def predict(self, X: Data) -> NDArray[np.float64]:
        """The targets of each row, in their own units.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)

        Examples
        --------
        >>> from dbn import DBNRegressor
        >>> X, y = [[0], [1], [2], [3]], [0.0, 10.0, 20.0, 30.0]
        >>> DBNRegressor((4,)).fit(X, y).predict([[1.5]]).shape
        (1,)
        """
        outputs = self._outputs(X).astype(float).reshape(-1, *self.target_mean_.shape)
        require_finite([self.target_scale_, self.target_mean_])
        if self.target_scale_.shape != self.target_mean_.shape:
            raise InputError("The targets' means and scales differ in number. Fit again.")
        return outputs * self.target_scale_ + self.target_mean_

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """R² on the rows that have a target.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        float

        Examples
        --------
        >>> from dbn import DBNRegressor
        >>> X, y = [[0], [1], [2], [3]], [0.0, 10.0, 20.0, 30.0]
        >>> DBNRegressor((8,), random_state=0).fit(X, y).score(X, y) > 0.8
        True
        """
        from sklearn.metrics import r2_score

        y, labelled = self._labelled(X, y)
        weights = row_weights(X, sample_weight, labelled)
        unit = magnitude(y := np.asarray(y, float).reshape(len(y), -1))
        predicted = self.predict(X)[labelled].reshape(len(y), -1)
        return float(r2_score(y / unit, predicted / unit, sample_weight=weights))
