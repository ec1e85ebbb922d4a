"""A top RBM that also sees the labels, as in Hinton, Osindero & Teh (2006)."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dbn.backends.interface import RBMParameters
from dbn.backends.rows import Rows
from dbn.config.recipes import built_from
from dbn.io.model_files import storable
from dbn.units import CATEGORICAL, Span, UnitLayer

from .rbm import RBM, RBM_STATE


@storable(*RBM_STATE, "classes_")
@dataclass(eq=False, repr=False, kw_only=True)
class LabelRBM(RBM):
    """Its visible layer is that of a stack's top RBM, and one categorical unit more."""

    classes_: NDArray[Any] = field(init=False)

    @classmethod
    def from_top(
        cls, top: RBM, rows: Rows, y: NDArray[Any], epochs: int | str, n_updates: int
    ) -> Self:
        """Go on from the weights of `top`. With "auto" epochs, half its updates are enough."""
        rbm = built_from(vars(top), cls, n_iter=epochs, n_updates=(n_updates + 1) // 2)
        classes, labels = np.unique(y, return_inverse=True)
        rbm.classes_ = classes
        if hasattr(top, "n_categories_"):
            rbm.n_categories_ = top.n_categories_
        one_hot = np.eye(rbm.n_classes, dtype=np.float32)[labels]
        weights, visible_bias, hidden_bias = vars(top.machine().parameters).values()
        start = RBMParameters(
            np.pad(weights, ((0, rbm.n_classes), (0, 0))),
            np.append(visible_bias, np.log(one_hot.mean(axis=0))),
            hidden_bias,
        )
        joint = Rows(np.hstack([rows.take(slice(None)), one_hot]))
        return rbm.pretrain(joint, start=start)

    @property
    def n_classes(self) -> int:
        return len(self.classes_)

    @property
    def _n_visible(self) -> int:
        return self.n_features_in_

    @property
    def _visible_layer(self) -> UnitLayer:
        width = self._n_visible - self.n_classes
        return UnitLayer((*self._layer_of(width).spans, Span(CATEGORICAL, width, self._n_visible)))
