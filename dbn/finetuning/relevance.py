"""Turning down the features that a first, short fine-tuning finds little use for.

A feature's relevance is the mean square of the outputs' gradient by it, as in recursive feature
machines (Radhakrishnan et al. 2024). Trees ignore idle columns by themselves; a network does not.
"""

import numpy as np

from dbn import progress
from dbn.backends.interface import Backend, Layer
from dbn.backends.rows import Floats, Rows
from dbn.seeds import Branch, generator
from dbn.units import LINEAR

from .held_out import Examples, spaced
from .network import FineTuning

_PILOT_PENALTY, _PILOT_EPOCHS, _PILOT_ROWS = 3.0, 30, 4000
_FEWEST_ROWS, _MEASURED_ROWS = 20, 400
_FLOOR = 0.02  # of the mean relevance, so that a feature can still prove the pilot wrong
_POWER, _ROUNDS = 0.3, 2
_LEAST_SPREAD = 0.27  # of the gains' logarithms; below it every feature has its use


def input_gains(tuning: FineTuning, examples: Examples) -> Floats | None:
    """A factor for each feature. The first layer's sums vary as much with them as without."""
    settings, scaling = tuning.settings, examples.rows.scaling
    is_possible = len(tuning.start) > 1 and not (scaling and scaling.is_one_hot)
    if not (settings.relevance and settings.epochs and is_possible):
        return None
    if len(examples.rows) < _FEWEST_ROWS:
        return None
    few = examples.select(spaced(examples, _PILOT_ROWS))
    X, rng = few.rows.take(spaced(few, _MEASURED_ROWS)), generator(tuning.seed, Branch.RELEVANCE)
    pilot, epochs = tuning.penalised(_PILOT_PENALTY), (0, min(_PILOT_EPOCHS, settings.epochs))

    def field_deviation(X: Floats) -> float:
        return _product(tuning.backend, X, tuning.start[0].weights).std(axis=0, dtype=float).mean()

    gains, usual = None, field_deviation(X)
    for _ in range(_ROUNDS):
        with progress.uncounted():
            layers = pilot.run(tuning.start, few.times(gains), epochs).layers
        seen = X if gains is None else X * gains
        gradients = _gradients(tuning.backend, layers, seen, rng)
        relevance = np.square(gradients, dtype=float).mean(axis=0) * seen.var(axis=0, dtype=float)
        if not (usual and relevance.any()):
            break
        gains = ((relevance / relevance.mean() + _FLOOR) ** _POWER).astype(np.float32)
        gains *= np.float32(usual / field_deviation(X * gains))
    return None if gains is None or np.log(gains).std() < _LEAST_SPREAD else gains


def _gradients(
    backend: Backend, layers: list[Layer], X: Floats, rng: np.random.Generator
) -> Floats:
    """Each row's is that of a random signed sum of the outputs: one pass serves any number."""
    means = [X]
    for layer in layers[:-1]:
        means.append(backend.forward([layer], Rows(means[-1])))
    deltas = rng.choice(np.array([-1, 1], np.float32), (len(X), n_outputs := len(layers[-1].bias)))
    if n_outputs == 2:  # whose sum a softmax ignores
        deltas[:, 1] = -deltas[:, 0]
    for depth in reversed(range(len(layers))):
        deltas = _product(backend, deltas, layers[depth].weights.T)
        if depth:
            deltas *= layers[depth - 1].units.slope(means[depth])
    return deltas


def _product(backend: Backend, X: Floats, weights: Floats) -> Floats:
    bias = np.zeros(weights.shape[1], np.float32)
    return backend.forward([Layer(np.ascontiguousarray(weights), bias, LINEAR)], Rows(X))
