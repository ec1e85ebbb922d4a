"""The one fine-tuning loop. Recipes, optimisers and devices are arguments to it."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from dbn import progress
from dbn.backends.interface import Layer
from dbn.backends.rows import Floats
from dbn.errors import DivergenceError

from .optimizers import Descent

_EXPLOSION = 1e4  # times the first loss


def train_network(
    descent: Descent,
    epochs: int,
    should_stop: Callable[[list[Layer]], bool] | None = None,
) -> tuple[list[Layer], list[float]]:
    """Return the layers after up to `epochs` epochs, and the mean loss in each."""
    failure = (
        "Fine-tuning diverged: the loss has grown beyond all bounds. Use a smaller fine-tuning "
        "rate, such as 0.001, and scaled features."
    )
    losses: list[float] = []
    while (n_done := len(losses)) < epochs:
        if descent.epochs and not should_stop:
            losses += descent.epochs(epochs - n_done)
        else:
            losses.append(descent.epoch(n_done))
        if not all(map(math.isfinite, losses[n_done:])):
            raise DivergenceError(failure)
        progress.report(descent.work * (len(losses) - n_done))
        if should_stop and should_stop(descent.trainer.layers()):
            break
    trained = descent.trainer.layers()
    has_exploded = losses and not should_stop and losses[-1] > _EXPLOSION * (1 + losses[0])
    if has_exploded or not _all_finite(array for layer in trained for array in layer.arrays):
        raise DivergenceError(failure)
    return trained, losses


def _all_finite(arrays: Iterable[Floats]) -> bool:
    return all(np.isfinite(array).all() for array in arrays)
