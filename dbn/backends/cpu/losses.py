"""The output layer's loss, and its derivative by the layer's input sums."""

import math

from .jit import inlined, kernel
from .matrix import Matrix, load, store
from .simd import (
    PANEL,
    Vector,
    at_least,
    fma,
    lane_max,
    lane_numbers,
    lane_sum,
    to_float,
    where,
    zeros,
)
from .units import LOG2_E, exp2


@inlined
def _units(column: int) -> Vector:
    return to_float(lane_numbers() + column)


@kernel
def squared_error(outputs: Matrix, row: int, label: int, deltas: Matrix) -> float:
    """½ Σ (y - t)², for sigmoid outputs y and a one-hot target t."""
    total = zeros()
    for column in range(0, outputs.columns, PANEL):
        y, units = load(outputs, row, column), _units(column)
        error = where(units < outputs.columns, where(units == label, y - 1.0, y), 0.0)
        store(deltas, row, column, error * y * (1.0 - y))
        total = fma(error, error, total)
    return 0.5 * lane_sum(total)


@kernel
def cross_entropy(logits: Matrix, row: int, label: int, deltas: Matrix) -> float:
    """-log softmax(logits)[label]"""
    n_classes = logits.columns
    largest, of_label, total = zeros() - math.inf, zeros(), zeros()
    for column in range(0, n_classes, PANEL):
        z, units = load(logits, row, column), _units(column)
        largest = at_least(largest, where(units < n_classes, z, -math.inf))
        of_label = where(units == label, z, of_label)
    shift = lane_max(largest)
    for column in range(0, n_classes, PANEL):
        powers = exp2((load(logits, row, column) - shift) * LOG2_E)
        powers = where(_units(column) < n_classes, powers, 0.0)
        store(deltas, row, column, powers)
        total = total + powers
    normaliser = lane_sum(total)
    for column in range(0, n_classes, PANEL):
        y = load(deltas, row, column) / normaliser
        store(deltas, row, column, where(_units(column) == label, y - 1.0, y))
    return shift - lane_sum(of_label) + math.log(normaliser)


@kernel
def regression_error(outputs: Matrix, row: int, deltas: Matrix) -> float:
    """½ Σ (y - t)², for linear outputs y. The targets t arrive in `deltas`."""
    total = zeros()
    for column in range(0, outputs.columns, PANEL):
        error = load(outputs, row, column) - load(deltas, row, column)
        error = where(_units(column) < outputs.columns, error, 0.0)
        store(deltas, row, column, error)
        total = fma(error, error, total)
    return 0.5 * lane_sum(total)


@kernel
def weigh(deltas: Matrix, row: int, weight: float) -> None:
    for column in range(0, deltas.columns, PANEL):
        store(deltas, row, column, load(deltas, row, column) * weight)
