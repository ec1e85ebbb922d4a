"""Fitting, and measuring on rows that a model has not seen how far to trust it.

A model finds its own rows too typical, so thresholds and the widths of intervals cannot come from
them. A large table spares some rows for good. A small one is fitted again without each quarter.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbn import progress
from dbn.backends.interface import Backend, Doubles
from dbn.data.columns.kinds import CategoryColumn, Column
from dbn.data.columns.time_kinds import TimeColumn
from dbn.holding_out import Ties, hold_out
from dbn.seeds import kernel_seed

from .bins import Bins, Choices
from .calibrated import CalibratedModel
from .filling import posteriors
from .identifiers import runs_with_time
from .model import JointModel
from .opinions import USUAL_SHARE, Opinions, vectors
from .rules.rulebook import Rulebook
from .strays import Strays
from .surprisal import central_rows, joint_surprisals
from .training import Schedule
from .trend import Trend

_LARGE, _FEWEST_SPARED, _MOST_SPARED = 2000, 400, 3000  # rows
_FOLDS, _ENOUGH = 4, 400
_FEWEST_ROWS = 8  # below which none are held out
_MEASURED_ROWS = 3000
_HIDDEN_SHARE = 0.2
_FEWEST_MISSES, _LEVELS = 50, 201
_FEWEST_TRIED, _SCARCE = 30, 200  # rows
_PRIOR_SIZE = 2.0  # squared differences between the opinions, before which the usual share holds
_FEWEST_TRIMMED, _MOST_CORE_UPDATES = 50, 3000
DECADE = 3653.0  # days


@dataclass(frozen=True)
class Fitter:
    backend: Backend
    strays: Strays
    schema: Sequence[Column]
    n_bins: int
    schedule: Schedule
    learn_rules: Callable[[Doubles], Rulebook]
    judges: bool  # whether the model is to score rows
    rng: np.random.Generator

    @property
    def values(self) -> Doubles:
        return self.strays.cleaned

    def uncalibrated(self) -> CalibratedModel:
        with self._bar(1):
            return self._with_opinions(self._of(np.arange(len(self.values))))

    def calibrated(self, ties: Ties) -> CalibratedModel:
        if (n_rows := len(self.values)) < _FEWEST_ROWS:
            return self.uncalibrated()
        share, n_folds = 1 / _FOLDS, min(_FOLDS, math.ceil(_FOLDS * _ENOUGH / n_rows))
        if n_rows >= _LARGE:
            share = np.clip(n_rows // 10, _FEWEST_SPARED, _MOST_SPARED) / n_rows
        seed, scores, misses = kernel_seed(self.rng), [], []
        folds = [hold_out(n_rows, share, seed, fold, ties=ties) for fold in range(n_folds)]
        parts = [part for part in folds if part]
        # Neither the latest rows nor a large group can be spared for good.
        spares = n_rows >= _LARGE and ties.times is None and len(parts[0][1]) < 2 * share * n_rows
        with self._bar(len(parts) + (not spares)):
            for training, validation in parts:
                fitted = self._of(training, keeps_ranges=spares)
                scores.append(fitted.row_scores(self.backend, self.values[validation]))
                misses += self._misses(fitted, self.values[validation])
            if not spares:
                fitted = self._of(np.arange(n_rows))
            fitted = self._with_opinions(fitted)
        found = np.abs(np.concatenate([np.empty(0), *misses]))
        found = (
            np.quantile(found, np.linspace(0, 1, _LEVELS))
            if len(found) >= _FEWEST_MISSES
            else found[:0]
        )
        return replace(fitted, scores=np.sort(np.concatenate(scores)), misses=found)

    def _of(self, rows: NDArray[np.intp], keeps_ranges: bool = False) -> CalibratedModel:
        """Not yet calibrated. If it `keeps_ranges`, those and the rules are of all rows."""
        rules = self.learn_rules(self.values if keeps_ranges else self.values[rows])
        values = (wide := rules.with_differences(self.values))[rows]
        columns: list[Bins | Choices] = []
        for own, whole, column in zip_longest(values.T, wide.T, self.schema):
            own = whole if keeps_ranges or np.isnan(own).all() else own
            n = n_categories(column)
            columns.append(Choices.fit(own, n) if n else Bins.fit(own, self.n_bins))
        model = JointModel.fit(self.backend, values, columns, self.schedule, self.rng)
        core = self._core(model, values) if self.judges else None
        measured = values[:: math.ceil(len(rows) / _MEASURED_ROWS)]
        found = joint_surprisals(self.backend, model, core, measured if self.judges else values[:1])
        usual = np.nansum(found, axis=0) / np.maximum(1, np.isfinite(found).sum(axis=0))
        scores, trend = -np.nansum(found - usual, axis=1), Trend.fit(values, model.numeric)
        known = rules, trend, self.strays.codes, self._horizons()
        return CalibratedModel(model, usual, scores, np.empty(0), *known, core=core)

    def _core(self, model: JointModel, values: Doubles) -> JointModel | None:
        if len(values) < _FEWEST_TRIMMED or not model.numeric:
            progress.advance(self._shorter.n_updates)
            return None
        central = values[central_rows(model, values)]
        return JointModel.fit(self.backend, central, model.columns, self._shorter, self.rng)

    @property
    def _shorter(self) -> Schedule:
        n_updates = min(math.ceil(self.schedule.n_updates / 2), _MOST_CORE_UPDATES)
        return replace(self.schedule, n_updates=n_updates)

    def _with_opinions(self, fitted: CalibratedModel) -> CalibratedModel:
        model, values = fitted.model, fitted.rules.with_differences(self.values)
        share = self._factors_share(model, values) if self._is_scarce else USUAL_SHARE
        return replace(fitted, opinions=Opinions.fit(self.backend, model, values, share, self.rng))

    def _factors_share(self, model: JointModel, truth: Doubles) -> float:
        """By least squares, on cells that are hidden from a trial model."""
        values = np.where(self.rng.random(truth.shape) < _HIDDEN_SHARE, np.nan, truth)
        model = JointModel.fit(self.backend, values, model.columns, self.schedule, self.rng)
        if not (opinions := Opinions.fit(self.backend, model, values, 0, self.rng)):
            return 0
        gain, size = USUAL_SHARE * _PRIOR_SIZE, _PRIOR_SIZE
        for posterior in posteriors(self.backend, model, values, self.rng):
            flexible, linear = opinions.both(model, posterior.values, posterior.expectations())
            wanted = vectors(model, truth[posterior.rows], opinions.chosen)
            counts = np.isnan(vectors(model, posterior.values, opinions.chosen)) & ~np.isnan(wanted)
            gain += np.sum(((wanted - flexible) * (linear - flexible))[counts])
            size += np.sum((linear - flexible)[counts] ** 2)
        return float(np.clip(gain / size, 0, 1))

    @property
    def _is_scarce(self) -> bool:
        """Few rows have any two given cells. An RBM may then learn mostly noise."""
        n_pairs = len(self.values) * np.mean(~np.isnan(self.values)) ** 2
        return bool(len(self.values) >= _FEWEST_TRIED and n_pairs < _SCARCE)

    def _bar(self, n_fits: int) -> Any:
        each = self.schedule.n_updates + self.judges * self._shorter.n_updates
        return progress.bar("Training", n_fits * each + self._is_scarce * self.schedule.n_updates)

    def _horizons(self) -> dict[int, float]:
        found = {}
        for i, (column, own) in enumerate(zip(self.schema, self.values.T, strict=True)):
            span = float(np.nanmax(own) - np.nanmin(own))
            if isinstance(column, TimeColumn):
                found[i] = max(span, DECADE)
            elif runs_with_time(column, own):
                found[i] = 10 * span
        return found

    def _misses(self, fitted: CalibratedModel, truth: Doubles) -> list[Doubles]:
        values = np.where(self.rng.random(truth.shape) < _HIDDEN_SHARE, np.nan, truth)
        values, truth = map(fitted.rules.with_differences, (values, truth))
        found = posteriors(self.backend, fitted.model, values, self.rng)
        return [posterior.scores_of(truth[posterior.rows]) for posterior in found]


def n_categories(column: Column | None) -> int:
    return len(column.categories) if isinstance(column, CategoryColumn) else 0
