"""Judging a network on labelled rows that it is not trained on."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_softmax

from dbn.backends.interface import Backend, Doubles, Layer, Loss, Targets
from dbn.backends.rows import Floats, Rows
from dbn.holding_out import NO_TIES, Parts, Ties, hold_out
from dbn.seeds import Branch, derive_seed

FOLDS = 5

_ENOUGH_HELD_OUT = 400  # rows; further folds are skipped
_LEAST_SPREAD = 0.02  # of a logit, or of a standardised target
_INSPECTED_ROWS = 2000


class Examples(NamedTuple):
    rows: Rows
    targets: Targets
    ties: Ties = NO_TIES

    def select(self, which: NDArray[np.intp]) -> "Examples":
        values, weights = self.targets
        targets = Targets(values[which], None if weights is None else weights[which])
        return Examples(self.rows.select(which), targets, self.ties.select(which))

    def times(self, gains: Floats | None) -> "Examples":
        return self if gains is None else self._replace(rows=self.rows.times(gains))

    def parted(self, parts: Parts) -> tuple["Examples", "Examples"]:
        return self.select(parts.training), self.select(parts.validation)

    def held_out(self, share: float, seed: int, fold: int = 0) -> Parts | None:
        values, seed = self.targets.values, derive_seed(seed, Branch.HOLDING_OUT)
        classes = values if values.ndim == 1 else None
        return hold_out(len(values), share, seed, fold, classes, self.ties)


def folds(examples: Examples, seed: int, enough: int = _ENOUGH_HELD_OUT) -> list[Parts]:
    """As many fifths as make `enough` rows."""
    n_folds = min(FOLDS, math.ceil(enough * FOLDS / len(examples.rows)))
    return list(filter(None, (examples.held_out(1 / FOLDS, seed, n) for n in range(n_folds))))


def spaced(examples: Examples, most: int) -> NDArray[np.intp]:
    """Some of the rows that have any weight, from all over."""
    weights = examples.targets.weights
    which = np.arange(len(examples.rows))
    which = np.flatnonzero(weights) if weights is not None and weights.any() else which
    if len(which) <= most:
        return which
    return np.sort(np.random.default_rng(0).choice(which, most, replace=False))


class Judge(NamedTuple):
    backend: Backend
    loss: Loss
    n_outputs: int

    def outputs(self, layers: list[Layer], examples: Examples) -> Doubles:
        return self.backend.forward(layers, examples.rows).astype(float)

    def total(self, outputs: Doubles, examples: Examples) -> float:
        """The loss, summed over the rows."""
        values, weights = examples.targets
        if self.loss == "cross_entropy":
            losses = -log_softmax(outputs, axis=1)[np.arange(len(values)), values]
        else:
            if self.loss == "squared_error":
                outputs, values = expit(outputs), np.eye(self.n_outputs)[values.astype(int)]
            losses = np.square(outputs - values).sum(axis=1) / 2
        return float(np.sum(losses if weights is None else losses * weights))

    def left_by(self, of_linear_path: NDArray[Any], examples: Examples) -> Examples:
        """What the network is to learn: a regression's residuals, or the same classes."""
        if self.loss != "regression":
            return examples
        residuals = (examples.targets.values - of_linear_path).astype(np.float32)
        return examples._replace(targets=examples.targets._replace(values=residuals))

    def linear_share(self, network_share: float) -> float:
        return 1 if self.loss == "regression" else 1 - network_share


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

    judge: Judge
    validation: Examples
    patience: int
    losses: list[float] = field(default_factory=list)
    best: list[Layer] | None = None

    def __call__(self, layers: list[Layer]) -> bool:
        outputs = self.judge.outputs(layers, self.validation)
        loss = self.judge.total(outputs, self.validation) / len(outputs)
        if loss < min(self.losses, default=math.inf):
            self.best = layers
        self.losses.append(loss)
        return len(self.losses) - np.argmin(self.losses).item() > self.patience
