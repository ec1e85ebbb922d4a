"""Lower bounds on a stack's likelihood, from hidden states that are drawn up through it."""

import math
from collections.abc import Sequence

import numpy as np

from dbn import progress
from dbn.backends.interface import Backend, Doubles, Machine
from dbn.backends.rows import Floats, Rows

from .energy import free_energy
from .gibbs import hidden_field, visible_field

BOUNDS = ("variational", "importance")


def unnormalised_bound(
    backend: Backend,
    machines: Sequence[Machine],
    visible: Floats,
    bound: str,
    n_draws: int,
    rng: np.random.Generator,
) -> tuple[Doubles, Floats]:
    """Each row's bound plus the top machine's log Z, and that machine's input in the last draw.

    The mean of the draws' log weights is the variational bound (Hinton, Osindero & Teh 2006). The
    log of their mean weight is tighter, and tends to log p(v) (Burda, Grosse & Salakhutdinov 2016).
    """
    sum_of_logs, log_of_sum = np.zeros(len(visible)), np.full(len(visible), -np.inf)
    for _ in range(n_draws):
        logs, states = _log_weights(backend, machines, visible, rng)
        sum_of_logs, log_of_sum = sum_of_logs + logs, np.logaddexp(log_of_sum, logs)
        progress.advance(1)
    if bound == "variational":
        return sum_of_logs / n_draws, states
    return log_of_sum - math.log(n_draws), states


def _log_weights(
    backend: Backend, machines: Sequence[Machine], states: Floats, rng: np.random.Generator
) -> tuple[Doubles, Floats]:
    """One draw of log p(v, h) + log Z - log q(h | v) for each row, and the top machine's input.

    q samples up through the lower machines, p is the top one and then down through them, and Z is
    the top one's.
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
