"""Completing rows: first what the rules settle, then the RBM, and last the rules again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dbn.backends.interface import Backend, Doubles
from dbn.data.columns.strays import WILD, look_like_codes

from .calibrated import CalibratedModel
from .filling import Posterior, best_guesses, draw, posteriors
from .trend import within_ranges

_DOUBT = 0.5  # of an extrapolation, by which it widens an interval


@dataclass(frozen=True)
class Completion:
    backend: Backend
    fitted: CalibratedModel
    known: Doubles  # with what follows from the rules
    slack: Doubles  # by which a cell may be off that follows from a rounded rule
    given: Doubles  # as the RBM gets them: with differences, within its ranges, without strays
    shifts: Doubles
    possible_shifts: Doubles

    @classmethod
    def of(
        cls, backend: Backend, fitted: CalibratedModel, values: Doubles, are_rows: bool = True
    ) -> Self:
        """Unless they `are_rows`, the values are given for samples, and taken at their word."""
        rules, numeric = fitted.rules, fitted.model.numeric
        if fitted.trend is None:
            zeros = np.zeros(values.shape)
            return cls(backend, fitted, values, zeros, values, zeros, zeros)
        values = fitted.without_codes(values) if are_rows else values.copy()
        if are_rows:
            for i, bins in numeric[: len(numeric) - len(rules.close_orders)]:
                (far,) = np.nonzero(bins.beyond(values[:, i]) > bins.span)
                values[far[look_like_codes(values[far, i], i in fitted.horizons)], i] = np.nan
            values = rules.told_by_emptiness(values, fitted.model.columns)
        known, slack = rules.deduced(values, fitted.model.columns)
        wide = rules.with_differences(known)
        possible = fitted.trend.shifts(wide, numeric)[1]
        for i, bins in numeric if are_rows else []:
            wide[bins.beyond(wide[:, i]) > WILD * bins.span, i] = np.nan
        shifts = fitted.trend.shifts(wide, numeric)[0]
        return cls(backend, fitted, known, slack, within_ranges(wide, numeric), shifts, possible)

    def posteriors(self, rng: np.random.Generator) -> Iterator[Posterior]:
        return posteriors(self.backend, self.fitted.model, self.given, rng)

    def expectations(self, posterior: Posterior) -> list[Doubles]:
        own, opinions = posterior.expectations(), self.fitted.opinions
        return opinions.blended(posterior.model, posterior.values, own) if opinions else own

    def best_guesses(self, rng: np.random.Generator) -> Doubles:
        guesses = self.given.copy()
        for posterior in self.posteriors(rng):
            guesses[posterior.rows] = best_guesses(posterior.model, self.expectations(posterior))
        return self._mended(guesses)

    def draw(self, rng: np.random.Generator) -> Doubles:
        return self._mended(draw(self.backend, self.fitted.model, self.given, rng))

    def interval(self, coverage: float, rng: np.random.Generator) -> tuple[Doubles, Doubles]:
        z, (guesses, low, high) = self.fitted.half_width(coverage), np.array([self.given] * 3)
        for posterior in self.posteriors(rng):
            guesses[rows := posterior.rows] = best_guesses(
                posterior.model, self.expectations(posterior)
            )
            low[rows], high[rows] = posterior.at_score(-z), posterior.at_score(z)
        guesses, far = self._mended(guesses), (1 + _DOUBT) * self.possible_shifts
        ends = self._joined(low, np.minimum(far, 0)), self._joined(high, np.maximum(far, 0))
        for end, sign in zip(ends, (-1, 1), strict=True):
            for i in np.flatnonzero(self.slack.any(axis=0)):
                bins: Any = self.fitted.model.columns[i]
                is_loose = self.slack[:, i] > 0
                end[is_loose, i] = bins.tidied(end[:, i] + sign * self.slack[:, i])[is_loose]
        return np.min([*ends, guesses], axis=0), np.max([*ends, guesses], axis=0)

    def _mended(self, found: Doubles) -> Doubles:
        rules, units = self.fitted.rules, self.fitted.model.columns
        is_free = np.isnan(self.known) | (self.slack > 0)
        mended = rules.mended(self._joined(found, self.shifts), is_free, units)
        return np.where(rules.absent(mended), np.nan, mended)

    def _joined(self, found: Doubles, shifts: Doubles) -> Doubles:
        """The known cells, and for the others what the RBM has found."""
        model, rules = self.fitted.model, self.fitted.rules
        for i, bins in model.numeric:
            rows = shifts[:, i] != 0
            found[rows, i] = bins.tidied(found[rows, i] + shifts[rows, i])
        is_free = np.isnan(known := rules.with_differences(self.known))
        return rules.from_differences(np.where(is_free, found, known), is_free, model.columns)
