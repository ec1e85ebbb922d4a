"""How often chains cross between two clusters, by each kind of tempering, for the same work.

python -m benchmarks.quality.tempering
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from sklearn.datasets import load_digits

from benchmarks.pages import fill
from benchmarks.quality.ising import ising
from dbn import RBM
from dbn.backends import get_backend
from dbn.backends.interface import Machine, RBMParameters
from dbn.rbm.inference.tempering import advance
from dbn.seeds import kernel_seed
from dbn.study.report.rendering import Table

CHAINS, STEPS, RUNGS, STEPS_BETWEEN_SWAPS = 240, 8000, 12, 5
BACKEND = get_backend("cpu", 1)
METHODS = ["Gibbs steps alone", "tempered transitions of 50 steps", "… of 200 steps"]
METHODS += ["parallel tempering", "parallel trajectory tempering"]

Visits = Iterator[tuple[np.ndarray, np.ndarray]]  # the chains that are in the model, and their rows


def alone(machine: Machine, starts: np.ndarray, tempering: int, rng: np.random.Generator) -> Visits:
    chains, size = BACKEND.sampler(machine).chains(starts), 2 * tempering or 200
    for _ in range(STEPS // size):
        advance(chains, machine, size, tempering, rng)
        yield np.arange(CHAINS), chains.visible()


def swapping(ladder: Sequence[Machine], starts: np.ndarray, rng: np.random.Generator) -> Visits:
    """Parallel tempering, with even and odd swaps in turn. The model is last."""
    states = np.stack(np.split(starts, len(ladder)))
    names = np.arange(CHAINS).reshape(len(ladder), -1)
    rungs = [BACKEND.sampler(m).chains(rows) for m, rows in zip(ladder, states, strict=True)]

    def energy(rung: int, source: int) -> np.ndarray:
        rungs[rung].set_visible(states[source])
        return rungs[rung].free_energy()

    for turn in range(STEPS // STEPS_BETWEEN_SWAPS):
        for rung, chains in enumerate(rungs):
            chains.set_visible(states[rung])
            chains.gibbs(np.ones((STEPS_BETWEEN_SWAPS + 1, 1)), kernel_seed(rng))
            states[rung] = chains.visible()
        for a in range(turn % 2, len(ladder) - 1, 2):
            gain = energy(a, a) + energy(a + 1, a + 1) - energy(a, a + 1) - energy(a + 1, a)
            swaps = np.log(rng.random(len(gain))) < gain
            for values in (states, names):
                values[a : a + 2, swaps] = values[a : a + 2, swaps][::-1]
        yield names[-1], states[-1]


def at_temperature(machine: Machine, beta: float) -> Machine:
    starts = 0, *machine.base
    pairs = zip(starts, vars(machine.parameters).values(), strict=True)
    return replace(machine, parameters=RBMParameters(*(a + beta * (b - a) for a, b in pairs)))


def along(trajectory: Sequence[Machine], X: np.ndarray) -> list[Machine]:
    """Checkpoints that lie evenly apart, by how much they change the rows' free energies."""
    energies = np.array([BACKEND.sampler(m).chains(X[:500]).free_energy() for m in trajectory])
    path = np.maximum.accumulate((energies - energies[0]).std(axis=1))
    chosen = np.searchsorted(path, np.linspace(0, path[-1], RUNGS)[:-1])
    return [*(trajectory[index] for index in chosen), trajectory[-1]]


def crossings(visits: Visits, side: Callable[[np.ndarray], np.ndarray]) -> str:
    last, count = np.zeros(CHAINS), 0
    for names, rows in visits:
        now = side(rows)
        count += np.sum(now * last[names] < 0)
        last[names] = np.where(now != 0, now, last[names])
    return f"{1e6 * count / CHAINS / STEPS:.0f}"


def compare(X: np.ndarray, units: str) -> list[str]:
    rng, trajectory = np.random.default_rng(0), []
    # Clusters form within the first updates, so those get checkpoints of their own.
    early = RBM.generative(64, visible_units=units, learning_rate_decay=False, random_state=0)
    for _ in range(300):
        trajectory.append(early.partial_fit(X[rng.integers(len(X), size=100)]).machine())
    rbm = RBM.generative(64, visible_units=units, random_state=0)
    rbm.fit(X, callback=lambda so_far, _: trajectory.append(so_far.machine()))
    del trajectory[300 : 300 + 300 * 100 // len(X)]
    trajectory.append(machine := rbm.trained().annealable(rng))
    mean = X.mean(axis=0)
    axis = np.linalg.svd(X - mean, full_matrices=False)[2][0]
    scale = np.std((X - mean) @ axis)

    def side(rows: np.ndarray) -> np.ndarray:
        return np.trunc((rows - mean) @ axis / scale / 0.7).clip(-1, 1)

    starts = X[rng.integers(len(X), size=CHAINS)]
    temperatures = [at_temperature(machine, beta) for beta in np.linspace(0, 1, RUNGS)]
    runs = [
        alone(machine, starts, 0, rng),
        *(alone(machine, starts, t, rng) for t in (50, 200)),
        swapping(temperatures, starts, rng),
        swapping(along(trajectory, X), starts, rng),
    ]
    return [crossings(visits, side) for visits in runs]


def problems() -> dict[str, tuple[np.ndarray, str]]:
    rng, (digits, _) = np.random.default_rng(0), load_digits(n_class=2, return_X_y=True)
    prototypes = (rng.random((2, 100)) < 0.5)[np.arange(2000) % 2]
    return {
        "Ising, T = 2.0": (ising(5000, 2.0, 0), "spin"),
        "the digits 0 and 1, 8×8": ((digits > 7).astype(np.float32), "bernoulli"),
        "two noisy prototypes, 100 bits": (
            (prototypes ^ (rng.random(prototypes.shape) < 0.1)).astype(np.float32),
            "bernoulli",
        ),
    }


if __name__ == "__main__":
    columns = {name: compare(*problem) for name, problem in problems().items()}
    rows = list(map(list, zip(METHODS, *columns.values(), strict=True)))
    print(text := Table(["method", *columns], rows).render("markup"))
    fill("likelihood.md", "tempering", text)
