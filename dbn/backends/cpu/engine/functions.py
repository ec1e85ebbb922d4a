"""Element-wise functions of vectors, without library calls."""

import math

from .jit import inlined
from .simd import Vector, at_least, at_most, bits_of, fma, from_bits, lane_numbers, to_float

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
