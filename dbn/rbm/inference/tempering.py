"""Tempered transitions (Neal 1996), which carry chains between clusters that Gibbs steps cannot."""

from dataclasses import replace

import numpy as np

from dbn.backends.interface import Backend, Chains, Machine, Mask
from dbn.backends.rows import Floats, Rows

from .gibbs import draw_visible, hidden_field, run_chains, visible_field

_DEPTHS = 0.2, 0.9  # below β = 1. Less seldom crosses, and more is seldom accepted


def with_base(
    backend: Backend, machine: Machine, typical: Floats, rng: np.random.Generator
) -> Machine:
    """At β = 0 the units are independent, with the means that they have near these hidden states.

    Warming then only loosens the correlations, and does not drag the chains elsewhere.
    """
    visible = Rows(draw_visible(backend, machine, typical, rng))
    fields = visible_field(backend, machine, typical), hidden_field(backend, machine, visible)
    steepness = machine.steepness
    of_visible, of_hidden = (
        units.field_for(units.mean(field, steepness).mean(axis=0, keepdims=True), steepness)[0]
        for units, field in zip(machine.layers, fields, strict=True)
    )
    return replace(machine, base=(of_visible, of_hidden))


def advance(
    chains: Chains,
    machine: Machine,
    n_steps: int,
    tempering: int,
    rng: np.random.Generator,
    clamp: Mask | None = None,
) -> None:
    """Spend up to half of the steps on transitions of `tempering` steps, and the rest at β = 1."""
    n_chains = len(chains.visible())
    for _ in range(n_steps // (2 * tempering) if tempering else 0):
        tempered_transition(chains, machine, tempering, rng, clamp)
        run_chains(chains, machine, n_chains, np.ones(tempering + 1), rng)
        n_steps -= 2 * tempering
    run_chains(chains, machine, n_chains, np.broadcast_to(1.0, n_steps + 1), rng)


def tempered_transition(
    chains: Chains,
    machine: Machine,
    n_steps: int,
    rng: np.random.Generator,
    clamp: Mask | None = None,
) -> Mask:
    """Warm each chain and cool it again. Return which of them keep the state that they came to.

    Each warms to a temperature of its own, since how much it takes to cross is not known.
    """
    before = chains.visible()
    warmth = 1 - np.abs(np.linspace(-1, 1, n_steps))  # the same forwards and backwards
    betas = 1 - np.outer(np.append(0, warmth), rng.uniform(*_DEPTHS, len(before)))
    log_ratios = run_chains(chains, machine, len(before), betas, rng)
    is_accepted = -rng.standard_exponential(len(before)) < log_ratios
    chains.set_visible(np.where(is_accepted[:, None], chains.visible(), before), clamp)
    return is_accepted
