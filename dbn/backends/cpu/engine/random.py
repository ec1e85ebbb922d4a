"""Random numbers as a hash of (seed, draw, position).

With no state to pass along, lanes and threads draw independently and in any order.
"""

import numpy as np

from .functions import cos_of_turn, log
from .jit import inlined, kernel
from .simd import Vector, first_lane, lane_numbers, sqrt, to_float


@kernel
def draw_key(seed: int, draw: int) -> int:
    """The key of one matrix of random numbers: output number `draw` of SplitMix64."""
    z = np.uint64(seed) + np.uint64(draw + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(z ^ (z >> np.uint64(31)))  # type: ignore[return-value]


@inlined
def uniform(key: int, position: int) -> Vector:
    """Numbers in [0, 1) for the PANEL positions from `position` on.

    The mixer has the constants of Wellons's lowbias32. Half of the key enters between its rounds,
    so two keys never give shifted copies of one sequence.
    """
    x = lane_numbers() + (position + (key & 0xFFFFFFFF))
    x = ((x ^ (x >> 16)) * 0x7FEB352D) ^ (key >> 32)
    x = (x ^ (x >> 15)) * 0x846CA68B
    return to_float((x ^ (x >> 16)) >> 8) * 2.0**-24


@inlined
def one_uniform(key: int, position: int) -> float:
    """LLVM drops the other lanes."""
    return first_lane(uniform(key, position))


@inlined
def normal(key: int, position: int) -> Vector:
    """Standard normal numbers, by the Box-Muller transform."""
    radius = sqrt(log(1.0 - uniform(key, position)) * -2.0)
    return radius * cos_of_turn(uniform(draw_key(key, 0), position))
