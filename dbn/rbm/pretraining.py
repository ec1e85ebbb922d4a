"""The one loop of pretraining, for RBMs and autoencoders alike."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from dbn.backends.interface import CDSettings, CDState, CDTrainer, Doubles, Indices, RBMParameters
from dbn.backends.rows import Rows
from dbn.config import defaults
from dbn.config.recipes import built_from
from dbn.config.settings import LayerSettings
from dbn.errors import DivergenceError
from dbn.seeds import kernel_seed
from dbn.units import BERNOULLI, GAUSSIAN, SPIN, UnitLayer, units_named

Watch = Callable[[int, int, CDTrainer], bool]  # epochs done, of how many; True stops the training

_OUTLYING = 4  # times the mean square; a row beyond that sets the rate alone
_SPIN_SLOWDOWN = 4.0  # a spin moves twice as far as a bit, which counts twice in a step
_DIVERGED = (
    "Pretraining diverged: the weights are no longer finite. Use a smaller learning rate (α), such "
    "as 0.1 or less, and scaled features."
)


def train(
    trainer: CDTrainer,
    n_epochs: int,
    orders: Iterator[Indices],
    has_decay: bool,
    rng: np.random.Generator,
) -> Iterator[float]:
    """Yield the reconstruction error after each epoch, whose rows come from `orders`."""
    for epoch, order in zip(range(n_epochs), orders, strict=False):
        error = trainer.epoch(order, kernel_seed(rng), 1 - has_decay * epoch / n_epochs)
        if not math.isfinite(error):
            raise DivergenceError(_DIVERGED)
        yield error


def shuffled(n_rows: int, weights: Doubles | None, rng: np.random.Generator) -> Iterator[Indices]:
    while True:
        rng.shuffle(order := _drawn(n_rows, weights, rng))
        yield order


def resampled(rows: Rows, weights: Doubles | None, rng: np.random.Generator) -> Rows:
    return rows if weights is None else rows.select(_drawn(len(rows), weights, rng).astype(np.intp))


def at_rest(parameters: RBMParameters, batch_size: int) -> CDState:
    velocity = RBMParameters(*map(np.zeros_like, vars(parameters).values()))
    chain = np.zeros((batch_size, len(parameters.hidden_bias)), np.float32)
    return CDState(parameters, velocity, chain)


def require_convergence(state: CDState) -> None:
    if not all(np.isfinite(array).all() for array in vars(state.parameters).values()):
        raise DivergenceError(_DIVERGED)


def step_settings(
    settings: LayerSettings, visible: UnitLayer, rows: Rows, n_hidden: int
) -> CDSettings:
    """What a back end needs for one step. The rate is lower for units that nothing bounds."""
    units, hidden = units_named(settings.visible_units), units_named(settings.hidden_units)
    slowdown = _SPIN_SLOWDOWN if units == SPIN else 1.0
    if not (units.is_bounded and hidden.is_bounded):
        slowdown = max(10, n_hidden / 8)
    if not hidden.is_bounded:  # they grow with their input, and so does the gradient
        squares = np.concatenate([np.square(rows.take(c)).mean(axis=1) for c in rows.chunks()])
        slowdown *= max(1, float(squares.mean()), float(squares.max()) / _OUTLYING)
    # Correlated features, as in a window, add up to one large one.
    if settings.damping and units == GAUSSIAN:
        slowdown = max(slowdown, settings.damping * _largest_variance(rows))
    elif not (units.is_bounded or hidden.is_bounded):  # which would diverge
        slowdown = max(slowdown, _largest_variance(rows) / 2)
    return built_from(
        vars(settings),
        CDSettings,
        learning_rate=float(settings.learning_rate) / slowdown,
        weight_decay=defaults.weight_decay(settings.weight_decay, len(rows)),
        binarise=settings.binarise and units == BERNOULLI,
        visible=visible,
        hidden=hidden,
    )


def _largest_variance(rows: Rows) -> float:
    """Along any direction, by power iteration on some of the rows."""
    X = rows.take(slice(None, None, 1 + len(rows) * rows.width // 2**20)).astype(float)
    X -= X.mean(axis=0)
    direction = X[np.square(X).sum(axis=1).argmax()]
    for _ in range(8):
        along = np.einsum("nf,f->n", X, direction / (np.linalg.norm(direction) or 1))
        direction = np.einsum("nf,n->f", X, along)
    return float(np.square(along).mean())


def _drawn(n_rows: int, weights: Doubles | None, rng: np.random.Generator) -> Indices:
    """An epoch's rows. Each comes as often as its share of the weights, to within one."""
    if weights is None:
        return np.arange(n_rows, dtype=np.int32)
    ends = np.cumsum(weights)
    points = (np.arange(n_rows) + 1 - rng.random()) / n_rows * ends[-1]
    return np.searchsorted(ends, points).astype(np.int32)
