"""What the optimisers share: a packed network, and the way of the deltas down through it."""

from collections.abc import Sequence

import numpy as np

from dbn.backends.interface import Layer, Objective

from .ball import Ball, new_ball
from .engine.functions import unit_numbers
from .engine.jit import Record, Span, inlined, kernel
from .engine.matrix import MATRIX, Arena, Matrix, load, record, store
from .engine.products import Block, multiply
from .engine.random import draw_key, uniform
from .engine.simd import PANEL, Vector, fma, lane_sum, where, zeros
from .forward import apply_layer, pack_layers
from .similarity import Similarity, new_similarity
from .units import slope

SQUARED_ERROR, CROSS_ENTROPY, REGRESSION = range(3)  # in the order of `Loss`

_BACKWARD = np.dtype(
    [(name, MATRIX) for name in ("deltas", "transposed", "anchor", "bias_anchor", "squares")]
    + [(name, float) for name in ("l2", "pull", "keep")]  # `keep` is a share of the layer's inputs
    + [("input_code", np.intp)]
)

# Smaller deltas become zero: times an activation they would be slow denormals.
_SMALLEST_DELTA = 1e-24


class NetworkTrainer:
    """Holds `n_rows` at a time. Deltas go down to the input only if `reaches_input`."""

    def __init__(
        self, layers: Sequence[Layer], objective: Objective, n_rows: int, reaches_input: bool
    ) -> None:
        self._arena = arena = Arena()
        self._layers = pack_layers(arena, objective.with_output(layers), n_rows)
        self._units = [layer.units for layer in layers]
        self._backward = np.zeros(len(layers), _BACKWARD)
        self._objective = objective
        for index, l2 in enumerate(objective.penalties(len(layers))):
            weights, bias, _ = layers[index]
            self._backward[index] = record(
                _BACKWARD,
                deltas=arena.zeros(n_rows, len(bias)),
                transposed=arena.pack(weights.T) if index or reaches_input else arena.zeros(1, 1),
                l2=l2,
                keep=1 - (objective.dropout if index else objective.input_dropout),
                input_code=layers[index - 1].units.code,
            )
        self._ball: Ball | None = None  # Numba compiles no branch for an argument that is None

    def layers(self) -> list[Layer]:
        unpack = self._arena.unpack
        pairs = zip(self._layers, self._units, strict=True)
        return [Layer(unpack(p["weights"]), unpack(p["bias"])[0], units) for p, units in pairs]

    def set_anchors(self, layers: Sequence[Layer]) -> None:
        for backward, layer in zip(self._backward[:-1], layers, strict=False):
            backward["anchor"] = self._arena.pack(layer.weights)
            backward["bias_anchor"] = self._arena.pack(layer.bias)
            backward["squares"] = self._arena.zeros(1, len(layer.bias))
            backward["pull"] = self._objective.anchor
        if self._objective.radius is not None and len(layers) > 1:
            self._ball = new_ball(self._objective.radius, layers)

    def _new_similarity(self, n_threads: int) -> Similarity | None:
        if not self._objective.csm or len(self._layers) < 2:
            return None
        features, deltas = self._layers[-1]["inputs"], self._backward[-2]["deltas"]
        return new_similarity(self._arena, self._objective.csm, features, deltas, n_threads)


@kernel
def propagate_with_dropout(
    worker: Record, layers: np.ndarray, backward: np.ndarray, rows: Span, key: int, first_row: int
) -> None:
    """`first_row` numbers the rows as one thread would, so that the threads change no mask."""
    for index in range(len(layers)):
        inputs, keep = layers[index].inputs, backward[index].keep
        if keep < 1:
            own_key = draw_key(key, index)
            for column in range(0, inputs.columns, PANEL):
                for row in range(rows[0], rows[1]):
                    position = (first_row + row - rows[0]) * inputs.columns + column
                    kept = load(inputs, row, column) * (1 / keep)
                    store(inputs, row, column, where(uniform(own_key, position) < keep, kept, 0.0))
        apply_layer(worker, layers[index], rows)


@inlined
def penalty_gradient(backward: Record, w: Vector, row: int, column: int) -> Vector:
    if backward.pull == 0:
        return w * backward.l2
    return fma(w - load(backward.anchor, row, column), backward.pull, w * backward.l2)


@inlined
def bias_penalty_gradient(backward: Record, bias: Vector, column: int) -> Vector:
    if backward.pull == 0:
        return zeros()
    return (bias - load(backward.bias_anchor, 0, column)) * backward.pull


@inlined
def _input_slope(backward: Record, a: Vector, keep: float) -> Vector:
    """A unit that was dropped is at 0, where both the sigmoid and the ReLU have no slope."""
    return slope(backward.input_code, a * keep) * (1 / keep)


@kernel
def pass_down(worker: Record, backward: Record, below: Matrix, rows: Span) -> None:
    """The gradient by a layer's inputs is δ Wᵀ."""
    block = Block(rows, (0, below.columns), (0, backward.deltas.columns))
    multiply(worker, backward.deltas, False, backward.transposed, below, block, 0.0)


@kernel
def through_units(layer: Record, backward: Record, below: Matrix, rows: Span, keep: float) -> None:
    """The deltas below are that gradient, times the slope at the layer's inputs."""
    for column in range(0, below.columns, PANEL):
        for row in range(rows[0], rows[1]):
            a = load(layer.inputs, row, column)
            delta = load(below, row, column) * _input_slope(backward, a, keep)
            store(below, row, column, where(abs(delta) < _SMALLEST_DELTA, 0.0, delta))


@kernel
def dot(a: Matrix, b: Matrix, row: int) -> float:
    total = zeros()
    for column in range(0, a.columns, PANEL):
        is_real = unit_numbers(column) < a.columns
        total = where(is_real, fma(load(a, row, column), load(b, row, column), total), total)
    return lane_sum(total)
