"""What an autoencoder is asked to give back, and the scale on which its errors count."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dbn.backends.interface import Doubles
from dbn.backends.rows import Floats, Rows, Scaling
from dbn.errors import InputError
from dbn.memory import require_memory
from dbn.ranges import inverse, ranges_of
from dbn.stack.scaling import standardising_tame


class Outputs(NamedTuple):
    """Pixels share one range, from 0 to 1. Anything else is standardised, feature by feature."""

    scaling: Scaling  # affine, with limits for wild cells
    are_levels: bool

    @classmethod
    def of(cls, X: Any, may_be_levels: bool, is_robust: bool, groups: Any = None) -> Self:
        """A group of features, such as a date's, counts for no more than one number does."""
        low, high = ranges = ranges_of(X)
        if may_be_levels and low.min() >= 0 and high.max() > 0:
            return cls(Scaling(np.zeros_like(low), np.full_like(low, 1 / high.max())), True)
        scaling = standardising_tame(X, ranges, is_robust)
        if groups is not None:
            if np.shape(groups) != low.shape:
                raise InputError(f"feature_groups needs a value for each of {len(low):,} features.")
            rows, groups = Rows(X, scaling), np.unique(groups, return_inverse=True)[1]
            squares = sum(np.square(rows.take(c)).sum(axis=0, dtype=float) for c in rows.chunks())
            variances = np.bincount(groups, squares) / len(rows)
            scaling = scaling.times(np.maximum(variances, 1)[groups] ** -0.5)
        return cls(scaling, False)

    def wanted(self, X: Any) -> Floats:
        require_memory(4 * X.shape[0] * X.shape[1], "The rows to reconstruct", "Use fewer.")
        if self.are_levels and self.scaling.factor[0] == 1 and Rows(X).is_ready:
            return np.asarray(X)
        rows, result = Rows(X, self.scaling), np.empty(X.shape, np.float32)
        for chunk in rows.chunks():
            result[chunk] = rows.take(chunk)
        return result

    @property
    def units(self) -> Doubles:
        """What an output of 1 is in each feature's own units."""
        return inverse(self.scaling.factor)

    @property
    def weights(self) -> Doubles:
        """Of each feature's error. One that never varied counts in its own units."""
        return np.where(self.scaling.factor > 0, self.scaling.factor, 1)

    def squared_errors(self, features: NDArray[Any], reconstructions: Doubles) -> Doubles:
        """Of each cell. No limit applies, so a wild one errs as much as it is wild."""
        with np.errstate(over="ignore"):
            return np.square((features - reconstructions) * self.weights)
