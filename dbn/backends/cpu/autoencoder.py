"""A tied-weight autoencoder. Its gradient has the shape of CD's, so it shares CD's update."""

from dbn.backends.interface import Indices
from dbn.backends.rows import Floats

from .cd import CDTrainer, add_squared_error, down, step_bias, up, update_weights
from .engine.jit import Record, Span, entry_point, kernel
from .engine.matrix import Matrix, gather, load, store
from .engine.products import Block, multiply
from .engine.random import draw_key, uniform
from .engine.simd import PANEL, where, zeros
from .engine.team import share, wait_for_all
from .units import code_of, slope


@entry_point
def _train(
    worker: Record, layer: Record, source: Floats, order: Indices, seed: int, first_batch: int
) -> None:
    visible = share(worker, layer.v0.columns, PANEL)
    hidden = share(worker, layer.p0.columns, PANEL)
    parameters, velocity = layer.parameters, layer.velocity
    for column in range(visible[0], visible[1], PANEL):
        store(layer.error, 0, column, zeros())

    for start in range(0, len(order), layer.batch_size):
        n = min(layer.batch_size, len(order) - start)
        key = draw_key(draw_key(seed, first_batch + start // layer.batch_size), 0)
        mine = share(worker, n, 1)
        gather(source, order[start:], layer.v0, mine)
        _corrupt(layer, layer.v1, key, mine, (0, layer.v0.columns))
        up(worker, layer, (layer.v1, layer.p0, layer.p0), n, 0, 0, False)
        down(worker, layer, layer.p0, n, 0, False)
        add_squared_error(layer, n, visible)
        phases = layer.v0, layer.v1
        step_bias(layer, parameters.visible_bias, velocity.visible_bias, phases, n, visible)

        # ΔW = eᵀ p + ṽᵀ δ for the error e. As v0ᵀ p0 - v1ᵀ p1, that is v0 = e, v1 = ṽ, p1 = -δ.
        _exchange(layer, key, n, visible)
        wait_for_all(worker)
        block = Block((0, n), hidden, (0, layer.v0.columns))
        multiply(worker, layer.v0, False, parameters.weights, layer.p1, block, 0.0)
        for column in range(hidden[0], hidden[1], PANEL):
            for row in range(n):
                factor = slope(code_of(layer.hidden), load(layer.p0, row, column)) * -1.0
                store(layer.p1, row, column, load(layer.p1, row, column) * factor)
        phases = layer.chain, layer.p1  # with nothing sampled, the chain stays at zero
        step_bias(layer, parameters.hidden_bias, velocity.hidden_bias, phases, n, hidden)
        update_weights(worker, layer, n, hidden)
        wait_for_all(worker)


@kernel
def _corrupt(layer: Record, target: Matrix, key: int, rows: Span, columns: Span) -> None:
    """Copy v0, with a random share of its values set to zero."""
    for column in range(columns[0], columns[1], PANEL):
        for row in range(rows[0], rows[1]):
            is_lost = uniform(key, row * target.columns + column) < layer.corruption
            store(target, row, column, where(is_lost, 0.0, load(layer.v0, row, column)))


@kernel
def _exchange(layer: Record, key: int, n: int, visible: Span) -> None:
    """From the input and its reconstruction to their difference and the corrupted input."""
    for column in range(visible[0], visible[1], PANEL):
        for row in range(n):
            error = load(layer.v0, row, column) - load(layer.v1, row, column)
            _corrupt(layer, layer.v1, key, (row, row + 1), (column, column + 1))
            store(layer.v0, row, column, error)


class AutoencoderTrainer(CDTrainer):
    train_chunk = staticmethod(_train)
