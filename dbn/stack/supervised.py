"""What the classifier and the regressor share: pretraining, then fine-tuning."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import (
    check_consistent_length,
)

from dbn.backends.interface import Layer, Loss, Targets
from dbn.backends.rows import Floats, Rows
from dbn.config.recipes import values_in
from dbn.config.settings import Phase, Settings, TuningSettings
from dbn.errors import InputError
from dbn.estimator import Data
from dbn.finetuning.held_out import Examples
from dbn.finetuning.initialisation import complete
from dbn.finetuning.linear_path import LinearPath
from dbn.finetuning.network import FineTuning
from dbn.finetuning.procedure import fine_tune
from dbn.finetuning.wrong_labels import labels_clash
from dbn.holding_out import Ties
from dbn.io.model_files import storable
from dbn.row_weights import Labelled
from dbn.units import LINEAR, units_named

from .frames import FRAME_STATE
from .network import TunedStack
from .scaling import linear_scaling
from .stack import STACK_STATE

NETWORK_STATE = (*STACK_STATE, "coefs_", "intercepts_", "l2_", "loss_name_", "self_trained_")
NETWORK_STATE += (
    "hidden_units_",
    "is_constant_",
    "linear_path_",
    "network_share_",
    "top_loss_curve_",
    "loss_curve_",
    "validation_loss_curve_",
    *FRAME_STATE,
)

storable()(LinearPath)


@dataclass(eq=False, repr=False, kw_only=True)
class SupervisedDBN(TunedStack, TuningSettings):
    unlabeled: Any = None

    def transform(self, X: Data) -> Floats:
        """The top hidden layer's activations, after fine-tuning.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, units in the top hidden layer)

        Examples
        --------
        >>> from dbn import DBNClassifier
        >>> DBNClassifier((8, 3)).fit([[0], [1], [8], [9]], list("aabb")).transform([[2]]).shape
        (1, 3)
        """
        rows, hidden = self._rows(X), self._hidden_dense()
        return self._backend().forward(hidden, rows) if hidden else rows.take(slice(None))

    @property
    def _n_features_out(self) -> int:
        return len(self.coefs_[-1])

    def _hidden_dense(self) -> list[Layer]:
        return self.dense_layers()[:-1]

    def _fit_network(
        self, X: Data, labelled: Labelled, targets: Targets, ties: Ties, asked: Settings, loss: Loss
    ) -> None:
        if asked.early_stopping and len(targets.values) < 2:
            raise InputError("Early stopping needs more than 1 sample with a label.")
        backend, seed = self._backend(), self._seed()
        rows, hidden, settings, fallback = self._pretrain(
            X, asked, seed, self._n_pretrained(), self._n_outputs
        )
        unlabelled = np.delete(np.arange(len(rows)), labelled)
        known = rows if isinstance(labelled, slice) else rows.select(labelled)
        examples = Examples(known, targets, ties.select(labelled))
        if asked.l2 == "auto" != settings.l2 and labels_clash(examples, self._n_outputs):
            # The usual penalty for images would learn wrong labels by heart.
            settings = replace(settings, l2="auto", linear_path=False)
        below, sizes = [rbm.dense() for rbm in self.rbms_], (rows.width, *hidden, self._n_outputs)
        start = complete(backend, below, sizes, examples, settings, seed)
        tuning = FineTuning(backend, start, len(below), settings, loss, seed)
        for_path = partial(linear_scaling, known, settings.robust)
        outcome = fine_tune(tuning, fallback, examples, for_path, unlabelled, self.n_threads)

        layers, self.top_loss_curve_, self.loss_curve_ = outcome.tuned
        self.settings_ = values_in(outcome.settings, *Phase)
        self.l2_, self.self_trained_ = self.settings_["l2"], outcome.settings.self_training
        self.linear_path_, self.network_share_ = outcome.linear_path, outcome.network_share
        self.is_constant_, self.validation_loss_curve_ = outcome[-2:]
        self.loss_name_, self.hidden_units_ = loss, settings.hidden_units
        self.intercepts_ = [layer.bias for layer in layers]
        self.coefs_ = [layer.weights for layer in layers]

    def _depths(self) -> tuple[int, int]:
        """The number of hidden layers, and of those that are pretrained."""
        n_learned = sum(layer.has_learned for layer in self.convolutions)
        return len(self.convolutions) + len(self.coefs_) - 1, n_learned + len(self.rbms_)

    def dense_layers(self) -> list[Layer]:
        """The fine-tuned network, with its linear output layer."""
        units = units_named(getattr(self, "hidden_units_", "bernoulli"))  # older files lack it
        layers = [Layer(w, b, units) for w, b in zip(self.coefs_, self.intercepts_, strict=True)]
        return layers[:-1] + [top._replace(units=LINEAR) for top in layers[-1:]]

    def _outputs(self, X: Data) -> Floats:
        """The output layer's sums."""
        return self._outputs_of(self._rows(X))

    def _outputs_of(self, rows: Rows) -> Floats:
        outputs = self._backend().forward(self.dense_layers(), rows)
        if outputs.shape[1] != self._n_outputs:
            raise InputError("The output layer's weights do not fit the targets. Fit again.")
        if path := getattr(self, "linear_path_", None):  # older files lack it
            layer = Layer(path.weights, np.zeros(self._n_outputs, np.float32), LINEAR)
            outputs += self._backend().forward([layer], replace(rows, scaling=path.scaling))
        return outputs

    @property
    def _n_outputs(self) -> int:
        raise NotImplementedError

    def _labelled(self, X: Data, y: Any) -> tuple[NDArray[Any], Labelled]:
        """The targets that are present, and their rows."""
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        check_consistent_length(X, y := _as_array(y))
        if self.unlabeled is None:
            if _is_missing(y).any():
                raise InputError(
                    "y contains NaN or None. If that marks rows without a label, pass "
                    "unlabeled=np.nan."
                )
            return y, slice(None)
        is_marked = _is_missing(y) if self.unlabeled != self.unlabeled else y == self.unlabeled
        labelled = np.flatnonzero(~is_marked.reshape(len(y), -1).any(axis=1))
        if len(labelled) == 0:
            raise InputError(
                f"Every row is marked as unlabelled ({self.unlabeled!r}). Label some, or use DBN."
            )
        present = _as_array(y[labelled].tolist()) if y.dtype == object else y[labelled]
        return present, slice(None) if len(labelled) == len(y) else labelled


def _as_array(y: Any) -> NDArray[Any]:
    """NumPy would make text of the numbers in a list that also has text, as of -1 or NaN."""
    if not isinstance(y, list | tuple):
        return np.asarray(y)
    cells = np.array(y, dtype=object)
    kinds = {isinstance(cell, str) or np.ndim(cell) > 0 for cell in cells.ravel()}
    return cells if len(kinds) > 1 or np.ndim(cells.flat[0] if cells.size else 0) else np.array(y)


def _is_missing(y: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(pd.isna(y))
