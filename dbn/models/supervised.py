"""What the classifier and the regressor share: pretraining, then fine-tuning."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, check_consistent_length

from ..backends.interface import Loss, RpropSettings, Targets
from ..backends.rows import Floats, Rows
from ..errors import InputError
from .base import Data, derive_seed
from .checks import check_layers, check_memory, checked_layer
from .network import WEAKEST_PENALTY, choose_penalty, complete, fine_tune
from .recipes import resolve_recipe
from .stack import StackEstimator, layers_of
from .validation import EarlyStopping, Examples, hold_out

_HOLDING_OUT = 2  # the branch of the run's seed that picks validation rows

Labelled = NDArray[np.intp] | slice


@dataclass(eq=False, repr=False, kw_only=True)
class SupervisedDBN(StackEstimator):
    pretrain_layers: int | None = None
    top_epochs: int | None = None
    epochs: int | None = None
    l2: float | str | None = None
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 20
    unlabeled: Any = None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def _fit_network(
        self, X: Data, labelled: Labelled, targets: Targets, n_outputs: int, loss: Loss
    ) -> None:
        recipe = resolve_recipe(self.recipe, vars(self))
        hidden = check_layers(self.hidden_layer_sizes)
        sizes = (X.shape[1], *hidden, n_outputs)
        check_memory(X.shape[0], sizes, recipe.batch_size)
        if self.early_stopping and len(targets.values) < 2:
            raise InputError("Early stopping needs more than 1 sample with a label.")
        seed, backend = self._seed(), self._backend()
        split_seed = derive_seed(seed, _HOLDING_OUT)

        self._pretrain(X, hidden[: self.pretrain_layers], recipe, seed)
        is_real_valued = self.visible_units_ == "gaussian"
        layers = complete(layers_of(self.rbms_), sizes, is_real_valued, recipe, seed)
        epochs = (recipe.top_epochs if 0 < len(self.rbms_) == len(hidden) else 0, recipe.epochs)
        subset = None if isinstance(labelled, slice) else labelled
        examples, stopping = Examples(Rows(X, self.scaling_, subset), targets), None
        if self.early_stopping:
            examples, validation = hold_out(examples, self.validation_fraction, split_seed)
            stopping = EarlyStopping(backend, validation, loss, self.n_iter_no_change)

        settings = RpropSettings(loss, max_step=recipe.max_step)
        if recipe.l2 != "auto":
            self.l2_ = float(recipe.l2)
        elif is_real_valued or loss == "regression":
            self.l2_ = choose_penalty(backend, layers, examples, settings, epochs, split_seed)
        else:
            self.l2_ = WEAKEST_PENALTY
        settings = RpropSettings(loss, l2=self.l2_, max_step=recipe.max_step)
        layers, self.top_loss_curve_, self.loss_curve_ = fine_tune(
            backend, layers, examples, settings, epochs, stopping
        )
        self.validation_loss_curve_ = stopping.losses if stopping else []
        self.loss_name_ = loss
        self.intercepts_ = [layer.bias for layer in layers]
        self.coefs_ = [layer.weights for layer in layers]

    def _outputs(self, X: Data) -> Floats:
        """The output layer's sums."""
        rows = Rows(self._new_data(X), self.scaling_)
        widths = [rows.width, *map(len, self.intercepts_)]
        layers = list(map(checked_layer, widths, self.coefs_, self.intercepts_))
        return self._backend().forward(layers, rows, "linear")

    def _labelled(self, X: Data, y: Any) -> tuple[NDArray[Any], Labelled]:
        """The targets that are present, and their rows."""
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if self.unlabeled is None:
            check_consistent_length(X, y := np.asarray(y))
            return y, slice(None)
        # As plain text, the -1 among text labels would become "-1".
        y = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
        check_consistent_length(X, y)
        is_marked = y != y if self.unlabeled != self.unlabeled else y == self.unlabeled
        labelled = np.flatnonzero(~is_marked.reshape(len(y), -1).any(axis=1))
        if len(labelled) == 0:
            raise InputError(
                f"Every row is marked as unlabelled ({self.unlabeled!r}). Label some, or use DBN."
            )
        present = np.array(y[labelled].tolist()) if y.dtype == object else y[labelled]
        return present, slice(None) if len(labelled) == len(y) else labelled


def row_weights(X: Data, sample_weight: Any, labelled: Labelled) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    check_consistent_length(X, weights)
    if weights.ndim != 1 or weights.min() < 0 or not weights[labelled].any():
        raise InputError("sample_weight needs a number for each row: none negative, not all zero.")
    return weights[labelled]


def normalised(weights: NDArray[np.float64] | None) -> Floats | None:
    """With a mean of 1, so that the weights' scale does not change what `l2` means."""
    return None if weights is None else (weights / weights.mean()).astype(np.float32)
