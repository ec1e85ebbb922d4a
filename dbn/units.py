"""The types of unit, in NumPy. Each back end has the same formulas in one place, by `code`.

A unit's *field* x is its bias plus its input from the other layer. With the steepness A, its state
s has p(s | x) ∝ exp(A (s x - precision · s²/2)).
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, logsumexp, softmax

from .errors import InputError

Array = NDArray[Any]  # (rows, units)

MOST_CATEGORIES = 1000  # in one span


@dataclass(frozen=True)
class Units(ABC):
    name: ClassVar[str]
    code: ClassVar[int]
    has_energy: ClassVar[bool] = True
    precision: ClassVar[float] = 0
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    @abstractmethod
    def mean(self, field: Array, steepness: float = 1) -> Array: ...

    @abstractmethod
    def sample(self, field: Array, rng: np.random.Generator, steepness: float = 1) -> Array: ...

    @abstractmethod
    def log_normaliser(self, field: Array, steepness: float = 1) -> Array:
        """For each row, the log of the sum or integral over all states of these units."""

    @abstractmethod
    def slope(self, mean: Any) -> Any:
        """The derivative of the mean by the field, at steepness 1. It takes tensors too."""

    @abstractmethod
    def field_for(self, mean: Array, steepness: float = 1) -> Array:
        """The inverse of `mean`, kept finite."""

    @property
    def is_bounded(self) -> bool:
        return self.bounds[1] < math.inf


class Bernoulli(Units):
    name, code, bounds = "bernoulli", 0, (0, 1)

    def mean(self, field: Array, steepness: float = 1) -> Array:
        return expit(steepness * field)

    def sample(self, field: Array, rng: np.random.Generator, steepness: float = 1) -> Array:
        return (rng.random(field.shape) < self.mean(field, steepness)).astype(np.float32)

    def log_normaliser(self, field: Array, steepness: float = 1) -> Array:
        x = steepness * field  # np.logaddexp takes several times as long
        return (np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))).sum(axis=1, dtype=float)

    def slope(self, mean: Any) -> Any:
        return mean * (1 - mean)

    def field_for(self, mean: Array, steepness: float = 1) -> Array:
        return logit(np.clip(mean, 1e-3, 1 - 1e-3)) / steepness


class Spin(Units):
    """States -1 and +1."""

    name, code, bounds = "spin", 3, (-1, 1)

    def mean(self, field: Array, steepness: float = 1) -> Array:
        return np.tanh(steepness * field)

    def sample(self, field: Array, rng: np.random.Generator, steepness: float = 1) -> Array:
        return 2 * BERNOULLI.sample(2 * field, rng, steepness) - 1

    def log_normaliser(self, field: Array, steepness: float = 1) -> Array:
        shift = steepness * field.sum(axis=1, dtype=float)
        return BERNOULLI.log_normaliser(2 * field, steepness) - shift

    def slope(self, mean: Any) -> Any:
        return 1 - mean * mean

    def field_for(self, mean: Array, steepness: float = 1) -> Array:
        return BERNOULLI.field_for((mean + 1) / 2, steepness) / 2


class Categorical(Units):
    """A softmax: exactly one unit of a span is on."""

    name, code, bounds = "categorical", 4, (0, 1)

    def mean(self, field: Array, steepness: float = 1) -> Array:
        return softmax(steepness * field, axis=1)

    def sample(self, field: Array, rng: np.random.Generator, steepness: float = 1) -> Array:
        below = self.mean(field, steepness).cumsum(axis=1)[:, :-1] <= rng.random((len(field), 1))
        return (np.arange(field.shape[1]) == below.sum(axis=1, keepdims=True)).astype(np.float32)

    def log_normaliser(self, field: Array, steepness: float = 1) -> Array:
        return logsumexp(steepness * field.astype(float), axis=1)

    def slope(self, mean: Any) -> Any:
        return mean * (1 - mean)

    def field_for(self, mean: Array, steepness: float = 1) -> Array:
        return np.log(np.maximum(mean, 1e-3 / mean.shape[1])) / steepness


class Gaussian(Units):
    """Their variance is 1 / steepness. In a network they are linear units."""

    name, code, precision = "gaussian", 1, 1

    def mean(self, field: Array, steepness: float = 1) -> Array:
        return field

    def sample(self, field: Array, rng: np.random.Generator, steepness: float = 1) -> Array:
        return field + rng.standard_normal(field.shape, np.float32) * steepness**-0.5

    def log_normaliser(self, field: Array, steepness: float = 1) -> Array:
        spread = field.shape[1] * math.log(math.tau / steepness)
        return (steepness * np.square(field, dtype=float).sum(axis=1) + spread) / 2

    def slope(self, mean: Any) -> Any:
        return 0 * mean + 1

    def field_for(self, mean: Array, steepness: float = 1) -> Array:
        return mean


class Rectified(Units):
    """Noisy ReLU (Nair & Hinton 2010): max(0, x + N(0, σ(x))). In a network they have no noise."""

    name, code, bounds = "relu", 2, (0, math.inf)
    has_energy = False

    def mean(self, field: Array, steepness: float = 1) -> Array:
        return np.maximum(steepness * field, 0)

    def sample(self, field: Array, rng: np.random.Generator, steepness: float = 1) -> Array:
        x = steepness * field
        return np.maximum(x + rng.standard_normal(x.shape, np.float32) * np.sqrt(expit(x)), 0)

    def log_normaliser(self, field: Array, steepness: float = 1) -> Array:
        raise InputError(NO_ENERGY)

    def slope(self, mean: Any) -> Any:
        return mean > 0

    def field_for(self, mean: Array, steepness: float = 1) -> Array:
        return mean / steepness


NO_ENERGY = (
    "Noisy rectified units only approximate an energy, so they give no free energy or likelihood. "
    "Use Bernoulli units."
)

BERNOULLI, GAUSSIAN, RECTIFIED = Bernoulli(), Gaussian(), Rectified()
SPIN, CATEGORICAL = Spin(), Categorical()
LINEAR = GAUSSIAN
UNITS = {units.name: units for units in (BERNOULLI, GAUSSIAN, RECTIFIED, SPIN, CATEGORICAL)}


def units_named(name: str) -> Units:
    if name not in UNITS:
        raise InputError(
            f"Unknown units {name!r}. Use one of {', '.join(UNITS)}, or upgrade dbn-toolkit if "
            "the model is from a newer version."
        )
    return UNITS[name]


class Span(NamedTuple):
    units: Units
    start: int
    stop: int


@dataclass(frozen=True)
class UnitLayer:
    """Spans of units that lie side by side, and together cover a layer."""

    spans: tuple[Span, ...]

    @classmethod
    def of(cls, units: "Units | UnitLayer", width: int) -> "UnitLayer":
        return units if isinstance(units, UnitLayer) else cls((Span(units, 0, width),))

    @classmethod
    def categorical(cls, n_categories: Iterable[int]) -> "UnitLayer":
        edges = [0, *accumulate(map(int, n_categories))]
        return cls(tuple(Span(CATEGORICAL, *ends) for ends in pairwise(edges)))

    @property
    def precision(self) -> NDArray[np.float32]:
        parts = [np.full(stop - start, units.precision) for units, start, stop in self.spans]
        return np.concatenate(parts, dtype=np.float32)

    def mean(self, field: Array, steepness: float = 1) -> Array:
        return self._joined(field, lambda units, part: units.mean(part, steepness))

    def sample(self, field: Array, rng: np.random.Generator, steepness: float = 1) -> Array:
        return self._joined(field, lambda units, part: units.sample(part, rng, steepness))

    def field_for(self, mean: Array, steepness: float = 1) -> Array:
        return self._joined(mean, lambda units, part: units.field_for(part, steepness))

    def log_normaliser(self, field: Array, steepness: float = 1) -> Array:
        parts = [units.log_normaliser(field[:, a:b], steepness) for units, a, b in self.spans]
        return np.sum(parts, axis=0)

    def normaliser_shares(self, field: Array, steepness: float = 1) -> Array:
        """`log_normaliser`, unit by unit. Those of a categorical span share theirs evenly."""

        def shares(units: Units, part: Array) -> Array:
            size = part.shape[1] if units == CATEGORICAL else 1
            logs = units.log_normaliser(part.reshape(-1, size), steepness)
            return np.repeat(logs / size, size).reshape(part.shape)

        return self._joined(field, shares)

    def log_probability(self, states: Array, field: Array, steepness: float = 1) -> Array:
        """log p(states | field), for each row."""
        terms = states * (field - self.precision * states / 2)
        return steepness * terms.sum(axis=1, dtype=float) - self.log_normaliser(field, steepness)

    def _joined(self, values: Array, apply: Callable[[Units, Array], Array]) -> Array:
        return np.hstack([apply(units, values[:, start:stop]) for units, start, stop in self.spans])
