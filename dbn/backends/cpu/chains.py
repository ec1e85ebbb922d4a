"""The primitives: Gibbs chains, their free energy, and a gradient step.

Chains do not depend on each other, so each thread takes its rows through all the steps alone.
"""

import numpy as np

from dbn.backends.interface import Doubles, Machine, Mask, RBMParameters
from dbn.backends.rows import Floats

from .cd import PARAMETERS, pack_parameters, unpack_parameters
from .engine.functions import unit_numbers
from .engine.jit import Record, Span, entry_point, kernel
from .engine.matrix import MATRIX, Arena, Matrix, load, read_only, record, store
from .engine.products import BLOCK_ROWS, Block, multiply, transpose
from .engine.random import draw_key
from .engine.simd import PANEL, fma, lane_sum, where, zeros
from .engine.team import Team, is_abandoned, share, team_size
from .units import UNITS, activate, log_normaliser, pack_units, sample

_MACHINE = np.dtype(
    [("parameters", PARAMETERS), ("visible", UNITS), ("hidden", UNITS)]
    + [(name, MATRIX) for name in ("transposed", "base", "precision", "zero")]
)
_CHAINS = np.dtype(
    [(name, MATRIX) for name in ("v", "h", "visible_sums", "hidden_sums", "drawn", "clamp")]
    + [("is_clamped", np.intp)]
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
            base=arena.pack(machine.base),
            precision=arena.pack(machine.visible.precision),
            zero=arena.zeros(1, max(self.shape)),
        )

    def chains(self, visible: Floats, clamp: Mask | None = None) -> "Chains":
        return Chains(self, visible, clamp)

    def gradient_step(self, data: "Chains", model: "Chains", rate: float) -> None:
        data.team.run(_step, self.machine, data.record, model.record, float(rate))

    def parameters(self) -> RBMParameters:
        return unpack_parameters(self.arena, self.machine["parameters"])


class Chains:
    def __init__(self, sampler: Sampler, visible: Floats, clamp: Mask | None) -> None:
        self._machine, self._arena = sampler.machine, (arena := Arena())
        arena.keep(sampler.arena)
        n_chains, (n_visible, n_hidden) = len(visible), sampler.shape
        states = arena.pack(visible)
        self.record = record(
            _CHAINS,
            v=states,
            h=arena.zeros(n_chains, n_hidden),
            visible_sums=arena.zeros(n_chains, n_visible),
            hidden_sums=arena.zeros(n_chains, n_hidden),
            drawn=states if clamp is None else arena.zeros(n_chains, n_visible),
            clamp=states if clamp is None else arena.pack(clamp.astype(np.float32)),
            is_clamped=clamp is not None,
        )
        flops = 10 * 4 * n_chains * n_visible * n_hidden  # a call takes some ten steps, or more
        self.team = Team(min(n_chains, team_size(sampler.n_threads, flops)), arena)

    def gibbs(self, betas: Doubles, seed: int) -> Doubles:
        work = np.zeros(self.record["v"]["rows"])
        self.team.run(_gibbs, self._machine, self.record, read_only(betas), seed, work)
        return work

    def free_energy(self) -> Doubles:
        result = np.empty(self.record["v"]["rows"])
        self.team.run(_free_energies, self._machine, self.record, result)
        return result

    def visible(self) -> Floats:
        return self._arena.unpack(self.record["v"])

    def hidden(self) -> Floats:
        return self._arena.unpack(self.record["h"])

    def set_visible(self, visible: Floats) -> None:
        self._arena.fill(self.record["v"], visible)


@entry_point
def _gibbs(
    worker: Record, machine: Record, chains: Record, betas: Doubles, seed: int, work: Doubles
) -> None:
    visible, hidden, parameters = (0, chains.v.columns), (0, chains.h.columns), machine.parameters
    first, last = share(worker, chains.v.rows, 1)
    for top in range(first, last, BLOCK_ROWS):
        rows = (top, min(top + BLOCK_ROWS, last))
        for step in range(1, len(betas)):
            if is_abandoned(worker):
                return
            key = draw_key(seed, step - 1)
            _sum_upward(worker, machine, chains, rows, hidden)
            for row in range(rows[0], rows[1]):
                own = row % betas.shape[1]
                before, beta = betas[step - 1, own], betas[step, own]
                if before != beta:
                    work[row] += _free_energy(machine, chains, row, before)
                    work[row] -= _free_energy(machine, chains, row, beta)
                _temper(chains.hidden_sums, parameters.hidden_bias, machine.zero, row, beta)
            sums = chains.hidden_sums
            sample(machine.hidden, sums, machine.zero, rows, hidden, chains.h, draw_key(key, 1))

            sums = chains.visible_sums
            block = Block(rows, visible, hidden)
            multiply(worker, chains.h, False, machine.transposed, sums, block, 0.0)
            for row in range(rows[0], rows[1]):
                beta = betas[step, row % betas.shape[1]]
                _temper(sums, parameters.visible_bias, machine.base, row, beta)
            sample(
                machine.visible, sums, machine.zero, rows, visible, chains.drawn, draw_key(key, 2)
            )
            if chains.is_clamped:
                _keep_clamped(chains, rows)


@kernel
def _sum_upward(worker: Record, machine: Record, chains: Record, rows: Span, hidden: Span) -> None:
    block = Block(rows, hidden, (0, chains.v.columns))
    multiply(worker, chains.v, False, machine.parameters.weights, chains.hidden_sums, block, 0.0)


@kernel
def _temper(sums: Matrix, bias: Matrix, base: Matrix, row: int, beta: float) -> None:
    for column in range(0, sums.columns, PANEL):
        field = load(sums, row, column) + load(bias, 0, column)
        store(sums, row, column, fma(field, beta, load(base, 0, column) * (1 - beta)))


@kernel
def _keep_clamped(chains: Record, rows: Span) -> None:
    for column in range(0, chains.v.columns, PANEL):
        for row in range(rows[0], rows[1]):
            old, new = load(chains.v, row, column), load(chains.drawn, row, column)
            store(chains.v, row, column, where(load(chains.clamp, row, column) > 0.0, old, new))


@kernel
def _free_energy(machine: Record, chains: Record, row: int, beta: float) -> float:
    """Once `hidden_sums` has v W."""
    parameters, steepness, total = machine.parameters, machine.hidden.steepness, zeros()
    for column in range(0, chains.v.columns, PANEL):
        v = where(unit_numbers(column) < chains.v.columns, load(chains.v, row, column), 0.0)
        bias = load(machine.base, 0, column) * (1 - beta)
        bias = fma(load(parameters.visible_bias, 0, column), beta, bias)
        total = fma(v, load(machine.precision, 0, column) * v * 0.5 - bias, total)
    hidden = log_normaliser(chains.hidden_sums, parameters.hidden_bias, row, steepness * beta)
    return steepness * lane_sum(total) - hidden


@entry_point
def _free_energies(worker: Record, machine: Record, chains: Record, result: Doubles) -> None:
    rows = share(worker, chains.v.rows, 1)
    _sum_upward(worker, machine, chains, rows, (0, chains.h.columns))
    for row in range(rows[0], rows[1]):
        result[row] = _free_energy(machine, chains, row, 1.0)


@entry_point
def _step(worker: Record, machine: Record, data: Record, model: Record, rate: float) -> None:
    """A thread's hidden units depend on its own weights alone, so none waits for another."""
    parameters, n_visible = machine.parameters, data.v.columns
    visible, hidden = share(worker, n_visible, PANEL), share(worker, data.h.columns, PANEL)
    for chains in (data, model):
        rows = (0, chains.v.rows)
        _sum_upward(worker, machine, chains, rows, hidden)
        activate(machine.hidden, chains.hidden_sums, parameters.hidden_bias, rows, hidden)
    for chains, weight in ((data, rate / data.v.rows), (model, -rate / model.v.rows)):
        means = chains.hidden_sums
        _add_rows(chains.v, weight, parameters.visible_bias, visible)
        _add_rows(means, weight, parameters.hidden_bias, hidden)
        for column in range(hidden[0], hidden[1], PANEL):
            for row in range(means.rows):
                store(means, row, column, load(means, row, column) * weight)
        block = Block((0, n_visible), hidden, (0, means.rows))
        multiply(worker, chains.v, True, means, parameters.weights, block, 1.0)
    transpose(parameters.weights, (0, n_visible), hidden, machine.transposed, (hidden[0], 0))


@kernel
def _add_rows(rows: Matrix, weight: float, bias: Matrix, columns: Span) -> None:
    for column in range(columns[0], columns[1], PANEL):
        total = zeros()
        for row in range(rows.rows):
            total = total + load(rows, row, column)
        store(bias, 0, column, fma(total, weight, load(bias, 0, column)))
