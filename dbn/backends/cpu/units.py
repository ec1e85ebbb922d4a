"""What a unit does with its input: the sigmoid, noise and sampling."""

import math

from .jit import Span, inlined, kernel
from .matrix import Matrix, load, store
from .random import normal, uniform
from .simd import (
    PANEL,
    Vector,
    at_least,
    at_most,
    bits_of,
    fma,
    from_bits,
    lane_numbers,
    to_float,
    where,
)

# Cut off here, an activation is at least 1e-13, so a product of two is never a slow denormal.
LARGEST_POWER = 43.0
LOG2_E = math.log2(math.e)
_ROUNDER = 1.5 * 2**23  # adding it rounds to an integer, and leaves that in the lowest bits
# A minimax fit, within 1e-7 of 2ᶠ.
_C1, _C2, _C3, _C4, _C5 = 0.693146978, 0.240222421, 0.0555073375, 0.00967151286, 0.00132647271


@inlined
def unit_numbers(column: int) -> Vector:
    return to_float(lane_numbers() + column)


@inlined
def exp2(x: Vector) -> Vector:
    """2ˣ = 2ⁿ · 2ᶠ: n goes straight into the exponent bits, and |f| ≤ ½ into a polynomial."""
    x = at_least(at_most(x, LARGEST_POWER), -LARGEST_POWER)
    rounded = x + _ROUNDER
    f = x - (rounded - _ROUNDER)
    square = f * f  # three short chains finish sooner than Horner's long one
    power = fma(fma(fma(f, _C5, _C4), square, fma(f, _C3, _C2)), square, fma(f, _C1, 1.0))
    return from_bits(bits_of(power) + (bits_of(rounded) << 23))


@inlined
def sigmoid(x: Vector, steepness: float) -> Vector:
    return 1.0 / (1.0 + exp2(x * (-LOG2_E * steepness)))


@kernel
def activate(units: Matrix, bias: Matrix, steepness: float, rows: Span, columns: Span) -> None:
    """Equation 1 of Rusiecki & Kordos, in place: S = σ(A · X), with the bias added to X."""
    for column in range(columns[0], columns[1], PANEL):
        offset = load(bias, 0, column)
        for row in range(rows[0], rows[1]):
            store(units, row, column, sigmoid(load(units, row, column) + offset, steepness))


@kernel
def add_bias(units: Matrix, bias: Matrix, rows: Span, columns: Span) -> None:
    """All that a linear unit does."""
    for column in range(columns[0], columns[1], PANEL):
        offset = load(bias, 0, column)
        for row in range(rows[0], rows[1]):
            store(units, row, column, load(units, row, column) + offset)


@kernel
def add_noise(units: Matrix, deviation: float, key: int, n_rows: int, columns: Span) -> None:
    """The R of equation 1, or the sampling of Gaussian units."""
    for column in range(columns[0], columns[1], PANEL):
        for row in range(n_rows):
            noise = normal(key, row * units.columns + column)
            store(units, row, column, fma(noise, deviation, load(units, row, column)))


@kernel
def sample(probabilities: Matrix, states: Matrix, key: int, n_rows: int, columns: Span) -> None:
    for column in range(columns[0], columns[1], PANEL):
        for row in range(n_rows):
            is_on = uniform(key, row * states.columns + column) < load(probabilities, row, column)
            store(states, row, column, where(is_on, 1.0, 0.0))
