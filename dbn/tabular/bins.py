"""A column as one categorical unit: numbers fall into bins, and categories are their own codes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from dbn.backends.interface import Codes, Doubles
from dbn.backends.rows import Floats
from dbn.io.model_files import storable

_EVEN_STEPS = 6  # beside the quantiles, which alone would hide the tails
_POINT_MASS = 0.08  # the share of a column from which a value gets a bin of its own
_LEVELS = 33  # of the quantiles that are kept of each bin
_WAVES = 8
_LARGEST_DEVIATION = 4.0
_NARROWEST = 0.1  # standard deviations that a bin counts for, so that no density is infinite
_MOST_DECIMALS = 8
_LEAST_LEVEL = 1e-4
_CEILINGS = 1, 100  # of shares and percentages
LONG_NUMBER = 10**6


@storable()
@dataclass(frozen=True)
class Bins:
    quantiles: Doubles  # (bins, levels), from each bin's lowest value to its highest
    means: Doubles
    counts: NDArray[np.intp]
    deviation: float
    decimals: int | None
    is_continuous: bool  # else its values recur, and none between them are drawn

    @classmethod
    def fit(cls, numbers: Doubles, n_bins: int) -> Self:
        ordered = np.sort(numbers[~np.isnan(numbers)])
        values, counts = np.unique(ordered, return_counts=True)
        if len(values) <= n_bins:
            firsts = np.arange(len(values))
        else:
            points = [*ordered[np.arange(n_bins) * len(ordered) // n_bins]]
            points += [*np.linspace(values[0], values[-1], _EVEN_STEPS, endpoint=False)]
            (masses,) = np.nonzero(counts >= max(3, _POINT_MASS * len(ordered)))
            firsts = np.unique([*np.searchsorted(values, points), *masses, *masses + 1])
        parts = np.split(
            ordered, np.searchsorted(ordered, values[firsts[firsts < len(values)]])[1:]
        )
        levels = np.linspace(0, 1, _LEVELS)
        return cls(
            quantiles=np.array(
                [np.quantile(part, levels, method="inverted_cdf") for part in parts]
            ),
            means=np.array([part[0] + (part - part[0]).mean() for part in parts]),
            counts=np.array([len(part) for part in parts]),
            deviation=float((ordered - ordered[0]).std()),
            decimals=next(
                (n for n in range(_MOST_DECIMALS + 1) if (values.round(n) == values).all()), None
            ),
            is_continuous=bool(np.sum(counts == 1) > 0.2 * len(ordered)),
        )

    @property
    def edges(self) -> Doubles:
        low, high = self.quantiles[:, 0], self.quantiles[:, -1]
        return np.concatenate([low[:1], high[:-1] + (low[1:] - high[:-1]) / 2, high[-1:]])

    @property
    def is_point(self) -> NDArray[np.bool_]:
        return self.quantiles[:, 0] == self.quantiles[:, -1]

    def encode(self, numbers: Doubles) -> Codes:
        codes = np.searchsorted(self.edges[1:-1], numbers)
        return np.where(np.isnan(numbers), -1, codes).astype(np.int16)

    def basis(self) -> Doubles:
        """A bin's weights are a mix of these, and so change smoothly: the value, waves along the
        ranks, and a mark for each point mass.
        """
        shares = self.counts / self.counts.sum()
        if len(shares) <= 2:
            return np.eye(len(shares))
        value = (self.means - (shares * self.means).sum()) / self.scale
        ranks, orders = np.cumsum(shares) - shares / 2, np.arange(1, min(_WAVES + 1, len(shares)))
        waves = np.cos(np.pi * np.outer(ranks, orders)) / orders
        marks = np.eye(len(shares))[:, self.is_point & (shares >= _POINT_MASS)]
        return np.column_stack([value.clip(-_LARGEST_DEVIATION, _LARGEST_DEVIATION), waves, marks])

    def expected(self, probabilities: Doubles) -> Doubles:
        offsets = (probabilities * (self.means - self.means[0])).sum(axis=1)
        return self.means[0] + offsets / probabilities.sum(axis=1)

    def normal_scores(self, probabilities: Doubles, numbers: Doubles) -> Doubles:
        """Where each number lies in its row's distribution, as a standard normal one would."""
        codes, rows = np.maximum(self.encode(numbers), 0), np.arange(len(numbers))
        above = np.sign(self.quantiles[codes] - numbers[:, None]).mean(axis=1) / 2 + 0.5
        levels = probabilities.cumsum(axis=1)[rows, codes] - probabilities[rows, codes] * above
        return ndtri((levels / probabilities.sum(axis=1)).clip(_LEAST_LEVEL, 1 - _LEAST_LEVEL))

    def at_scores(self, probabilities: Doubles | Floats, scores: Doubles) -> Doubles:
        """The inverse of `normal_scores`."""
        levels, ends = ndtr(scores) * probabilities.sum(axis=1), probabilities.cumsum(axis=1)
        codes, rows = (ends[:, :-1] < levels[:, None]).sum(axis=1), np.arange(len(ends))
        above = (ends[rows, codes] - levels) / np.maximum(probabilities[rows, codes], 1e-12)
        places = (1 - above.clip(0, 1)) * (self.quantiles.shape[1] - 1)
        if not self.is_continuous:
            return self.quantiles[codes, np.rint(places).astype(int)]
        low, high = (self.quantiles[codes, end(places).astype(int)] for end in (np.floor, np.ceil))
        if self.decimals == 0:
            # A long number may name someone, so it is not given out just for filling its bin.
            is_own = (low == high) & (low >= LONG_NUMBER) & (self.counts[codes] < 2 * _LEVELS)
            is_own &= ~self.is_point[codes] | (self.counts[codes] < 3)
            low = np.where(is_own, self.edges[codes], low)
            high = np.where(is_own, self.edges[codes + 1], high)
        return self.rounded(low + places % 1 * (high - low))

    def rounded(self, numbers: Doubles) -> Doubles:
        """Within the training range, and with no more decimals than that had."""
        numbers = numbers.clip(*self.edges[[0, -1]])
        return numbers if self.decimals is None else numbers.round(self.decimals) + 0.0  # no -0

    def tidied(self, numbers: Doubles, whole: Callable[[Doubles], Doubles] = np.rint) -> Doubles:
        """The same, for numbers that a rule or a trend may take beyond the training range."""
        if self.decimals is not None:
            numbers = whole((numbers * 10**self.decimals).round(5)) / 10**self.decimals + 0.0
        return numbers.clip(*self.limits)

    def nearest(self, numbers: Doubles) -> Doubles:
        """Of a scale's values."""
        return np.where(np.isnan(numbers), np.nan, self.means[self.encode(numbers)])

    @property
    def is_a_scale(self) -> bool:
        """It has a few values, which recur, as marks or rates of postage do."""
        return bool(self.is_point.all()) and not self.is_continuous

    @property
    def limits(self) -> tuple[float, float]:
        """Zero, a full share, the ends of a scale, or an end at which rows pile up."""
        low, high = self.edges[[0, -1]]
        is_pile = self.is_point & (self.counts >= max(3, _POINT_MASS * self.counts.sum()))
        ceiling = min((top for top in _CEILINGS if 0.95 * top <= high <= top), default=np.inf)
        return (
            low if self.is_a_scale or is_pile[0] else 0.0 if low >= 0 else -np.inf,
            high if self.is_a_scale or is_pile[-1] else ceiling,
        )

    @property
    def step(self) -> float:
        return 0.0 if self.decimals is None else 10.0**-self.decimals

    @property
    def mean(self) -> float:
        return float(self.expected(self.counts[None].astype(float))[0])

    @property
    def span(self) -> float:
        return float(np.ptp(self.edges)) or self.scale

    @property
    def scale(self) -> float:
        return self.deviation or abs(float(self.means[0])) or 1.0

    def log_widths(self) -> Doubles:
        return np.log(np.maximum(np.diff(self.edges) / self.scale, _NARROWEST))

    def beyond(self, numbers: Doubles) -> Doubles:
        """How far each lies outside the training range. A missing value does not."""
        return np.nan_to_num(abs(numbers - numbers.clip(*self.edges[[0, -1]])))


@storable()
@dataclass(frozen=True)
class Choices:
    counts: NDArray[np.intp]
    n_rare: int = 0  # training cells with a value that is too rare to be a category

    @classmethod
    def fit(cls, codes: Doubles, n_categories: int) -> Self:
        counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=n_categories)
        return cls(counts, int((codes < 0).sum()))

    @property
    def surprisal_of_unknown(self) -> float:
        n_cells = self.counts.sum() + self.n_rare
        return float(np.log(n_cells / self.n_rare) if self.n_rare else 2 * np.log(n_cells + 2))

    def encode(self, codes: Doubles) -> Codes:
        return np.nan_to_num(codes, nan=-1).astype(np.int16)

    def basis(self) -> Doubles:
        return np.eye(len(self.counts))
