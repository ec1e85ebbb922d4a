"""The restricted Boltzmann machine."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted, validate_data

from dbn.backends.interface import CDState, Doubles, RBMParameters
from dbn.backends.rows import Floats, Rows
from dbn.config.docstrings import documented
from dbn.config.settings import SETTINGS, Phase
from dbn.errors import InputError
from dbn.estimator import Data
from dbn.io.model_files import storable
from dbn.memory import check_memory
from dbn.row_weights import row_weights
from dbn.seeds import Branch, generator
from dbn.units import BERNOULLI

from .boltzmann import BOLTZMANN_STATE
from .drawing import Request, draw
from .inference import gibbs
from .likelihood import LikelihoodLayer
from .monitor import Monitor

_MONITORED = "validation_epochs_", "validation_scores_"


@storable(*BOLTZMANN_STATE, *_MONITORED, "_velocity", "_rng", "_log_partitions")
@documented
@dataclass(eq=False, repr=False, kw_only=True)
class RBM(LikelihoodLayer):
    """A restricted Boltzmann machine, trained by contrastive divergence (CD).

    It has the arguments, methods and weight attributes of scikit-learn's `BernoulliRBM`, and by
    default its algorithm: persistent CD without momentum or weight decay. For likelihoods and
    samples, start from `RBM.generative`.

    Parameters
    ----------
    n_components : int, default=256
        Hidden units.
    n_iter : int or "auto", default=10
        Epochs. The rows are shuffled for each. "auto" goes by `n_updates`.
    visible_units : {"bernoulli", "gaussian", "spin", "categorical"}, default="bernoulli"
        Bernoulli for features within [0, 1], Gaussian for standardised ones, spin for -1 and +1,
        or categorical for columns of the codes 0, 1, 2, …
    n_categories : int, sequence of int or None, default=None
        Of every categorical column, or of each. None goes by a column's highest code.
    persistent : bool, default=True
        Continue the Gibbs chains from batch to batch.
    early_stopping : bool, default=False
        Stop when the held-out likelihood no longer rises, and keep the best weights.
    validation_fraction : float, default=0.1
        The share of the rows that early stopping holds out, unless `fit` gets `X_val`.
    n_iter_no_change : int, default=10
        Early stopping's patience: held-out scores in a row without a higher one.
    verbose : int, default=0
        Print each epoch's reconstruction error, and the held-out scores.
    {settings}

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights. A categorical column has one for each of its codes.
    intercept_hidden_ : ndarray of shape (n_components,)
        The hidden units' biases.
    intercept_visible_ : ndarray of shape (n_features,)
        The visible units' biases.
    h_samples_ : ndarray of shape (batch_size, n_components)
        The last sampled hidden states.
    reconstruction_errors_ : list of float
        The mean squared error of one reconstruction, in each epoch. With persistent chains the CPU
        measures it on evenly spaced batches that make at least 1,000 rows.
    validation_scores_ : list of float
        The held-out rows' mean log-likelihood, if there were any: exact for a tiny model, and
        otherwise by a short reverse AIS, which understates it.
    validation_epochs_ : list of int
        The epochs after which those were taken: each, or about 50 evenly spaced ones.
    n_categories_ : ndarray of shape (n_features,)
        For categorical units.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from dbn import RBM
    >>> X = load_digits().data / 16
    >>> RBM(64, random_state=0).fit_transform(X).shape
    (1797, 64)
    """

    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10

    @classmethod
    def generative(cls, n_components: int = 200, **arguments: Any) -> Self:
        """An RBM with the settings of the recipe `generative`, for likelihood and samples.

        That is 30,000 updates of persistent, centred CD-5 at a falling rate, and tempering.

        Parameters
        ----------
        n_components : int, default=200
            Hidden units.
        **arguments
            Any others of `RBM`, which override the recipe's.

        Returns
        -------
        RBM

        Examples
        --------
        >>> from dbn import RBM
        >>> rbm = RBM.generative(4, random_state=0).fit([[0, 0, 1], [1, 1, 0]] * 50)
        >>> rbm.sample(given=[1, None, None]).tolist()
        [[1.0, 1.0, 0.0]]
        """
        own = cls().get_params().keys() & SETTINGS.keys()
        recipe = {
            n: SETTINGS[n].values["generative"]
            for n in own
            if SETTINGS[n].phase == Phase.PRETRAINING
        }
        return cls(n_components, **{"n_iter": "auto", **recipe, **arguments})

    def fit(
        self,
        X: Data,
        y: Any = None,
        sample_weight: Any = None,
        *,
        X_val: Data | None = None,
        callback: Callable[["RBM", int], Any] | None = None,
    ) -> Self:
        """Train from new weights, for `n_iter` epochs.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Values that suit the visible units. They are not scaled.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            An epoch draws each row in proportion to its weight. Only their ratios matter.
        X_val : array-like or sparse matrix, default=None
            Held-out rows, whose likelihood goes into `validation_scores_`.
        callback : callable, default=None
            Called as ``callback(rbm, epoch)`` after each epoch, counting from 1, with the weights
            so far. If it returns True, training stops.

        Returns
        -------
        self

        Examples
        --------
        >>> from dbn import RBM
        >>> RBM(2, n_iter=3).fit([[0, 1], [1, 0]], X_val=[[0, 1]]).validation_epochs_
        [1, 2, 3]
        """
        rows, held_out = self._first_rows(X), None
        weights = row_weights(rows.source, sample_weight)
        if X_val is not None:
            held_out = self._rows_like(rows, X_val)
        elif self.early_stopping:
            kept, others = self._split(len(rows), weights)
            held_out = rows.select(others)
            rows, weights = rows.select(kept), None if weights is None else weights[kept]
        patience = self.n_iter_no_change if self.early_stopping else None
        monitor = Monitor(self, held_out, patience, callback)
        if held_out is not None:
            self.validation_epochs_, self.validation_scores_ = monitor.epochs, monitor.scores
        self._fit_rows(rows, weights=weights, watch=monitor)
        if monitor.best is not None:
            self._keep(monitor.best)
        return self._balance(rows, weights)

    def partial_fit(self, X: Data, y: Any = None, sample_weight: Any = None) -> Self:
        """Train for one more epoch on these rows, keeping the momentum and the chains.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self

        Examples
        --------
        >>> from dbn import RBM
        >>> len(RBM(2).partial_fit([[0, 1]]).partial_fit([[1, 0]]).reconstruction_errors_)
        2
        """
        if self.learning_rate_decay:
            raise InputError(
                "learning_rate_decay needs the number of epochs, which partial_fit cannot know. "
                "Use fit, or set it to False and lower learning_rate between the calls."
            )
        if not self.__sklearn_is_fitted__():
            rows = self._first_rows(X)
            return self._fit_rows(rows, 1, weights=row_weights(rows.source, sample_weight))
        self._check_arguments()
        rows, parameters = self._rows(X), self._parameters()
        self._values(rows.source).warn_unless_suited(self.visible_units)
        check_memory(0, parameters.weights.shape, self.batch_size)
        at_rest = RBMParameters(*map(np.zeros_like, vars(parameters).values()))
        chain = np.resize(self._chains(), (self.batch_size, self._n_features_out))
        self._generator()
        state = CDState(parameters, getattr(self, "_velocity", at_rest), chain)
        self.reconstruction_errors_ = [*getattr(self, "reconstruction_errors_", [])]
        self._train(state, rows, 1, row_weights(rows.source, sample_weight), None)
        return self

    def gibbs(self, v: Data) -> NDArray[Any]:
        """Take one Gibbs step: sample the hidden units given `v`, then the visible ones.

        Parameters
        ----------
        v : array-like of shape (n_samples, n_features) or (n_features,)

        Returns
        -------
        ndarray of the same shape
            Booleans, for Bernoulli units.

        Examples
        --------
        >>> from dbn import RBM
        >>> RBM(2).fit([[0, 1], [1, 0]]).gibbs([0, 1]).shape
        (2,)
        """
        rows = self._rows(np.atleast_2d(v) if np.ndim(v) == 1 else v)
        backend, machine, rng = self._backend(), self._machine(), self._generator()
        hidden = gibbs.draw_hidden(backend, machine, rows.take(slice(None)), rng)
        visible = self._as_features(gibbs.draw_visible(backend, machine, hidden, rng))
        typed = visible.astype(bool if self._visible == BERNOULLI else float)
        return typed[0] if np.ndim(v) == 1 else typed

    def sample(
        self,
        n_samples: int = 1,
        *,
        given: Data | None = None,
        start: Data | None = None,
        n_steps: int = 1000,
        tempering: int | None = None,
        means: bool = False,
        random_state: int | None = None,
    ) -> Floats:
        """Draw new rows, each from its own Gibbs chain.

        Parameters
        ----------
        n_samples : int, default=1
            With several rows in `given` or `start`, there is one sample for each.
        given : array-like of shape (n_samples, n_features) or (n_features,), default=None
            Rows to complete. NaN marks the cells to draw, and the others are kept.
        start : array-like of shape (n_samples, n_features) or (n_features,), default=None
            Where the chains begin. None is where training left its own.
        n_steps : int, default=1000
            Gibbs steps of each chain. Up to half go into tempered transitions.
        tempering : int or None, default=None
            Steps in each tempered transition, or 0 for none. None is the model's own.
        means : bool, default=False
            Let the last step give the visible units' means, which make clearer pictures, or
            their likeliest codes.
        random_state : int or None, default=None
            None is the model's own.

        Returns
        -------
        ndarray of shape (n_samples, n_features)

        Examples
        --------
        >>> from dbn import RBM
        >>> RBM(2).fit([[0, 1], [1, 0]]).sample(5).shape
        (5, 2)
        """
        check_is_fitted(self)
        request = Request(
            n_samples, given, start, n_steps, tempering, means, self._seed(random_state)
        )
        return draw(self, [self], self._one_hot, request).astype(np.float32)

    def _rows_like(self, training: Rows, X: Data) -> Rows:
        """Before there are weights."""
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        if self._is_strict:
            self._values(X).require(self.visible_units, training.n_categories)
        return Rows(X, training.scaling)

    def _split(self, n_rows: int, weights: Doubles | None) -> list[NDArray[np.intp]]:
        """The rows to train on, and the held-out ones, which recur by their weights."""
        rng = generator(self._seed(), Branch.HOLDING_OUT)
        order = rng.permutation(np.arange(n_rows) if weights is None else np.flatnonzero(weights))
        if len(order) < 2:
            raise InputError("Early stopping needs more than 1 sample, to hold some out.")
        size = min(math.ceil(self.validation_fraction * len(order)), len(order) - 1)
        others, kept = np.split(order, [size])
        if weights is not None:
            others = rng.choice(others, size, p=weights[others] / weights[others].sum())
        return [np.sort(kept), others]
