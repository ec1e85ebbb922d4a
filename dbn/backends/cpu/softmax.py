"""Categorical units. A span fills no vector, so a window of columns is transposed onto the stack,
where a vector holds one unit of up to PANEL rows.
"""

import math

import numpy as np

from dbn.units import CATEGORICAL, MOST_CATEGORIES

from .engine.functions import LOG2_E, exp2, is_within, unit_numbers
from .engine.jit import Record, Span, inlined, kernel
from .engine.matrix import ROW_BYTES, Matrix, address, store, store_where
from .engine.random import draw_key, uniform
from .engine.simd import (
    PANEL,
    REGISTER,
    Vector,
    at_least,
    pointer,
    read,
    stack_vectors,
    where,
    write,
    zeros,
)
from .engine.tiles import transpose_tile

_CATEGORICAL = CATEGORICAL.code
_WINDOW = (MOST_CATEGORIES // PANEL + 2) * PANEL  # holds any span, from the start of its panel


@kernel
def respond_categorically(
    units: Record, matrices: tuple[Matrix, Matrix, Matrix], rows: Span, key: int, is_drawn: int
) -> None:
    """For up to PANEL whole rows of the sums, the bias and the states."""
    (sums, bias, states), spans = matrices, pointer(units.spans, np.int64)
    window, spare, left, right = stack_vectors(_WINDOW), stack_vectors(4), 0, 0
    for index in range(0, 3 * units.n_spans, 3):
        code, start, stop = spans[index], spans[index + 1], spans[index + 2]
        if code != _CATEGORICAL:
            continue
        if stop > right:
            _put_back(window, spare, sums, rows, (left, right))
            left = start // PANEL * PANEL
            right = min(left + _WINDOW, sums.columns)
            _take(sums, rows, (left, right), window)
        lanes = window + (start - left) * ROW_BYTES
        _softmax(lanes, bias, (start, stop), units.steepness)
        if is_drawn:
            write(spare, _choose(lanes, stop - start, uniform(draw_key(key, start + 1), rows[0])))
            _set_states(states, rows, (start, stop), spare)
    _put_back(window, spare, sums, rows, (left, right))


@inlined
def _take(sums: Matrix, rows: Span, columns: Span, window: int) -> None:
    for column in range(columns[0], columns[1], 4):
        lanes = window + (column - columns[0]) * ROW_BYTES
        for row in range(rows[0], rows[1], REGISTER):
            transpose_tile(address(sums, row, column), lanes + 4 * (row - rows[0]))


@inlined
def _put_back(window: int, spare: int, sums: Matrix, rows: Span, columns: Span) -> None:
    """By way of `spare`, since the last four rows may not all be this thread's."""
    for column in range(columns[0], columns[1], PANEL):
        for top in range(rows[0], rows[1], 4):
            for lane in range(0, min(PANEL, columns[1] - column), REGISTER):
                lanes = window + (column + lane - columns[0]) * ROW_BYTES
                transpose_tile(lanes + 4 * (top - rows[0]), spare + 4 * lane)
            for row in range(top, min(top + 4, rows[1])):
                means = read(spare + (row - top) * ROW_BYTES)
                store(sums, row, column, where(unit_numbers(column) < sums.columns, means, 0.0))


@inlined
def _softmax(lanes: int, bias: Matrix, span: Span, steepness: float) -> None:
    """In place, on a vector for each unit."""
    end, largest, total = lanes + (span[1] - span[0]) * ROW_BYTES, zeros() - math.inf, zeros()
    for column in range(span[0], span[1]):
        unit = lanes + (column - span[0]) * ROW_BYTES
        write(unit, read(unit) + pointer(address(bias, 0, column), np.float32)[0])
        largest = at_least(read(unit), largest)
    for unit in range(lanes, end, ROW_BYTES):
        write(unit, exp2((read(unit) - largest) * (LOG2_E * steepness)))
        total = total + read(unit)
    factor = 1.0 / total
    for unit in range(lanes, end, ROW_BYTES):
        write(unit, read(unit) * factor)


@inlined
def _choose(lanes: int, n_units: int, u: Vector) -> Vector:
    """The first unit at which the running sum of the means passes `u`."""
    total, chosen = zeros(), zeros()
    for unit in range(n_units - 1):
        total = total + read(lanes + unit * ROW_BYTES)
        chosen = chosen + where(total > u, 0.0, 1.0)
    return chosen


@inlined
def _set_states(states: Matrix, rows: Span, span: Span, chosen: int) -> None:
    codes = pointer(chosen, np.float32)
    for column in range(span[0] // PANEL * PANEL, span[1], PANEL):
        is_inside, numbers = is_within(column, span[0], span[1]), unit_numbers(column) - span[0]
        for row in range(rows[0], rows[1]):
            state = where(numbers == codes[row - rows[0]], 1.0, 0.0)
            store_where(states, row, column, is_inside, state)
