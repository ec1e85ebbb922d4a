"""Keeping each hidden layer within a radius of its anchor: Yao et al. (2021), equation 2."""

import math
from collections.abc import Sequence

import numpy as np

from dbn.backends.interface import Layer

from .engine.functions import unit_numbers
from .engine.jit import Record, Span, inlined, kernel
from .engine.matrix import Matrix, load, store
from .engine.products import transpose
from .engine.simd import PANEL, fma, lane_sum, where, zeros
from .engine.team import share, wait_for_all

Ball = tuple[float, np.ndarray]  # the radius, and a squared distance for each layer and panel

_BAND_ROWS = 64  # are still in cache when they are transposed


def new_ball(radius: float, layers: Sequence[Layer]) -> Ball:
    n_panels = math.ceil(max(len(layer.bias) for layer in layers) / PANEL)
    return float(radius), np.zeros((len(layers) - 1, n_panels))


@inlined
def add_squares(values: Matrix, anchor: Matrix, rows: Span, column: int, totals: Matrix) -> None:
    """A step calls this for the weights that it has just moved, while they are in cache."""
    total = load(totals, 0, column)
    for row in range(rows[0], rows[1]):
        away = load(values, row, column) - load(anchor, row, column)
        total = fma(away, away, total)
    store(totals, 0, column, total)


@kernel
def pull_into_ball(
    worker: Record, layers: np.ndarray, backward: np.ndarray, ball: Ball, first_passed: int
) -> None:
    """Also transposes the hidden layers from `first_passed` on, which the step has left to it."""
    radius, squares = ball
    for index in range(len(squares)):
        layer, anchors = layers[index], backward[index]
        units = share(worker, layer.weights.columns, PANEL)
        for column in range(units[0], units[1], PANEL):
            add_squares(layer.bias, anchors.bias_anchor, (0, 1), column, anchors.squares)
            total = where(unit_numbers(column) < units[1], load(anchors.squares, 0, column), 0.0)
            squares[index, column // PANEL] = lane_sum(total)
            store(anchors.squares, 0, column, zeros())
    wait_for_all(worker)
    for index in range(len(squares) - 1, -1, -1):
        layer, anchors, square = layers[index], backward[index], 0.0
        for panel in range(squares.shape[1]):
            square += squares[index, panel]
        weights, units = layer.weights, share(worker, layer.weights.columns, PANEL)
        is_outside, kept = math.sqrt(square) > radius, radius / math.sqrt(square)
        for column in range(units[0], units[1], PANEL):
            if is_outside:
                _shorten(layer.bias, anchors.bias_anchor, 0, 1, column, kept)
            for top in range(0, weights.rows, _BAND_ROWS):
                bottom = min(top + _BAND_ROWS, weights.rows)
                if is_outside:
                    _shorten(weights, anchors.anchor, top, bottom, column, kept)
                if index >= first_passed:
                    span = (column, min(column + PANEL, units[1]))
                    transpose(weights, (top, bottom), span, anchors.transposed, (column, top))


@inlined
def _shorten(
    values: Matrix, anchor: Matrix, top: int, bottom: int, column: int, kept: float
) -> None:
    for row in range(top, bottom):
        centre = load(anchor, row, column)
        store(values, row, column, fma(load(values, row, column) - centre, kept, centre))
