"""A regressor: greedy pretraining, then fine-tuning of linear outputs with Rprop."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array

from ..backends.checked import require_finite
from ..backends.interface import Targets
from .base import Data
from .supervised import SupervisedDBN, magnitude, normalised, row_weights


@dataclass(eq=False, repr=False, kw_only=True)
class DBNRegressor(MultiOutputMixin, RegressorMixin, SupervisedDBN):
    """A deep belief network with a linear output for each target, trained on squared error.

    It has the arguments and attributes of `DBNClassifier`, except those about classes. Targets
    are standardised for training, so losses and `l2` are in those units.
    """

    def fit(self, X: Data, y: Any, sample_weight: Any = None) -> Self:
        """`y` has one column or several. `sample_weight` acts in fine-tuning only."""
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
        self._fit_network(X, labelled, targets, values.shape[1], "regression")
        return self

    @property
    def _n_outputs(self) -> int:
        return np.size(self.target_mean_)

    def predict(self, X: Data) -> NDArray[np.float64]:
        outputs = self._outputs(X).astype(float).reshape(-1, *self.target_mean_.shape)
        require_finite([self.target_scale_, self.target_mean_])
        return outputs * self.target_scale_ + self.target_mean_

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """R² on the rows that have a target."""
        from sklearn.metrics import r2_score  # slow to import

        y, labelled = self._labelled(X, y)
        weights = row_weights(X, sample_weight, labelled)
        unit = magnitude(y := np.asarray(y, float).reshape(len(y), -1))
        predicted = self.predict(X)[labelled].reshape(len(y), -1)
        return float(r2_score(y / unit, predicted / unit, sample_weight=weights))
