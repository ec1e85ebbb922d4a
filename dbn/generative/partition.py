"""The partition function Z: summed exactly, or estimated by annealed importance sampling."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from dbn.backends.interface import Backend, Machine, RBMParameters
from dbn.backends.rows import CHUNK_VALUES, Floats
from dbn.units import BERNOULLI, UnitLayer

from .sampling import run_chains, visible_field

MOST_ENUMERATED = 20  # binary units in a layer whose states are summed over


class Estimate(NamedTuple):
    log_partition: float
    standard_error: float


def is_enumerable(machine: Machine) -> bool:
    return len(_smaller_layer_last(machine).parameters.hidden_bias) <= MOST_ENUMERATED


def exact(machine: Machine) -> Estimate:
    """Sum over the states of a binary layer. The other one factorises."""
    machine = _smaller_layer_last(machine)
    weights, visible_bias, hidden_bias = vars(machine.parameters).values()
    n_units, parts = len(hidden_bias), []
    size = max(1, CHUNK_VALUES // max(weights.shape))
    for start in range(0, 2**n_units, size):
        numbers = np.arange(start, min(start + size, 2**n_units))
        states = (numbers[:, None] >> np.arange(n_units) & 1).astype(float)
        logs = machine.visible.log_normaliser(states @ weights.T + visible_bias, machine.steepness)
        parts.append(logsumexp(logs + machine.steepness * states @ hidden_bias))
    return Estimate(float(logsumexp(parts)), 0.0)


def annealed(
    backend: Backend,
    machine: Machine,
    typical: Floats,
    n_chains: int,
    n_steps: int,
    rng: np.random.Generator,
) -> Estimate:
    """AIS (Salakhutdinov & Murray 2008).

    The path starts from independent units, with the means given the hidden states `typical`.
    """
    visible, steepness = machine.visible, machine.steepness
    means = visible.mean(visible_field(backend, machine, typical), steepness)
    base = visible.field_for(means.mean(axis=0, keepdims=True), steepness)
    start = visible.sample(np.repeat(base, n_chains, axis=0), rng, steepness)
    chains = backend.sampler(replace(machine, base=base[0])).chains(start)
    log_weights = run_chains(chains, machine, n_chains, np.linspace(0, 1, n_steps + 1), rng)
    log_base = visible.log_normaliser(base, steepness)[0] + typical.shape[1] * math.log(2)
    ratios = np.exp(log_weights - log_weights.max())
    error = ratios.std(ddof=1) / ratios.mean() / math.sqrt(n_chains)
    return Estimate(float(log_base + log_weights.max() + math.log(ratios.mean())), float(error))


def _smaller_layer_last(machine: Machine) -> Machine:
    """Two binary layers can change places."""
    weights, visible_bias, hidden_bias = vars(machine.parameters).values()
    is_binary = all(span.units == BERNOULLI for span in machine.visible.spans)
    if not is_binary or len(hidden_bias) <= len(visible_bias):
        return machine
    parameters = RBMParameters(weights.T, hidden_bias, visible_bias)
    return replace(
        machine, parameters=parameters, visible=UnitLayer.of(BERNOULLI, len(hidden_bias))
    )
