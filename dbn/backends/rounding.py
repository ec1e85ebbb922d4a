"""Weights in whole steps, so that a sum over binary units is a 16-bit integer.

Floats add such weights without any rounding, so every device gets the same sums, and the CPU may
use its quicker integers for them.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .interface import Machine
from .rows import Floats

LARGEST_SHORT = 2**15 - 1
FEWEST_WEIGHTS = 2**14  # in a layer; with fewer, its products take little of the time

_LARGEST_WEIGHT = 2**14 - 1  # in steps
_FINEST_SCALE = 2**12  # steps in 1
_MOST_SQUARED_ERROR = 1.0  # of all weights together, times the steepness


def rounded(machine: Machine) -> Machine:
    """With the finest steps that fit. If those are too coarse or gain nothing, it is the same."""
    weights = machine.parameters.weights
    if not machine.is_binary or weights.size < FEWEST_WEIGHTS:
        return machine
    if not (filled := _filled(weights)) < 1:
        return machine
    scale = 2.0 ** math.floor(-math.log2(max(filled, 1 / _FINEST_SCALE)))
    while _filled(steps := np.rint(weights * np.float32(scale))) > 1:
        scale /= 2
    if weights.size * (machine.steepness / scale) ** 2 / 12 > _MOST_SQUARED_ERROR:
        return machine
    parameters = replace(machine.parameters, weights=steps / np.float32(scale))
    return replace(machine, parameters=parameters)


def in_steps(weights: Floats) -> tuple[NDArray[np.int16], float] | None:
    """The weights as whole numbers and the size of their step, if they are `rounded`."""
    if (weights[0] % (1 / _FINEST_SCALE)).any() or np.abs(weights).max() > _LARGEST_WEIGHT:
        return None
    steps = (finest := weights * _FINEST_SCALE).astype(np.int32)
    common = math.gcd(_FINEST_SCALE, int(np.bitwise_or.reduce(steps, axis=None)))
    if (steps != finest).any() or _filled(finest) > common:
        return None
    return (steps // common).astype(np.int16), common / _FINEST_SCALE


def _filled(weights: Floats) -> float:
    """The share of an integer's range that a unit's sum can reach, whichever others are on.

    That sum lies between those of the unit's negative and of its positive weights.
    """
    signs = np.maximum(weights, 0), np.maximum(-weights, 0)
    largest = max(part.sum(axis, dtype=float).max() for part in signs for axis in (0, 1))
    return float(max(largest / LARGEST_SHORT, np.abs(weights).max() / _LARGEST_WEIGHT))
