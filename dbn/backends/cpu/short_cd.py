"""Persistent CD on binary units, with its products in 16-bit integers.

The weights stay floats, and a step visits them once, a band of visible units at a time: the band
takes the last batch's update, is rounded, and while it is in cache serves the way down and both
ways up. A thread owns a range of visible units, so no weight ever passes between cores.
"""

from functools import partial

import numpy as np

from dbn.backends.interface import BINARISING_DRAW, RESTART_DRAW, CDSettings, CDState, Indices
from dbn.backends.rounding import FEWEST_WEIGHTS, LARGEST_SHORT
from dbn.backends.rows import Floats, Rows
from dbn.units import BERNOULLI, UnitLayer

from .cd import CDTrainer, add_squared_error, restart, update_biases
from .centring import centre
from .engine.functions import NEGLIGIBLE, sigmoid, unit_numbers
from .engine.jit import Record, Span, entry_point, kernel
from .engine.matrix import MATRIX, ROW_BYTES, Matrix, address, load, record, store
from .engine.random import draw_key, uniform
from .engine.shorts import (
    ONE,
    SHORTS,
    Corner,
    corner,
    load_shorts,
    multiply_shorts,
    new_shorts,
    store_shorts,
    transpose_shorts,
)
from .engine.simd import (
    PANEL,
    at_least,
    fma,
    lane_max,
    lane_sum,
    prefetch,
    read,
    read_first,
    stack_vectors,
    where,
    write,
    zeros,
)
from .engine.team import is_abandoned, share, wait_for_all

_SHARED = np.dtype(
    [(name, SHORTS) for name in ("both_v", "both_p", "h", "chain")]
    + [("gradient_step", MATRIX), ("scale", float)]
)
_OWN = np.dtype(  # of one thread
    [(name, SHORTS) for name in ("band", "transposed", "v_transposed", "gradient", "down", "up")]
    + [("column_sums", MATRIX), ("row_sum", MATRIX)]  # of the rounded weights' magnitudes
)

_MOST_TERMS = 4096  # in a sum; with more, they would each keep under three bits
_BAND, _ROWS = 128, 8  # of the weights: rounded at once, and updated at once
_SLACK = 0.4 / ONE  # beyond 0 and 1, as from scaling, which rounding removes
_FINEST_SCALE, _HEADROOM = 2.0**14, 0.9
_UPDATE, _DATA, _CHAIN, _ERROR = 1, 2, 4, 8  # what a sweep does


def suits_shorts(rows: Rows, n_hidden: int, settings: CDSettings) -> bool:
    units = {settings.hidden, *(s.units for s in UnitLayer.of(settings.visible, rows.width).spans)}
    if not settings.persistent or settings.noise or units != {BERNOULLI}:
        return False
    n_terms = max(rows.width, n_hidden, 2 * settings.batch_size)
    if rows.width * n_hidden < FEWEST_WEIGHTS or n_terms > _MOST_TERMS:
        return False
    chunks = map(rows.take, rows.chunks())
    return settings.binarise or all(-_SLACK < v.min() <= v.max() < 1 + _SLACK for v in chunks)


@entry_point
def _train(
    shared: Record, owned: np.ndarray,
    worker: Record, rbm: Record, source: Floats, order: Indices, seed: int, first_batch: int,
) -> None:  # fmt: skip
    visible = share(worker, rbm.v0.columns, PANEL)
    hidden = share(worker, rbm.p0.columns, PANEL)
    state, scale, pending = (worker, rbm, shared, owned), shared.scale, 0
    for column in range(visible[0], visible[1], PANEL):
        store(rbm.error, 0, column, zeros())
    _to_shorts(rbm.chain, (0, rbm.v0.rows), hidden, corner(shared.chain, 0, 0))
    wait_for_all(worker)

    for start in range(0, len(order), rbm.batch_size):
        n = min(rbm.batch_size, len(order) - start)
        number = first_batch + start // rbm.batch_size
        batch_seed, is_measured = draw_key(seed, number), number % rbm.measured_every == 0
        _gather(
            rbm, source, order[start : start + n], visible, draw_key(batch_seed, BINARISING_DRAW)
        )
        # A chain that may restart has to wait for the data's hidden states.
        first = -1 if rbm.restart > 0 else 0
        for step in range(first, rbm.cd_steps):
            if is_abandoned(worker):
                return
            jobs = (pending | _DATA if step == first else 0) | (_CHAIN if step >= 0 else 0)
            scale, filled = _sweep_until_it_fits(
                state, jobs, n, scale, draw_key(batch_seed, 3 * step + 2)
            )
            if jobs & _DATA:
                _up(state, n, scale, draw_key(batch_seed, 1), False, is_measured or step < 0)
            if jobs & _CHAIN:
                _up(state, n, scale, draw_key(batch_seed, 3 * step + 4), True, True)
            else:
                restart(rbm, n, hidden, draw_key(batch_seed, RESTART_DRAW))
                _to_shorts(rbm.chain, (0, n), hidden, corner(shared.chain, 0, 0))
            if step < rbm.cd_steps - 1 or is_measured:
                wait_for_all(worker)

        if is_measured:
            _sweep(state, _ERROR, n, scale, 0)
            add_squared_error(rbm, n, visible)
        if rbm.centred:
            centre(worker, rbm, n, number, visible, hidden)
            _to_shorts(rbm.v1, (n, n + 1), visible, corner(shared.both_v, 0, 0))
        else:
            update_biases(rbm, n, visible, hidden)
        _round_phases(rbm, shared, n, hidden)
        scale, pending = min(_FINEST_SCALE, scale * _HEADROOM / max(filled, 0.5)), _UPDATE
        wait_for_all(worker)
    _sweep(state, pending, 0, scale, 0)
    shared.scale = scale


@kernel
def _gather(rbm: Record, source: Floats, order: Indices, visible: Span, key: int) -> None:
    width = rbm.v0.columns
    for row in range(len(order)):
        start = np.intp(source.ctypes.data) + order[row] * source.strides[0]
        ahead = (order[min(row + 1, len(order) - 1)] - order[row]) * source.strides[0]
        for column in range(visible[0], visible[1], PANEL):
            at, n_left = start + 4 * column, width - column
            prefetch(at + ahead)
            v = read(at) if n_left >= PANEL else read_first(at, n_left)
            if rbm.binarise:
                v = where(uniform(key, row * width + column) < v, 1.0, 0.0)
            store(rbm.v0, row, column, v)


@kernel
def _to_shorts(shares: Matrix, rows: Span, columns: Span, target: Corner) -> None:
    for column in range(columns[0], columns[1], PANEL):
        for row in range(rows[0], rows[1]):
            store_shorts(target, row, column, load(shares, row, column) * ONE)


@kernel
def _sweep_until_it_fits(
    state: tuple, jobs: int, n: int, scale: float, key: int
) -> tuple[float, float]:
    """Sums are used only once it is known that none could overflow, whichever units were on.

    Return the scale that this took, and the share of an integer's range that it fills.
    """
    worker, rbm, _, owned = state
    while True:
        _sweep(state, jobs, n, scale, key)
        wait_for_all(worker)
        largest = zeros()
        for rank in range(worker.size):
            largest = at_least(largest, load(owned[rank].row_sum, 0, 0))
        for column in range(0, rbm.p0.columns, PANEL):
            total = zeros()
            for rank in range(worker.size):
                total = total + load(owned[rank].column_sums, 0, column)
            largest = at_least(largest, total)
        filled = lane_max(largest) / LARGEST_SHORT
        if not filled > 1 or is_abandoned(worker):  # weights that are not finite fail later
            return scale, filled
        scale, jobs = scale / 2, jobs & ~_UPDATE
        wait_for_all(worker)


@kernel
def _sweep(state: tuple, jobs: int, n: int, scale: float, key: int) -> None:
    """Go through this thread's weights. It leaves its part of the hidden units' sums in `up`."""
    worker, rbm, shared, owned = state
    own, n_hidden, of_data = owned[worker.rank], rbm.p0.columns, rbm.v1.rows
    first, last = share(worker, rbm.v0.columns, PANEL)
    for column in range(0, n_hidden, PANEL):
        store(own.column_sums, 0, column, zeros())
    store(own.row_sum, 0, 0, zeros())
    n_bands = (last - first + _BAND - 1) // _BAND
    height = (last - first + n_bands * PANEL - 1) // (n_bands * PANEL) * PANEL
    for top in range(first, last, height):
        band = (top, min(top + height, last))
        _renew_band(rbm, shared, own, band, scale, jobs & _UPDATE != 0)
        if jobs & (_CHAIN | _ERROR):
            _down(rbm, shared, own, band, n, scale, key, jobs & _CHAIN != 0)
        if jobs & _DATA:
            _to_shorts(rbm.v0, (0, n), band, corner(shared.both_v, of_data, 0))
        for job, row in ((_CHAIN, 0), (_DATA, of_data)):
            if jobs & job:
                v, sums = corner(shared.both_v, row, top), corner(own.up, row, 0)
                shape = n, n_hidden, band[1] - top
                multiply_shorts(v, corner(own.band, 0, 0), sums, shape, top > first)


@kernel
def _renew_band(
    rbm: Record, shared: Record, own: Record, band: Span, scale: float, is_updated: bool
) -> None:
    """Take the step of `update_weights`, if one is due, and round the weights."""
    weights, velocity, n_terms = rbm.parameters.weights, rbm.velocity.weights, rbm.both_v.rows
    momentum, decay = np.float32(rbm.momentum), rbm.learning_rate * rbm.weight_decay
    gradient, row_sums, width = corner(own.gradient, 0, 0), stack_vectors(_ROWS), weights.columns
    if is_updated:
        shape = n_terms, band[1] - band[0]
        transpose_shorts(corner(shared.both_v, 0, band[0]), shape, corner(own.v_transposed, 0, 0))
    for top in range(band[0], band[1], _ROWS):
        n_rows, rounded = min(_ROWS, band[1] - top), corner(own.band, top - band[0], 0)
        if is_updated:
            v, p = corner(own.v_transposed, top - band[0], 0), corner(shared.both_p, 0, 0)
            multiply_shorts(v, p, gradient, (n_rows, width, n_terms), False)
        for row in range(n_rows):
            write(row_sums + row * ROW_BYTES, zeros())
        for column in range(0, width, PANEL):
            factor, total = load(shared.gradient_step, 0, column), load(own.column_sums, 0, column)
            of_weights, of_velocity = address(weights, top, column), address(velocity, top, column)
            for row in range(n_rows):
                at = row * ROW_BYTES
                prefetch(of_weights + at + _ROWS * ROW_BYTES)
                w = read(of_weights + at)
                if is_updated:
                    step = load_shorts(gradient, row, column) * factor
                    if momentum != 0:
                        prefetch(of_velocity + at + _ROWS * ROW_BYTES)
                        step = fma(read(of_velocity + at), momentum, step)
                        write(of_velocity + at, where(abs(step) < NEGLIGIBLE, 0.0, step))
                    w = w + fma(w, -decay, step)
                    write(of_weights + at, w)
                size = abs(store_shorts(rounded, row, column, w * scale))
                write(row_sums + at, read(row_sums + at) + size)
                total = total + size
            store(own.column_sums, 0, column, total)
        for row in range(n_rows):
            row_sum = lane_sum(read(row_sums + row * ROW_BYTES))
            store(own.row_sum, 0, 0, at_least(load(own.row_sum, 0, 0), row_sum))


@kernel
def _down(
    rbm: Record, shared: Record, own: Record, band: Span, n: int, scale: float, key: int,
    is_chain: bool,
) -> None:  # fmt: skip
    """Draw the chains' visible states, or else reconstruct the data."""
    height, width, n_hidden = band[1] - band[0], rbm.v0.columns, rbm.p0.columns
    transposed, sums = corner(own.transposed, 0, 0), corner(own.down, 0, 0)
    transpose_shorts(corner(own.band, 0, 0), (height, n_hidden), transposed)
    h = corner(shared.chain if is_chain else shared.h, 0, 0)
    multiply_shorts(h, transposed, sums, (n, height, n_hidden), False)
    v, steepness = corner(shared.both_v, 0, 0), rbm.steepness
    for column in range(band[0], band[1], PANEL):
        bias = load(rbm.parameters.visible_bias, 0, column)
        for row in range(n):
            mean = sigmoid(
                fma(load_shorts(sums, row, column - band[0]), 1 / scale, bias), steepness
            )
            if is_chain:
                is_on = uniform(key, row * width + column) < mean
                store(rbm.v1, row, column, where(is_on, 1.0, 0.0))
                store_shorts(v, row, column, where(is_on, ONE, 0.0))
            else:
                store(rbm.reconstruction, row, column, mean)


@kernel
def _up(state: tuple, n: int, scale: float, key: int, is_chain: bool, is_drawn: bool) -> None:
    """The threads' parts are whole numbers, so their sum is the same for any number of them."""
    worker, rbm, shared, owned = state
    first, means, states = (0, rbm.p1, rbm.chain) if is_chain else (rbm.v1.rows, rbm.p0, rbm.h)
    h, steepness = corner(shared.chain if is_chain else shared.h, 0, 0), rbm.steepness
    (left, right), width = share(worker, means.columns, PANEL), means.columns
    for column in range(left, right, PANEL):
        bias = load(rbm.parameters.hidden_bias, 0, column)
        for row in range(n):
            total = zeros()
            for rank in range(worker.size):
                total = total + load_shorts(corner(owned[rank].up, first, 0), row, column)
            mean = sigmoid(fma(total, 1 / scale, bias), steepness)
            store(means, row, column, mean)
            if is_drawn:
                is_on = uniform(key, row * width + column) < mean
                store(states, row, column, where(is_on, 1.0, 0.0))
                store_shorts(h, row, column, where(is_on, ONE, 0.0))


@kernel
def _round_phases(rbm: Record, shared: Record, n: int, hidden: Span) -> None:
    """-p1 and p0, each unit's scaled so that their magnitudes add up to what an integer holds."""
    both, target, n_negative = rbm.both_p, corner(shared.both_p, 0, 0), rbm.p1.rows
    for column in range(hidden[0], hidden[1], PANEL):
        total = zeros() + NEGLIGIBLE
        for row in range(both.rows):
            if not (row < n + rbm.centred or n_negative <= row < n_negative + n):
                store(both, row, column, zeros())
            total = total + abs(load(both, row, column))
        is_real = unit_numbers(column) < both.columns
        scale = (LARGEST_SHORT - both.rows) / total  # rounding adds at most ½ to each
        for row in range(both.rows):
            p = load(both, row, column) * scale * (-1.0 if row < n_negative else 1.0)
            store_shorts(target, row, column, where(is_real, p, 0.0))
        store(shared.gradient_step, 0, column, where(is_real, (rbm.learning_rate / n) / scale, 0.0))


class ShortCDTrainer(CDTrainer):
    def __init__(
        self, state: CDState, rows: Rows, settings: CDSettings, n_threads: int | None
    ) -> None:
        super().__init__(state, rows, settings, n_threads)
        arena, (n_visible, n_hidden) = self._arena, state.parameters.weights.shape
        n_both, shorts = int(self._rbm["both_v"]["rows"]), partial(new_shorts, self._arena)
        shared = record(
            _SHARED,
            both_v=shorts(n_both, n_visible),
            both_p=shorts(n_both, n_hidden),
            h=shorts(n_both // 2, n_hidden),
            chain=shorts(n_both // 2, n_hidden),
            gradient_step=arena.zeros(1, n_hidden),
            scale=_FINEST_SCALE,
        )
        owned = np.zeros(self._team.size, _OWN)
        for rank in range(len(owned)):
            owned[rank] = record(
                _OWN,
                band=shorts(_BAND, n_hidden),
                transposed=shorts(n_hidden, _BAND),
                v_transposed=shorts(_BAND, n_both),
                gradient=shorts(_ROWS, n_hidden),
                down=shorts(n_both // 2, _BAND),
                up=shorts(n_both, n_hidden),
                column_sums=arena.zeros(1, n_hidden),
                row_sum=arena.zeros(1, 1),
            )
        self.train_chunk = partial(_train, shared, owned)

    @staticmethod
    def _most_threads(n_visible: int, n_hidden: int) -> int:
        return -(-n_visible // PANEL)
