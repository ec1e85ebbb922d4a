"""A classifier: greedy pretraining, then fine-tuning."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import assert_all_finite, column_or_1d

from ..backends.interface import Targets
from ..data.labels import looks_like_a_marker
from ..errors import InputError
from .base import Data
from .recipes import resolve_recipe
from .supervised import SupervisedDBN, normalised, row_weights


@dataclass(eq=False, repr=False, kw_only=True)
class DBNClassifier(ClassifierMixin, SupervisedDBN):
    """A deep belief network with an output layer, fine-tuned by back-propagation.

    Parameters
    ----------
    hidden_layer_sizes : units in each hidden layer, from the input up.
    recipe : "standard"; "semi", which also learns from unlabelled rows while it fine-tunes; or
        "paper" for the settings of Rusiecki & Kordos (2015). It supplies every training setting
        that is left at None.
    pretrain : "rbm", or "autoencoder" for tied-weight autoencoders.
    corruption : the share of an autoencoder's inputs that is set to zero, for it to denoise.
    visible_units : "bernoulli", "gaussian", or "auto": Bernoulli for data like pixels or bits.
    learning_rate, momentum, weight_decay, batch_size, cd_steps, persistent, noise, steepness :
        the settings of each `RBM`. `learning_rate` is the paper's α.
    cd_epochs : epochs of CD for each pretrained layer.
    pretrain_layers : pretrain only this many layers, from the input up. None is all of them.
    top_epochs : epochs on the output layer alone, run if every hidden layer is pretrained.
    epochs : epochs on the whole network.
    optimizer : "rprop" on the full batch, or "sgd" with momentum or "adam" on mini-batches.
    fine_tuning_rate : their learning rate; by default 0.1 and 0.01, or under "semi" thrice that.
    csm : the λ of the CSM regulariser on the top hidden layer (Yao et al. 2021, eq. 18).
    output_penalty : the λ of `λ ‖v‖²` on the output weights, against the mean loss (eq. 2).
    radius : each hidden layer stays within this distance of where it started. 0 freezes them.
    l2 : fine-tuning adds `l2 / 2 * Σ w²` to the loss summed over the labelled rows. "auto" is
        chosen on held-out rows for real-valued features or targets, and otherwise 0.01.
    early_stopping : hold out `validation_fraction` of the labelled rows, stop after
        `n_iter_no_change` epochs without a lower loss on them, and keep the best epoch.
    class_weight : a weight for each label, or "balanced". It acts in fine-tuning only.
    scale : stretch features to [0, 1] for Bernoulli units; standardise them for Gaussian ones.
    pretrained : a fitted `DBN` whose scaling and layers are taken instead of trained. Wrap it in
        `sklearn.frozen.FrozenEstimator` to keep it through `clone`.
    unlabeled : the value in `y` that marks a row without a label. Such rows pretrain, and
        under "semi" get targets of their own.
    random_state : the same integer gives the same model, whatever `n_threads` is.
    device : "cpu" or "cuda".
    n_threads : the most threads to use. None is one for each core.

    Attributes
    ----------
    classes_ : the labels seen in training, sorted.
    coefs_, intercepts_ : each layer's weights, of shape (inputs, outputs), and biases.
    rbms_ : the pretrained `RBM`s as they were before fine-tuning, with their training curves.
    l2_ : the penalty that was used.
    is_constant_ : whether it gives all training rows the same output, which also draws a warning.
    self_trained_ : whether "semi" found neighbours a good guide. If not, it ran as "standard".
    scaling_, visible_units_ : as in `DBN`.
    top_loss_curve_, loss_curve_ : the mean training loss in each epoch of the two phases.
    validation_loss_curve_ : with early stopping, the mean held-out loss after each epoch.
    """

    class_weight: dict[Any, float] | str | None = None

    def fit(self, X: Data, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` acts in fine-tuning only."""
        loss = resolve_recipe(self.recipe, vars(self)).loss
        X = self._training_data(X)
        y, labelled = self._labelled(X, y)
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if self.unlabeled is None and looks_like_a_marker(classes.tolist()):
            warnings.warn(
                "The label -1 is taken as a class. If it marks rows without a label, as in "
                "scikit-learn's semi-supervised estimators, pass unlabeled=-1.",
                stacklevel=2,
            )
        weights = row_weights(X, sample_weight, labelled)
        if self.class_weight is not None:
            by_class = compute_class_weight(self.class_weight, classes=classes, y=y)
            weights = by_class[labels] / 2 * (1 if weights is None else weights)
            if not (np.isfinite(by_class).all() and by_class.min() >= 0 and weights.any()):
                raise InputError("class_weight needs weights of 0 or more, as in {0: 1, 1: 5}.")
        self.classes_ = classes
        targets = Targets(labels.astype(np.int32), normalised(weights))
        self._fit_network(X, labelled, targets, len(classes), loss)
        return self

    @property
    def _n_outputs(self) -> int:
        return len(self.classes_)

    def predict(self, X: Data) -> NDArray[Any]:
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Data) -> NDArray[np.float64]:
        """Of shape (rows, classes). The sigmoid outputs of `paper` are scaled to sum to 1."""
        logits = self._outputs(X).astype(float)
        return softmax(logits if self.loss_name_ == "cross_entropy" else log_expit(logits), axis=1)

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows that have a label."""
        y, labelled = self._labelled(X, y)
        is_right = self.predict(X)[labelled] == (y := column_or_1d(y))
        unique_labels(self.classes_, y)  # refuses text against numbers, which would score 0
        return float(np.average(is_right, weights=row_weights(X, sample_weight, labelled)))
