"""What a unit does with its field. This is the CPU's one place that knows the types of unit."""

import math

import numpy as np
from numba import from_dtype, types

from dbn.units import BERNOULLI, CATEGORICAL, RECTIFIED, SPIN, UnitLayer, Units

from .engine.functions import LOG2_E, exp2, is_within, log, sigmoid, unit_numbers
from .engine.jit import Record, Span, inlined, kernel, linked
from .engine.matrix import MATRIX, Arena, Matrix, load, record, store, store_where
from .engine.random import normal, uniform
from .engine.simd import (
    PANEL,
    Vector,
    at_least,
    fma,
    lane_sum,
    pointer,
    sqrt,
    where,
    zeros,
)
from .softmax import respond_categorically

UNITS = np.dtype(
    [(name, np.intp) for name in ("spans", "n_spans", "needs_whole_rows")] + [("steepness", float)]
)

_BERNOULLI, _RECTIFIED = BERNOULLI.code, RECTIFIED.code
_SPIN, _CATEGORICAL = SPIN.code, CATEGORICAL.code
_PANELS_PER_LOG = 64  # factors of at most 2, whose product fits a float32


def pack_units(arena: Arena, units: Units | UnitLayer, width: int, steepness: float = 1) -> Record:
    spans = [(u.code, start, stop) for u, start, stop in UnitLayer.of(units, width).spans]
    return record(
        UNITS,
        spans=arena.keep(np.array(spans, np.int64)),
        n_spans=len(spans),
        needs_whole_rows=any(code == _CATEGORICAL for code, _, _ in spans),
        steepness=steepness,
    )


@inlined
def mean(code: int, field: Vector, steepness: float) -> Vector:
    """For Bernoulli units this is equation 1 of Rusiecki & Kordos: S = σ(A · X)."""
    if code == _BERNOULLI:
        return sigmoid(field, steepness)
    if code == _RECTIFIED:
        return at_least(field * steepness, 0.0)
    if code == _SPIN:
        return fma(sigmoid(field, 2 * steepness), 2.0, -1.0)
    return field


@inlined
def _draw(code: int, field: Vector, mean: Vector, steepness: float, key: int, at: int) -> Vector:
    if code == _BERNOULLI:
        return where(uniform(key, at) < mean, 1.0, 0.0)
    if code == _SPIN:
        return where(uniform(key, at) < fma(mean, 0.5, 0.5), 1.0, -1.0)
    noise = normal(key, at)
    if code == _RECTIFIED:
        return at_least(fma(noise, sqrt(sigmoid(field, steepness)), field * steepness), 0.0)
    return fma(noise, steepness**-0.5, field)


@inlined
def slope(code: int, mean: Vector) -> Vector:
    if code == _BERNOULLI:
        return mean * (1.0 - mean)
    if code == _RECTIFIED:
        return where(mean > 0.0, 1.0, 0.0)
    return zeros() + 1.0


@inlined
def code_of(units: Record) -> int:
    """Of a layer with one span."""
    return pointer(units.spans, np.int64)[0]


@inlined
def activate(units: Record, sums: Matrix, bias: Matrix, rows: Span, columns: Span) -> None:
    """Replace the sums by the units' means."""
    _respond(units, sums, bias, sums, rows[0], rows[1], columns[0], columns[1], 0, 0)


@inlined
def sample(
    units: Record, sums: Matrix, bias: Matrix, rows: Span, columns: Span, states: Matrix, key: int
) -> None:
    """The same, and draw the units' states too."""
    _respond(units, sums, bias, states, rows[0], rows[1], columns[0], columns[1], key, 1)


@linked(from_dtype(UNITS), *[from_dtype(MATRIX)] * 3, *[types.intp] * 6)
def _respond(
    units: Record, sums: Matrix, bias: Matrix, states: Matrix,
    top: int, bottom: int, left: int, right: int, key: int, is_drawn: int,
) -> None:  # fmt: skip
    spans, steepness, width = pointer(units.spans, np.int64), units.steepness, sums.columns
    for row in range(top, bottom if units.needs_whole_rows else top, PANEL):
        rows = (row, min(row + PANEL, bottom))
        respond_categorically(units, (sums, bias, states), rows, key, is_drawn)
    for index in range(0, 3 * units.n_spans, 3):
        code, start, stop = spans[index], spans[index + 1], spans[index + 2]
        if code == _CATEGORICAL:
            continue
        for column in range(max(left, start // PANEL * PANEL), min(right, stop), PANEL):
            is_inside, offset = is_within(column, start, stop), load(bias, 0, column)
            for row in range(top, bottom):
                field = load(sums, row, column) + offset
                value = mean(code, field, steepness)
                store_where(sums, row, column, is_inside, value)
                if is_drawn:
                    state = _draw(code, field, value, steepness, key, row * width + column)
                    store_where(states, row, column, is_inside, state)


@inlined
def tempered(sums: Vector, bias: Matrix, base: Matrix, column: int, beta: float) -> Vector:
    return fma(sums + load(bias, 0, column), beta, load(base, 0, column) * (1 - beta))


@kernel
def log_normaliser(
    sums: Matrix, bias: Matrix, base: Matrix, row: int, beta: float, steepness: float
) -> float:
    """Of Bernoulli units at an inverse temperature: Σ log(1 + eˣ), with few logarithms."""
    total = 0.0
    for first in range(0, sums.columns, _PANELS_PER_LOG * PANEL):
        linear, product = zeros(), zeros() + 1.0
        for column in range(first, min(first + _PANELS_PER_LOG * PANEL, sums.columns), PANEL):
            x = tempered(load(sums, row, column), bias, base, column, beta) * steepness
            if sums.columns - column < PANEL:
                x = where(unit_numbers(column) < sums.columns, x, -math.inf)
            linear = linear + at_least(x, 0.0)
            product = fma(product, exp2(abs(x) * -LOG2_E), product)
        total += lane_sum(linear + log(product))
    return total


@kernel
def add_noise(sums: Matrix, deviation: float, key: int, n_rows: int, columns: Span) -> None:
    """The R of equation 1."""
    for column in range(columns[0], columns[1], PANEL):
        for row in range(n_rows):
            noise = normal(key, row * sums.columns + column)
            store(sums, row, column, fma(noise, deviation, load(sums, row, column)))
