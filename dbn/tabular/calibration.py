"""Fitting, and measuring on rows that a model has not seen how far to trust it.

A model finds its own rows too typical, so thresholds and the widths of intervals cannot come from
them. A large table spares some rows for good. A small one is fitted again without each quarter.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from dbn import progress
from dbn.backends.interface import Backend, Doubles
from dbn.io.model_files import storable

from .bins import Bins, Choices
from .filling import posteriors
from .model import JointModel
from .surprisal import is_far, surprisals
from .training import Schedule

_LARGE, _FEWEST_SPARED, _MOST_SPARED = 2000, 300, 3000  # rows
_FOLDS, _ENOUGH = 4, 400
_FEWEST_ROWS = 8  # below which none are held out
_MEASURED_ROWS = 3000
_HIDDEN_SHARE = 0.2
_FEWEST_MISSES, _LEVELS = 50, 201


@storable()
@dataclass(frozen=True)
class CalibratedModel:
    model: JointModel
    usual: Doubles  # each column's mean surprisal in the training rows
    scores: Doubles  # of rows that took no part
    misses: Doubles  # the quantiles of |z| for cells of such rows, once they were hidden

    def cell_surprisals(self, backend: Backend, values: Doubles) -> Doubles:
        return surprisals(backend, self.model, values) - self.usual

    def row_scores(self, backend: Backend, values: Doubles) -> Doubles:
        scores = -np.nansum(self.cell_surprisals(backend, values), axis=1)
        # However many columns speak for it, a far value puts its row below every real one.
        penalties = np.minimum(scores, 0) + min(self.scores.min(initial=0), 0) - 1
        return np.where(is_far(self.model, values), penalties, scores)

    def threshold(self, false_alarms: float) -> float:
        return float(np.quantile(self.scores, false_alarms, method="weibull"))

    def half_width(self, coverage: float) -> float:
        if not len(self.misses):
            return float(ndtri(0.5 + coverage / 2))
        return float(np.quantile(self.misses, coverage))

    @classmethod
    def of(cls, backend: Backend, model: JointModel, training: Doubles) -> Self:
        """Not yet calibrated."""
        rows = training[:: math.ceil(len(training) / _MEASURED_ROWS)]
        found = surprisals(backend, model, rows)
        usual = np.nansum(found, axis=0) / np.maximum(1, np.isfinite(found).sum(axis=0))
        return cls(model, usual, -np.nansum(found - usual, axis=1), np.empty(0))


@dataclass(frozen=True)
class Fitter:
    backend: Backend
    values: Doubles
    n_categories: Sequence[int]  # 0 for a column of numbers
    n_bins: int
    schedule: Schedule
    rng: np.random.Generator

    def uncalibrated(self) -> CalibratedModel:
        with progress.bar("Training", self.schedule.n_updates):
            return self._without(np.empty(0, np.intp))

    def calibrated(self) -> CalibratedModel:
        order = self.rng.permutation(n_rows := len(self.values))
        if n_rows < _FEWEST_ROWS:
            return self.uncalibrated()
        if n_rows >= _LARGE:
            parts = [order[: np.clip(n_rows // 10, _FEWEST_SPARED, _MOST_SPARED)]]
        else:
            parts = np.array_split(order, _FOLDS)[: math.ceil(_FOLDS * _ENOUGH / n_rows)]
        scores, misses = [], []
        with progress.bar("Training", self.schedule.n_updates * (len(parts) + (n_rows < _LARGE))):
            for part in parts:
                fitted = self._without(part, keeps_ranges=n_rows >= _LARGE)
                scores.append(fitted.row_scores(self.backend, self.values[part]))
                misses += self._misses(fitted.model, self.values[part])
            if n_rows < _LARGE:
                fitted = self._without(order[:0])
        found = np.abs(np.concatenate([np.empty(0), *misses]))
        found = (
            np.quantile(found, np.linspace(0, 1, _LEVELS))
            if len(found) >= _FEWEST_MISSES
            else found[:0]
        )
        return replace(fitted, scores=np.sort(np.concatenate(scores)), misses=found)

    def _without(self, rows: NDArray[np.intp], keeps_ranges: bool = False) -> CalibratedModel:
        values = np.delete(self.values, rows, axis=0)
        columns: list[Bins | Choices] = []
        for own, whole, n in zip(values.T, self.values.T, self.n_categories, strict=True):
            own = whole if keeps_ranges or np.isnan(own).all() else own
            columns.append(Choices.fit(own, n) if n else Bins.fit(own, self.n_bins))
        model = JointModel.fit(self.backend, values, columns, self.schedule, self.rng)
        return CalibratedModel.of(self.backend, model, values)

    def _misses(self, model: JointModel, truth: Doubles) -> list[Doubles]:
        values = np.where(self.rng.random(truth.shape) < _HIDDEN_SHARE, np.nan, truth)
        return [
            p.scores_of(truth[p.rows]) for p in posteriors(self.backend, model, values, self.rng)
        ]
