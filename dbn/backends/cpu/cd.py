"""Contrastive divergence, with the loop over batches inside one kernel.

A thread owns a range of hidden units and their weights, which so stay in its core's cache.
"""

from collections.abc import Callable

import numpy as np

from ..interface import CDSettings, CDState, Indices, RBMParameters
from ..rows import Floats, Rows
from .centring import centre
from .jit import Record, Span, entry_point, kernel
from .matrix import MATRIX, Arena, Matrix, copy_in, load, read_only, record, store
from .products import Block, multiply, transpose
from .random import draw_key
from .simd import PANEL, fma, zeros
from .team import Team, is_abandoned, share, team_size, wait_for_all
from .units import activate, add_bias, add_noise, sample

_PARAMETERS = np.dtype([("weights", MATRIX), ("visible_bias", MATRIX), ("hidden_bias", MATRIX)])
_RBM = np.dtype(
    [("parameters", _PARAMETERS), ("velocity", _PARAMETERS)]
    + [(name, MATRIX) for name in ("transposed", "v0", "p0", "h", "v1", "p1", "chain", "error")]
    + [(name, MATRIX) for name in ("visible_mean", "hidden_mean", "row_weights")]
    + [
        (name, float)
        for name in (
            "learning_rate",
            "momentum",
            "weight_decay",
            "noise",
            "steepness",
            "corruption",
        )
    ]
    + [(name, np.intp) for name in ("batch_size", "cd_steps", "persistent", "gaussian", "centred")]
)

_FLOPS_PER_BATCH = 4_000_000  # for each thread; less is lost again at the barriers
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
        batch_seed = draw_key(seed, first_batch + start // rbm.batch_size)
        mine = share(worker, n, 1)
        for row in range(mine[0], mine[1]):
            copy_in(source, order[start + row], rbm.v0, row)

        up(worker, rbm, rbm.v0, rbm.p0, n, draw_key(batch_seed, 0))
        sample(rbm.p0, rbm.h, draw_key(batch_seed, 1), n, hidden)
        down(worker, rbm, rbm.h, n)
        add_squared_error(rbm, n, visible)
        for step in range(rbm.cd_steps):
            if is_abandoned(worker):
                return
            if rbm.persistent != 0 or step > 0:
                down(worker, rbm, rbm.chain, n)
            if is_gibbs:
                _sample_visible(rbm, draw_key(batch_seed, 3 * step + 2), n, visible)
            up(worker, rbm, rbm.v1, rbm.p1, n, draw_key(batch_seed, 3 * step + 3))
            if is_gibbs:
                sample(rbm.p1, rbm.chain, draw_key(batch_seed, 3 * step + 4), n, hidden)

        if rbm.centred:
            centre(worker, rbm, n, first_batch + start // rbm.batch_size, visible, hidden)
        else:
            _update_biases(rbm, n, visible, hidden)
        update_weights(worker, rbm, n, hidden)
        wait_for_all(worker)


@kernel
def up(worker: Record, rbm: Record, v: Matrix, p: Matrix, n: int, noise_key: int) -> None:
    """p = σ(A (v W + c + R))"""
    wait_for_all(worker)
    hidden = share(worker, p.columns, PANEL)
    block = Block((0, n), hidden, (0, v.columns))
    multiply(worker, v, False, rbm.parameters.weights, p, block, 0.0)
    if rbm.noise > 0:
        add_noise(p, rbm.noise, noise_key, n, hidden)
    activate(p, rbm.parameters.hidden_bias, rbm.steepness, (0, n), hidden)


@kernel
def down(worker: Record, rbm: Record, h: Matrix, n: int) -> None:
    """v1 = σ(A (h Wᵀ + b)). A transposed copy of W lets it skip the units that are off."""
    wait_for_all(worker)
    visible = share(worker, rbm.v1.columns, PANEL)
    multiply(worker, h, False, rbm.transposed, rbm.v1, Block((0, n), visible, (0, h.columns)), 0.0)
    if rbm.gaussian:
        add_bias(rbm.v1, rbm.parameters.visible_bias, (0, n), visible)
    else:
        activate(rbm.v1, rbm.parameters.visible_bias, rbm.steepness, (0, n), visible)


@kernel
def _sample_visible(rbm: Record, key: int, n: int, visible: Span) -> None:
    if rbm.gaussian:
        add_noise(rbm.v1, rbm.steepness**-0.5, key, n, visible)
    else:
        sample(rbm.v1, rbm.v1, key, n, visible)


@kernel
def add_squared_error(rbm: Record, n: int, visible: Span) -> None:
    for column in range(visible[0], visible[1], PANEL):
        total = zeros()
        for row in range(n):
            difference = load(rbm.v0, row, column) - load(rbm.v1, row, column)
            total = fma(difference, difference, total)
        store(rbm.error, 0, column, load(rbm.error, 0, column) + total)


@kernel
def _update_biases(rbm: Record, n: int, visible: Span, hidden: Span) -> None:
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

    for top in range(0, weights.rows, _UPDATE_ROWS):
        rows = (top, min(top + _UPDATE_ROWS, weights.rows))
        negative, positive = Block(rows, hidden, (0, n + rbm.centred)), Block(rows, hidden, (0, n))
        multiply(worker, rbm.v1, True, rbm.p1, velocity, negative, rbm.momentum)
        multiply(worker, rbm.v0, True, rbm.p0, velocity, positive, 1.0)
        for column in range(hidden[0], hidden[1], PANEL):
            for row in range(rows[0], rows[1]):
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
        self._rbm = record(
            _RBM,
            parameters=self._pack(state.parameters),
            velocity=self._pack(state.velocity),
            transposed=arena.pack(state.parameters.weights.T),
            v0=arena.zeros(batch, n_visible),
            p0=arena.zeros(batch, n_hidden),
            h=arena.zeros(batch, n_hidden) if settings.persistent else chain,
            v1=arena.zeros(batch + 1, n_visible),
            p1=arena.zeros(batch + 1, n_hidden),
            chain=chain,
            error=arena.zeros(1, n_visible),
            visible_mean=arena.zeros(1, n_visible),
            hidden_mean=arena.zeros(1, n_hidden),
            row_weights=arena.zeros(batch, 4),
            **vars(settings),
        )
        flops_per_row = 10 * n_visible * n_hidden
        useful = min(-(-n_hidden // PANEL), max(1, flops_per_row * batch // _FLOPS_PER_BATCH))
        size = min(useful, team_size(n_threads, flops_per_row * len(rows)))
        self._team = Team(size, arena, in_lockstep=True, is_slow=settings.cd_steps > _MANY_STEPS)

    def epoch(self, order: Indices, seed: int, pace: float = 1.0) -> float:
        self._rbm["learning_rate"] = pace * self._learning_rate
        rows, squared_error = self._rows, 0.0
        for chunk in rows.chunks(self._batch_size):
            which = order[chunk]
            source = rows.source
            if not rows.is_ready:
                source, which = rows.take(which), np.arange(len(which), dtype=np.int32)
            first_batch = chunk.start // self._batch_size
            self._team.run(self.train_chunk, self._rbm, read_only(source), which, seed, first_batch)
            squared_error += self._arena.unpack(self._rbm["error"]).sum(dtype=float)
        return squared_error / (len(order) * rows.width)

    def state(self) -> CDState:
        return CDState(
            self._unpack(self._rbm["parameters"]),
            self._unpack(self._rbm["velocity"]),
            self._arena.unpack(self._rbm["chain"]),
        )

    def _pack(self, parameters: RBMParameters) -> Record:
        packed = {name: self._arena.pack(array) for name, array in vars(parameters).items()}
        return record(_PARAMETERS, **packed)

    def _unpack(self, packed: Record) -> RBMParameters:
        weights, visible_bias, hidden_bias = map(self._arena.unpack, packed)
        return RBMParameters(weights, visible_bias[0], hidden_bias[0])
