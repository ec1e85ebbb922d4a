"""New chains for a trained RBM, which start near where training left its own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dbn.backends.interface import Backend, Machine, Mask
from dbn.backends.rounding import rounded
from dbn.backends.rows import Floats
from dbn.memory import require_memory

from . import gibbs
from .conditionals import likely_starts
from .tempering import advance, with_base

TYPICAL_STATES = 200

_BYTES_PER_SAMPLED_UNIT = 32


class Trained(NamedTuple):
    backend: Backend
    machine: Machine
    states: Floats  # of the hidden units, in training's last chains

    def run_chains(
        self,
        n_chains: int,
        n_steps: int,
        tempering: int,
        rng: np.random.Generator,
        start: Floats | None = None,
        given: tuple[Floats, Mask] | None = None,
    ) -> Floats:
        """Their last hidden states."""
        backend, machine, states = self
        if start is not None:
            start = start if given is None else np.where(given[1], given[0], start)
        elif given is not None:
            start = likely_starts(backend, machine, states, *given, rng)
        else:
            chosen = np.resize(rng.permutation(len(states)), n_chains)
            start = gibbs.draw_visible(backend, machine, states[chosen], rng)
        if tempering:
            machine = self.annealable(rng)
        clamp = None if given is None else given[1]
        chains = backend.sampler(rounded(machine)).chains(start, clamp)
        advance(chains, machine, n_steps, tempering, rng, clamp)
        return chains.hidden()

    def annealable(self, rng: np.random.Generator) -> Machine:
        typical = self.run_chains(TYPICAL_STATES, 20, 0, rng)
        return with_base(self.backend, self.machine, typical, rng)


def require_room(machines: Sequence[Machine], n_chains: int) -> None:
    widest = max(32, *(max(machine.parameters.weights.shape) for machine in machines))
    size = _BYTES_PER_SAMPLED_UNIT * n_chains * widest
    require_memory(size, f"{n_chains:,} chains", "Use fewer at a time.")
