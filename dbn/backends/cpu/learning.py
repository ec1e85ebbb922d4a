"""Adam on the centred gradient of `Factors`, as one kernel. A thread owns some hidden units."""

from typing import Any

import numpy as np
from scipy.special import expit

from dbn.backends.interface import (
    ADAM_DECAYS,
    LEARNER_EPSILON,
    LEARNER_RENEWAL,
    Factors,
    RBMParameters,
)

from .cd import unpack_parameters
from .engine.functions import NEGLIGIBLE
from .engine.jit import Record, Span, entry_point, inlined, kernel
from .engine.listing import LISTS, pack_lists
from .engine.matrix import MATRIX, Arena, Matrix, cell, column_sum, load, record, store
from .engine.products import Block, multiply, multiply_listed, transpose
from .engine.simd import PANEL, Vector, at_least, fma, sqrt, where
from .engine.team import Team, share, team_size, wait_for_all
from .units import activate

_VALUE = np.dtype([(name, MATRIX) for name in ("value", "gradient", "mean", "square")])
_LEARNER = np.dtype(
    [("mix", _VALUE), ("visible_bias", _VALUE), ("hidden_bias", _VALUE)]
    + [("basis", LISTS), ("transposed", LISTS), ("decay", float), ("pull", float)]
    + [(name, MATRIX) for name in ("gradient", "mu", "centres", "downwards", "first_bias")]
)
_LAMBDA, _SHIFT = 0, 1  # the rows of `centres`, and of their product with Wᵀ
_FLOPS_PER_WEIGHT = 200  # in a step on 100 sparse rows


class FusedLearner:
    def __init__(
        self, machine: Record, owner: Arena, factors: Factors, n_threads: int | None
    ) -> None:
        self._machine, self._owner, arena = machine, owner, Arena()
        transposed = factors.basis.T.tocsr()
        n_visible, n_hidden = len(factors.visible_means), len(factors.start.hidden_bias)
        mix, visible_bias, hidden_bias = (
            (arena.pack(a), *(arena.pack(np.zeros_like(a)) for _ in range(3)))
            for a in vars(factors.start).values()
        )
        self._learner = record(
            _LEARNER,
            mix=mix,
            visible_bias=visible_bias,
            hidden_bias=hidden_bias,
            basis=pack_lists(arena, factors.basis),
            transposed=pack_lists(arena, transposed),
            decay=factors.decay,
            pull=factors.pull,
            gradient=arena.zeros(n_visible, n_hidden),
            mu=arena.pack(transposed @ factors.visible_means),
            centres=arena.pack(np.outer([1, 0], expit(factors.start.hidden_bias))),
            downwards=arena.zeros(2, n_visible),
            first_bias=arena.pack(factors.start.visible_bias),
        )
        size = team_size(n_threads, _FLOPS_PER_WEIGHT * n_visible * n_hidden)
        self._team = Team(size, arena, in_lockstep=True)
        self._team.run(_start, self._machine, self._learner)

    def step(self, data: Any, model: Any, rate: float) -> None:
        self._team.run(_step, self._machine, self._learner, data.record, model.record, rate)

    def parameters(self) -> RBMParameters:
        return unpack_parameters(self._owner, self._machine["parameters"])


@entry_point
def _start(worker: Record, machine: Record, learner: Record) -> None:
    _set_parameters(worker, machine, learner)


@entry_point
def _step(
    worker: Record, machine: Record, learner: Record, data: Record, model: Record, rate: float
) -> None:
    mix, visible_bias, hidden_bias = learner.mix, learner.visible_bias, learner.hidden_bias
    hidden = share(worker, mix.value.columns, PANEL)
    _add_phase(worker, machine, learner, data, True, hidden)
    _add_phase(worker, machine, learner, model, False, hidden)
    multiply_listed(learner.transposed, learner.gradient, mix.gradient, hidden)
    for column in range(hidden[0], hidden[1], PANEL):
        of_hidden = load(hidden_bias.gradient, 0, column)
        for row in range(mix.value.rows):
            gradient = fma(of_hidden, -cell(learner.mu, 0, row)[0], load(mix.gradient, row, column))
            gradient = fma(load(mix.value, row, column), -learner.decay, gradient)
            _adam(mix, row, column, gradient, rate)
        _adam(hidden_bias, 0, column, of_hidden, rate)
        centre = load(learner.centres, _LAMBDA, column) + load(learner.centres, _SHIFT, column)
        store(learner.centres, _LAMBDA, column, centre)

    visible = share(worker, data.v.columns, PANEL)
    for column in range(visible[0], visible[1], PANEL):
        moved = load(visible_bias.value, 0, column) - load(learner.first_bias, 0, column)
        gradient = _mean(data.v, column) - _mean(model.v, column)
        _adam(visible_bias, 0, column, fma(moved, -learner.pull, gradient), rate)
    _set_parameters(worker, machine, learner)


@kernel
def _add_phase(
    worker: Record, machine: Record, learner: Record, chains: Record, is_data: bool, hidden: Span
) -> None:
    """The gradients are the means of vᵀ (h - λ) and of h: the data's, less the model's."""
    v, h, rows, parameters = chains.v, chains.hidden_sums, (0, chains.v.rows), machine.parameters
    multiply(worker, v, False, parameters.weights, h, Block(rows, hidden, (0, v.columns)), 0.0)
    activate(machine.hidden, h, parameters.hidden_bias, rows, hidden)
    of_hidden, factor = learner.hidden_bias.gradient, (1 if is_data else -1) / v.rows
    for column in range(hidden[0], hidden[1], PANEL):
        mean, centre = _mean(h, column), load(learner.centres, _LAMBDA, column)
        if is_data:
            store(of_hidden, 0, column, mean)
            store(learner.centres, _SHIFT, column, (mean - centre) * LEARNER_RENEWAL)
        else:
            store(of_hidden, 0, column, load(of_hidden, 0, column) - mean)
        for row in range(v.rows):
            store(h, row, column, (load(h, row, column) - centre) * factor)
    block = Block((0, v.columns), hidden, rows)
    multiply(worker, v, True, h, learner.gradient, block, 0.0 if is_data else 1.0)


@kernel
def _set_parameters(worker: Record, machine: Record, learner: Record) -> None:
    """Those of the same machine without its centres. The centre's shift changes no distribution."""
    parameters, mix, bias = machine.parameters, learner.mix.value, learner.visible_bias.value
    weights, hidden = parameters.weights, share(worker, mix.columns, PANEL)
    multiply_listed(learner.basis, mix, weights, hidden)
    transpose(weights, (0, weights.rows), hidden, machine.transposed, (hidden[0], 0))
    for column in range(hidden[0], hidden[1], PANEL):
        total = load(learner.hidden_bias.value, 0, column)
        for row in range(mix.rows):
            total = fma(load(mix, row, column), -cell(learner.mu, 0, row)[0], total)
        store(parameters.hidden_bias, 0, column, total)
    wait_for_all(worker)

    visible, downwards = share(worker, weights.rows, PANEL), learner.downwards
    block = Block((0, 2), visible, (0, mix.columns))
    multiply(worker, learner.centres, False, machine.transposed, downwards, block, 0.0)
    for column in range(visible[0], visible[1], PANEL):
        centred = load(bias, 0, column) + load(downwards, _SHIFT, column)
        store(bias, 0, column, centred)
        store(parameters.visible_bias, 0, column, centred - load(downwards, _LAMBDA, column))


@inlined
def _mean(matrix: Matrix, column: int) -> Vector:
    return column_sum(matrix, matrix.rows, column) * (1 / matrix.rows)


@inlined
def _adam(part: Record, row: int, column: int, gradient: Vector, rate: float) -> None:
    mean = fma(load(part.mean, row, column), ADAM_DECAYS[0], gradient)
    mean, size = where(abs(mean) < NEGLIGIBLE, 0.0, mean), at_least(abs(gradient), NEGLIGIBLE)
    square = fma(load(part.square, row, column), ADAM_DECAYS[1], size * size)
    store(part.mean, row, column, mean)
    store(part.square, row, column, square)
    step = mean / (sqrt(square) + LEARNER_EPSILON)
    store(part.value, row, column, fma(step, rate, load(part.value, row, column)))
