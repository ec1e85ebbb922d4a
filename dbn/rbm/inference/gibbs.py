"""Running Gibbs chains, and the two conditionals that they alternate between."""

from collections.abc import Sequence

import numpy as np

from dbn import progress
from dbn.backends.interface import Backend, Chains, Doubles, Layer, Machine
from dbn.backends.rows import Floats, Rows
from dbn.seeds import kernel_seed
from dbn.units import LINEAR

_WORK_PER_CALL = 2e10  # between two chances to show progress, or to stop


def run_chains(
    chains: Chains, machine: Machine, n_chains: int, betas: Doubles, rng: np.random.Generator
) -> Doubles:
    """`Chains.gibbs` in pieces, for `betas` of shape (steps + 1,)."""
    work = progress.gibbs_work(n_chains, *machine.parameters.weights.shape)
    size, log_weights = max(1, int(_WORK_PER_CALL / work)), np.zeros(n_chains)
    for start in range(0, len(betas) - 1, size):
        part = betas[start : start + size + 1].reshape(-1, *betas.shape[1:] or (1,))
        log_weights += chains.gibbs(part, kernel_seed(rng))
        progress.advance(len(part) - 1)
    return log_weights


def visible_field(backend: Backend, machine: Machine, hidden: Floats) -> Floats:
    weights, bias, _ = vars(machine.parameters).values()
    return backend.forward([Layer(weights.T, bias, LINEAR)], Rows(hidden))


def hidden_field(backend: Backend, machine: Machine, rows: Rows) -> Floats:
    weights, _, bias = vars(machine.parameters).values()
    return backend.forward([Layer(weights, bias, LINEAR)], rows)


def draw_visible(
    backend: Backend, machine: Machine, hidden: Floats, rng: np.random.Generator
) -> Floats:
    return machine.visible.sample(visible_field(backend, machine, hidden), rng, machine.steepness)


def draw_hidden(
    backend: Backend, machine: Machine, visible: Floats, rng: np.random.Generator
) -> Floats:
    field = hidden_field(backend, machine, Rows(visible))
    return machine.hidden.sample(field, rng, machine.steepness)


def pass_down(
    backend: Backend,
    machines: Sequence[Machine],
    states: Floats,
    means: bool,
    rng: np.random.Generator,
) -> Floats:
    """Ancestral sampling, from the top machine's hidden states to the lowest visible units."""
    for machine in reversed(machines[means:]):
        states = draw_visible(backend, machine, states, rng)
    if means:
        bottom = machines[0]
        return bottom.visible.mean(visible_field(backend, bottom, states), bottom.steepness)
    return states
