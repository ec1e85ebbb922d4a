"""The free energy F(v), where p(v) = exp(-F(v)) / Z."""

import numpy as np

from dbn.backends.interface import Backend, Doubles, Machine
from dbn.backends.rows import Rows
from dbn.errors import RowError


def free_energy(backend: Backend, machine: Machine, rows: Rows) -> Doubles:
    sampler, parts = backend.sampler(machine), []
    for chunk in rows.chunks():
        values = rows.take(chunk)
        try:
            parts.append(sampler.chains(values).free_energy())
        except RowError as error:
            raise RowError(chunk.start + error.row) from None
    return np.concatenate(parts)


def pseudo_likelihood(
    backend: Backend, machine: Machine, rows: Rows, rng: np.random.Generator
) -> Doubles:
    """Estimated from one randomly flipped bit of each row."""
    sampler, flips, scores = backend.sampler(machine), rng.integers(rows.width, size=len(rows)), []
    for chunk in rows.chunks():
        v = rows.take(chunk)
        flipped, where = v.copy(), (np.arange(len(v)), flips[chunk])
        flipped[where] = 1 - v[where]
        rise = sampler.chains(flipped).free_energy() - sampler.chains(v).free_energy()
        scores.append(-np.logaddexp(0, -rise))
    return rows.width * np.concatenate(scores)
