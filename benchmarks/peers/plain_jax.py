"""The peer in JAX (pip install jax): each loop is a `scan` under `jit`."""

from functools import partial
from itertools import count, pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random
from jax.nn import sigmoid, softplus

KEY = random.key(0)


def _draw(key: Array, p: Array) -> Array:
    return (random.uniform(key, p.shape) < p).astype(p.dtype)


def _batches(n_rows: int, size: int, epochs: int) -> tuple[Array, Array]:
    """The rows of every batch, and its key."""
    orders = jax.vmap(lambda key: random.permutation(key, n_rows))(random.split(KEY, epochs))
    rows = orders[:, : n_rows // size * size].reshape(-1, size)
    return rows, random.split(KEY, len(rows))


@partial(jax.jit, static_argnums=range(1, 7))
def cd(
    X: Array, n_hidden: int, size: int, epochs: int, persistent: bool, centred: bool, decay: float
) -> tuple:
    """With decay comes momentum."""

    def step(state: tuple, batch: tuple) -> tuple:
        (W, b, c), velocity, h, (mu, lam) = state
        v0, (first, second) = X[batch[0]], random.split(batch[1])
        p0 = sigmoid(v0 @ W + c)
        v1 = sigmoid((h if persistent else _draw(first, p0)) @ W.T + b)
        v1 = _draw(first, v1) if persistent else v1
        p1 = sigmoid(v1 @ W + c)
        h = _draw(second, p1) if persistent else h
        of_b, of_c = (v0 - v1).mean(0), (p0 - p1).mean(0)
        if centred:
            mu, lam = 0.99 * mu + 0.01 * v0.mean(0), 0.99 * lam + 0.01 * p0.mean(0)
            v0, v1, p0, p1 = v0 - mu, v1 - mu, p0 - lam, p1 - lam
        of_W = jnp.vstack([v0, v1]).T @ (jnp.vstack([p0, -p1]) / size)
        if centred:
            of_b, of_c = of_b - of_W @ lam, of_c - mu @ of_W
        steps = 0.1 * of_W, 0.1 * of_b, 0.1 * of_c
        if decay:
            velocity = steps = tuple(0.5 * v + s for v, s in zip(velocity, steps, strict=True))
        values = W * (1 - 0.1 * decay) + steps[0], b + steps[1], c + steps[2]
        return (values, velocity, h, (mu, lam)), None

    biases = jnp.zeros(X.shape[1]), jnp.zeros(n_hidden)
    values = 0.01 * random.normal(KEY, (X.shape[1], n_hidden)), *biases
    state = values, tuple(map(jnp.zeros_like, values)), jnp.zeros((size, n_hidden)), biases
    return lax.scan(step, state, _batches(len(X), size, epochs))[0][0]


@partial(jax.jit, static_argnums=(4, 5))
def chains(v: Array, W: Array, b: Array, c: Array, n_steps: int, annealed: bool) -> tuple:
    """Gibbs steps, or AIS from the biases alone."""

    def step(state: tuple, inputs: tuple) -> tuple:
        (v, log_weights), (key, beta) = state, inputs
        (first, second), sums = random.split(key), v @ W
        if annealed:
            before = beta - 1 / n_steps
            log_weights += (softplus(beta * sums + c) - softplus(before * sums + c)).sum(1)
        h = _draw(first, sigmoid(beta * sums + c))
        return (_draw(second, sigmoid((beta * h) @ W.T + b)), log_weights), None

    betas = jnp.arange(1, n_steps + 1) / n_steps if annealed else jnp.ones(n_steps)
    return lax.scan(step, (v, jnp.zeros(len(v))), (random.split(KEY, n_steps), betas))[0]


def _network(sizes: tuple[int, ...]) -> list:
    return [(0.1 * random.normal(KEY, shape), jnp.zeros(shape[1])) for shape in pairwise(sizes)]


@partial(jax.jit, static_argnums=(2, 3))
def rprop(X: Array, y: Array, sizes: tuple[int, ...], epochs: int) -> list:
    def loss(layers: list) -> Array:
        values = X
        for W, b in layers:
            values = sigmoid(values @ W + b)
        return jnp.square(values - jnp.eye(sizes[-1])[y]).sum()

    def step(state: tuple, _: None) -> tuple:
        return _rprop(state, jax.grad(loss)(state[0]), 50), None

    return lax.scan(step, _before_rprop(_network(sizes), 0.0125), length=epochs)[0][0]


def _before_rprop(layers: list, first: float) -> tuple:
    return layers, *(jax.tree.map(partial(jnp.full_like, fill_value=v), layers) for v in (first, 0))


def _rprop(state: tuple, gradient: list, most: float) -> tuple:
    (layers, steps, last), signs = state, jax.tree.map(jnp.sign, gradient)
    turns = jax.tree.map(jnp.multiply, signs, last)
    steps = jax.tree.map(
        lambda s, t: jnp.clip(s * jnp.where(t < 0, 0.5, 1 + 0.2 * t), 1e-6, most), steps, turns
    )
    signs = jax.tree.map(lambda s, t: s * (t >= 0), signs, turns)
    return jax.tree.map(lambda w, s, d: w - s * d, layers, steps, signs), steps, signs


@partial(jax.jit, static_argnums=5, donate_argnums=0)
def _anchored_step(
    state: tuple, start: list, data: tuple, visit: tuple, epoch: int, rule: tuple
) -> tuple:
    (X, y), (rows, factors), (l2, dropout, most) = data, visit, rule

    def loss(layers: list) -> tuple:
        is_kept = random.bernoulli(random.fold_in(KEY, epoch), 1 - dropout, X[rows].shape)
        values = X[rows] * is_kept / (1 - dropout)
        for W, b in layers[:-1]:
            values = sigmoid(values @ W + b)
        logs = jax.nn.log_softmax(values @ layers[-1][0] + layers[-1][1])
        losses = -logs[jnp.arange(len(rows)), y[rows]]
        moves = jax.tree.leaves(
            [jax.tree.map(jnp.subtract, layers[:-1], start[:-1]), layers[-1][0]]
        )
        return losses @ factors + l2 / 2 * sum(jnp.square(move).sum() for move in moves), losses

    gradient, losses = jax.grad(loss, has_aux=True)(state[0])
    return _rprop(state, gradient, most), losses


def anchored_rprop(
    arrays: list, X: np.ndarray, y: np.ndarray, l2: float, dropout: float, first: float, most: float
) -> tuple:
    """As in plain_torch.py. Rows are padded to a multiple of 128: each shape is compiled."""
    start, data = jax.tree.map(jnp.array, (arrays, (X, y)))
    state, numbers = _before_rprop(jax.tree.map(jnp.array, arrays), first), count()

    def epoch(factors: np.ndarray) -> np.ndarray:
        nonlocal state
        rows = np.flatnonzero(factors)
        filling = 0, min(-len(rows) % 128, len(y) - len(rows))
        visit, rule = (np.pad(rows, filling), np.pad(factors[rows], filling)), (l2, dropout, most)
        state, losses = _anchored_step(state, start, data, visit, next(numbers), rule)
        return np.asarray(losses)[: len(rows)]

    return epoch, lambda: jax.tree.map(np.asarray, state[0])


def _adam(state: tuple, gradient: list, rate: float) -> tuple:
    values, means, squares = state
    means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradient)
    squares = jax.tree.map(lambda s, g: 0.99 * s + 0.01 * g * g, squares, gradient)
    values = jax.tree.map(lambda w, m, s: w - rate * m / (s**0.5 + 1e-8), values, means, squares)
    return values, means, squares


def _at_rest(values: list) -> tuple:
    return values, *(jax.tree.map(jnp.zeros_like, values) for _ in range(2))


@partial(jax.jit, static_argnums=range(2, 6))
def adam(X: Array, y: Array, sizes: tuple, size: int, epochs: int, dropout: float) -> list:
    """On rectified units."""

    def loss(layers: list, rows: Array, key: Array) -> Array:
        values = X[rows]
        for (W, b), own in zip(layers[:-1], random.split(key, len(layers) - 1), strict=True):
            values = jax.nn.relu(values @ W + b)
            values *= random.bernoulli(own, 1 - dropout, values.shape) / (1 - dropout)
        logs = jax.nn.log_softmax(values @ layers[-1][0] + layers[-1][1])
        return -logs[jnp.arange(size), y[rows]].mean()

    def step(state: tuple, batch: tuple) -> tuple:
        return _adam(state, jax.grad(loss)(state[0], *batch), 0.001), None

    return lax.scan(step, _at_rest(_network(sizes)), _batches(len(X), size, epochs))[0][0]


@partial(jax.jit, static_argnums=range(3, 6))
def table(codes: Array, bases: Array, biases: Array, n_hidden: int, size: int, epochs: int) -> list:
    """The updates of `TableRBM`. Columns are padded to one width, with impossible codes."""
    (n_columns, width, n_waves), half = bases.shape, jnp.arange(size)[:, None] < size // 2

    def step(state: tuple, batch: tuple) -> tuple:
        (moments, drawn, model), (rows, keys) = state, (batch[0], random.split(batch[1], 5))
        mix, b, c = moments[0]
        W = (bases @ mix).reshape(-1, n_hidden)

        def phase(now: Array) -> tuple[Array, Array]:
            v = jax.nn.one_hot(now, width).reshape(size, -1)
            return v, sigmoid(v @ W + c)

        def gibbs(now: Array, clamp: Array, key: Array) -> Array:
            first, second = random.split(key)
            p = jax.nn.softmax((_draw(first, phase(now)[1]) @ W.T).reshape(size, -1, width) + b)
            levels = random.uniform(second, (size, n_columns, 1))
            return jnp.where(clamp, now, (p @ jnp.tri(width).T < levels).sum(2))

        data = gibbs(drawn[rows], is_known := codes[rows] >= 0, keys[0])
        model = jnp.where(half | random.bernoulli(keys[1], 0.1, (size, 1)), data, model)
        clamp = half & is_known & random.bernoulli(keys[2], 0.5, data.shape)
        model = gibbs(gibbs(model, clamp, keys[3]), clamp, keys[4])
        (v0, p0), (v1, p1) = phase(data), phase(model)
        of_W = (jnp.vstack([v1, v0]).T @ jnp.vstack([p1, -p0])).reshape(n_columns, width, -1) / size
        gradient = [bases.mT @ of_W, (v1 - v0).mean(0).reshape(b.shape), (p1 - p0).mean(0)]
        return (_adam(moments, gradient, 0.02), drawn.at[rows].set(data), model), None

    mix, drawn = 0.05 * random.normal(KEY, (n_columns, n_waves, n_hidden)), jnp.maximum(codes, 0)
    state = _at_rest([mix, biases, jnp.full(n_hidden, -3.0, mix.dtype)]), drawn, drawn[:size]
    return lax.scan(step, state, _batches(len(codes), size, epochs))[0][0][0]
