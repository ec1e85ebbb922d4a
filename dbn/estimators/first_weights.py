"""Where the pretraining of a layer starts."""

import math

import numpy as np

from dbn.backends.interface import RBMParameters
from dbn.backends.rows import Rows
from dbn.finetuning.initialisation import INITIAL_DEVIATION, resting_field
from dbn.units import BERNOULLI, GAUSSIAN, Units

_FIELD_DEVIATION = 0.3  # of a hidden unit, if every input were 1
_FEWER_ON_GAUSSIAN = 2.5  # off the hidden biases, since each of such units explains more


def first_parameters(
    rows: Rows, n_hidden: int, units: tuple[Units, Units], is_sparse: bool, rng: np.random.Generator
) -> RBMParameters:
    (visible, hidden), weights = units, rng.standard_normal((rows.width, n_hidden), np.float32)
    if not is_sparse:
        biases = (np.zeros(size, np.float32) for size in weights.shape)
        return RBMParameters(INITIAL_DEVIATION * weights, *biases)
    weights *= _FIELD_DEVIATION / math.sqrt(rows.width)
    means = sum(rows.take(chunk).sum(axis=0, dtype=float) for chunk in rows.chunks()) / len(rows)
    field = resting_field(hidden, n_hidden)
    if (visible, hidden) == (GAUSSIAN, BERNOULLI):
        field -= _FEWER_ON_GAUSSIAN
    if visible == BERNOULLI:
        means = np.clip(means, 0.01, 0.99)
    # Not BLAS, whose sums depend on its threads.
    from_above = weights.sum(axis=1, dtype=float) * hidden.mean(np.array(field))
    from_below = np.einsum("v,vh->h", means, weights)
    visible_bias = visible.field_for(np.atleast_2d(means))[0] - from_above
    return RBMParameters(
        weights, *(b.astype(np.float32) for b in (visible_bias, field - from_below))
    )
