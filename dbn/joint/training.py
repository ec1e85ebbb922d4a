"""Maximum likelihood with Adam on the centred gradient. A gap is a unit that is not clamped.

Half of the model's chains persist, and are now and then restarted at the data. The others start at
the batch with half of its cells clamped, which trains the conditionals that fill gaps.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from dbn import progress
from dbn.backends.interface import ADAM_DECAYS, Backend, RBMParameters
from dbn.backends.rows import Floats
from dbn.errors import DivergenceError
from dbn.seeds import kernel_seed

from .bins import Codes
from .layout import Layout

_BATCH, _GIBBS_STEPS = 100, 2
_RESTARTED, _CONDITIONAL, _CLAMPED = 0.1, 0.5, 0.5  # shares of the chains, and of their cells
_FIRST_DEVIATION, _FIRST_HIDDEN_BIAS = 0.05, -3.0
_CENTRE_RENEWAL = 0.02
_EPSILON = 1e-5


@dataclass(frozen=True)
class Schedule:
    n_hidden: int
    n_updates: int
    learning_rate: float
    penalty: float


def train(
    backend: Backend, layout: Layout, codes: Codes, schedule: Schedule, rng: np.random.Generator
) -> tuple[RBMParameters, Codes]:
    """The parameters, and the codes with each gap as its chain last drew it."""
    weights, is_known, codes = _Weights(layout, schedule, rng), codes >= 0, codes.copy()
    sampler, size = backend.sampler(layout.machine(weights.parameters())), min(_BATCH, len(codes))
    data, model = (sampler.chains(layout.units(codes[:size])) for _ in range(2))
    is_conditional, has_gaps = np.arange(size) < _CONDITIONAL * size, not is_known.all()
    batches = _batches(len(codes), size, rng)
    for update in range(schedule.n_updates):
        rows = next(batches)
        visible = layout.units(codes[rows])
        data.set_visible(visible, layout.spread(is_known[rows]) if has_gaps else None)
        if has_gaps:
            data.gibbs(np.ones((2, 1)), kernel_seed(rng))
            codes[rows] = layout.codes(visible := data.visible())
        is_restarted = is_conditional | (rng.random(size) < _RESTARTED)
        is_clamped = is_known[rows] & (rng.random((size, codes.shape[1])) < _CLAMPED)
        model.set_visible(
            np.where(is_restarted[:, None], visible, model.visible()),
            layout.spread(is_clamped & is_conditional[:, None]),
        )
        model.gibbs(np.ones((_GIBBS_STEPS + 1, 1)), kernel_seed(rng))
        weights.step(data.moments(), model.moments(), update, len(codes))
        sampler.set_parameters(parameters := weights.parameters())
        progress.advance(1)
    if not all(np.isfinite(array).all() for array in vars(parameters).values()):
        raise DivergenceError("Training diverged. Use a smaller learning_rate, such as 0.02.")
    return parameters, codes


def _batches(n_rows: int, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    while True:
        yield from rng.permutation(n_rows)[: n_rows // size * size].reshape(-1, size)


class _Weights:
    """W = B A, for the columns' bases B. The energy is (v - μ) W (h - λ) + v · b + h · c."""

    def __init__(self, layout: Layout, schedule: Schedule, rng: np.random.Generator) -> None:
        bases = [sparse.csr_array(column.basis()) for column in layout.columns]
        self._basis = sparse.csr_array(sparse.block_diag(bases, dtype=np.float32))
        self._basis.eliminate_zeros()
        self._transposed, self._schedule = self._basis.T.tocsr(), schedule
        self._log_shares, self._mu = np.log(layout.shares), self._transposed @ layout.shares
        mix = rng.standard_normal((len(self._mu), schedule.n_hidden), np.float32)
        hidden_bias = np.full(schedule.n_hidden, _FIRST_HIDDEN_BIAS, np.float32)
        self._values = [_FIRST_DEVIATION * mix, self._log_shares.copy(), hidden_bias]
        self._lambda = expit(hidden_bias)
        self._means, self._squares = ([np.zeros_like(a) for a in self._values] for _ in range(2))

    def parameters(self) -> RBMParameters:
        mix, visible_bias, hidden_bias = self._values
        return RBMParameters(
            self._basis @ mix,
            visible_bias - self._downwards(self._lambda),
            hidden_bias - np.einsum("f,fh->h", self._mu, mix),
        )

    def step(self, data: RBMParameters, model: RBMParameters, update: int, n_rows: int) -> None:
        (mix, visible_bias, _), schedule = self._values, self._schedule
        of_visible = data.visible_bias - model.visible_bias
        of_hidden = data.hidden_bias - model.hidden_bias
        of_mix = self._transposed @ (data.weights - model.weights)
        of_mix -= self._mu[:, None] * of_hidden
        of_mix -= (self._transposed @ of_visible)[:, None] * self._lambda
        of_mix -= schedule.penalty / n_rows * mix
        gradients = of_mix, of_visible - (visible_bias - self._log_shares) / n_rows, of_hidden

        first, second = ADAM_DECAYS
        rate = schedule.learning_rate * (1 - update / schedule.n_updates)
        rate *= math.sqrt((1 - second ** (update + 1)) / (1 - second))
        rate *= (1 - first) / (1 - first ** (update + 1))
        for value, gradient, mean, square in zip(
            self._values, gradients, self._means, self._squares, strict=True
        ):
            # In place. The running sums are not scaled by their decays; the rate is.
            mean *= first
            mean += gradient
            square *= second
            square += np.square(gradient, out=gradient)
            step = np.sqrt(square, out=gradient)
            step += _EPSILON
            value += np.multiply(np.divide(mean, step, out=step), rate, out=step)
        # Moving the centre must not change the distribution.
        shift = _CENTRE_RENEWAL * (data.hidden_bias - self._lambda)
        visible_bias += self._downwards(shift)
        self._lambda += shift

    def _downwards(self, hidden: Floats) -> Floats:
        """Not by BLAS, whose sums depend on its threads."""
        return self._basis @ np.einsum("fh,h->f", self._values[0], hidden)
