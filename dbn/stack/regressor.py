"""A regressor: greedy pretraining, then fine-tuning of linear outputs with Rprop."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array

from dbn.backends.checked import require_finite
from dbn.backends.interface import Doubles, Targets
from dbn.backends.rows import Floats, Rows
from dbn.config.docstrings import documented
from dbn.config.recipes import check_regression
from dbn.config.settings import Settings
from dbn.errors import InputError
from dbn.estimator import Data
from dbn.finetuning.held_out import Examples, Judge
from dbn.finetuning.linear_path import fit_linear
from dbn.finetuning.selection import FEWEST_ROWS
from dbn.holding_out import Ties
from dbn.io.model_files import storable
from dbn.row_weights import magnitude, normalised, row_weights

from .scaling import linear_scaling
from .supervised import NETWORK_STATE, SupervisedDBN
from .targets import ROOM, are_tame, floor_of, log_shift


@storable(*NETWORK_STATE, "target_mean_", "target_scale_", "target_limits_", "log_shift_")
@documented
@dataclass(eq=False, repr=False, kw_only=True)
class DBNRegressor(MultiOutputMixin, RegressorMixin, SupervisedDBN):
    """A deep belief network with a linear output for each target, trained on squared error.

    Targets are standardised for training, so losses and penalties are in those units. One that is
    never negative is never predicted to be.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int or "auto", default="auto"
        Units in each hidden layer, from the input up. "auto" is (500, 500, 1000) for images of 256
        to 9,999 pixels and otherwise (256,). Under "paper" it is (256, 128), and with `pretrained`
        it is that stack's.
    {settings}

    Attributes
    ----------
    coefs_ : list of ndarray
        Each layer's weights, of shape (inputs, outputs).
    intercepts_ : list of ndarray
        Each layer's biases.
    rbms_ : list of RBM
        The pretrained layers as they were before fine-tuning, with their training curves.
    log_shift_ : float or None
        The c, if a positive and skewed target was learned as log(y + c).
    l2_ : float
        The penalty that was used.
    linear_path_ : named tuple or None
        Rows under its own `scaling`, times its `weights`, are added to the network's outputs.
    network_share_ : float
        The factor, from 0 to 1, that held-out rows gave the network. It is part of `coefs_`.
    is_constant_ : bool
        Whether all training rows get the same output, which also draws a warning.
    visible_units_ : str
        The type of the input's units.
    scaling_ : named tuple or None
        Its `low` and `factor` are applied as ``(X - low) * factor``. That is clipped to its
        `limits`, and the features of its `bend` become ``asinh(z) * gain + shift``.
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
        if settings.robust and not (is_tame := are_tame(y)).all():
            y, labelled = y[is_tame], np.arange(X.shape[0])[labelled][is_tame]
        weights = row_weights(X, sample_weight, labelled)
        ties, unit = Ties.of(X.shape[0], groups, times), magnitude(y)
        is_choosing = settings.l2 == "auto" and settings.linear_path and len(y) >= FEWEST_ROWS
        shift = None
        if is_choosing and y.size == len(y):
            rows = Rows(X, None, None if isinstance(labelled, slice) else labelled)
            examples = Examples(rows, Targets(y, normalised(weights)), ties.select(labelled))
            shift = log_shift(np.ravel(y / unit), partial(self._held_out, examples, settings))
        floor = np.where(settings.robust, floor_of(y), -np.inf)
        ceiling = np.full_like(floor, np.inf if shift is None else ROOM * y.max())
        self.log_shift_ = None if shift is None else shift * unit.item()
        self.target_limits_ = np.array([floor, ceiling])
        learned = y if self.log_shift_ is None else np.log(y + self.log_shift_)
        values, self.target_mean_, self.target_scale_ = _standardised(learned, weights)
        targets = Targets(values, normalised(weights))
        self._fit_network(X, labelled, targets, ties, settings, "regression")
        if self.log_shift_ is not None:  # exp of a mean logarithm is a median, and too low
            logs = self._in_learned_units(self._outputs_of(self._scaled(X))[labelled])
            sums = [
                np.average(np.ravel(v), 0, weights) for v in (y + self.log_shift_, np.exp(logs))
            ]
            self.target_mean_ = np.asarray(self.target_mean_ + np.log(sums[0] / sums[1]))
        return self

    def _held_out(self, examples: Examples, settings: Settings, y: Doubles) -> Doubles:
        """The linear path's predictions of these targets, for the rows that it holds out."""
        values, mean, scale = _standardised(y, None)
        rows = replace(examples.rows, scaling=linear_scaling(examples.rows, settings.robust))
        examples = Examples(rows, examples.targets._replace(values=values), examples.ties)
        judge, guesses = Judge(self._backend(), "regression", 1), np.full(len(y), np.nan)
        for (_, held), layer in fit_linear(judge, examples, 0).of_folds:
            guesses[held] = judge.outputs([layer], examples.select(held))[:, 0]
        return guesses * scale + mean

    def _in_learned_units(self, outputs: Floats) -> Doubles:
        require_finite([self.target_scale_, self.target_mean_])
        if self.target_scale_.shape != self.target_mean_.shape:
            raise InputError("The targets' means and scales differ in number. Fit again.")
        outputs = outputs.astype(float).reshape(-1, *self.target_mean_.shape)
        return outputs * self.target_scale_ + self.target_mean_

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
        targets = self._in_learned_units(self._outputs(X))
        if (shift := getattr(self, "log_shift_", None)) is not None:  # older files lack both
            targets = np.exp(targets.clip(max=700)) - shift
        if (limits := getattr(self, "target_limits_", None)) is None:
            return targets
        is_open = np.shape(limits) == (2, *targets.shape[1:]) and (limits[0] < limits[1]).all()
        if not is_open:
            raise InputError("The targets' limits do not fit the targets. Fit again.")
        return targets.clip(*limits)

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


def _standardised(y: Doubles, weights: Doubles | None) -> tuple[Floats, Doubles, Doubles]:
    """The values as (rows, targets), their mean and their deviation."""
    unit = magnitude(y)  # in which squares neither overflow nor vanish
    deviations = y / unit - (mean := np.average(y / unit, axis=0, weights=weights))
    scale = np.average(deviations**2, axis=0, weights=weights) ** 0.5
    values = (deviations / np.where(scale > 0, scale, 1)).reshape(len(y), -1)
    return values.astype(np.float32, order="C"), np.asarray(mean * unit), np.asarray(scale * unit)
