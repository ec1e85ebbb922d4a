"""The CD loop and the fine-tuning loop. Recipes and devices are arguments to them."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from .. import progress
from ..backends.interface import CDState, CDTrainer, Layer
from ..backends.rows import Floats
from ..errors import DivergenceError
from .optimizers import Descent


def train_cd(
    trainer: CDTrainer,
    extent: tuple[int, int, int],
    paces: Iterable[float],
    rng: np.random.Generator,
    verbose: bool = False,
) -> tuple[CDState, list[float]]:
    """Make a shuffled pass for each pace. `extent` is (rows, visible units, hidden units).

    Return the last state, and each pass's reconstruction error.
    """
    failure = (
        "CD diverged: the weights are no longer finite. Use a smaller learning rate (α), "
        "such as 0.1 or less, and scaled features."
    )
    errors = []
    for epoch, pace in enumerate(paces, 1):
        order = np.arange(extent[0], dtype=np.int32)
        rng.shuffle(order)
        errors.append(trainer.epoch(order, int(rng.integers(2**63)), pace))
        if not math.isfinite(errors[-1]):
            raise DivergenceError(failure)
        if verbose:
            print(f"[RBM] Epoch {epoch}, reconstruction error = {errors[-1]:.5f}")
        progress.report(progress.cd_work(*extent))
    state = trainer.state()
    if not _all_finite(vars(state.parameters).values()):
        raise DivergenceError(failure)
    return state, errors


def train_network(
    descent: Descent,
    epochs: int,
    after_step: Callable[[], None] | None = None,
    should_stop: Callable[[list[Layer]], bool] | None = None,
) -> tuple[list[Layer], list[float]]:
    """Return the layers after up to `epochs` epochs, and the mean loss in each."""
    failure = (
        "Fine-tuning diverged: the weights are no longer finite. Scale the features, or use a "
        "smaller fine-tuning rate."
    )
    losses = []
    for number in range(epochs):
        losses.append(descent.epoch(number, after_step))
        if not math.isfinite(losses[-1]):
            raise DivergenceError(failure)
        progress.report(descent.work)
        if should_stop and should_stop(descent.trainer.layers()):
            break
    trained = descent.trainer.layers()
    if not _all_finite(array for layer in trained for array in layer):
        raise DivergenceError(failure)
    return trained, losses


def _all_finite(arrays: Iterable[Floats]) -> bool:
    return all(np.isfinite(array).all() for array in arrays)
