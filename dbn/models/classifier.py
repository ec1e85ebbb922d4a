"""A classifier: greedy pretraining, then fine-tuning with Rprop."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_consistent_length, column_or_1d

from ..backends.rows import Floats, Rows
from ..errors import InputError
from .base import Data
from .checks import check_layers, check_memory, checked_layer
from .network import fine_tune
from .recipes import resolve_recipe
from .stack import StackEstimator, layers_of


@dataclass(eq=False, repr=False, kw_only=True)
class DBNClassifier(ClassifierMixin, StackEstimator):
    """A deep belief network with an output layer, fine-tuned with full-batch Rprop.

    Parameters
    ----------
    hidden_layer_sizes : units in each hidden layer, from the input up.
    recipe : "standard", or "paper" for the settings of Rusiecki & Kordos (2015). It supplies
        every training setting that is left at None.
    learning_rate, momentum, weight_decay, batch_size, cd_steps, persistent, noise, steepness :
        the settings of each `RBM`. `learning_rate` is the paper's α.
    cd_epochs : epochs of CD for each pretrained layer.
    pretrain_layers : pretrain only this many layers, from the input up. None is all of them.
    top_epochs : epochs on the output layer alone, run if every hidden layer is pretrained.
    epochs : epochs on the whole network.
    l2 : fine-tuning adds `l2 / 2 * Σ w²` to the loss summed over the labelled rows.
    scale : stretch each feature to [0, 1], unless all of the data lies there already.
    pretrained : a fitted `DBN` whose scaling and layers are taken instead of trained. Wrap it in
        `sklearn.frozen.FrozenEstimator` to keep it through `clone`.
    unlabeled : the value in `y` that marks a row without a label. Such rows only pretrain.
    random_state : the same integer gives the same model, whatever `n_threads` is.
    device : "cpu".
    n_threads : the most threads to use. None is one for each core.

    Attributes
    ----------
    classes_ : the labels seen in training, sorted.
    coefs_, intercepts_ : each layer's weights, of shape (inputs, outputs), and biases.
    rbms_ : the pretrained `RBM`s as they were before fine-tuning, with their training curves.
    scaling_ : as in `DBN`.
    top_loss_curve_, loss_curve_ : the mean training loss in each epoch of the two phases.
    """

    pretrain_layers: int | None = None
    top_epochs: int | None = None
    epochs: int | None = None
    l2: float | None = None
    unlabeled: Any = None

    def fit(self, X: Data, y: Any) -> Self:
        recipe = resolve_recipe(self.recipe, vars(self))
        hidden = check_layers(self.hidden_layer_sizes)
        if y is None:
            raise InputError("DBNClassifier requires y to be passed, but the target y is None.")
        X = self._training_data(X)
        y, labelled = self._labelled(X, y)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        sizes = (X.shape[1], *hidden, len(classes))
        check_memory(X.shape[0], sizes, recipe.batch_size)

        seed = self._seed()
        self._pretrain(X, hidden[: self.pretrain_layers], recipe, seed)
        rows = Rows(X, self.scaling_, labelled)
        layers, self.top_loss_curve_, self.loss_curve_ = fine_tune(
            self._backend(),
            layers_of(self.rbms_),
            sizes,
            rows,
            labels.astype(np.int32),
            recipe,
            seed,
        )
        self.classes_ = classes
        self.coefs_ = [layer.weights for layer in layers]
        self.intercepts_ = [layer.bias for layer in layers]
        self._loss = recipe.loss
        return self

    def predict(self, X: Data) -> NDArray[Any]:
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Data) -> NDArray[np.float64]:
        """Of shape (rows, classes). The sigmoid outputs of `paper` are scaled to sum to 1."""
        logits = self._logits(X).astype(float)
        return softmax(logits if self._loss == "cross_entropy" else log_expit(logits), axis=1)

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows that have a label."""
        y, labelled = self._labelled(X, y)
        which = slice(None) if labelled is None else labelled
        weights = None if sample_weight is None else np.asarray(sample_weight)[which]
        return float(np.average(self.predict(X)[which] == y, weights=weights))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def _logits(self, X: Data) -> Floats:
        rows = Rows(self._new_data(X), self.scaling_)
        widths = [rows.width, *map(len, self.intercepts_)]
        layers = list(map(checked_layer, widths, self.coefs_, self.intercepts_))
        return self._backend().forward(layers, rows, "linear")

    def _labelled(self, X: Data, y: Any) -> tuple[NDArray[Any], NDArray[np.intp] | None]:
        """The labels that are present, and their rows, or None if that is all of them."""
        if self.unlabeled is not None and isinstance(y, list | tuple):
            y = np.array(y, dtype=object)  # else the -1 among text labels would become "-1"
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        if self.unlabeled is None:
            return y, None
        is_nan = self.unlabeled != self.unlabeled
        labelled = np.flatnonzero(y == y if is_nan else y != self.unlabeled)
        if len(labelled) == 0:
            raise InputError(
                f"Every row is marked as unlabelled ({self.unlabeled!r}). Label some, or use DBN."
            )
        labels = np.array(y[labelled].tolist()) if y.dtype == object else y[labelled]
        return labels, None if len(labelled) == len(y) else labelled
