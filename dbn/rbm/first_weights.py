"""Where the pretraining of a layer starts."""

import math

import numpy as np

from dbn.backends.interface import Machine, RBMParameters
from dbn.backends.rows import Rows
from dbn.units import BERNOULLI, GAUSSIAN, UnitLayer, Units

INITIAL_DEVIATION = 0.1

_UNITS_ON = 25
_FIELD_DEVIATION = 0.3  # of a hidden unit, if every input were 1
_SPARE_DEVIATION = 0.01
_FEWER_ON_GAUSSIAN = 2.5  # off the hidden biases, since each of such units explains more


def first_parameters(
    rows: Rows,
    n_hidden: int,
    layer: UnitLayer,
    hidden: Units,
    is_sparse: bool,
    rng: np.random.Generator,
) -> RBMParameters:
    visible, weights = layer.spans[0].units, rng.standard_normal((rows.width, n_hidden), np.float32)
    if not is_sparse:
        biases = (np.zeros(size, np.float32) for size in weights.shape)
        return RBMParameters(INITIAL_DEVIATION * weights, *biases)
    weights *= _FIELD_DEVIATION / math.sqrt(rows.width)
    means, field = rows.means(), resting_field(hidden, n_hidden)
    if (visible, hidden) == (GAUSSIAN, BERNOULLI):
        field -= _FEWER_ON_GAUSSIAN
    if visible == BERNOULLI:
        means = np.clip(means, 0.01, 0.99)
    # Not BLAS, whose sums depend on its threads.
    from_above = weights.sum(axis=1, dtype=float) * hidden.mean(np.array(field))
    from_below = np.einsum("v,vh->h", means, weights)
    visible_bias = layer.field_for(np.atleast_2d(means))[0] - from_above
    return RBMParameters(
        weights, *(b.astype(np.float32) for b in (visible_bias, field - from_below))
    )


def resting_field(units: Units, n_units: int) -> float:
    """Sigmoid units that start mostly off go on to stand for parts of the data."""
    return -max(0, math.log(n_units / _UNITS_ON)) if units == BERNOULLI else 0.0


def mirrored(below: Machine, n_hidden: int, rng: np.random.Generator) -> RBMParameters | None:
    """An RBM whose visible units have the distribution of this one's hidden units, if one fits."""
    weights, visible_bias, hidden_bias = vars(below.parameters).values()
    n_spare = n_hidden - len(visible_bias)
    if n_spare < 0 or {span.units for span in below.visible.spans} != {BERNOULLI}:
        return None
    spare = _SPARE_DEVIATION * rng.standard_normal((len(hidden_bias), n_spare), np.float32)
    resting = np.full(n_spare, resting_field(BERNOULLI, n_hidden), np.float32)
    return RBMParameters(
        np.hstack([weights.T, spare]), hidden_bias, np.append(visible_bias, resting)
    )
