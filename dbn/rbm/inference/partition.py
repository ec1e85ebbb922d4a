"""The partition function Z: summed exactly, or estimated by annealing in either direction."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from dbn.backends.interface import Backend, Chains, Doubles, Machine
from dbn.backends.rounding import rounded
from dbn.backends.rows import CHUNK_VALUES, Floats
from dbn.units import CATEGORICAL, SPIN, UnitLayer

from .gibbs import run_chains

MOST_ENUMERATED = 20  # bits in the states of a layer that is summed over


class Estimate(NamedTuple):
    log_partition: float
    standard_error: float


def enumerated_bits(machine: Machine) -> float:
    return min(map(_bits, machine.layers))


def is_enumerable(machine: Machine) -> bool:
    return enumerated_bits(machine) <= MOST_ENUMERATED


def exact(machine: Machine) -> Estimate:
    """Sum over the states of the layer that has fewer. The other one factorises."""
    weights, visible_bias, hidden_bias = vars(machine.parameters).values()
    free, summed = machine.layers
    if _bits(free) < _bits(summed):
        summed, free, weights = free, summed, weights.T
        visible_bias, hidden_bias = hidden_bias, visible_bias
    n_states, parts = round(2 ** _bits(summed)), []
    size = max(1, CHUNK_VALUES // max(weights.shape))
    for start in range(0, n_states, size):
        states = _numbered_states(summed, np.arange(start, min(start + size, n_states)))
        logs = free.log_normaliser(states @ weights.T + visible_bias, machine.steepness)
        parts.append(logsumexp(logs + machine.steepness * states @ hidden_bias))
    return Estimate(float(logsumexp(parts)), 0.0)


def annealed(
    backend: Backend, machine: Machine, n_chains: int, n_steps: int, rng: np.random.Generator
) -> Estimate:
    """AIS (Salakhutdinov & Murray 2008), from the machine's base. It tends to fall short of Z."""
    fields, quick = np.tile(machine.base[0], (n_chains, 1)), rounded(machine)
    chains = backend.sampler(quick).chains(machine.visible.sample(fields, rng, machine.steepness))
    log_weights = run_chains(chains, machine, n_chains, np.linspace(0, 1, n_steps + 1), rng)
    if quick is not machine:
        log_weights += _to_real_weights(backend, machine, chains)
    ratios = np.exp(log_weights - log_weights.max())
    error = ratios.std(ddof=1) / ratios.mean() / math.sqrt(n_chains)
    log_ratio = log_weights.max() + math.log(ratios.mean())
    return Estimate(float(_log_base(machine) + log_ratio), float(error))


def reverse_annealed(
    backend: Backend, machine: Machine, starts: Floats, n_steps: int, rng: np.random.Generator
) -> Estimate:
    """RAISE (Burda, Grosse & Salakhutdinov 2015): AIS backwards, from rows of the data.

    Each chain bounds its row's probability under the annealing from below, on average. The mean
    of their logarithms stands in for log Z, and tends to exceed it.
    """
    estimates = reverse_estimates(backend, machine, starts, n_steps, rng)
    return Estimate(float(estimates.mean()), float(estimates.std(ddof=1) / math.sqrt(len(starts))))


def reverse_estimates(
    backend: Backend, machine: Machine, starts: Floats, n_steps: int, rng: np.random.Generator
) -> Doubles:
    """Each row's estimate of log Z, or of that part of Z which its chain can reach."""
    quick, betas = rounded(machine), np.linspace(1, 0, n_steps + 1)
    chains = backend.sampler(quick).chains(starts)
    log_z = _log_base(machine) + (
        0 if quick is machine else _to_real_weights(backend, machine, chains)
    )
    # Forwards, a weight comes before each step. Backwards, a step must come first.
    return log_z - run_chains(chains, machine, len(starts), np.append(1, betas), rng)


def _to_real_weights(backend: Backend, machine: Machine, chains: Chains) -> Doubles:
    """The chains run on rounded weights. One more rung, to the real ones, makes Z that of those."""
    return chains.free_energy() - backend.sampler(machine).chains(chains.visible()).free_energy()


def _log_base(machine: Machine) -> float:
    layers = zip(machine.layers, machine.base, strict=True)
    return sum(units.log_normaliser(bias[None], machine.steepness)[0] for units, bias in layers)


def _bits(layer: UnitLayer) -> float:
    """log₂ of the number of its states."""
    if any(not span.units.is_bounded for span in layer.spans):
        return math.inf
    return sum(math.log2(b - a) if units == CATEGORICAL else b - a for units, a, b in layer.spans)


def _numbered_states(layer: UnitLayer, numbers: np.ndarray) -> np.ndarray:
    parts = []
    for units, start, stop in layer.spans:
        width = stop - start
        numbers, digits = np.divmod(numbers, width if units == CATEGORICAL else 2**width)
        if units == CATEGORICAL:
            parts.append(digits[:, None] == np.arange(width))
        else:
            bits = digits[:, None] >> np.arange(width) & 1
            parts.append(2 * bits - 1 if units == SPIN else bits)
    return np.hstack(parts, dtype=float)
