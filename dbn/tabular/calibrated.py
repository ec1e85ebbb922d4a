"""All that a fit leaves, and how it judges rows."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from dbn.backends.interface import Backend, Doubles, Mask
from dbn.io.model_files import storable

from .model import JointModel
from .opinions import Opinions
from .rules.rulebook import Rulebook
from .surprisal import is_far, joint_surprisals
from .trend import Trend

_LAST_BIN = 0.2  # deviations past the range, up to which the last bin still stands for a time
_BROKEN = 10.0  # nats, for each cell of a broken rule


@storable()
@dataclass(frozen=True)
class CalibratedModel:
    model: JointModel
    usual: Doubles  # each column's mean surprisal in the training rows
    scores: Doubles  # of rows that took no part
    misses: Doubles  # the quantiles of |z| for cells of such rows, once they were hidden
    rules: Rulebook = field(default_factory=Rulebook)
    trend: Trend | None = None
    codes: dict[int, Doubles] = field(default_factory=dict)  # that stand for missing values
    horizons: dict[int, float] = field(default_factory=dict)  # how much later new times may be
    opinions: Opinions | None = None
    core: JointModel | None = None  # of the central rows alone

    def without_codes(self, values: Doubles) -> Doubles:
        values = values.copy()
        for i, codes in self.codes.items():
            values[np.isin(values[:, i], codes), i] = np.nan
        return values

    def cell_surprisals(self, backend: Backend, values: Doubles) -> Doubles:
        wide = joint_surprisals(backend, self.model, self.core, self._judged(values)) - self.usual
        found, differences = np.split(np.nan_to_num(wide), [values.shape[1]], axis=1)
        for order, own in zip(self.rules.close_orders, differences.T, strict=True):
            found[:, order.second] += own
        for rule, rows in zip(self.rules.rules, self.broken(values).T, strict=True):
            cells = np.ix_(rows, rule.columns)
            found[cells] = np.maximum(found[cells], _BROKEN)
        return found

    def broken(self, values: Doubles) -> Mask:
        return self.rules.broken(self.without_codes(values))

    def row_scores(self, backend: Backend, values: Doubles) -> Doubles:
        scores = -self.cell_surprisals(backend, values).sum(axis=1)
        # However many columns speak for it, a far value or a broken rule puts a row below all.
        penalties = np.minimum(scores, 0) + min(self.scores.min(initial=0), 0) - 1
        is_out = is_far(self.model, self._judged(values)) | self.broken(values).any(axis=1)
        return np.where(is_out, penalties, scores)

    def threshold(self, false_alarms: float) -> float:
        return float(np.quantile(self.scores, false_alarms, method="weibull"))

    def half_width(self, coverage: float) -> float:
        if not len(self.misses):
            return float(ndtri(0.5 + coverage / 2))
        return float(np.quantile(self.misses, coverage))

    def _judged(self, values: Doubles) -> Doubles:
        """A time says nothing against its row just for being later than all training rows."""
        wide = self.rules.with_differences(self.without_codes(values))
        for i, bins in self.model.numeric:
            ahead = wide[:, i] - bins.edges[-1]
            wide[(ahead > _LAST_BIN * bins.scale) & (ahead <= self.horizons.get(i, 0)), i] = np.nan
        return wide
