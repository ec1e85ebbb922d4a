"""Second opinions on a missing value, which a best guess averages with the RBM's own."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dbn.backends.interface import Backend, Doubles
from dbn.io.model_files import storable

from .bins import Bins, Choices
from .factors import FactorModel
from .filling import draw
from .mixture import Mixture
from .model import JointModel

USUAL_SHARE = 0.1  # of the factor model
_MIXTURES_SHARE = 0.45  # of the rest
_CLUSTERS, _ROWS_PER_CLUSTER = (3, 6, 12, 24), 15
_MOST_CATEGORIES, _MOST_MIXED = 20, 100  # of a column that takes part; numbers in a mixture
_MOST_ROWS, _MOST_CELLS = 5000, 4 * 10**6


@storable()
@dataclass(frozen=True)
class Opinions:
    """They see a number in standard deviations, and a category as a one-hot vector."""

    chosen: list[int]
    factors: FactorModel
    mixtures: list[Mixture]
    factors_share: float

    @classmethod
    def fit(
        cls,
        backend: Backend,
        model: JointModel,
        values: Doubles,
        factors_share: float,
        rng: np.random.Generator,
    ) -> Self | None:
        chosen = [i for i, c in enumerate(model.columns) if _width(c) <= _MOST_CATEGORIES]
        if not (width := sum(_width(model.columns[i]) for i in chosen)):
            return None
        values = values[rng.permutation(len(values))[: min(_MOST_ROWS, _MOST_CELLS // width)]]
        factors, mixtures = FactorModel.fit(vectors(model, values, chosen), rng), []
        sizes = [n for n in _CLUSTERS if n * _ROWS_PER_CLUSTER <= len(values)]
        if sizes and width <= _MOST_MIXED:
            complete = np.nan_to_num(vectors(model, draw(backend, model, values, rng), chosen))
            mixtures = [Mixture.fit(complete, n, rng) for n in sizes]
        return cls(chosen, factors, mixtures, factors_share)

    def blended(self, model: JointModel, values: Doubles, own: list[Doubles]) -> list[Doubles]:
        """`own` and the result are as `Posterior.expectations` has them."""
        flexible, linear = self.both(model, values, own)
        joined = flexible + self.factors_share * (linear - flexible)
        ends = np.cumsum([own[i].shape[1] for i in self.chosen])
        parts = dict(zip(self.chosen, np.split(joined, ends[:-1], axis=1), strict=True))
        return [parts.get(i, part) for i, part in enumerate(own)]

    def both(
        self, model: JointModel, values: Doubles, own: list[Doubles]
    ) -> tuple[Doubles, Doubles]:
        """What the RBM and the mixtures expect, and what the factors do."""
        rows, flexible = (
            vectors(model, values, self.chosen),
            np.hstack([own[i] for i in self.chosen]),
        )
        if self.mixtures:
            mixed = np.mean([mixture.expected(rows) for mixture in self.mixtures], axis=0)
            flexible = flexible + _MIXTURES_SHARE * (mixed - flexible)
        return flexible, self.factors.expected(rows)


def vectors(model: JointModel, values: Doubles, chosen: list[int]) -> Doubles:
    parts = []
    for i in chosen:
        if isinstance(column := model.columns[i], Bins):
            parts.append((values[:, [i]] - column.mean) / column.scale)
        else:
            one_hot = values[:, [i]] == np.arange(len(column.counts))
            parts.append(np.where(values[:, [i]] >= 0, one_hot, np.nan))
    return np.hstack(parts)


def _width(column: Bins | Choices) -> int:
    return 1 if isinstance(column, Bins) else len(column.counts)
