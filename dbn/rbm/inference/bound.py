"""The variational lower bound on a stack's likelihood (Hinton, Osindero & Teh 2006)."""

from collections.abc import Sequence

import numpy as np

from dbn.backends.interface import Backend, Doubles, Machine
from dbn.backends.rows import Floats, Rows

from .energy import free_energy
from .gibbs import hidden_field, visible_field


def unnormalised_bound(
    backend: Backend, machines: Sequence[Machine], states: Floats, rng: np.random.Generator
) -> tuple[Doubles, Floats]:
    """One draw of log p(v, h) + log Z - log q(h | v) for each row, and the top machine's input.

    q samples up through the lower machines, p is the top one and then down through them, and Z is
    the top one's. The mean over draws, less log Z, is at most log p(v).
    """
    total = np.zeros(len(states))
    for machine in machines[:-1]:
        field, steepness = hidden_field(backend, machine, Rows(states)), machine.steepness
        units = machine.layers[1]
        hidden = units.sample(field, rng, steepness)
        down = visible_field(backend, machine, hidden)
        total += machine.visible.log_probability(states, down, steepness)
        total -= units.log_probability(hidden, field, steepness)
        states = hidden
    return total - free_energy(backend, machines[-1], Rows(states)), states
