"""The deep belief network, without labels to predict."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from dbn import progress
from dbn.backends.interface import Doubles
from dbn.backends.rows import Floats, Rows
from dbn.config import rules
from dbn.config.docstrings import documented
from dbn.data.labels import looks_like_a_marker
from dbn.errors import DataWarning, InputError
from dbn.estimator import Data
from dbn.io.model_files import storable
from dbn.ranges import log_jacobian, unscaled
from dbn.rbm.inference.bound import BOUNDS, unnormalised_bound
from dbn.rbm.likelihood import cautious_method
from dbn.rbm.suitability import Values, values_of
from dbn.seeds import Branch, generator

from .stack import STACK_STATE, StackEstimator


@storable(*STACK_STATE)
@documented
@dataclass(eq=False, repr=False)
class DBN(StackEstimator):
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
    label_rbm_ : object
        Under the recipe generative, a copy of the top RBM that also sees the classes.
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
        y : array-like of shape (n_samples,), default=None
            Ignored, unless it holds classes and the recipe is generative. Then `sample` can draw
            rows of a chosen class. NaN or None marks a row without one.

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
        self._pretrain(X, settings, self._seed())
        if y is not None and self.recipe == "generative":
            check_consistent_length(X, y)
            if np.size(y) == len(y):
                self._fit_known_labels(X, pd.Series(list(np.ravel(np.asarray(y, object)))))
        return self

    def _fit_known_labels(self, X: Data, y: pd.Series) -> None:
        labels = np.array(y.dropna().tolist())
        if len(labels) and type_of_target(labels) in ("binary", "multiclass"):
            if looks_like_a_marker(np.unique(labels).tolist()):
                warnings.warn(
                    "-1 counts as a class. A row without one takes NaN.", DataWarning, stacklevel=3
                )
            self._fit_labels(X, labels, np.flatnonzero(y.notna()) if y.hasnans else slice(None))

    def score(self, X: Data, y: Any = None) -> float:
        """The mean of the lower bound, with log Z exact where it can be, or else by reverse AIS.

        The hidden states are drawn, so the mean of only a few rows is noisy.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        float

        Examples
        --------
        >>> from dbn import DBN
        >>> X = [[0, 1], [1, 0]]
        >>> DBN((4, 3), random_state=0).fit(X).score(50 * X) < 0
        True
        """
        check_is_fitted(self)
        method = cautious_method(self._generative_layers("given a likelihood")[-1].machine())
        return float(np.asarray(self.log_likelihood(X, method=method)).mean())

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
        rows = self._rows(X)
        if not self.rbms_:
            return rows.take(slice(None))
        return self._backend().forward([rbm.dense() for rbm in self.rbms_], rows)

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
        if self._fixed_layers:
            raise InputError(f"{type(self._fixed_layers[0]).__name__} has no way back down.")
        values = np.asarray(self.transform(X), np.float32)
        for rbm in reversed(self.rbms_):
            values = rbm.backward(values)
        return unscaled(values, self.scaling_, self.n_features_in_)

    def log_likelihood(
        self,
        X: Data,
        *,
        method: str = "auto",
        n_chains: int = 100,
        n_steps: int = 10_000,
        bound: str = "variational",
        n_draws: int = 5,
        return_error: bool = False,
    ) -> Doubles | tuple[Doubles, float]:
        """A lower bound on each row's log p(v), in nats.

        With one layer it is the likelihood itself. On Gaussian units it is of a density, in the
        features' own units.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        method : {"auto", "exact", "ais", "reverse_ais"}, default="auto"
            How the top RBM's partition function is found, as in `RBM.log_likelihood`.
        n_chains : int, default=100
            Chains of AIS.
        n_steps : int, default=10000
            Steps of each chain.
        bound : {"variational", "importance"}, default="variational"
            More draws make the variational bound less noisy. They make the one by importance
            sampling tighter too: it rises from the variational one towards log p(v).
        n_draws : int, default=5
            Of the hidden states, for each row. Importance sampling gains from 100 or more.
        return_error : bool, default=False
            Also return the standard error of the partition function, which all rows share.

        Returns
        -------
        ndarray of shape (n_samples,)

        Examples
        --------
        >>> from dbn import DBN
        >>> DBN((4, 3)).fit([[0, 1], [1, 0]]).log_likelihood([[0, 1]]).shape
        (1,)
        """
        rules.one_of(*BOUNDS).check("bound", bound)
        rules.repetitions(1, 5).check("n_draws", n_draws)
        rows, rng = self._rows(X), generator(self._seed(), Branch.BOUND)
        top = self._generative_layers("given a likelihood")[-1]
        if rows.scaling is not None:  # a wild value is as unlikely as it is wild
            rows = replace(rows, scaling=rows.scaling._replace(limits=None))
        if rows.n_categories is not None:
            values_of(self, rows.source).require("categorical", rows.n_categories)
        machines, bounds, inputs = [rbm.machine() for rbm in self.rbms_], [], []
        backend, chunks = self._backend(), list(rows.chunks())
        if self.visible_units_ == "bernoulli":
            Values(rows.take(chunks[0]).round(5)).warn_unless_binary()
        with progress.bar("Drawing hidden states", len(chunks) * n_draws):
            for values in map(rows.take, chunks):
                logs, states = unnormalised_bound(backend, machines, values, bound, n_draws, rng)
                bounds.append(logs)
                inputs.append(states[:: max(1, len(rows) // max(1, n_chains))])
        log_partition, error = top.log_partition(Rows(np.vstack(inputs)), method, n_chains, n_steps)
        result = np.concatenate(bounds) - log_partition
        if self.visible_units_ == "gaussian" and self.scaling_ is not None:
            result += log_jacobian(rows)
        return (result, error) if return_error else result

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "rbms_")

    @property
    def _n_features_out(self) -> int:
        width = self.n_features_in_
        for layer in (*self._fixed_layers, *self.rbms_):
            width = layer.size(width)
        return width
