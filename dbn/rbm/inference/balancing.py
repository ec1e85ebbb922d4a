"""The last stage of training, which gives the data's clusters their right shares of the model.

A persistent chain seldom crosses between clusters, so CD learns their shapes but hardly their
weights, which can end up tens of nats out. A tiny change of the visible biases along the data's
principal components mends that, and leaves the shapes alone. Tempered chains measure what it takes.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from dbn.backends.interface import Backend, Doubles, Machine
from dbn.backends.rounding import rounded
from dbn.backends.rows import Floats, Rows

from .gibbs import draw_hidden
from .partition import reverse_estimates
from .tempering import advance, with_base

_REVERSALS, _TRANSITIONS_PER_REVERSAL = 3, 5
_ROUNDS, _TRANSITIONS_PER_ROUND = 20, 2
_SEARCHING_ROUNDS = 10  # after which the steps shrink, to average out the chains' noise
_GROWTH, _SHRINKAGE, _LARGEST_GAIN = 2.0, 0.4, 8.0
_COMPONENTS, _GROUPS = 16, 10
_FEWEST_CHAINS, _MOST_CHAINS = 200, 400
_LEAST_VARIANCE = 0.25  # a flatter direction holds no clusters, and would get a huge step
_GROSS = 3.0  # nats for each standard deviation; less may be an error of reverse annealing
_CLEAR = 2.5  # standard errors


def n_steps(tempering: int) -> int:
    of_reversals = _REVERSALS * _GROUPS * (_TRANSITIONS_PER_REVERSAL * tempering + 1)
    return of_reversals + 2 * _ROUNDS * _TRANSITIONS_PER_ROUND * tempering


def balance(
    backend: Backend, machine: Machine, rows: Rows, tempering: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The new visible biases, and the hidden states that the chains end in."""
    scales = _Scales(backend, machine, rows, tempering, rng)
    for _ in range(_REVERSALS - 1):
        scales.remove_gross_excess()
    # As in Rprop, a step grows while its sign holds.
    gains, last_signs = np.ones(len(scales.axes)), np.zeros(len(scales.axes))
    for number in range(_ROUNDS):
        drift, error = scales.drift()
        signs = np.sign(drift) * (abs(drift) > _CLEAR * error)
        gains[signs * last_signs > 0] *= _GROWTH
        gains[drift * last_signs < 0] *= _SHRINKAGE
        gains, last_signs = gains.clip(1, _LARGEST_GAIN), signs
        scales.tilt(-gains * drift / max(1, 1 + (number - _SEARCHING_ROUNDS) / 3))
    scales.remove_gross_excess()  # chains that stray half-way to another cluster mislead the rounds
    return scales.parameters.visible_bias.astype(np.float32), scales.chains.hidden()


class _Scales:
    """Each measurement starts its chains at the data, and has a number for each component."""

    def __init__(
        self,
        backend: Backend,
        machine: Machine,
        rows: Rows,
        tempering: int,
        rng: np.random.Generator,
    ) -> None:
        self._backend, self._rows, self._tempering, self._rng = backend, rows, tempering, rng
        starts = self._some_rows()
        self.axes = _whitening(starts - starts.mean(axis=0, dtype=float), rng)
        machine = rounded(machine)
        self._machine = with_base(backend, machine, draw_hidden(backend, machine, starts, rng), rng)
        self._sampler, self.parameters = backend.sampler(self._machine), machine.parameters
        self.chains = self._sampler.chains(starts)

    def remove_gross_excess(self) -> None:
        """Reverse annealing takes more work in a heavier cluster, even if no chain can cross.

        Each group of rows has its own base. Far from the base, the work would be much more.
        """
        backend, rng, starts = self._backend, self._rng, self._some_rows()
        machine = replace(self._machine, parameters=self.parameters)
        places = self._along_axes(starts - starts.mean(axis=0))
        log_weights, groups = np.empty(len(starts)), _groups(starts, rng)
        for group in np.unique(groups):
            rows = starts[groups == group]
            local = with_base(backend, machine, draw_hidden(backend, machine, rows, rng), rng)
            n_steps = _TRANSITIONS_PER_REVERSAL * self._tempering
            log_weights[groups == group] = reverse_estimates(backend, local, rows, n_steps, rng)
        excess = (places * (log_weights - log_weights.mean())[:, None]).mean(axis=0)
        self.tilt(-excess * (abs(excess) > _GROSS))

    def drift(self) -> tuple[Doubles, Doubles]:
        """The mean of the chains' jumps, which is 0 if the shares are right, and its error."""
        self.chains.set_visible(starts := self._some_rows())
        steps = 2 * _TRANSITIONS_PER_ROUND * self._tempering
        advance(self.chains, self._machine, steps, self._tempering, self._rng)
        moves = self._along_axes(self.chains.visible() - starts)
        jumps = moves * (abs(moves) > 0.5)  # a shift within a cluster is no matter of weight
        return jumps.mean(axis=0), jumps.std(axis=0) / len(jumps) ** 0.5

    def tilt(self, nats: Doubles) -> None:
        step = np.einsum("c,cv->v", nats / self._machine.steepness, self.axes)
        self.parameters = replace(self.parameters, visible_bias=self.parameters.visible_bias + step)
        self._sampler.set_parameters(self.parameters)

    def _along_axes(self, values: Floats) -> Doubles:
        return np.einsum("cv,nv->nc", self.axes, values)  # not BLAS, whose sums depend on threads

    def _some_rows(self) -> Floats:
        n_chains = np.clip(len(self._rows), _FEWEST_CHAINS, _MOST_CHAINS)
        return self._rows.take(np.resize(self._rng.permutation(len(self._rows)), n_chains))


def _groups(rows: Floats, rng: np.random.Generator) -> NDArray[np.intp]:
    """By the nearest of some rows that lie far apart."""
    from sklearn.cluster import kmeans_plusplus
    from sklearn.metrics import pairwise_distances_argmin

    with threadpool_limits(1):
        centres, _ = kmeans_plusplus(rows, _GROUPS, random_state=rng.integers(2**31))
        return pairwise_distances_argmin(rows, centres)


def _whitening(centred: Doubles, rng: np.random.Generator) -> Doubles:
    """The principal axes, scaled so that the rows have a variance of 1 along each."""
    with threadpool_limits(1):
        _, lengths, axes = randomized_svd(centred, _COMPONENTS, random_state=rng.integers(2**31))
    return axes / np.sqrt(np.maximum(lengths**2 / len(centred), _LEAST_VARIANCE))[:, None]
