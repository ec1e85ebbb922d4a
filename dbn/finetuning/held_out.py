"""Judging a network on labelled rows that it is not trained on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_softmax

from dbn.backends.interface import Backend, Layer, Loss, Targets
from dbn.backends.rows import Rows
from dbn.seeds import Branch, derive_seed

FOLDS = 5

_ENOUGH_HELD_OUT = 400  # rows; further folds are skipped
_LEAST_SPREAD = 0.02  # of a logit, or of a standardised target
_INSPECTED_ROWS = 2000


class Examples(NamedTuple):
    rows: Rows
    targets: Targets

    def select(self, which: NDArray[np.intp]) -> "Examples":
        values, weights = self.targets
        targets = Targets(values[which], None if weights is None else weights[which])
        return Examples(self.rows.select(which), targets)

    def parted(self, is_held: NDArray[np.bool_]) -> tuple["Examples", "Examples"]:
        """Training and validation rows."""
        return self.select(np.flatnonzero(~is_held)), self.select(np.flatnonzero(is_held))


def held_out(values: NDArray[Any], share: float, seed: int, fold: int = 0) -> NDArray[np.bool_]:
    """Mark validation rows, with their share of every class. Folds do not overlap."""
    order = np.random.default_rng(seed).permutation(len(values))
    if values.ndim == 1:
        order = order[np.argsort(values[order], kind="stable")]
    n_held = min(max(1, int(share * len(values))), len(values) - 1)
    is_held = np.zeros(len(values), bool)
    is_held[order[(np.arange(n_held) * len(values) // n_held + fold) % len(values)]] = True
    return is_held


def folds(examples: Examples, seed: int) -> Iterator[NDArray[np.bool_]]:
    seed = derive_seed(seed, Branch.HOLDING_OUT)
    for fold in range(min(FOLDS, math.ceil(_ENOUGH_HELD_OUT * FOLDS / len(examples.rows)))):
        yield held_out(examples.targets.values, 1 / FOLDS, seed, fold)


def row_losses(
    backend: Backend, layers: list[Layer], examples: Examples, loss: Loss
) -> NDArray[np.float64]:
    outputs = backend.forward(layers, examples.rows).astype(float)
    values, weights = examples.targets
    if loss == "cross_entropy":
        losses = -log_softmax(outputs, axis=1)[np.arange(len(values)), values]
    else:
        if loss == "squared_error":
            outputs, values = expit(outputs), np.eye(outputs.shape[1])[values.astype(int)]
        losses = np.square(outputs - values).sum(axis=1) / 2
    return losses if weights is None else losses * weights


def is_constant(backend: Backend, layers: list[Layer], examples: Examples) -> bool:
    """Whether the network cannot tell these rows apart, although their targets differ."""
    values = examples.targets.values
    if not np.ptp(values, axis=0).any():
        return False
    extremes = np.ravel([values.argmin(axis=0), values.argmax(axis=0)])
    chosen = np.union1d(np.arange(0, len(values), 1 + len(values) // _INSPECTED_ROWS), extremes)
    outputs = backend.forward(layers, examples.rows.select(chosen))
    return bool(np.ptp(outputs, axis=0).max() < _LEAST_SPREAD)


@dataclass
class EarlyStopping:
    """Called after each epoch. It keeps the best layers, and says when to give up."""

    backend: Backend
    validation: Examples
    loss: Loss
    patience: int
    losses: list[float] = field(default_factory=list)
    best: list[Layer] | None = None

    def __call__(self, layers: list[Layer]) -> bool:
        loss = float(row_losses(self.backend, layers, self.validation, self.loss).mean())
        if loss < min(self.losses, default=math.inf):
            self.best = layers
        self.losses.append(loss)
        return len(self.losses) - np.argmin(self.losses).item() > self.patience
