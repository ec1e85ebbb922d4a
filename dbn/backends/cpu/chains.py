"""The primitives: Gibbs chains, their free energy and their moments.

Chains do not depend on each other, so each thread takes its rows through all the steps alone.
"""

import math
from functools import cached_property

import numpy as np

from dbn.backends.interface import Doubles, Factors, Machine, Mask, RBMParameters
from dbn.backends.rows import Floats

from .cd import PARAMETERS, pack_parameters
from .energy import annealing_work, free_energy
from .engine.jit import Record, Span, entry_point, kernel
from .engine.matrix import (
    MATRIX,
    Arena,
    Matrix,
    column_sum,
    copy_in,
    copy_out,
    load,
    read_only,
    record,
    store,
    store_where,
)
from .engine.products import BLOCK_ROWS, Block, multiply, transpose
from .engine.random import draw_key
from .engine.simd import PANEL
from .engine.team import Team, is_abandoned, share, team_size
from .learning import FusedLearner
from .short_gibbs import new_layers, pack_steps, short_gibbs
from .units import UNITS, activate, pack_units, sample, tempered

_MACHINE = np.dtype(
    [("parameters", PARAMETERS), ("visible", UNITS), ("hidden", UNITS)]
    + [(name, MATRIX) for name in ("transposed", "visible_base", "hidden_base")]
    + [(name, MATRIX) for name in ("precision", "zero")]
)
_OF_VISIBLE, _OF_HIDDEN = ("v", "visible_sums", "drawn", "clamp"), ("h", "hidden_sums")
_CHAINS = np.dtype(
    [(name, MATRIX) for name in (*_OF_VISIBLE, *_OF_HIDDEN)] + [("is_clamped", np.intp)]
)


class Sampler:
    def __init__(self, machine: Machine, n_threads: int | None) -> None:
        self.n_threads, self.arena = n_threads, (arena := Arena())
        self.shape = n_visible, n_hidden = machine.parameters.weights.shape
        self.machine = record(
            _MACHINE,
            parameters=pack_parameters(arena, machine.parameters),
            visible=pack_units(arena, machine.visible, n_visible, machine.steepness),
            hidden=pack_units(arena, machine.hidden, n_hidden, machine.steepness),
            transposed=arena.pack(machine.parameters.weights.T),
            visible_base=arena.pack(machine.base[0]),
            hidden_base=arena.pack(machine.base[1]),
            precision=arena.pack(machine.visible.precision),
            zero=arena.zeros(1, max(self.shape)),
        )
        self._is_binary = machine.is_binary
        self._find_steps(machine.parameters.weights)

    def chains(self, visible: Floats, clamp: Mask | None = None) -> "Chains":
        return Chains(self, visible, clamp)

    def set_parameters(self, parameters: RBMParameters) -> None:
        for name, array in vars(parameters).items():
            _put(self.machine["parameters"][name], array)
        _transpose_weights(self.machine)
        self._find_steps(parameters.weights)

    def learner(self, factors: Factors) -> FusedLearner:
        self.steps = None
        return FusedLearner(self.machine, self.arena, factors, self.n_threads)

    def _find_steps(self, weights: Floats) -> None:
        self.steps_arena = Arena()
        self.steps = pack_steps(self.steps_arena, weights) if self._is_binary else None


class Chains:
    def __init__(self, sampler: Sampler, visible: Floats, clamp: Mask | None) -> None:
        self._machine, self._shape, self._arena = sampler.machine, sampler.shape, (arena := Arena())
        arena.keep(sampler)
        self._sampler = sampler
        n_chains, (n_visible, n_hidden) = len(visible), sampler.shape
        self.record = record(
            _CHAINS,
            **{name: arena.zeros(n_chains, n_visible) for name in _OF_VISIBLE},
            **{name: arena.zeros(n_chains, n_hidden) for name in _OF_HIDDEN},
        )
        self.set_visible(visible, clamp)
        self._n_threads, self._teams = sampler.n_threads, dict[int, Team]()

    def _team(self, n_steps: int) -> Team:
        """A call of a step or two on a small model is over before another thread has woken."""
        n_chains, (n_visible, n_hidden) = int(self.record["v"]["rows"]), self._shape
        flops = 4 * n_steps * n_chains * n_visible * n_hidden
        if (size := min(n_chains, team_size(self._n_threads, flops))) not in self._teams:
            self._teams[size] = Team(size, self._arena)
        return self._teams[size]

    def gibbs(self, betas: Doubles, seed: int) -> Doubles:
        work = np.zeros(self.record["v"]["rows"])
        team, steps = self._team(len(betas) - 1), self._sampler.steps
        arguments = self._machine, self.record, read_only(betas), seed, work
        if steps is not None and ((v := self.visible()) == (v > 0)).all():
            team.run(short_gibbs, *arguments, steps, self._layers)
        else:
            team.run(_gibbs, *arguments)
        return work

    def free_energy(self) -> Doubles:
        result = np.empty(self.record["v"]["rows"])
        self._team(1).run(_free_energies, self._machine, self.record, result)
        return result

    def visible(self) -> Floats:
        return _got(self.record["v"])

    def means(self) -> Floats:
        return _got(self.record["visible_sums"])

    def hidden(self) -> Floats:
        return _got(self.record["h"])

    def set_visible(self, visible: Floats, clamp: Mask | None = None) -> None:
        _put(self.record["v"], visible)
        self.record["is_clamped"] = clamp is not None
        if clamp is not None:
            _put(self.record["clamp"], clamp)

    def moments(self) -> RBMParameters:
        self._team(1).run(_average, self._machine, self.record, self._moments)
        weights, visible_bias, hidden_bias = map(_got, self._moments)
        return RBMParameters(weights, visible_bias[0], hidden_bias[0])

    @cached_property
    def _layers(self) -> tuple[Record, ...]:
        return new_layers(self._arena, self._shape, team_size(self._n_threads, math.inf))

    @cached_property
    def _moments(self) -> Record:
        zero = (np.zeros(shape, np.float32) for shape in (self._shape, *self._shape))
        return pack_parameters(self._arena, RBMParameters(*zero))


def _put(matrix: Matrix, array: Floats | Mask) -> None:
    """Sooner than `Arena.fill`, which counts where Python takes every step of training."""
    _copy(read_only(np.ascontiguousarray(array, np.float32).reshape(-1, array.shape[-1])), matrix)


def _got(matrix: Matrix) -> Floats:
    _copy_back(matrix, array := np.empty((matrix["rows"], matrix["columns"]), np.float32))
    return array


@entry_point
def _copy(source: Floats, matrix: Matrix) -> None:
    for row in range(len(source)):
        copy_in(source, row, matrix, row)


@entry_point
def _copy_back(matrix: Matrix, target: Floats) -> None:
    for row in range(len(target)):
        copy_out(matrix, row, target, row)


@entry_point
def _gibbs(
    worker: Record, machine: Record, chains: Record, betas: Doubles, seed: int, work: Doubles
) -> None:
    visible, hidden, parameters = (0, chains.v.columns), (0, chains.h.columns), machine.parameters
    (first, last), n_ladders = share(worker, chains.v.rows, 1), betas.shape[1]
    for top in range(first, last, BLOCK_ROWS):
        rows = (top, min(top + BLOCK_ROWS, last))
        for step in range(1, len(betas)):
            if is_abandoned(worker):
                return
            key = draw_key(seed, step - 1)
            _sum_upward(worker, machine, chains, rows, hidden)
            for row in range(rows[0], rows[1]):
                before, beta = betas[step - 1, row % n_ladders], betas[step, row % n_ladders]
                if before != beta:
                    work[row] += annealing_work(machine, chains, row, before, beta)
            sums, biases = chains.hidden_sums, (parameters.hidden_bias, machine.hidden_base)
            bias = _temper(machine, sums, biases, rows, betas, step)
            sample(machine.hidden, sums, bias, rows, hidden, chains.h, draw_key(key, 1))

            sums, biases = chains.visible_sums, (parameters.visible_bias, machine.visible_base)
            block = Block(rows, visible, hidden)
            multiply(worker, chains.h, False, machine.transposed, sums, block, 0.0)
            bias = _temper(machine, sums, biases, rows, betas, step)
            drawn = chains.drawn if chains.is_clamped else chains.v
            sample(machine.visible, sums, bias, rows, visible, drawn, draw_key(key, 2))
            if chains.is_clamped:
                _keep_clamped(chains, rows)


@kernel
def _sum_upward(worker: Record, machine: Record, chains: Record, rows: Span, hidden: Span) -> None:
    block = Block(rows, hidden, (0, chains.v.columns))
    multiply(worker, chains.v, False, machine.parameters.weights, chains.hidden_sums, block, 0.0)


@kernel
def _temper(
    machine: Record,
    sums: Matrix,
    biases: tuple[Matrix, Matrix],
    rows: Span,
    betas: Doubles,
    step: int,
) -> Matrix:
    """`biases` is those at β = 1 and at β = 0. Return what is still to be added to the sums."""
    if betas.shape[1] == 1 and betas[step, 0] == 1:
        return biases[0]
    for row in range(rows[0], rows[1]):
        beta = betas[step, row % betas.shape[1]]
        for column in range(0, sums.columns, PANEL):
            field = tempered(load(sums, row, column), biases[0], biases[1], column, beta)
            store(sums, row, column, field)
    return machine.zero


@kernel
def _keep_clamped(chains: Record, rows: Span) -> None:
    for column in range(0, chains.v.columns, PANEL):
        for row in range(rows[0], rows[1]):
            is_free = load(chains.clamp, row, column) == 0.0
            store_where(chains.v, row, column, is_free, load(chains.drawn, row, column))


@entry_point
def _free_energies(worker: Record, machine: Record, chains: Record, result: Doubles) -> None:
    rows = share(worker, chains.v.rows, 1)
    _sum_upward(worker, machine, chains, rows, (0, chains.h.columns))
    for row in range(rows[0], rows[1]):
        result[row] = free_energy(machine, chains, row)


@entry_point
def _average(worker: Record, machine: Record, chains: Record, moments: Record) -> None:
    """A thread's hidden units depend on its own weights alone, so none waits for another."""
    v, means, rows = chains.v, chains.hidden_sums, (0, chains.v.rows)
    visible, hidden = share(worker, v.columns, PANEL), share(worker, means.columns, PANEL)
    _sum_upward(worker, machine, chains, rows, hidden)
    activate(machine.hidden, means, machine.parameters.hidden_bias, rows, hidden)
    _average_rows(v, moments.visible_bias, visible)
    _average_rows(means, moments.hidden_bias, hidden)
    for column in range(hidden[0], hidden[1], PANEL):
        for row in range(v.rows):
            store(means, row, column, load(means, row, column) * (1 / v.rows))
    multiply(worker, v, True, means, moments.weights, Block((0, v.columns), hidden, rows), 0.0)


@kernel
def _average_rows(rows: Matrix, mean: Matrix, columns: Span) -> None:
    for column in range(columns[0], columns[1], PANEL):
        store(mean, 0, column, column_sum(rows, rows.rows, column) * (1 / rows.rows))


@entry_point
def _transpose_weights(machine: Record) -> None:
    weights = machine.parameters.weights
    transpose(weights, (0, weights.rows), (0, weights.columns), machine.transposed, (0, 0))
