"""The forward pass: blocks of rows that fit the cache go through all layers at once."""

from collections.abc import Sequence

import numpy as np

from dbn.backends.interface import Layer
from dbn.backends.rows import Floats, Rows

from .engine.jit import Record, Span, entry_point, kernel
from .engine.matrix import MATRIX, Arena, copy_in, copy_out, read_only, record
from .engine.products import Block, multiply
from .engine.simd import PANEL, fma, read, read_first, write
from .engine.team import Team, share, team_size
from .units import UNITS, activate, mean, pack_units

LAYER = np.dtype(
    [(name, MATRIX) for name in ("inputs", "weights", "bias", "outputs")] + [("units", UNITS)]
)

_MOST_BLOCK_ROWS, _MOST_BLOCK_VALUES = 240, 2**22
_FEW_ROWS = 8  # for which packing the weights would take longer than using them


def block_rows(layers: Sequence[Layer]) -> int:
    """How many rows a thread takes at a time: a multiple of four, and fewer of very wide ones."""
    widest = max(max(layer.weights.shape) for layer in layers)
    return min(_MOST_BLOCK_ROWS, max(4, _MOST_BLOCK_VALUES // widest // 4 * 4))


def pack_layers(arena: Arena, layers: Sequence[Layer], n_rows: int) -> np.ndarray:
    packed = np.zeros(len(layers), LAYER)
    inputs = arena.zeros(n_rows, len(layers[0].weights))
    for index, (weights, bias, units) in enumerate(layers):
        outputs = arena.zeros(n_rows, len(bias))
        packed[index] = record(
            LAYER,
            inputs=inputs,
            weights=arena.pack(weights),
            bias=arena.pack(bias),
            outputs=outputs,
            units=pack_units(arena, units, len(bias)),
        )
        inputs = outputs
    return packed


def forward(layers: Sequence[Layer], rows: Rows, n_threads: int | None) -> Floats:
    if len(rows) <= _FEW_ROWS:
        return _forward_unpacked(layers, rows.take(slice(None)))
    flops = 2 * len(rows) * sum(layer.weights.size for layer in layers)
    team = Team(team_size(n_threads, flops), arena := Arena())
    n_rows = block_rows(layers) * team.size
    packed = pack_layers(arena, layers, n_rows)
    result = np.empty((len(rows), len(layers[-1].bias)), np.float32)
    for chunk in rows.chunks(n_rows):
        team.run(_forward, packed, read_only(rows.take(chunk)), result[chunk])
    return result


@entry_point
def _forward(worker: Record, layers: np.ndarray, source: Floats, result: Floats) -> None:
    first, last = share(worker, len(source), 1)
    block = layers[0].inputs.rows // worker.size
    slot = worker.rank * block
    for start in range(first, last, block):
        n = min(block, last - start)
        for row in range(n):
            copy_in(source, start + row, layers[0].inputs, slot + row)
        propagate(worker, layers, (slot, slot + n))
        for row in range(n):
            copy_out(layers[len(layers) - 1].outputs, slot + row, result, start + row)


@kernel
def propagate(worker: Record, layers: np.ndarray, rows: Span) -> None:
    for index in range(len(layers)):
        apply_layer(worker, layers[index], rows)


@kernel
def apply_layer(worker: Record, layer: Record, rows: Span) -> None:
    outputs, units = layer.outputs, (0, layer.outputs.columns)
    block = Block(rows, units, (0, layer.inputs.columns))
    multiply(worker, layer.inputs, False, layer.weights, outputs, block, 0.0)
    activate(layer.units, outputs, layer.bias, rows, units)


def _forward_unpacked(layers: Sequence[Layer], values: Floats) -> Floats:
    for weights, bias, units in layers:
        padded = np.zeros((len(values), -(-len(bias) // PANEL) * PANEL), np.float32)
        _apply_unpacked(read_only(values), read_only(weights), read_only(bias), units.code, padded)
        values = np.ascontiguousarray(padded[:, : len(bias)])
    return values


@entry_point
def _apply_unpacked(
    inputs: Floats, weights: Floats, bias: Floats, code: int, outputs: Floats
) -> None:
    """Add the terms in the order of `multiply`, so that a row alone gives the same bits."""
    n_inputs, n_outputs = weights.shape
    whole = n_outputs // PANEL * PANEL
    for row in range(len(inputs)):
        sums = np.intp(outputs.ctypes.data) + row * outputs.strides[0]
        for term in range(n_inputs):
            value = inputs[row, term]
            if value != 0:
                start = np.intp(weights.ctypes.data) + term * weights.strides[0]
                for offset in range(0, 4 * whole, 4 * PANEL):
                    write(sums + offset, fma(read(start + offset), value, read(sums + offset)))
                if whole < n_outputs:
                    rest = read_first(start + 4 * whole, n_outputs - whole)
                    write(sums + 4 * whole, fma(rest, value, read(sums + 4 * whole)))
        for column in range(n_outputs):
            outputs[row, column] += bias[column]
        for offset in range(0, 4 * n_outputs, 4 * PANEL):
            write(sums + offset, mean(code, read(sums + offset), 1.0))
