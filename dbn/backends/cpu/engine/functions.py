"""Element-wise functions of vectors, without library calls."""

import math

from .jit import inlined
from .simd import Vector, at_least, at_most, bits_of, fma, from_bits, lane_numbers, to_float

# Cut off here, an activation is at least 1e-13, so a product of two is never a slow denormal.
LARGEST_POWER = 43.0
NEGLIGIBLE = 1e-15  # its square is not yet a slow denormal
LOG2_E = math.log2(math.e)
ROUNDER = 1.5 * 2**23  # adding it rounds to an integer, and leaves that in the lowest bits
# A minimax fit, within 1e-7 of 2ᶠ.
_C1, _C2, _C3, _C4, _C5 = 0.693146978, 0.240222421, 0.0555073375, 0.00967151286, 0.00132647271


@inlined
def unit_numbers(column: int) -> Vector:
    return to_float(lane_numbers() + column)


@inlined
def is_within(column: int, start: int, stop: int) -> Vector:
    return abs(unit_numbers(column) - (start + stop - 1) / 2) < (stop - start) / 2


@inlined
def exp2(x: Vector) -> Vector:
    """2ˣ = 2ⁿ · 2ᶠ: n goes straight into the exponent bits, and |f| ≤ ½ into a polynomial."""
    x = at_least(at_most(x, LARGEST_POWER), -LARGEST_POWER)
    rounded = x + ROUNDER
    f = x - (rounded - ROUNDER)
    square = f * f  # three short chains finish sooner than Horner's long one
    power = fma(fma(fma(f, _C5, _C4), square, fma(f, _C3, _C2)), square, fma(f, _C1, 1.0))
    return from_bits(bits_of(power) + (bits_of(rounded) << 23))


@inlined
def sigmoid(x: Vector, steepness: float) -> Vector:
    return 1.0 / (1.0 + exp2(x * (-LOG2_E * steepness)))


@inlined
def log(x: Vector) -> Vector:
    """For x = 2ⁿ · m, with m within a factor √2 of 1: n log 2 + 2 atanh((m - 1) / (m + 1))."""
    exponent = bits_of(x * math.sqrt(2)) >> 23
    m = x / from_bits(exponent << 23)
    s = (m - 1.0) / (m + 1.0)
    square = s * s
    series = fma(fma(fma(fma(square, 2 / 9, 2 / 7), square, 2 / 5), square, 2 / 3), square, 2.0)
    return fma(to_float(exponent) - 127.0, math.log(2), s * series)


@inlined
def cos_of_turn(turn: Vector) -> Vector:
    """cos(2π · turn) for turns from 0 to 1, as the series of a sine within ±π/2."""
    x = (abs(turn - 0.5) - 0.25) * math.tau
    square = x * x
    series = fma(fma(fma(square, -1 / 39916800, 1 / 362880), square, -1 / 5040), square, 1 / 120)
    return x * fma(fma(series, square, -1 / 6), square, 1.0)
