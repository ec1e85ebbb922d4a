"""The CD loop and the fine-tuning loop. Recipes and devices are arguments to them."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from .. import progress
from ..backends.interface import Backend, CDSettings, CDState, Layer, RpropSettings, Targets
from ..backends.rows import Floats, Rows
from ..errors import DivergenceError


def train_cd(
    backend: Backend,
    state: CDState,
    rows: Rows,
    settings: CDSettings,
    epochs: int,
    rng: np.random.Generator,
    verbose: bool = False,
) -> tuple[CDState, list[float]]:
    """Return the state after `epochs` shuffled passes, and each pass's reconstruction error."""
    failure = (
        "CD diverged: the weights are no longer finite. Use a smaller learning rate (α), "
        "such as 0.1 or less, and scaled features."
    )
    trainer = backend.cd_trainer(state, rows, settings)
    errors = []
    for epoch in range(1, epochs + 1):
        order = np.arange(len(rows), dtype=np.int32)
        rng.shuffle(order)
        errors.append(trainer.epoch(order, seed=int(rng.integers(2**63))))
        if not math.isfinite(errors[-1]):
            raise DivergenceError(failure)
        if verbose:
            print(f"[RBM] Epoch {epoch}, reconstruction error = {errors[-1]:.5f}")
        progress.report(progress.cd_work(len(rows), *state.parameters.weights.shape))
    state = trainer.state()
    if not _all_finite(vars(state.parameters).values()):
        raise DivergenceError(failure)
    return state, errors


def train_rprop(
    backend: Backend,
    layers: Sequence[Layer],
    rows: Rows,
    targets: Targets,
    settings: RpropSettings,
    epochs: int,
    should_stop: Callable[[list[Layer]], bool] | None = None,
) -> tuple[list[Layer], list[float]]:
    """Return the layers after up to `epochs` full-batch steps, and the loss before each."""
    failure = "Fine-tuning diverged: the weights are no longer finite. Scale the features."
    trainer = backend.rprop_trainer(layers, rows, targets, settings)
    work = progress.rprop_work(len(rows), [rows.width, *(len(layer.bias) for layer in layers)])
    losses = []
    for _ in range(epochs):
        losses.append(trainer.epoch())
        if not math.isfinite(losses[-1]):
            raise DivergenceError(failure)
        progress.report(work)
        if should_stop and should_stop(trainer.layers()):
            break
    trained = trainer.layers()
    if not _all_finite(array for layer in trained for array in layer):
        raise DivergenceError(failure)
    return trained, losses


def _all_finite(arrays: Iterable[Floats]) -> bool:
    return all(np.isfinite(array).all() for array in arrays)
