"""A top RBM that also sees the labels, as in Hinton, Osindero & Teh (2006)."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dbn.backends.interface import Machine, Mask, RBMParameters
from dbn.backends.rows import Floats, Rows
from dbn.config.recipes import built_from
from dbn.io.model_files import storable
from dbn.units import CATEGORICAL, Span, UnitLayer

from .boltzmann import BOLTZMANN_STATE, BoltzmannLayer


@storable(*BOLTZMANN_STATE, "classes_")
@dataclass(eq=False, repr=False, kw_only=True)
class LabelRBM(BoltzmannLayer):
    """Its visible layer is that of a stack's top RBM, and one categorical unit more."""

    classes_: NDArray[Any] = field(init=False)

    @classmethod
    def from_top(cls, top: BoltzmannLayer, rows: Rows, y: NDArray[Any]) -> Self:
        """Go on from the weights of `top`, for half as many updates as that had."""
        rbm = built_from(vars(top), cls, n_iter="auto", n_updates=max(1, top.n_updates // 2))
        classes, labels = np.unique(y, return_inverse=True)
        rbm.classes_ = classes
        if hasattr(top, "n_categories_"):
            rbm.n_categories_ = top.n_categories_
        one_hot = np.eye(rbm.n_classes, dtype=np.float32)[labels]
        weights, visible_bias, hidden_bias = vars(top._parameters()).values()
        start = RBMParameters(
            np.pad(weights, ((0, rbm.n_classes), (0, 0))),
            np.append(visible_bias, np.log(one_hot.mean(axis=0))),
            hidden_bias,
        )
        joint = Rows(np.hstack([rows.take(slice(None)), one_hot]))
        return rbm._fit_rows(joint, start=start)._balance(joint)

    @property
    def n_classes(self) -> int:
        return len(self.classes_)

    def clamped_to(self, class_number: int, n_rows: int) -> tuple[Floats, Mask]:
        units = np.tile(np.arange(self._n_visible) - self._n_visible + self.n_classes, (n_rows, 1))
        return (units == class_number).astype(np.float32), units >= 0

    def without_labels(self) -> Machine:
        """It has the same p(v | h) for the other units."""
        machine, others = self._machine(), slice(-self.n_classes)
        weights, visible_bias, hidden_bias = vars(machine.parameters).values()
        parameters = RBMParameters(weights[others], visible_bias[others], hidden_bias)
        return replace(
            machine, parameters=parameters, visible=UnitLayer(machine.visible.spans[:-1])
        )

    @property
    def _n_visible(self) -> int:
        return self.n_features_in_

    @property
    def _visible_layer(self) -> UnitLayer:
        width = self._n_visible - self.n_classes
        return UnitLayer((*self._layer_of(width).spans, Span(CATEGORICAL, width, self._n_visible)))
