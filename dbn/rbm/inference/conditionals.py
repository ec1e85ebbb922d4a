"""Where chains start when some of the visible units are given."""

import numpy as np

from dbn.backends.interface import Backend, Layer, Machine, Mask
from dbn.backends.rows import Floats, Rows
from dbn.units import CATEGORICAL, LINEAR

from .gibbs import draw_visible, visible_field

_ROWS_AT_ONCE = 2000


def likely_starts(
    backend: Backend,
    machine: Machine,
    typical: Floats,
    given: Floats,
    is_given: Mask,
    rng: np.random.Generator,
) -> Floats:
    """Complete each row from one of the `typical` hidden states, chosen by p(given units | h).

    That is importance resampling from p(h | given units), so a chain begins in the right cluster.
    """
    if not is_given.any():
        chosen = np.resize(rng.permutation(len(typical)), len(given))
        return draw_visible(backend, machine, typical[chosen], rng)
    field, steepness = visible_field(backend, machine, typical), machine.steepness
    terms = np.hstack([steepness * field, -machine.visible.normaliser_shares(field, steepness)])
    scorer = Layer(terms.T, np.zeros(len(typical), np.float32), LINEAR)
    chosen = np.empty(len(given), np.intp)
    for start in range(0, len(given), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        known = np.hstack([given[part] * is_given[part], is_given[part]], dtype=np.float32)
        chosen[part] = CATEGORICAL.sample(backend.forward([scorer], Rows(known)), rng).argmax(1)
    return np.where(is_given, given, draw_visible(backend, machine, typical[chosen], rng))
