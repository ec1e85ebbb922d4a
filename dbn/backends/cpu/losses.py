"""The output layer's loss, and its derivative by the layer's input sums."""

import math

from .engine.functions import LOG2_E, exp2, unit_numbers
from .engine.jit import inlined, kernel
from .engine.matrix import Matrix, load, store
from .engine.simd import (
    PANEL,
    at_least,
    fma,
    lane_max,
    lane_sum,
    where,
    zeros,
)


@kernel
def squared_error(outputs: Matrix, row: int, label: int, deltas: Matrix) -> float:
    """½ Σ (y - t)², for sigmoid outputs y and a one-hot target t."""
    total = zeros()
    for column in range(0, outputs.columns, PANEL):
        y, units = load(outputs, row, column), unit_numbers(column)
        error = where(units < outputs.columns, where(units == label, y - 1.0, y), 0.0)
        store(deltas, row, column, error * y * (1.0 - y))
        total = fma(error, error, total)
    return 0.5 * lane_sum(total)


@inlined
def _exponentiate(logits: Matrix, row: int, powers: Matrix) -> tuple[float, float]:
    """Write exp(logits - shift); return the shift, which is the largest logit, and the sum."""
    n_classes = logits.columns
    largest, total = zeros() - math.inf, zeros()
    for column in range(0, n_classes, PANEL):
        z = where(unit_numbers(column) < n_classes, load(logits, row, column), -math.inf)
        largest = at_least(largest, z)
    shift = lane_max(largest)
    for column in range(0, n_classes, PANEL):
        power = exp2((load(logits, row, column) - shift) * LOG2_E)
        power = where(unit_numbers(column) < n_classes, power, 0.0)
        store(powers, row, column, power)
        total = total + power
    return shift, lane_sum(total)


@kernel
def cross_entropy(logits: Matrix, row: int, label: int, deltas: Matrix) -> float:
    """-log softmax(logits)[label]"""
    (shift, normaliser), of_label = _exponentiate(logits, row, deltas), zeros()
    for column in range(0, logits.columns, PANEL):
        y, is_label = load(deltas, row, column) / normaliser, unit_numbers(column) == label
        store(deltas, row, column, where(is_label, y - 1.0, y))
        of_label = where(is_label, load(logits, row, column), of_label)
    return shift - lane_sum(of_label) + math.log(normaliser)


@kernel
def soft_cross_entropy(logits: Matrix, row: int, targets: Matrix, deltas: Matrix) -> float:
    """-Σ t log softmax(logits), for probabilities t."""
    (shift, normaliser), total = _exponentiate(logits, row, deltas), zeros()
    for column in range(0, logits.columns, PANEL):
        t = load(targets, row, column)
        store(deltas, row, column, load(deltas, row, column) / normaliser - t)
        total = fma(t, load(logits, row, column) - shift, total)
    return math.log(normaliser) - lane_sum(total)


@kernel
def regression_error(outputs: Matrix, row: int, deltas: Matrix) -> float:
    """½ Σ (y - t)², for linear outputs y. The targets t arrive in `deltas`."""
    total = zeros()
    for column in range(0, outputs.columns, PANEL):
        error = load(outputs, row, column) - load(deltas, row, column)
        error = where(unit_numbers(column) < outputs.columns, error, 0.0)
        store(deltas, row, column, error)
        total = fma(error, error, total)
    return 0.5 * lane_sum(total)


@kernel
def through_sigmoid(outputs: Matrix, row: int, deltas: Matrix) -> None:
    for column in range(0, outputs.columns, PANEL):
        y = load(outputs, row, column)
        store(deltas, row, column, load(deltas, row, column) * (y * (1.0 - y)))


@kernel
def weigh(deltas: Matrix, row: int, weight: float) -> None:
    for column in range(0, deltas.columns, PANEL):
        store(deltas, row, column, load(deltas, row, column) * weight)
