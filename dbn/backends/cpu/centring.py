"""The centred gradient: that of the same RBM, written with its units' means removed.

With means μ and λ it is G = (v0 - μ)ᵀ(p0 - λ) - (v1 - μ)ᵀ(p1 - λ), and the biases' gradients lose
G λ and Gᵀ μ. Those are sums over the batch, with a weight for each row, so G is never stored.
"""

import numpy as np

from dbn.backends.interface import CENTRE_RENEWAL

from .engine.functions import unit_numbers
from .engine.jit import Record, Span, kernel
from .engine.matrix import Matrix, address, column_sum, load, store
from .engine.simd import PANEL, fma, lane_sum, pointer, where, zeros
from .engine.team import share, wait_for_all


@kernel
def centre(worker: Record, rbm: Record, n: int, batch: int, visible: Span, hidden: Span) -> None:
    """Step the biases, and leave G = v0ᵀ p0 - v1ᵀ p1, where v1 and p1 have a row more."""
    renewal = max(CENTRE_RENEWAL, 1 / (batch + 1))
    _renew(rbm.visible_mean, rbm.v0, n, visible, renewal)
    _renew(rbm.hidden_mean, rbm.p0, n, hidden, renewal)
    wait_for_all(worker)
    mine = share(worker, n, 1)
    for row in range(mine[0], mine[1]):
        weights = pointer(address(rbm.row_weights, row, 0), np.float32)
        weights[0] = 1 - _overlap(rbm.p0, row, rbm.hidden_mean)
        weights[1] = 1 - _overlap(rbm.p1, row, rbm.hidden_mean)
        weights[2] = 1 - _overlap(rbm.v0, row, rbm.visible_mean)
        weights[3] = 1 - _overlap(rbm.v1, row, rbm.visible_mean)
    wait_for_all(worker)

    values, velocity = rbm.parameters, rbm.velocity
    of_visible = values.visible_bias, velocity.visible_bias, rbm.visible_mean, rbm.v0, rbm.v1
    of_hidden = values.hidden_bias, velocity.hidden_bias, rbm.hidden_mean, rbm.p0, rbm.p1
    _step_bias(rbm, of_visible, n, visible, 0)
    _step_bias(rbm, of_hidden, n, hidden, 2)
    # The visible units keep their zeros, which the products skip. The extra row removes μ instead.
    for column in range(visible[0], visible[1], PANEL):
        store(rbm.v1, n, column, load(rbm.visible_mean, 0, column))
    for column in range(hidden[0], hidden[1], PANEL):
        mean, total = load(rbm.hidden_mean, 0, column), zeros()
        for row in range(n):
            p0, p1 = load(rbm.p0, row, column), load(rbm.p1, row, column)
            store(rbm.p0, row, column, p0 - mean)
            store(rbm.p1, row, column, p1 - mean)
            total = total + (p0 - p1)
        store(rbm.p1, n, column, total)
    wait_for_all(worker)


@kernel
def _renew(mean: Matrix, units: Matrix, n: int, columns: Span, renewal: float) -> None:
    for column in range(columns[0], columns[1], PANEL):
        total = column_sum(units, n, column)
        store(mean, 0, column, fma(load(mean, 0, column), 1 - renewal, total * (renewal / n)))


@kernel
def _overlap(units: Matrix, row: int, mean: Matrix) -> float:
    """(units - mean) · mean"""
    total, width = zeros(), units.columns
    for column in range(0, width, PANEL):
        m = load(mean, 0, column)
        term = (load(units, row, column) - m) * m
        if width - column < PANEL:
            term = where(unit_numbers(column) < width, term, 0.0)
        total = total + term
    return lane_sum(total)


@kernel
def _step_bias(rbm: Record, layer: tuple[Matrix, ...], n: int, units: Span, first: int) -> None:
    bias, velocity, means, positive, negative = layer
    for column in range(units[0], units[1], PANEL):
        mean, gradient = load(means, 0, column), zeros()
        for row in range(n):
            weights = pointer(address(rbm.row_weights, row, first), np.float32)
            gradient = fma(load(positive, row, column) - mean, weights[0], gradient)
            gradient = fma(mean - load(negative, row, column), weights[1], gradient)
        step = fma(load(velocity, 0, column), rbm.momentum, gradient * (rbm.learning_rate / n))
        store(velocity, 0, column, step)
        store(bias, 0, column, load(bias, 0, column) + step)
