"""An RBM as a probability distribution: free energy, Gibbs chains and the partition function."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit, logsumexp

from .. import progress
from ..backends.rows import CHUNK_VALUES, Floats

Doubles = NDArray[np.float64]

MOST_ENUMERATED = 20  # units in a layer whose states are summed over


@dataclass(frozen=True)
class Energy:
    """E(v, h) = -v·b - v W h - c·h, plus precision · ‖v‖²/2 if the visible units are Gaussian.

    A layer's *field* is the sum of its bias and its input from the other layer.
    """

    weights: Floats
    visible_bias: Floats
    hidden_bias: Floats
    precision: float | None

    def free(self, v: NDArray[Any]) -> Doubles:
        """F(v) = -log Σₕ exp(-E(v, h))"""
        v = v.astype(float)
        free = -v @ self.visible_bias - _softplus_sum(self.hidden_field(v))
        return free + self.precision * np.square(v).sum(axis=1) / 2 if self.precision else free

    def hidden_field(self, v: NDArray[Any]) -> NDArray[Any]:
        return v @ self.weights + self.hidden_bias

    def visible_field(self, h: NDArray[Any]) -> NDArray[Any]:
        return h @ self.weights.T + self.visible_bias

    def visible_mean(self, field: Floats) -> Floats:
        return field / self.precision if self.precision else _sigmoid(field)

    def draw_visible(self, field: Floats, rng: np.random.Generator) -> Floats:
        if not self.precision:
            return draw_bits(field, rng)
        noise = rng.standard_normal(field.shape, np.float32)
        return field / self.precision + noise * self.precision**-0.5

    def walk(self, h: Floats, n_steps: int, rng: np.random.Generator) -> Floats:
        """The hidden states after this many steps of Gibbs sampling."""
        for _ in range(n_steps):
            h = draw_bits(self.hidden_field(self.draw_visible(self.visible_field(h), rng)), rng)
            progress.report(0)
        return h

    @property
    def is_enumerable(self) -> bool:
        n_visible, n_hidden = self.weights.shape
        return (n_hidden if self.precision else min(n_visible, n_hidden)) <= MOST_ENUMERATED

    def exact_log_partition(self) -> float:
        """Sum over the states of the smaller layer. The other one factorises."""
        n_visible, n_hidden = self.weights.shape
        over_hidden = bool(self.precision) or n_hidden <= n_visible
        n_units, parts = n_hidden if over_hidden else n_visible, []
        size = max(1, CHUNK_VALUES // max(n_visible, n_hidden))
        for start in range(0, 2**n_units, size):
            numbers = np.arange(start, min(start + size, 2**n_units))
            states = (numbers[:, None] >> np.arange(n_units) & 1).astype(float)
            if over_hidden:
                logs = states @ self.hidden_bias + self._log_visible_sum(self.visible_field(states))
            else:
                logs = -self.free(states)
            parts.append(logsumexp(logs))
        return float(logsumexp(parts))

    def annealed_log_partition(
        self, typical: Floats, n_chains: int, n_steps: int, rng: np.random.Generator
    ) -> tuple[float, float]:
        """Annealed importance sampling (Salakhutdinov & Murray 2008): log Z and its standard error.

        The path starts from independent units, with the means given the hidden states `typical`.
        """
        means = self.visible_mean(self.visible_field(typical))
        if self.precision:
            base = self.precision * means.mean(axis=0)
        else:
            base = logit(np.clip(means.mean(axis=0), 1e-3, 1 - 1e-3))
        v = self.draw_visible(np.tile(base, (n_chains, 1)), rng)
        log_weights, change = np.zeros(n_chains), self.visible_bias - base
        for step in range(1, n_steps + 1):
            before, beta, field = (step - 1) / n_steps, step / n_steps, self.hidden_field(v)
            log_weights += (beta - before) * (v @ change).astype(float)
            log_weights += _softplus_sum(beta * field) - _softplus_sum(before * field)
            h = draw_bits(beta * field, rng)
            v = self.draw_visible(beta * self.visible_field(h) + (1 - beta) * base, rng)
            progress.report(0)
        log_base = self._log_visible_sum(base[None])[0] + len(self.hidden_bias) * math.log(2)
        ratios = np.exp(log_weights - log_weights.max())
        error = ratios.std(ddof=1) / ratios.mean() / math.sqrt(n_chains)
        return float(log_base + log_weights.max() + math.log(ratios.mean())), float(error)

    def _log_visible_sum(self, field: NDArray[Any]) -> Doubles:
        """The log of the sum, or for Gaussian units the integral, over all visible states."""
        if not self.precision:
            return _softplus_sum(field)
        width = field.shape[1] * math.log(math.tau / self.precision)
        return (np.square(field, dtype=float).sum(axis=1) / self.precision + width) / 2


def draw_bits(field: Floats, rng: np.random.Generator) -> Floats:
    return (rng.random(field.shape, np.float32) < _sigmoid(field)).astype(np.float32)


# NumPy vectorises exp and log in float32. SciPy's expit and np.logaddexp take ten times as long.
def _sigmoid(x: Floats) -> Floats:
    return 1 / (1 + np.exp(np.clip(-x, -60, 60)))


def _softplus_sum(x: NDArray[Any]) -> Doubles:
    small = np.log(1 + np.exp(-np.minimum(np.abs(x), 60)))
    return (np.maximum(x, 0) + small).sum(axis=1, dtype=float)
