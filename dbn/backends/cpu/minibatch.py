"""Mini-batch back-propagation with SGD or Adam, with the loop over batches inside one kernel.

Threads share a batch by rows on its way up and down, and then each layer's update by columns.
"""

import math
from collections.abc import Sequence
from typing import get_args

import numpy as np

from dbn.backends.interface import (
    ADAM_DECAYS,
    ADAM_EPSILON,
    SGD_MOMENTUM,
    Indices,
    Layer,
    Loss,
    MinibatchSettings,
    Targets,
)
from dbn.backends.rows import Floats, Rows

from .backprop import (
    CROSS_ENTROPY,
    SQUARED_ERROR,
    NetworkTrainer,
    bias_penalty_gradient,
    dot,
    pass_down,
    penalty_gradient,
    propagate_with_dropout,
    through_units,
)
from .ball import Ball, add_squares, pull_into_ball
from .engine.functions import NEGLIGIBLE
from .engine.jit import Record, Span, entry_point, inlined, kernel
from .engine.matrix import (
    MATRIX,
    Matrix,
    cell,
    column_sum,
    copy_in,
    gather,
    load,
    read_only,
    record,
    store,
)
from .engine.products import Block, columns_from, multiply, transpose
from .engine.random import draw_key
from .engine.simd import PANEL, Vector, at_least, fma, sqrt, where, zeros
from .engine.team import Team, share, team_size, wait_for_all
from .forward import propagate
from .losses import cross_entropy, regression_error, soft_cross_entropy, through_sigmoid, weigh
from .similarity import Similarity, add_similarity_gradient

_MOMENTS = np.dtype([("mean", MATRIX), ("square", MATRIX)])
_UPDATE = np.dtype(
    [("weights", _MOMENTS), ("bias", _MOMENTS), ("gain", float)]
    + [(name, MATRIX) for name in ("gradient", "bias_gradient", "centre")]
)
_RULE = np.dtype(
    [(name, np.intp) for name in ("loss", "is_adam", "batch_size", "seed", "first_step")]
    + [("adversarial_length", float), ("targets", MATRIX), ("direction", MATRIX)]
)

_FLOPS_PER_BATCH = 4_000_000  # for each thread; less is lost again at the barriers
_UPDATE_ROWS = 64  # of the weights: their gradient, step and transpose are done in one visit


class MinibatchTrainer(NetworkTrainer):
    def __init__(
        self,
        layers: Sequence[Layer],
        rows: Rows,
        settings: MinibatchSettings,
        n_threads: int | None,
    ) -> None:
        batch = settings.batch_size
        super().__init__(layers, settings, batch, reaches_input=settings.adversarial_length > 0)
        self._rows, arena = rows.for_many_passes(), self._arena
        self._updates = np.zeros(len(layers), _UPDATE)
        for index, (weights, bias, _) in enumerate(layers):
            self._updates[index] = record(
                _UPDATE,
                weights=self._new_moments(*weights.shape),
                bias=self._new_moments(1, len(bias)),
                gain=1 if index else settings.input_gain,
                gradient=arena.zeros(_UPDATE_ROWS, len(bias)),  # so it stays in the cache
                bias_gradient=arena.zeros(1, len(bias)),
                centre=arena.zeros(1, len(weights)),
            )
        self._rule = record(
            _RULE,
            loss=get_args(Loss).index(settings.loss),
            is_adam=settings.optimizer == "adam",
            batch_size=batch,
            seed=settings.seed,
            adversarial_length=settings.adversarial_length,
            targets=arena.zeros(batch, len(layers[-1].bias)),
            direction=arena.zeros(batch, rows.width),
        )
        flops_per_row = 6 * sum(layer.weights.size for layer in layers)
        useful = max(1, flops_per_row * batch // _FLOPS_PER_BATCH)
        size = min(useful, team_size(n_threads, flops_per_row * len(rows)))
        self._team = Team(size, arena, in_lockstep=True)
        self._similarity = self._new_similarity(size)

    def epoch(self, order: Indices, targets: Targets, rates: Floats) -> float:
        network = self._layers, self._backward, self._updates, self._rule
        regularisers = self._similarity, self._ball
        batch, total = int(self._rule["batch_size"]), 0.0
        for chunk in self._rows.chunks(batch, len(order)):
            which = order[chunk]
            values, losses = targets.values[which], np.empty(len(which), np.float32)
            weights = np.ones_like(losses) if targets.weights is None else targets.weights[which]
            known = values.argmax(axis=1).astype(np.int32), values, weights
            source = self._rows.source
            if not self._rows.is_ready:
                source, which = self._rows.take(which), np.arange(len(which), dtype=np.int32)
            paces = rates[chunk.start // batch :]
            batches = read_only(source), which, known, paces
            self._team.run(_train, *network, *regularisers, *batches, losses)
            self._rule["first_step"] += -(-len(which) // batch)
            total += losses.sum(dtype=float)
        return total / len(order)

    def _new_moments(self, *shape: int) -> Record:
        return record(_MOMENTS, mean=self._arena.zeros(*shape), square=self._arena.zeros(*shape))


@entry_point
def _train(
    worker: Record, layers: np.ndarray, backward: np.ndarray, updates: np.ndarray, rule: Record,
    similarity: Similarity | None, ball: Ball | None, source: Floats, order: Indices,
    targets: tuple[Indices, Floats, Floats], rates: Floats, losses: Floats,
) -> None:  # fmt: skip
    top = len(layers) - 1
    outputs, deltas = layers[top].outputs, backward[top].deltas
    labels, values, weights = targets
    first_passed = 0 if rule.adversarial_length > 0 else 1  # the lowest layer that passes deltas
    for start in range(0, len(order), rule.batch_size):
        n = min(rule.batch_size, len(order) - start)
        rows = share(worker, n, 1)
        gather(source, order[start:], layers[0].inputs, rows)
        if rule.adversarial_length > 0:
            _perturb(worker, layers, backward, rule, labels[start + rows[0] :], rows)

        key = draw_key(rule.seed, rule.first_step + start // rule.batch_size)
        propagate_with_dropout(worker, layers, backward, rows, key, rows[0])
        for row in range(rows[0], rows[1]):
            if rule.loss == CROSS_ENTROPY:
                copy_in(values, start + row, rule.targets, row)
                loss = soft_cross_entropy(outputs, row, rule.targets, deltas)
            else:
                copy_in(values, start + row, deltas, row)
                loss = regression_error(outputs, row, deltas)
                if rule.loss == SQUARED_ERROR:
                    through_sigmoid(outputs, row, deltas)
            weigh(deltas, row, weights[start + row])
            losses[start + row] = loss * weights[start + row]
        for index in range(top, 0, -1):
            below = backward[index - 1].deltas
            pass_down(worker, backward[index], below, rows)
            if similarity is not None and index == top:
                wait_for_all(worker)  # for the other threads' rows of a group
                add_similarity_gradient(worker, similarity, labels[start:], (0, n), rows)
            through_units(layers[index], backward[index], below, rows, backward[index].keep)
        wait_for_all(worker)

        if rule.is_adam:
            for index in range(len(layers)):
                _find_centre(worker, layers[index].inputs, n, updates[index].centre)
            wait_for_all(worker)
        rate = rates[start // rule.batch_size]
        for index in range(len(layers)):
            step = n, rate, index >= first_passed, ball is not None and index < top
            _update(worker, layers[index], backward[index], updates[index], rule, *step)
        if ball is not None:
            pull_into_ball(worker, layers, backward, ball, first_passed)
        wait_for_all(worker)


@kernel
def _perturb(
    worker: Record, layers: np.ndarray, backward: np.ndarray, rule: Record,
    labels: Indices, rows: Span,
) -> None:  # fmt: skip
    """Virtual adversarial training: move each row along the gradient of its rivals' log-odds."""
    top, inputs, direction = len(layers) - 1, layers[0].inputs, rule.direction
    propagate(worker, layers, rows)
    for row in range(rows[0], rows[1]):
        label = labels[row - rows[0]]
        # Without its own class in the softmax, a row's deltas do not vanish as it grows certain.
        cell(layers[top].outputs, row, label)[0] = -1e30
        cross_entropy(layers[top].outputs, row, label, backward[top].deltas)
    for index in range(top, 0, -1):
        pass_down(worker, backward[index], backward[index - 1].deltas, rows)
        through_units(layers[index], backward[index], backward[index - 1].deltas, rows, 1.0)
    pass_down(worker, backward[0], direction, rows)
    for row in range(rows[0], rows[1]):
        length = rule.adversarial_length / (math.sqrt(dot(direction, direction, row)) + NEGLIGIBLE)
        for column in range(0, inputs.columns, PANEL):
            moved = fma(load(direction, row, column), length, load(inputs, row, column))
            store(inputs, row, column, moved)


@kernel
def _find_centre(worker: Record, inputs: Matrix, n: int, centre: Matrix) -> None:
    units = share(worker, inputs.columns, PANEL)
    for column in range(units[0], units[1], PANEL):
        store(centre, 0, column, column_sum(inputs, n, column) / n)


@kernel
def _update(
    worker: Record, layer: Record, backward: Record, update: Record, rule: Record,
    n: int, rate: float, is_passed: bool, is_in_ball: bool,
) -> None:  # fmt: skip
    """A step for the layer written as (a - centre) W + b'. SGD's centre stays at zero."""
    weights, units = layer.weights, share(worker, layer.weights.columns, PANEL)
    scale, weight_rate = 1 / rule.batch_size, rate * update.gain
    is_adam = rule.is_adam != 0
    for column in range(units[0], units[1], PANEL):
        gradient = column_sum(backward.deltas, n, column) * scale
        gradient = gradient + bias_penalty_gradient(backward, load(layer.bias, 0, column), column)
        store(update.bias_gradient, 0, column, gradient)
        step = _direction(gradient, update.bias, 0, column, is_adam) * rate
        store(layer.bias, 0, column, load(layer.bias, 0, column) - step)

    for top in range(0, weights.rows, _UPDATE_ROWS):
        rows = (top, min(top + _UPDATE_ROWS, weights.rows))
        inputs = columns_from(worker, layer.inputs, top)
        block = Block((0, rows[1] - top), units, (0, n))
        multiply(worker, inputs, True, backward.deltas, update.gradient, block, 0.0)
        for column in range(units[0], units[1], PANEL):
            of_bias, shift = load(update.bias_gradient, 0, column), zeros()
            for row in range(rows[0], rows[1]):
                centre = cell(update.centre, 0, row)[0]
                w = load(weights, row, column)
                penalty = penalty_gradient(backward, w, row, column)
                gradient = (
                    fma(load(update.gradient, row - top, column), scale, penalty) - of_bias * centre
                )
                step = _direction(gradient, update.weights, row, column, is_adam) * weight_rate
                store(weights, row, column, w - step)
                shift = fma(step, centre, shift)
            store(layer.bias, 0, column, load(layer.bias, 0, column) + shift)
            if is_in_ball:
                add_squares(weights, backward.anchor, rows, column, backward.squares)
            elif is_passed:
                panel = (column, min(column + PANEL, units[1]))
                transpose(weights, rows, panel, backward.transposed, (column, top))


@inlined
def _direction(gradient: Vector, moments: Record, row: int, column: int, is_adam: bool) -> Vector:
    mean = load(moments.mean, row, column)
    if is_adam:
        mean = fma(mean, ADAM_DECAYS[0], gradient * (1 - ADAM_DECAYS[0]))
    else:
        mean = fma(mean, SGD_MOMENTUM, gradient)
    mean = where(abs(mean) < NEGLIGIBLE, 0.0, mean)
    store(moments.mean, row, column, mean)
    if not is_adam:
        return mean
    size = at_least(abs(gradient), NEGLIGIBLE)
    square = load(moments.square, row, column)
    square = fma(square, ADAM_DECAYS[1], size * size * (1 - ADAM_DECAYS[1]))
    store(moments.square, row, column, square)
    return mean / (sqrt(square) + ADAM_EPSILON)
