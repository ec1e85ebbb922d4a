"""A step of `TableRBM`'s training, on Gibbs chains and the fused learner."""

import numpy as np

from dbn.backends.interface import TABLE_GIBBS_STEPS, Codes, Factors, RBMParameters, TableStep
from dbn.backends.one_hot import OneHot

from .chains import Sampler


class TableTrainer:
    def __init__(
        self, sampler: Sampler, layout: OneHot, factors: Factors, codes: Codes, batch_size: int
    ) -> None:
        self._layout, self._codes, self._is_known = layout, codes, codes >= 0
        self._learner, self._has_missing = sampler.learner(factors), not self._is_known.all()
        self._chains = [sampler.chains(layout.units(codes[:batch_size])) for _ in range(2)]

    def step(self, step: TableStep) -> None:
        layout, (data, model), rows = self._layout, self._chains, step.rows
        visible = layout.units(self._codes[rows])
        if self._has_missing:
            data.set_visible(visible, layout.spread(self._is_known[rows]))
            data.gibbs(np.ones((2, 1)), step.seeds[0])
            self._codes[rows] = layout.codes(visible := data.visible())
        else:
            data.set_visible(visible)
        visible[~step.is_restarted] = model.visible()[~step.is_restarted]
        model.set_visible(visible, layout.spread(step.is_clamped))
        model.gibbs(np.ones((TABLE_GIBBS_STEPS + 1, 1)), step.seeds[1])
        self._learner.step(data, model, step.rate)

    def parameters(self) -> RBMParameters:
        return self._learner.parameters()

    def codes(self) -> Codes:
        return self._codes.copy()
