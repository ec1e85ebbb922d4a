"""Full-batch gradients and the Rprop step.

A block of rows goes up through all layers and down again while it is in cache. The rows are cut
into shards with a gradient each, so threads never wait for each other. The number of shards
follows from the problem alone, and they are added in order, so the threads change no result.
"""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from dbn.backends.interface import CSM_ROWS, Indices, Layer, Loss, RpropSettings, Targets
from dbn.backends.rows import Floats, Rows

from .backprop import (
    CROSS_ENTROPY,
    REGRESSION,
    NetworkTrainer,
    bias_penalty_gradient,
    pass_down,
    penalty_gradient,
    propagate_with_dropout,
    through_units,
)
from .ball import Ball, add_squares, pull_into_ball
from .engine.jit import Record, Span, entry_point, kernel
from .engine.matrix import MATRIX, Matrix, copy_in, load, read_only, record, store
from .engine.products import Block, multiply, transpose
from .engine.random import draw_key
from .engine.simd import PANEL, at_least, at_most, fma, where, zeros
from .engine.team import Team, share, team_size
from .forward import block_rows
from .losses import cross_entropy, regression_error, squared_error, weigh
from .similarity import Similarity, add_similarity_gradient

_HISTORY = np.dtype([("last_sign", MATRIX), ("step", MATRIX)])
_HISTORIES = np.dtype([("weights", _HISTORY), ("bias", _HISTORY)])
_GRADIENT = np.dtype([("weights", MATRIX), ("bias", MATRIX)])
_RULE = np.dtype(
    [(name, float) for name in ("min_step", "max_step", "step_growth", "step_shrinkage")]
)

_NO_LABELS = read_only(np.zeros(0, np.int32))
_NO_VALUES = read_only(np.zeros((0, 0), np.float32))

_MOST_SHARDS = 32
_MOST_GRADIENT_VALUES = 2**24  # in all shards together, unless there are only two
_ROWS_PER_SHARD = 480  # at least, beyond two shards: adding one up costs as much as ten rows


def count_shards(n_rows: int, n_weights: int) -> int:
    """A power of two, since those divide evenly among the usual numbers of cores."""
    most = min(_MOST_SHARDS, n_rows // _ROWS_PER_SHARD, _MOST_GRADIENT_VALUES // n_weights)
    return 1 << (max(2, most).bit_length() - 1)


class RpropTrainer(NetworkTrainer):
    def __init__(
        self,
        layers: Sequence[Layer],
        rows: Rows,
        targets: Targets,
        settings: RpropSettings,
        n_threads: int | None,
    ) -> None:
        self._rows, self._targets, self._settings = rows.for_many_passes(), targets, settings
        self._n_weights = n_weights = sum(layer.weights.size for layer in layers)
        self._losses = np.zeros(len(rows), np.float32)
        n_shards = count_shards(len(rows), n_weights)
        size = min(n_shards, team_size(n_threads, 6 * n_weights * len(rows)))
        block = block_rows(layers)
        if settings.csm:
            block = max(1, block // CSM_ROWS) * CSM_ROWS
        super().__init__(layers, settings, block * size, reaches_input=False)
        self._n_steps, self._similarity = 0, self._new_similarity(size)
        self._team, self._chunk_rows = Team(size, self._arena), block * n_shards
        arena, self._histories = self._arena, np.zeros(len(layers), _HISTORIES)
        self._shards = np.zeros((len(layers), n_shards), _GRADIENT)
        for index, (weights, bias, _) in enumerate(layers):
            self._shards[index] = [
                record(
                    _GRADIENT, weights=arena.zeros(*weights.shape), bias=arena.zeros(1, len(bias))
                )
                for _ in range(n_shards)
            ]
            self._histories[index] = record(
                _HISTORIES,
                weights=self._new_history(*weights.shape),
                bias=self._new_history(1, len(bias)),
            )
        self._rule = record(_RULE, **{name: getattr(settings, name) for name in _RULE.names or ()})

    def epoch(self, factors: Floats | None = None) -> float:
        visited, weights = self._targets.visited(factors)
        n_shards = count_shards(len(visited), self._n_weights)
        shards = np.ascontiguousarray(self._shards[:, :n_shards])
        self._accumulate_gradients(visited, weights, shards)
        network = self._layers, self._backward, shards
        self._team.run(_step, *network, self._histories, self._rule, self._ball)
        self._n_steps += 1
        return self._targets.mean(self._losses)

    def epochs(self, most: int) -> list[float]:
        return [self.epoch()]

    def row_losses(self) -> Floats:
        return self._losses.copy()

    def _accumulate_gradients(self, visited: Indices, weights: Floats, shards: np.ndarray) -> None:
        network = self._layers, self._backward, shards, self._similarity
        loss, rows = get_args(Loss).index(self._settings.loss), self._rows
        for chunk in rows.chunks(self._chunk_rows, len(visited)):
            which = visited[chunk]
            source, order = map(read_only, rows.for_kernel(which))
            known = read_only(self._targets.values[which])
            targets = (
                *((_NO_LABELS, known) if loss == REGRESSION else (known, _NO_VALUES)),
                read_only(weights[chunk]),
            )
            losses = np.empty(len(which), np.float32)
            place = self._settings.seed, self._n_steps, chunk.start
            self._team.run(_backpropagate, *network, source, order, targets, loss, place, losses)
            self._losses[which] = losses
            del source  # before the next chunk is made

    def _new_history(self, *shape: int) -> Record:
        return record(
            _HISTORY,
            last_sign=self._arena.zeros(*shape),
            step=self._arena.pack(np.full(shape, self._settings.first_step, np.float32)),
        )


@entry_point
def _backpropagate(
    worker: Record,
    layers: np.ndarray,
    backward: np.ndarray,
    shards: np.ndarray,
    similarity: Similarity | None,
    source: Floats,
    order: Indices,
    targets: tuple[Indices, Floats, Floats],
    loss: int,
    place: tuple[int, int, int],  # the seed, the step, and the number of the first row
    losses: Floats,
) -> None:
    top, n_shards = len(layers) - 1, shards.shape[1]
    outputs, deltas = layers[top].outputs, backward[top].deltas
    labels, values, weights = targets
    block = layers[0].inputs.rows // worker.size
    slot = worker.rank * block
    unit = 1 if similarity is None else CSM_ROWS  # no shard cuts a group in two
    n_units = (len(order) + unit - 1) // unit
    for shard in range(worker.rank, n_shards, worker.size):
        last = min(len(order), n_units * (shard + 1) // n_shards * unit)
        for start in range(n_units * shard // n_shards * unit, last, block):
            n = min(block, last - start)
            rows = (slot, slot + n)
            for row in range(n):
                copy_in(source, order[start + row], layers[0].inputs, slot + row)
            key = draw_key(place[0], place[1])
            propagate_with_dropout(worker, layers, backward, rows, key, place[2] + start)
            for index in range(start, start + n):
                row = slot + index - start
                if loss == REGRESSION:
                    copy_in(values, index, deltas, row)
                    losses[index] = regression_error(outputs, row, deltas)
                elif loss == CROSS_ENTROPY:
                    losses[index] = cross_entropy(outputs, row, labels[index], deltas)
                else:
                    losses[index] = squared_error(outputs, row, labels[index], deltas)
                weigh(deltas, row, weights[index])
            for index in range(top, -1, -1):
                layer = layers[index]
                _add_gradient(worker, layer, backward[index].deltas, rows, shards[index, shard])
                if index > 0:
                    below = backward[index - 1].deltas
                    pass_down(worker, backward[index], below, rows)
                    if similarity is not None and index == top:
                        add_similarity_gradient(worker, similarity, labels[start:], rows, rows)
                    through_units(layer, backward[index], below, rows, backward[index].keep)


@kernel
def _add_gradient(worker: Record, layer: Record, deltas: Matrix, rows: Span, to: Record) -> None:
    """Add inputsᵀ δ to the gradient of the weights, and Σ δ to that of the bias."""
    block = Block((0, layer.inputs.columns), (0, deltas.columns), rows)
    multiply(worker, layer.inputs, True, deltas, to.weights, block, 1.0)
    for column in range(0, deltas.columns, PANEL):
        total = load(to.bias, 0, column)
        for row in range(rows[0], rows[1]):
            total = total + load(deltas, row, column)
        store(to.bias, 0, column, total)


@entry_point
def _step(
    worker: Record,
    layers: np.ndarray,
    backward: np.ndarray,
    shards: np.ndarray,
    histories: np.ndarray,
    rule: Record,
    ball: Ball | None,
) -> None:
    for index in range(len(layers)):
        layer, history, total = layers[index], histories[index], shards[index, 0]
        units = share(worker, layer.weights.columns, PANEL)
        for column in range(units[0], units[1], PANEL):
            for shard in range(1, shards.shape[1]):
                _move_into(total.weights, shards[index, shard].weights, column)
                _move_into(total.bias, shards[index, shard].bias, column)
            for row in range(layer.weights.rows):
                penalty = penalty_gradient(
                    backward[index], load(layer.weights, row, column), row, column
                )
                store(total.weights, row, column, load(total.weights, row, column) + penalty)
            penalty = bias_penalty_gradient(backward[index], load(layer.bias, 0, column), column)
            store(total.bias, 0, column, load(total.bias, 0, column) + penalty)
            _rprop(layer.weights, total.weights, history.weights, column, rule)
            _rprop(layer.bias, total.bias, history.bias, column, rule)
            rows = (0, layer.weights.rows)
            if ball is not None and index < len(layers) - 1:
                own = backward[index]
                add_squares(layer.weights, own.anchor, rows, column, own.squares)
            elif index > 0:
                panel = (column, min(column + PANEL, units[1]))
                transpose(layer.weights, rows, panel, backward[index].transposed, (column, 0))
    if ball is not None:
        pull_into_ball(worker, layers, backward, ball, 1)


@kernel
def _move_into(total: Matrix, part: Matrix, column: int) -> None:
    for row in range(total.rows):
        store(total, row, column, load(total, row, column) + load(part, row, column))
        store(part, row, column, zeros())


@kernel
def _rprop(values: Matrix, gradients: Matrix, history: Record, column: int, rule: Record) -> None:
    """iRprop-: a step grows while its gradient keeps its sign, and shrinks and rests at a flip."""
    for row in range(values.rows):
        value = load(values, row, column)
        gradient = load(gradients, row, column)
        # Adding gradient · 0 carries a NaN or an infinity into the weight, where it is noticed.
        sign = fma(gradient, 0.0, where(gradient > 0.0, 1.0, where(gradient < 0.0, -1.0, 0.0)))
        agreement = sign * load(history.last_sign, row, column)
        factor = where(
            agreement > 0.0, rule.step_growth, where(agreement < 0.0, rule.step_shrinkage, 1.0)
        )
        step = load(history.step, row, column) * factor
        step = at_least(at_most(step, rule.max_step), rule.min_step)
        sign = where(agreement < 0.0, 0.0, sign)
        store(values, row, column, value - sign * step)
        store(history.step, row, column, step)
        store(history.last_sign, row, column, sign)
        store(gradients, row, column, zeros())
