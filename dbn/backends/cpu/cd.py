"""Contrastive divergence, with the loop over batches inside one kernel.

A thread owns a range of hidden units and their weights, which so stay in its core's cache.
"""

from collections.abc import Callable
from dataclasses import fields

import numpy as np

from dbn.backends.interface import (
    BINARISING_DRAW,
    RESTART_DRAW,
    CDSettings,
    CDState,
    Indices,
    RBMParameters,
)
from dbn.backends.rows import Floats, Rows

from .centring import centre
from .engine.jit import Record, Span, entry_point, kernel
from .engine.matrix import MATRIX, Arena, Matrix, gather, load, read_only, record, rows_of, store
from .engine.products import Block, multiply, transpose
from .engine.random import draw_key, one_uniform, uniform
from .engine.simd import PANEL, fma, where, zeros
from .engine.team import Team, is_abandoned, share, team_size, wait_for_all
from .units import UNITS, activate, add_noise, pack_units, sample

PARAMETERS = np.dtype([("weights", MATRIX), ("visible_bias", MATRIX), ("hidden_bias", MATRIX)])
_SETTINGS = {
    field.name: float if field.type is float else np.intp
    for field in fields(CDSettings)
    if field.type in (float, int, bool)
}
_RBM = np.dtype(
    [("parameters", PARAMETERS), ("velocity", PARAMETERS), ("visible", UNITS), ("hidden", UNITS)]
    + [(name, MATRIX) for name in ("transposed", "v0", "p0", "h", "v1", "p1", "chain")]
    + [(name, MATRIX) for name in ("both_v", "both_p", "reconstruction", "error")]
    + [("measured_every", np.intp)]
    + [(name, MATRIX) for name in ("visible_mean", "hidden_mean", "row_weights")]
    + list(_SETTINGS.items())
)

_FLOPS_PER_BATCH = 4_000_000  # for each thread; less is lost again at the barriers
_MEASURED_ROWS = 1000  # at least, where the reconstruction serves only to report its error
_MANY_STEPS = 20  # beyond which one call can take seconds
_UPDATE_ROWS = 64  # of the weights: their gradient, step and transpose are done in one visit


@entry_point
def _train(
    worker: Record, rbm: Record, source: Floats, order: Indices, seed: int, first_batch: int
) -> None:
    visible = share(worker, rbm.v0.columns, PANEL)
    hidden = share(worker, rbm.p0.columns, PANEL)
    # CD-1 keeps the visible probabilities. A longer chain is a Gibbs chain only if it samples.
    is_gibbs = rbm.persistent != 0 or rbm.cd_steps > 1
    for column in range(visible[0], visible[1], PANEL):
        store(rbm.error, 0, column, zeros())

    for start in range(0, len(order), rbm.batch_size):
        n = min(rbm.batch_size, len(order) - start)
        number = first_batch + start // rbm.batch_size
        batch_seed, is_measured = draw_key(seed, number), number % rbm.measured_every == 0
        mine = share(worker, n, 1)
        gather(source, order[start:], rbm.v0, mine)
        if rbm.binarise:
            _binarise(rbm.v0, mine, draw_key(batch_seed, BINARISING_DRAW))

        up(worker, rbm, (rbm.v0, rbm.p0, rbm.h), n, batch_seed, 0, is_measured or rbm.restart > 0)
        if rbm.persistent != 0 and rbm.restart > 0:
            restart(rbm, n, hidden, draw_key(batch_seed, RESTART_DRAW))
        if is_measured:
            down(worker, rbm, rbm.h, n, draw_key(batch_seed, 2), is_gibbs and not rbm.persistent)
            add_squared_error(rbm, n, visible)
        for step in range(rbm.cd_steps):
            if is_abandoned(worker):
                return
            if rbm.persistent != 0 or step > 0:
                down(worker, rbm, rbm.chain, n, draw_key(batch_seed, 3 * step + 2), True)
            up(worker, rbm, (rbm.v1, rbm.p1, rbm.chain), n, batch_seed, 3 * step + 3, is_gibbs)

        if rbm.centred:
            centre(worker, rbm, n, number, visible, hidden)
        else:
            update_biases(rbm, n, visible, hidden)
        update_weights(worker, rbm, n, hidden)
        wait_for_all(worker)


@kernel
def _binarise(v: Matrix, rows: Span, key: int) -> None:
    for column in range(0, v.columns, PANEL):
        for row in range(rows[0], rows[1]):
            is_on = uniform(key, row * v.columns + column) < load(v, row, column)
            store(v, row, column, where(is_on, 1.0, 0.0))


@kernel
def restart(rbm: Record, n: int, hidden: Span, key: int) -> None:
    for row in range(n):
        if one_uniform(key, row) < rbm.restart:
            for column in range(hidden[0], hidden[1], PANEL):
                store(rbm.chain, row, column, load(rbm.h, row, column))


@kernel
def up(
    worker: Record, rbm: Record, phase: tuple[Matrix, Matrix, Matrix],
    n: int, seed: int, draw: int, is_drawn: bool,
) -> None:  # fmt: skip
    """From the phase's v to its means p = σ(A (v W + c + R)), and perhaps its states h."""
    wait_for_all(worker)
    (v, p, h), bias = phase, rbm.parameters.hidden_bias
    hidden = share(worker, p.columns, PANEL)
    multiply(
        worker, v, False, rbm.parameters.weights, p, Block((0, n), hidden, (0, v.columns)), 0.0
    )
    if rbm.noise > 0:
        add_noise(p, rbm.noise, draw_key(seed, draw), n, hidden)
    if is_drawn:
        sample(rbm.hidden, p, bias, (0, n), hidden, h, draw_key(seed, draw + 1))
    else:
        activate(rbm.hidden, p, bias, (0, n), hidden)


@kernel
def down(worker: Record, rbm: Record, h: Matrix, n: int, key: int, is_drawn: bool) -> None:
    """The means σ(A (h Wᵀ + b)), and perhaps states v1. With a copy of Wᵀ it can skip zeros."""
    wait_for_all(worker)
    means, bias = rbm.reconstruction, rbm.parameters.visible_bias
    visible = share(worker, means.columns, PANEL)
    multiply(worker, h, False, rbm.transposed, means, Block((0, n), visible, (0, h.columns)), 0.0)
    rows = (0, n)
    if rbm.visible.needs_whole_rows:
        wait_for_all(worker)
        rows, visible = share(worker, n, 1), (0, means.columns)
    if is_drawn:
        sample(rbm.visible, means, bias, rows, visible, rbm.v1, key)
    else:
        activate(rbm.visible, means, bias, rows, visible)
    if rbm.visible.needs_whole_rows:
        wait_for_all(worker)


@kernel
def add_squared_error(rbm: Record, n: int, visible: Span) -> None:
    for column in range(visible[0], visible[1], PANEL):
        total = zeros()
        for row in range(n):
            difference = load(rbm.v0, row, column) - load(rbm.reconstruction, row, column)
            total = fma(difference, difference, total)
        store(rbm.error, 0, column, load(rbm.error, 0, column) + total)


@kernel
def update_biases(rbm: Record, n: int, visible: Span, hidden: Span) -> None:
    parameters, velocity = rbm.parameters, rbm.velocity
    step_bias(rbm, parameters.visible_bias, velocity.visible_bias, (rbm.v0, rbm.v1), n, visible)
    step_bias(rbm, parameters.hidden_bias, velocity.hidden_bias, (rbm.p0, rbm.p1), n, hidden)


@kernel
def step_bias(
    rbm: Record, bias: Matrix, velocity: Matrix, phases: tuple[Matrix, Matrix], n: int, units: Span
) -> None:
    for column in range(units[0], units[1], PANEL):
        gradient = zeros()
        for row in range(n):
            gradient = gradient + (load(phases[0], row, column) - load(phases[1], row, column))
        step = fma(load(velocity, 0, column), rbm.momentum, gradient * (rbm.learning_rate / n))
        store(velocity, 0, column, step)
        store(bias, 0, column, load(bias, 0, column) + step)


@kernel
def update_weights(worker: Record, rbm: Record, n: int, hidden: Span) -> None:
    """velocity = momentum · velocity + α/n (v0ᵀ p0 - v1ᵀ p1); W += velocity - α · decay · W"""
    weights, velocity = rbm.parameters.weights, rbm.velocity.weights
    # With p0 and p1 scaled first, the products sum straight into the velocity.
    rate, decay = rbm.learning_rate / n, rbm.learning_rate * rbm.weight_decay
    for column in range(hidden[0], hidden[1], PANEL):
        for row in range(n):
            store(rbm.p0, row, column, load(rbm.p0, row, column) * rate)
        for row in range(n + rbm.centred):
            store(rbm.p1, row, column, load(rbm.p1, row, column) * -rate)
        for row in range(n + rbm.centred, rbm.p1.rows):
            store(rbm.p1, row, column, zeros())

    is_plain = rbm.momentum == 0 and decay == 0  # then the velocity would only be in the way
    sums, keep = (weights, 1.0) if is_plain else (velocity, rbm.momentum)
    for top in range(0, weights.rows, _UPDATE_ROWS):
        rows = (top, min(top + _UPDATE_ROWS, weights.rows))
        if rbm.persistent != 0 or rbm.cd_steps > 1:  # both phases are alike sparse
            both = Block(rows, hidden, (0, rbm.p1.rows + n))
            multiply(worker, rbm.both_v, True, rbm.both_p, sums, both, keep)
        else:
            negative = Block(rows, hidden, (0, n + rbm.centred))
            multiply(worker, rbm.v1, True, rbm.p1, sums, negative, keep)
            multiply(worker, rbm.v0, True, rbm.p0, sums, Block(rows, hidden, (0, n)), 1.0)
        for column in range(hidden[0], hidden[1], PANEL):
            for row in range(rows[0], rows[0] if is_plain else rows[1]):
                w = load(weights, row, column)
                store(weights, row, column, w + fma(w, -decay, load(velocity, row, column)))
            panel = (column, min(column + PANEL, hidden[1]))
            transpose(weights, rows, panel, rbm.transposed, (column, top))


class CDTrainer:
    train_chunk: Callable[..., None] = staticmethod(_train)

    def __init__(
        self, state: CDState, rows: Rows, settings: CDSettings, n_threads: int | None
    ) -> None:
        n_visible, n_hidden = state.parameters.weights.shape
        batch = min(settings.batch_size, len(rows))
        self._rows = rows.for_many_passes()
        self._batch_size, self._learning_rate = settings.batch_size, settings.learning_rate
        self._arena = arena = Arena()
        chain = arena.pack(state.chain)
        both_v, both_p = (arena.zeros(2 * batch + 1, n) for n in (n_visible, n_hidden))
        v1, p1 = (rows_of(both, 0, batch + 1) for both in (both_v, both_p))
        v0, p0 = (rows_of(both, batch + 1, 2 * batch + 1) for both in (both_v, both_p))
        is_gibbs = settings.persistent or settings.cd_steps > 1
        self._rbm = record(
            _RBM,
            parameters=pack_parameters(arena, state.parameters),
            velocity=pack_parameters(arena, state.velocity),
            visible=pack_units(arena, settings.visible, n_visible, settings.steepness),
            hidden=pack_units(arena, settings.hidden, n_hidden, settings.steepness),
            transposed=arena.pack(state.parameters.weights.T),
            both_v=both_v,
            both_p=both_p,
            v0=v0,
            p0=p0,
            h=arena.zeros(batch, n_hidden) if settings.persistent else chain,
            v1=v1,
            reconstruction=arena.zeros(batch, n_visible) if is_gibbs else v1,
            p1=p1,
            measured_every=max(1, len(rows) // _MEASURED_ROWS) if settings.persistent else 1,
            chain=chain,
            error=arena.zeros(1, n_visible),
            visible_mean=arena.zeros(1, n_visible),
            hidden_mean=arena.zeros(1, n_hidden),
            row_weights=arena.zeros(batch, 4),
            **{name: getattr(settings, name) for name in _SETTINGS},
        )
        flops_per_row = 10 * n_visible * n_hidden
        useful = max(1, flops_per_row * batch // _FLOPS_PER_BATCH)
        most = self._most_threads(n_visible, n_hidden)
        size = min(useful, most, team_size(n_threads, flops_per_row * len(rows)))
        self._team = Team(size, arena, in_lockstep=True, is_slow=settings.cd_steps > _MANY_STEPS)

    @staticmethod
    def _most_threads(n_visible: int, n_hidden: int) -> int:
        return -(-n_hidden // PANEL)

    def epoch(self, order: Indices, seed: int, rate_factor: float = 1.0) -> float:
        self._rbm["learning_rate"] = rate_factor * self._learning_rate
        rows, squared_error = self._rows, 0.0
        for chunk in rows.chunks(self._batch_size):
            source, which = rows.for_kernel(order[chunk])
            first_batch = chunk.start // self._batch_size
            self._team.run(self.train_chunk, self._rbm, read_only(source), which, seed, first_batch)
            squared_error += self._arena.unpack(self._rbm["error"]).sum(dtype=float)
        batches = np.arange(len(order)) // self._batch_size
        return squared_error / (np.sum(batches % self._rbm["measured_every"] == 0) * rows.width)

    def state(self) -> CDState:
        return CDState(
            unpack_parameters(self._arena, self._rbm["parameters"]),
            unpack_parameters(self._arena, self._rbm["velocity"]),
            self._arena.unpack(self._rbm["chain"]),
        )


def pack_parameters(arena: Arena, parameters: RBMParameters) -> Record:
    return record(PARAMETERS, **{name: arena.pack(a) for name, a in vars(parameters).items()})


def unpack_parameters(arena: Arena, packed: Record) -> RBMParameters:
    weights, visible_bias, hidden_bias = map(arena.unpack, packed)
    return RBMParameters(weights, visible_bias[0], hidden_bias[0])
