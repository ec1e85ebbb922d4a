"""The element-wise steps, each fused into one launch.

Every constant has a type, since one bare float would turn a kernel into double precision. The
random numbers are those of `cpu/engine/random.py`.
"""

import math
from typing import Any

from numba import config
from numpy import float32, uint64

from dbn.backends.compile_cache import cached, versioned
from dbn.backends.interface import BINARISING_DRAW, RESTART_DRAW
from dbn.units import BERNOULLI, CATEGORICAL, RECTIFIED, SPIN

from .compiler import cuda

Array = Any  # on the device, in the layout of `layout.py`

_ZERO, _ONE, _TWO = float32(0), float32(1), float32(2)
_LARGEST_EXPONENT = float32(43 * math.log(2))  # the CPU's cut-off
_BERNOULLI, _RECTIFIED = BERNOULLI.code, RECTIFIED.code
_SPIN, _CATEGORICAL = SPIN.code, CATEGORICAL.code
_LOW_32 = uint64(0xFFFFFFFF)

SEED, FIRST_BATCH = 0, 1  # the cursor, which lives on the device so that a graph can move it on


def _launched(function: Any) -> Any:
    """A kernel that the host launches. The simulator compiles nothing, and has no cache."""
    return cuda.jit(function) if config.ENABLE_CUDASIM else cached(cuda.jit(versioned(function)))


@cuda.jit(device=True)
def _draw_key(seed: Any, draw: Any) -> Any:
    z = uint64(seed) + uint64(draw + 1) * uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


@cuda.jit(device=True)
def _key(cursor: Array, batch: int, draw: int) -> Any:
    return _draw_key(_draw_key(cursor[SEED], cursor[FIRST_BATCH] + batch), draw)


@cuda.jit(device=True)
def _uniform(key: Any, position: int) -> Any:
    x = (uint64(position) + key) & _LOW_32
    x = (((x ^ (x >> uint64(16))) * uint64(0x7FEB352D)) & _LOW_32) ^ (key >> uint64(32))
    x = ((x ^ (x >> uint64(15))) * uint64(0x846CA68B)) & _LOW_32
    return float32((x ^ (x >> uint64(16))) >> uint64(8)) * float32(2.0**-24)


@cuda.jit(device=True, fastmath=True)
def _cos_of_turn(turn: Any) -> Any:
    """The hardware's cosine, accurate within ±π. The library's has double precision in it."""
    return -float32(math.cos((turn - float32(0.5)) * float32(math.tau)))


@cuda.jit(device=True)
def _normal(key: Any, position: int) -> Any:
    radius = float32(math.sqrt(float32(-2) * math.log(_ONE - _uniform(key, position))))
    return radius * _cos_of_turn(_uniform(_draw_key(key, 0), position))


@cuda.jit(device=True)
def _sigmoid(x: Any) -> Any:
    """Comparisons, unlike min and max, let a NaN through."""
    return _ONE / (_ONE + float32(math.exp(_LARGEST_EXPONENT if x < -_LARGEST_EXPONENT else -x)))


@cuda.jit(device=True)
def _softplus(x: Any) -> Any:
    return max(x, _ZERO) + float32(math.log1p(float32(math.exp(-abs(x)))))


@cuda.jit(device=True)
def _mean(code: int, field: Any, steepness: Any) -> Any:
    """With `_draw` and `_softmax`, the device's one place that knows the types of unit."""
    if code == _BERNOULLI:
        return _sigmoid(steepness * field)
    if code == _RECTIFIED:
        return _ZERO if field < _ZERO else steepness * field
    if code == _SPIN:
        return _TWO * _sigmoid(_TWO * steepness * field) - _ONE
    return field


@cuda.jit(device=True)
def _draw(code: int, field: Any, mean: Any, steepness: Any, key: Any, position: int) -> Any:
    if code == _BERNOULLI:
        return _ONE if _uniform(key, position) < mean else _ZERO
    if code == _SPIN:
        return _ONE if _uniform(key, position) < (mean + _ONE) / _TWO else -_ONE
    noise = _normal(key, position)
    if code == _RECTIFIED:
        x = steepness * field
        return _mean(code, x + noise * float32(math.sqrt(_sigmoid(x))), _ONE)
    return field + noise / float32(math.sqrt(steepness))


@cuda.jit(device=True)
def _softmax(fields: Array, own: int, steepness: Any, u: Any) -> Any:
    """One unit's mean and state. Each unit of the span adds up the same terms, and so agrees."""
    largest = fields[0]
    for field in fields:
        largest = max(largest, field)
    total = _ZERO
    for field in fields:
        total += float32(math.exp(steepness * (field - largest)))
    chosen, running = 0, _ZERO
    for index in range(len(fields) - 1):
        running += float32(math.exp(steepness * (fields[index] - largest))) / total
        chosen += running <= u
    mean = float32(math.exp(steepness * (fields[own] - largest))) / total
    return mean, _ONE if chosen == own else _ZERO


@cuda.jit(device=True)
def _respond(fields: Array, table: Array, row: int, column: int, steepness: Any, key: Any) -> Any:
    """A unit's mean and a state. `table` is `layout.unit_table`."""
    n_units = len(table)
    if column >= n_units:
        return _spare_unit(column, n_units), _spare_unit(column, n_units)
    code, field = table[column, 0], fields[row, column]
    if code == _CATEGORICAL:
        start, stop = table[column, 1], table[column, 2]
        u = _uniform(_draw_key(key, start + 1), row)
        return _softmax(fields[row, start:stop], column - start, steepness, u)
    mean = _mean(code, field, steepness)
    return mean, _draw(code, field, mean, steepness, key, row * n_units + column)


@cuda.jit(device=True)
def _spare_unit(column: int, n_units: int) -> Any:
    return _ONE if column == n_units else _ZERO


@_launched
def gather(
    data: Array, order: Array, cursor: Array, batch: int, batch_size: int, v0: Array
) -> None:
    start = (cursor[FIRST_BATCH] + batch) * batch_size
    for index in range(cuda.grid(1), v0.size, cuda.gridsize(1)):
        row, column = divmod(index, v0.shape[1])
        v0[row, column] = data[order[start + row], column]


@_launched
def binarise(v: Array, n_units: int, cursor: Array, batch: int) -> None:
    key = _key(cursor, batch, BINARISING_DRAW)
    for position in range(cuda.grid(1), v.shape[0] * n_units, cuda.gridsize(1)):
        row, column = divmod(position, n_units)
        v[row, column] = _ONE if _uniform(key, position) < v[row, column] else _ZERO


@_launched
def restart(chain: Array, states: Array, share: Any, cursor: Array, batch: int) -> None:
    key = _key(cursor, batch, RESTART_DRAW)
    for index in range(cuda.grid(1), chain.size, cuda.gridsize(1)):
        row, column = divmod(index, chain.shape[1])
        if _uniform(key, row) < share:
            chain[row, column] = states[row, column]


@_launched
def activate(units: Array, n_units: int, code: int) -> None:
    for index in range(cuda.grid(1), units.size, cuda.gridsize(1)):
        row, column = divmod(index, units.shape[1])
        is_real = column < n_units
        units[row, column] = (
            _mean(code, units[row, column], _ONE) if is_real else _spare_unit(column, n_units)
        )


@_launched
def activate_hidden(
    p: Array, states: Array, table: Array, shaping: Any, cursor: Array, batch: int, draw: int
) -> None:
    """p = sign · σ(A (p + R)), and states sampled from it. `shaping` is (A, deviation of R, sign).

    The negative phase is stored negated, so that one product gives the whole gradient.
    """
    steepness, noise, sign = shaping
    for index in range(cuda.grid(1), p.size, cuda.gridsize(1)):
        row, column = divmod(index, p.shape[1])
        if noise > _ZERO:
            p[row, column] += noise * _normal(_key(cursor, batch, draw), row * len(table) + column)
        mean, state = _respond(p, table, row, column, steepness, _key(cursor, batch, draw + 1))
        p[row, column], states[row, column] = sign * mean, state


@_launched
def activate_visible(
    fields: Array, v0: Array, v1: Array, errors: Array, table: Array, steepness: Any, flags: Any,
    cursor: Array, batch: int, draw: int,
) -> None:  # fmt: skip
    """`flags` is (v1 gets states rather than means, add (v0 - means)² to `errors`)."""
    is_drawn, is_scored = flags
    for index in range(cuda.grid(1), v1.size, cuda.gridsize(1)):
        row, column = divmod(index, v1.shape[1])
        mean, state = _respond(fields, table, row, column, steepness, _key(cursor, batch, draw))
        v1[row, column] = state if is_drawn else mean
        if is_scored:
            difference = v0[row, column] - mean
            errors[row, column] += difference * difference


@_launched
def sample(
    fields: Array, means: Array, states: Array, is_clamped: Array, table: Array, steepness: Any,
    cursor: Array, step: int, draw: int,
) -> None:  # fmt: skip
    key = _key(cursor, step, draw)
    for index in range(cuda.grid(1), states.size, cuda.gridsize(1)):
        row, column = divmod(index, states.shape[1])
        means[row, column], state = _respond(fields, table, row, column, steepness, key)
        if not is_clamped[row, column]:
            states[row, column] = state


@_launched
def add_work(
    work: Array, v: Array, fields: Array, matrix: Array, visible_base: Array, hidden_base: Array,
    steepness: Any, betas: Array, step: int,
) -> None:  # fmt: skip
    """Each unit's part of F(v; last β) - F(v; new β). A column serves a unit of either layer."""
    n_visible, n_hidden = len(visible_base), len(hidden_base)
    for index in range(cuda.grid(1), work.size, cuda.gridsize(1)):
        row, unit = divmod(index, work.shape[1])
        before, beta, total = betas[step, row], betas[step + 1, row], _ZERO
        if unit < n_visible:
            rise = matrix[unit, n_hidden] - visible_base[unit]
            total += steepness * (beta - before) * v[row, unit] * rise
        if unit < n_hidden:
            base = steepness * hidden_base[unit]
            rise = steepness * fields[row, unit] - base
            total += _softplus(base + beta * rise) - _softplus(base + before * rise)
        work[row, unit] += total


@_launched
def multiply_sparse(
    product: Array, starts: Array, columns: Array, values: Array, dense: Array
) -> None:
    """A CSR matrix times `dense`, or times as many of its columns as `product` has."""
    for index in range(cuda.grid(1), product.size, cuda.gridsize(1)):
        (row, column), total = divmod(index, product.shape[1]), _ZERO
        for place in range(starts[row], starts[row + 1]):
            total += values[place] * dense[columns[place], column]
        product[row, column] = total


@_launched
def corrupt(v: Array, n_units: int, share: Any, cursor: Array, batch: int) -> None:
    key = _key(cursor, batch, 0)
    for position in range(cuda.grid(1), v.shape[0] * n_units, cuda.gridsize(1)):
        if _uniform(key, position) < share:
            v[divmod(position, n_units)] = _ZERO


@_launched
def drop(units: Array, n_units: int, keep: Any, cursor: Array, first_row: int, depth: int) -> None:
    key = _key(cursor, 0, depth)
    for index in range(cuda.grid(1), units.shape[0] * n_units, cuda.gridsize(1)):
        row, column = divmod(index, n_units)
        is_kept = _uniform(key, first_row * n_units + index) < keep
        units[row, column] = units[row, column] / keep if is_kept else _ZERO


@_launched
def momentum_step(
    values: Array, velocity: Array, gradient: Array, rate_factor: Array, n_units: Any, rule: Any
) -> None:
    """`n_units` is (visible, hidden), and `rule` is (α/n, momentum, α · decay) at rate_factor 1."""
    rate, momentum, decay = rule[0] * rate_factor[0], rule[1], rule[2] * rate_factor[0]
    for index in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        row, column = divmod(index, values.shape[1])
        step = momentum * velocity[row, column] + rate * gradient[row, column]
        velocity[row, column] = step
        if row < n_units[0] and column < n_units[1]:  # biases do not decay
            step -= decay * values[row, column]
        values[row, column] += step


@_launched
def rprop_step(values: Array, gradients: Array, history: Array, rule: Any) -> None:
    """iRprop- on all layers at once. `history` has the rows: step and last sign."""
    growth, shrinkage, smallest, largest = rule
    for index in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        gradient = gradients[index]
        # Adding gradient · 0 carries a NaN or an infinity into the weight, where it is noticed.
        sign = gradient * _ZERO + (
            _ONE if gradient > _ZERO else -_ONE if gradient < _ZERO else _ZERO
        )
        step, agreement = history[0, index], sign * history[1, index]
        if agreement > _ZERO:
            step *= growth
        elif agreement < _ZERO:
            step, sign = step * shrinkage, _ZERO
        step = max(min(step, largest), smallest)
        values[index] -= sign * step
        history[0, index], history[1, index], gradients[index] = step, sign, _ZERO


@_launched
def cut_patches(patches: Array, images: Array, kernel: Any, floor: Any) -> None:
    """A row for each place in each image: its patch, over √(variance + floor)."""
    _, height, width, n_channels = images.shape
    across, size = width - kernel[1] + 1, kernel[0] * kernel[1] * n_channels
    for row in range(cuda.grid(1), len(patches), cuda.gridsize(1)):
        image, place = divmod(row, (height - kernel[0] + 1) * across)
        (top, left), total, square = divmod(place, across), _ZERO, _ZERO
        for column in range(size):
            pixel, channel = divmod(column, n_channels)
            value = images[image, top + pixel // kernel[1], left + pixel % kernel[1], channel]
            patches[row, column], total, square = value, total + value, square + value * value
        mean = total / float32(size)
        deviation = float32(math.sqrt(max(_ZERO, square / float32(size) - mean * mean) + floor))
        for column in range(patches.shape[1]):
            is_real = column < size
            patches[row, column] = (
                patches[row, column] / deviation if is_real else _spare_unit(column, size)
            )


@_launched
def pool(pooled: Array, maps: Array, tops: Array, down: Array, lefts: Array, across: Array) -> None:
    """The last four are the starts and the weights of the windows along each side."""
    _, height, width, n_filters = pooled.shape
    for index in range(cuda.grid(1), pooled.size, cuda.gridsize(1)):
        cell, unit = divmod(index, n_filters)
        image, place = divmod(cell, height * width)
        (row, column), total = divmod(place, width), _ZERO
        for y in range(down.shape[1]):
            for x in range(across.shape[1]):
                value = maps[image, tops[row] + y, lefts[column] + x, unit]
                total += down[row, y] * across[column, x] * value
        pooled[image, row, column, unit] = math.sqrt(total)
