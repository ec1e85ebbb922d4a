"""Gibbs steps on binary units and rounded weights, with the very results of those in floats.

Whole numbers add up exactly, so a chain keeps its sums and adds only the weights of the units that
have flipped. It takes all its steps at once, since the same few units tend to flip again.
"""

import numpy as np

from dbn.backends.interface import Doubles
from dbn.backends.rounding import in_steps
from dbn.backends.rows import Floats

from .energy import annealing_work
from .engine.functions import sigmoid, unit_numbers
from .engine.jit import Record, entry_point, inlined, kernel
from .engine.matrix import Arena, Matrix, load, record, store
from .engine.random import draw_key, uniform
from .engine.shorts import (
    ONE,
    SHORTS,
    corner,
    load_shorts,
    multiply_shorts,
    new_shorts,
    store_shorts,
)
from .engine.simd import PANEL, lane_sum, where, zeros
from .engine.team import is_abandoned, share
from .units import tempered

_WEIGHTS = np.dtype([("up", SHORTS), ("down", SHORTS), ("step", float)])
_STATES, _FLIPS, _SUMS = range(3)  # a thread's rows, for each layer


def pack_steps(arena: Arena, weights: Floats) -> Record | None:
    if (found := in_steps(weights)) is None:
        return None
    steps, (n_visible, n_hidden) = found[0], weights.shape
    up = new_shorts(arena, n_visible, n_hidden, steps)
    down = new_shorts(arena, n_hidden, n_visible, steps.T)
    return record(_WEIGHTS, up=up, down=down, step=found[1])


def new_layers(arena: Arena, shape: tuple[int, ...], n_threads: int) -> tuple[Record, ...]:
    return tuple(new_shorts(arena, 3 * n_threads, n_units) for n_units in shape)


@entry_point
def short_gibbs(
    worker: Record, machine: Record, chains: Record, betas: Doubles, seed: int, work: Doubles,
    weights: Record, layers: tuple[Record, Record],
) -> None:  # fmt: skip
    v, h = (corner(layers[0], 3 * worker.rank, 0), corner(layers[1], 3 * worker.rank, 0))
    n_visible, n_hidden, parameters = chains.v.columns, chains.h.columns, machine.parameters
    visible = v, chains.v, chains.visible_sums, parameters.visible_bias, machine.visible_base
    hidden = h, chains.h, chains.hidden_sums, parameters.hidden_bias, machine.hidden_base
    first, last = share(worker, chains.v.rows, 1)
    for row in range(first, last):
        for column in range(0, n_visible, PANEL):
            store_shorts(v, _STATES, column, load(chains.v, row, column) * ONE)
        of_visible, ladder = _STATES, row % betas.shape[1]
        for step in range(1, len(betas)):
            if is_abandoned(worker):
                return
            key, before, beta = (
                draw_key(seed, step - 1),
                betas[step - 1, ladder],
                betas[step, ladder],
            )
            _sum(v, of_visible, weights.up, h, (1, n_hidden, n_visible))
            if before != beta:
                for column in range(0, n_hidden, PANEL):
                    sums = load_shorts(h, _SUMS, column) * weights.step
                    store(chains.hidden_sums, row, column, sums)
                work[row] += annealing_work(machine, chains, row, before, beta)
            rule = weights.step, beta, machine.hidden.steepness
            of_hidden = _sample(hidden, row, rule, draw_key(key, 1), chains.clamp, 0)
            _sum(h, of_hidden if step > 1 else _STATES, weights.down, v, (1, n_visible, n_hidden))
            of_visible = _sample(
                visible, row, rule, draw_key(key, 2), chains.clamp, chains.is_clamped
            )


@inlined
def _sum(source: tuple, terms: int, weights: Record, target: tuple, shape: tuple) -> None:
    """From the states anew, or from the flips. Sums may wrap on the way to one that fits."""
    a, c = (source[0] + terms * source[1], 0), (target[0] + _SUMS * target[1], 0)
    multiply_shorts(a, corner(weights, 0, 0), c, shape, terms == _FLIPS)


@kernel
def _sample(layer: tuple, row: int, rule: tuple, key: int, clamp: Matrix, is_clamped: int) -> int:
    """Return which are fewer: the units that are on, or those that have flipped."""
    (shorts, states, means, bias, base), (step, beta, steepness) = layer, rule
    excess, width = zeros(), states.columns
    for column in range(0, width, PANEL):
        field = tempered(load_shorts(shorts, _SUMS, column) * step, bias, base, column, beta)
        mean, old = sigmoid(field, steepness), load(states, row, column)
        new = where(uniform(key, row * width + column) < mean, 1.0, 0.0)
        if is_clamped:
            new = where(load(clamp, row, column) == 0.0, new, old)
        if width - column < PANEL:
            new = where(unit_numbers(column) < width, new, old)
        store(means, row, column, mean)
        store(states, row, column, new)
        store_shorts(shorts, _STATES, column, new * ONE)
        store_shorts(shorts, _FLIPS, column, (new - old) * ONE)
        excess = excess + (abs(new - old) - new)
    return _FLIPS if lane_sum(excess) < 0 else _STATES
