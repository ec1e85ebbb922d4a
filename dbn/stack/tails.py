"""Taming measurements: fences against wild cells, and a logarithm for long tails."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from dbn.backends.rows import Bend, Rows, Scaling
from dbn.data.columns.strays import are_wild
from dbn.ranges import inverse

Doubles = NDArray[np.float64]

_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 2000, 100, 2**21  # that are inspected
_FEWEST_VALUES = 8  # distinct ones; a column with fewer is left as it is
_TRIMMED = 0.01  # of the distinct values, at each end
_MOST_WILD = 0.02  # of the rows; what is commoner than that is not wild
_FENCE = 3  # times the trimmed range, beyond it: room for a trend to go on
_NEAR_FENCE = 0.1  # times the range, on a side that has wild cells
_LEVELS = (np.arange(25) + 0.5) / 25
_CLEARLY_BETTER = 0.04  # in the correlation with normal scores; a log-normal's σ is then 0.7


class Tails(NamedTuple):
    """A long-tailed column x is taken as asinh((x - centre) / width)."""

    fences: Doubles  # (2, columns), or infinite
    long: NDArray[np.intp]
    centres: Doubles
    widths: Doubles
    moments: Doubles  # (2, long columns): the mean and deviation after that

    def bent(self, plain: Scaling, spread: float, keeps_plain: bool) -> Scaling:
        """`plain`, which is for all columns, with the long ones bent: in place, or as copies."""
        if not len(self.long):
            return plain
        n, gains = len(plain.low), spread / self.moments[1]
        columns = np.append(np.arange(n), self.long) if keeps_plain else np.arange(n)
        features = np.arange(n, len(columns)) if keeps_plain else self.long
        low, factor = plain.low[columns], plain.factor[columns]
        low[features], factor[features] = self.centres, 1 / self.widths
        bend = Bend(features, gains, -gains * self.moments[0])
        scaling = Scaling(low, factor, columns if keeps_plain else None, bend=bend)
        return scaling.fenced(self.fences[:, columns])


def tails_of(X: Any) -> Tails:
    n_rows = np.clip(_MOST_VALUES // X.shape[1], _FEWEST_ROWS, _MOST_ROWS)
    # At random, since a stride could fall in step with a season.
    which = np.sort(np.random.default_rng(0).permutation(X.shape[0])[:n_rows])
    values = np.sort(Rows(X).unscaled(which).astype(float), axis=0)
    ranks = np.cumsum(np.diff(values, axis=0, prepend=values[:1]) > 0, axis=0, dtype=np.intp)
    varied = np.flatnonzero(ranks[-1] + 1 >= _FEWEST_VALUES)
    fences = np.repeat([[-np.inf], [np.inf]], X.shape[1], axis=1)
    fences[:, varied] = _fences(values[:, varied], ranks[:, varied])
    quantiles = values[(_LEVELS * len(values)).astype(int)][:, varied]
    gain, centres, widths = _straightest(quantiles)
    is_long = gain > _CLEARLY_BETTER
    long, centres, widths = varied[is_long], centres[is_long], widths[is_long]
    bent = np.arcsinh((values[:, long].clip(*fences[:, long]) - centres) / widths)
    return Tails(fences, long, centres, widths, np.array([bent.mean(axis=0), bent.std(axis=0)]))


def _fences(values: Doubles, ranks: NDArray[np.intp]) -> Doubles:
    """Distinct values count once, so that neither many zeros nor a repeated code moves them."""
    n_cut, columns = np.ceil(_TRIMMED * ranks[-1]), np.arange(values.shape[1])
    low, high = (values[(ranks >= r).argmax(axis=0), columns] for r in (n_cut, ranks[-1] - n_cut))
    n_wild = min(max(1, int(_MOST_WILD * len(values))), len(values) - 1)
    with np.errstate(over="ignore"):
        room = _FENCE * (high - low)
        fences = np.array(
            [np.minimum(low - room, values[n_wild]), np.maximum(high + room, values[-1 - n_wild])]
        )
        # At so far a fence, a wild cell would still have great leverage.
        for column in np.flatnonzero((values[0] < fences[0]) | (values[-1] > fences[1])):
            is_wild = are_wild(values[:, column])
            tame = values[~is_wild, column][[0, -1]]
            near = tame + _NEAR_FENCE * np.diff(tame) * [-1, 1]
            near = near.clip(*fences[:, column])
            fences[:, column] = np.where(is_wild[[0, -1]], near, fences[:, column])
    return fences


def _straightest(quantiles: Doubles) -> Doubles:
    """Of a few bends, the one that brings each column nearest to a normal one, and by how much."""
    scores = ndtri(_LEVELS) / np.linalg.norm(ndtri(_LEVELS))

    def straightness(values: Doubles) -> Doubles:
        values = (values - values[0]) * inverse(values[-1] - values[0])
        values -= values.mean(axis=0)
        return np.einsum("q,qc->c", scores, values) * inverse(np.linalg.norm(values, axis=0))

    plain, best = straightness(quantiles), np.zeros((3, quantiles.shape[1]))
    for centre, share in product(quantiles[[0, len(_LEVELS) // 2, -1]], (0.5, 0.2, 0)):
        # The width is a distance to other values, so that a common one is not blown up.
        distances = np.sort(np.abs(quantiles - centre), axis=0)
        n_equal = np.sum(distances == 0, axis=0)
        place = np.minimum(n_equal + share * (len(_LEVELS) - n_equal), len(_LEVELS) - 1)
        width = distances[place.astype(int), np.arange(len(centre))]
        gain = straightness(np.arcsinh((quantiles - centre) * inverse(width))) - plain
        best = np.where(gain > best[0] + 0.01, [gain, centre, width], best)
    return best
