"""Choosing and keeping an RBM's estimates of log Z."""

import warnings
from collections.abc import Callable
from hashlib import blake2b

import numpy as np

from dbn import progress
from dbn.backends.interface import Machine
from dbn.backends.rows import Floats, Rows
from dbn.config import rules
from dbn.errors import InputError, ResultWarning
from dbn.seeds import Branch, generator

from .inference import partition
from .inference.partition import Estimate
from .inference.sampling import Trained, require_room

_FAR_APART = 2.0  # nats


def cautious_method(machine: Machine) -> str:
    """That of a `score`, so that a search does not pick a model that fools AIS."""
    return "exact" if partition.is_enumerable(machine) else "reverse_ais"


def log_partition(
    rbm: Trained,
    known: dict[str, tuple[float, ...]],
    seed: int,
    rows: Rows,
    method: str,
    n_chains: int,
    n_steps: int,
) -> Estimate:
    """Reverse AIS starts from some of the `rows`. `known` keeps what has been computed."""
    rules.one_of("exact", "ais", "reverse_ais", "auto").check("method", method)
    rules.repetitions(2, 100).check("n_chains", n_chains)
    rules.repetitions(1, 1000).check("n_steps", n_steps)
    machine = rbm.machine
    # Weights can be edited, so an estimate is kept under their digest.
    arrays = *vars(machine.parameters).values(), np.array(machine.steepness, float)
    of_weights = f", of {machine.visible.spans[0].units.name} {_digest(*arrays)}"

    def remembered(name: str, compute: Callable[[], Estimate]) -> Estimate:
        if (key := name + of_weights) not in known:
            known[key] = tuple(compute())
        return Estimate(*known[key])

    if method in ("exact", "auto") and partition.is_enumerable(machine):
        return remembered("exact", lambda: partition.exact(machine))
    if method == "exact":
        raise InputError(
            f"An exact likelihood needs a layer of at most {partition.MOST_ENUMERATED} binary "
            "units. Use method='ais' or 'reverse_ais'."
        )
    require_room([machine], n_chains)
    name = f"{n_chains} chains, {n_steps} steps"
    hopeful = remembered(name, lambda: anneal(rbm, seed, n_chains, n_steps))
    if method != "reverse_ais":
        return hopeful
    starts = rows.take(np.linspace(0, len(rows), n_chains, endpoint=False).astype(np.intp))
    name += f", back from {_digest(starts)}"
    cautious = remembered(name, lambda: anneal(rbm, seed, n_chains, n_steps, starts))
    if abs(distance := cautious.log_partition - hopeful.log_partition) > _FAR_APART:
        warnings.warn(
            f"AIS and reverse AIS are {abs(distance):.1f} nats apart, so neither is the "
            "likelihood. Report both, and raise n_steps. A model from RBM.generative is easier to "
            "measure.",
            ResultWarning,
            stacklevel=4,
        )
    return cautious


def anneal(
    rbm: Trained, seed: int, n_chains: int, n_steps: int, starts: Floats | None = None
) -> Estimate:
    machine = rbm.annealable(rng := generator(seed, Branch.ANNEALING))
    with progress.bar("AIS" if starts is None else "Reverse AIS", n_steps):
        if starts is None:
            return partition.annealed(rbm.backend, machine, n_chains, n_steps, rng)
        return partition.reverse_annealed(rbm.backend, machine, starts, n_steps, rng)


def _digest(*arrays: np.ndarray) -> str:
    return blake2b(b"".join(array.tobytes() for array in arrays), digest_size=8).hexdigest()
