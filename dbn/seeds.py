"""One seed, split into independent ones for the parts of a run."""

from enum import IntEnum

import numpy as np


class Branch(IntEnum):
    """Results depend on these numbers, so a new branch takes the next one."""

    PRETRAINING = 0
    INITIALISATION = 1
    HOLDING_OUT = 2
    SHUFFLING = 3
    SAMPLING = 4
    ANNEALING = 5
    UNLABELLED = 6
    CSM_ROWS = 7
    DROPOUT = 8
    BOUND = 9
    FIXED_LAYERS = 10
    RELEVANCE = 11
    PATCHES = 12


def derive_seed(seed: int, branch: Branch, *path: int) -> int:
    sequence = np.random.SeedSequence(seed, spawn_key=(int(branch), *path))
    return int(sequence.generate_state(1, np.uint64)[0])


def generator(seed: int, branch: Branch, *path: int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, branch, *path))


def kernel_seed(rng: np.random.Generator) -> int:
    """For one call of a back end, whose random numbers are a hash of it."""
    return int(rng.integers(2**63))
