"""A classifier: greedy pretraining, then fine-tuning."""

import warnings
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import assert_all_finite, column_or_1d

from dbn.backends.interface import Loss, Targets
from dbn.config import rules
from dbn.config.docstrings import documented
from dbn.config.settings import ClassSettings
from dbn.data.labels import looks_like_a_marker
from dbn.errors import DataWarning, InputError
from dbn.estimator import Data
from dbn.holding_out import Ties
from dbn.io.model_files import storable
from dbn.row_weights import normalised, row_weights
from dbn.text import listed

from .supervised import NETWORK_STATE, SupervisedDBN


@storable(*NETWORK_STATE, "classes_")
@documented
@dataclass(eq=False, repr=False, kw_only=True)
class DBNClassifier(ClassifierMixin, SupervisedDBN, ClassSettings):
    """A deep belief network with an output layer, fine-tuned by back-propagation.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int or "auto", default="auto"
        Units in each hidden layer, from the input up. "auto" is (500, 500, 1000) for images of 256
        to 9,999 pixels and otherwise (256,). Under "paper" it is (256, 128), and with `pretrained`
        it is that stack's.
    {settings}

    Attributes
    ----------
    classes_ : ndarray
        The labels seen in training, sorted.
    self_trained_ : bool
        Whether self-training found neighbours a good guide. If not, "semi" ran as "standard".
    coefs_ : list of ndarray
        Each layer's weights, of shape (inputs, outputs).
    intercepts_ : list of ndarray
        Each layer's biases.
    rbms_ : list of RBM
        The pretrained layers as they were before fine-tuning, with their training curves.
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
    >>> from sklearn.datasets import load_wine
    >>> from dbn import DBNClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> DBNClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    def fit(
        self, X: Data, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Pretrain on all rows, and fine-tune on those that have a label.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            In any units. A DataFrame may have text, dates and gaps, which are encoded as a file's.
        y : array-like of shape (n_samples,)
            Labels, or the marker `unlabeled`.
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
        >>> from dbn import DBNClassifier
        >>> DBNClassifier((4,), unlabeled="").fit([[0], [1], [2]], ["a", "", "b"]).classes_.tolist()
        ['a', 'b']
        """
        settings = self._settings()
        X = self._training_data(X)
        y, labelled = self._labelled(X, y)
        y = column_or_1d(_checked_labels(y), warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if self.unlabeled is None and looks_like_a_marker(classes.tolist()):
            warnings.warn(
                "The label -1 is taken as a class. If it marks rows without a label, as in "
                "scikit-learn's semi-supervised estimators, pass unlabeled=-1.",
                DataWarning,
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
        self._fit_network(
            X,
            labelled,
            targets,
            Ties.of(X.shape[0], groups, times),
            settings,
            cast(Loss, settings.loss),
        )
        self._fit_labels(X, y, labelled)
        return self

    @property
    def _n_outputs(self) -> int:
        return np.size(self.classes_)

    def predict(self, X: Data, threshold: float | dict[Any, float] | None = None) -> NDArray[Any]:
        """The most probable class of each row.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        threshold : float or {class: float}, default=None
            That class is predicted from this probability on, and the likeliest other one below
            it. A number alone is for the second of two classes.

        Returns
        -------
        ndarray of shape (n_samples,)

        Examples
        --------
        >>> from dbn import DBNClassifier
        >>> model = DBNClassifier((4,), random_state=0).fit([[0], [1], [8], [9]], list("aabb"))
        >>> model.predict([[9]]).tolist()
        ['b']
        """
        if threshold is None:
            best = self._outputs(X).argmax(axis=1)
            return self.classes_[best]
        shares = self.predict_proba(X)
        number, least = _threshold_for(self.classes_.tolist(), threshold)
        shares[:, number] = np.where(shares[:, number] >= least, np.inf, -np.inf)
        return self.classes_[shares.argmax(axis=1)]

    def predict_proba(self, X: Data) -> NDArray[np.float64]:
        """Each class's probability. The sigmoid outputs of a squared error are scaled to sum to 1.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.

        Examples
        --------
        >>> from dbn import DBNClassifier
        >>> model = DBNClassifier((4,), random_state=0).fit([[0], [1], [8], [9]], list("aabb"))
        >>> model.predict_proba([[9]]).round().tolist()
        [[0.0, 1.0]]
        """
        logits = self._outputs(X).astype(float)
        return softmax(logits if self.loss_name_ == "cross_entropy" else log_expit(logits), axis=1)

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        float

        Examples
        --------
        >>> from dbn import DBNClassifier
        >>> model = DBNClassifier((4,), random_state=0).fit([[0], [1], [8], [9]], list("aabb"))
        >>> model.score([[0], [9]], ["a", "a"])
        0.5
        """
        y, labelled = self._labelled(X, y)
        is_right = self.predict(X)[labelled] == (y := column_or_1d(y))
        unique_labels(self.classes_, y)  # refuses text against numbers, which would score 0
        return float(np.average(is_right, weights=row_weights(X, sample_weight, labelled)))


def _threshold_for(classes: list[Any], threshold: Any) -> tuple[int, float]:
    if not isinstance(threshold, dict) and len(classes) == 2:
        threshold = {classes[1]: threshold}
    if (
        not isinstance(threshold, dict)
        or len(threshold) != 1
        or next(iter(threshold)) not in classes
    ):
        raise InputError(f"The threshold must name one of the classes: {listed(classes, 20)}.")
    ((label, least),) = threshold.items()
    rules.fraction(0.3).check("The threshold", least)
    return classes.index(label), least


def _checked_labels(y: NDArray[Any]) -> NDArray[Any]:
    cells = y.ravel() if y.dtype == object else ()
    if y.shape[1:] not in ((), (1,)) or any(isinstance(c, list | tuple | set) for c in cells):
        raise InputError(
            "y should be a 1d array, and it has several labels in a row. Fit a model for each, as "
            "MultiOutputClassifier does, or turn one-hot rows into classes with argmax."
        )
    examples = {isinstance(label, str): label for label in cells}
    if len(examples) > 1:
        raise InputError(
            f"y has text such as {examples[True]!r} beside numbers such as {examples[False]!r}. "
            "Give all labels one type, as with y.astype(str)."
        )
    return np.array(y.tolist()) if False in examples else y
