"""The arithmetic in the plainest float64 NumPy. Every back end is tested against this."""

import itertools

import numpy as np
from scipy.special import expit, logsumexp, softmax

from dbn.units import UnitLayer

MASK_32, MASK_64 = 2**32 - 1, 2**64 - 1


def draw_key(seed, draw):
    z = (seed + (draw + 1) * 0x9E3779B97F4A7C15) & MASK_64
    z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) & MASK_64
    z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & MASK_64
    return z ^ (z >> 31)


def uniform(key, shape):
    x = np.arange(np.prod(shape), dtype=np.uint32).reshape(shape) + np.uint32(key & MASK_32)
    x = ((x ^ (x >> 16)) * np.uint32(0x7FEB352D)) ^ np.uint32(key >> 32)
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    return ((x ^ (x >> 16)) >> 8) / 2**24


def normal(key, shape):
    radius = np.sqrt(-2 * np.log(1 - uniform(key, shape)))
    return radius * np.cos(2 * np.pi * uniform(draw_key(key, 0), shape))


def means(units, field, steepness=1):
    result = np.empty(field.shape)
    for kind, start, stop in UnitLayer.of(units, field.shape[1]).spans:
        x = field[:, start:stop]
        formulas = {
            "bernoulli": expit(steepness * x),
            "gaussian": x,
            "spin": np.tanh(steepness * x),
            "categorical": softmax(steepness * x, axis=1),
            "relu": (steepness * x).clip(0),
        }
        result[:, start:stop] = formulas[kind.name]
    return result


def states(units, field, steepness, key):
    mean, result = means(units, field, steepness), np.empty(field.shape)
    u, z = uniform(key, field.shape), normal(key, field.shape)
    for kind, start, stop in UnitLayer.of(units, field.shape[1]).spans:
        running = np.cumsum(mean[:, start : stop - 1], axis=1)
        chosen = start + (running <= uniform(draw_key(key, start + 1), (len(u), 1))).sum(
            axis=1, keepdims=True
        )
        drawn = {
            "bernoulli": u < mean,
            "spin": np.where(u < (mean + 1) / 2, 1, -1),
            "categorical": np.arange(field.shape[1]) == chosen,
            "gaussian": field + z / np.sqrt(steepness),
            "relu": (steepness * field + z * np.sqrt(expit(steepness * field))).clip(0),
        }[kind.name]
        result[:, start:stop] = drawn[:, start:stop]
    return result


class CD:
    def __init__(self, state, settings):
        self.W, self.b, self.c = (a.astype(float) for a in vars(state.parameters).values())
        self.velocity = [a.astype(float) for a in vars(state.velocity).values()]
        self.chain, self.settings = state.chain.astype(float), settings
        self.means = [0, 0]

    def epoch(self, X, order, seed):
        size = self.settings.batch_size
        batches = [X[order[start : start + size]] for start in range(0, len(order), size)]
        errors = [self.step(v0, draw_key(seed, index), index) for index, v0 in enumerate(batches)]
        return sum(errors) / X.size

    def step(self, v0, seed, index):
        s, n = self.settings, len(v0)
        if s.binarise:
            v0 = 1.0 * (uniform(draw_key(seed, 2**30), v0.shape) < v0)

        def up(v, draw):
            field = v @ self.W + self.c + s.noise * normal(draw_key(seed, draw), (n, len(self.c)))
            key = draw_key(seed, draw + 1)
            return means(s.hidden, field, s.steepness), states(s.hidden, field, s.steepness, key)

        p0, h = up(v0, 0)
        v1 = means(s.visible, h @ self.W.T + self.b, s.steepness)
        error = np.sum((v0 - v1) ** 2)
        if s.cd_steps == 1 and not s.persistent:
            p1, _ = up(v1, 3)
        else:
            if s.persistent:
                h = np.where(
                    uniform(draw_key(seed, 2**30 + 1), (n, 1)) < s.restart, h, self.chain[:n]
                )
            for step in range(s.cd_steps):
                key = draw_key(seed, 3 * step + 2)
                v1 = states(s.visible, h @ self.W.T + self.b, s.steepness, key)
                p1, h = up(v1, 3 * step + 3)
        self.chain[:n] = h

        gradients = [v0.T @ p0 - v1.T @ p1, (v0 - v1).sum(0), (p0 - p1).sum(0)]
        if s.centred:
            renewal, old = max(0.01, 1 / (index + 1)), self.means
            mu, lam = self.means = [
                m + renewal * (a.mean(0) - m) for m, a in zip(old, (v0, p0), strict=True)
            ]
            G = (v0 - mu).T @ (p0 - lam) - (v1 - mu).T @ (p1 - lam)
            gradients = [G, gradients[1] - G @ lam, gradients[2] - mu @ G]
        self.velocity = [
            s.momentum * velocity + s.learning_rate / n * gradient
            for velocity, gradient in zip(self.velocity, gradients, strict=True)
        ]
        self.W += self.velocity[0] - s.learning_rate * s.weight_decay * self.W
        self.b += self.velocity[1]
        self.c += self.velocity[2]
        return error


def forward(layers, X):
    for weights, bias, units in layers:
        X = means(units, X @ weights.astype(float) + bias)
    return X


def all_states(n_units):
    return np.array(list(itertools.product([0.0, 1.0], repeat=n_units)))


def log_probabilities(rbm):
    """log p(v) for each of `all_states`, by summing over every joint state."""
    v, h = all_states(rbm.n_features_in_), all_states(rbm.n_components)
    energy = -(
        v @ rbm.components_.T @ h.T
        + (v @ rbm.intercept_visible_)[:, None]
        + h @ rbm.intercept_hidden_
    )
    return logsumexp(-rbm.steepness * energy, axis=1) - logsumexp(-rbm.steepness * energy)


def state_numbers(v):
    """Each binary row's position in `all_states`."""
    return (v @ 2 ** np.arange(v.shape[1])[::-1]).astype(int)
