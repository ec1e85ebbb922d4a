"""A fitted model of a table of values: numbers, the codes of categories, and NaN where missing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dbn.backends.interface import Backend, Chains, Doubles, Machine, Mask, RBMParameters
from dbn.backends.rows import Floats
from dbn.io.model_files import storable
from dbn.rbm.inference.conditionals import likely_starts
from dbn.seeds import kernel_seed

from .bins import Bins, Choices
from .residuals import Residuals
from .training import Schedule, train
from .visible_layer import Layout

_FEWEST_STATES, _MOST_STATES, _STEPS_FROM_THE_DATA = 1000, 5000, 8
_UNITS_AT_ONCE = 2**20


@storable()
@dataclass(frozen=True)
class JointModel:
    columns: list[Bins | Choices]
    parameters: RBMParameters
    typical: Mask  # hidden states, from which chains start
    residuals: Residuals  # of the numbers, in standard deviations, from their means given h
    copula: Residuals  # of their normal scores given h

    @classmethod
    def fit(
        cls,
        backend: Backend,
        values: Doubles,
        columns: list[Bins | Choices],
        schedule: Schedule,
        rng: np.random.Generator,
    ) -> Self:
        layout = Layout(columns)
        parameters, codes = train(backend, layout, layout.encode(values), schedule, rng)
        rows = np.resize(
            rng.permutation(len(values)), np.clip(len(values), _FEWEST_STATES, _MOST_STATES)
        )
        chains = backend.sampler(layout.machine(parameters)).chains(layout.units(codes[rows]))
        step(chains, 1, rng)
        distinct = slice(len(values))
        given_hidden, seen = layout.split(chains.means()[distinct]), values[rows[distinct]]
        step(chains, _STEPS_FROM_THE_DATA, rng)
        independent = Residuals(np.eye(sum(isinstance(column, Bins) for column in columns)))
        model = cls(columns, parameters, chains.hidden() > 0, independent, independent)
        return replace(
            model,
            residuals=Residuals.fit(model.departures(given_hidden, seen)),
            copula=Residuals.fit(model.normal_scores(given_hidden, seen)).standardised(),
        )

    @property
    def layout(self) -> Layout:
        return Layout(self.columns)

    @property
    def machine(self) -> Machine:
        return self.layout.machine(self.parameters)

    @property
    def numeric(self) -> list[tuple[int, Bins]]:
        return [(i, column) for i, column in enumerate(self.columns) if isinstance(column, Bins)]

    def departures(self, probabilities: Sequence[Any], values: Doubles) -> Doubles:
        parts = [(values[:, i] - c.expected(probabilities[i])) / c.scale for i, c in self.numeric]
        return np.reshape(parts, (len(parts), len(values))).T

    def normal_scores(self, probabilities: Sequence[Any], values: Doubles) -> Doubles:
        parts = [c.normal_scores(probabilities[i], values[:, i]) for i, c in self.numeric]
        return np.reshape(parts, (len(parts), len(values))).T

    def chains(
        self, backend: Backend, values: Doubles, n_starts: int, rng: np.random.Generator
    ) -> Chains:
        """Clamped to the known cells. They start from the likeliest of some typical states."""
        layout, machine = self.layout, self.machine
        codes = layout.encode(values)
        known = layout.units(codes), layout.spread(codes >= 0)
        typical: Floats = rng.permutation(self.typical)[:n_starts].astype(np.float32)
        starts = likely_starts(backend, machine, typical, *known, rng)
        return backend.sampler(machine).chains(starts, known[1])

    def pieces(self, n_rows: int) -> Iterator[slice]:
        size = max(16, _UNITS_AT_ONCE // max(self.parameters.weights.shape))
        return (slice(start, start + size) for start in range(0, n_rows, size))


def step(chains: Chains, n_steps: int, rng: np.random.Generator) -> None:
    chains.gibbs(np.ones((n_steps + 1, 1)), kernel_seed(rng))
