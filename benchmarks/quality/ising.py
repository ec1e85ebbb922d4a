"""An RBM's samples beside rows of the Ising model, on a square lattice with periodic edges.

python -m benchmarks.quality.ising
"""

import numpy as np

from benchmarks.pages import fill
from dbn import RBM
from dbn.study.report.rendering import Table

SIDE = 8
_SWEEPS, _ROWS, _SEEDS = 1000, 10_000, (10, 11, 12)


def ising(n_rows: int, temperature: float, seed: int) -> np.ndarray:
    """A heat-bath chain for each row, from all spins up or, with equal chance, all down."""
    rng = np.random.default_rng(seed)
    spins = np.ones((SIDE, SIDE, n_rows), np.int8) * rng.choice(np.int8([-1, 1]), n_rows)
    is_black = (np.add.outer(range(SIDE), range(SIDE)) % 2 == 0)[..., None]
    up = (1 / (1 + np.exp(-2 * np.arange(-4, 5) / temperature))).astype(np.float32)
    for _ in range(_SWEEPS):
        chance = rng.random(spins.shape, np.float32)
        for colour in (is_black, ~is_black):
            field = sum(np.roll(spins, shift, axis) for shift in (-1, 1) for axis in (0, 1))
            spins = np.where(colour, 2 * (chance < up[field + 4]).view(np.int8) - 1, spins)
    return spins.reshape(SIDE**2, n_rows).T.astype(np.float32)


def energy_per_spin(rows: np.ndarray) -> float:
    spins = rows.reshape(-1, SIDE, SIDE)
    return float(-np.mean(spins * (np.roll(spins, 1, 1) + np.roll(spins, 1, 2))))


def share_up(rows: np.ndarray) -> float:
    """Of the rows with a magnetisation."""
    sums = rows.sum(axis=1)
    return float(np.mean(sums[sums != 0] > 0))


def compared(temperature: float, seed: int) -> list[str]:
    data = ising(_ROWS, temperature, seed)
    rbm = RBM.generative(visible_units="spin", random_state=seed, n_threads=1).fit(data)
    samples = rbm.sample(4000)
    theirs, ours = map(energy_per_spin, (data, samples))
    figures = f"{theirs:.3f}", f"{ours:.3f}", f"{abs(ours / theirs - 1):.1%}"
    print(row := [str(temperature), str(seed), *figures, f"{share_up(samples):.0%}"], flush=True)
    return row


if __name__ == "__main__":
    header = ["T", "seed", "energy per spin: data", "samples", "difference", "samples that are up"]
    rows = [compared(temperature, seed) for temperature in (2.5, 2.0) for seed in _SEEDS]
    fill("likelihood.md", "ising", Table(header, rows).render("markup"))
