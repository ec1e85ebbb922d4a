"""Fine-tuning an unrolled stack, and asking held-out rows whether it beats principal components."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dbn.backends.interface import Backend, Doubles, Layer, Loss
from dbn.backends.rows import Floats, Rows
from dbn.config.settings import Settings
from dbn.finetuning.held_out import Examples
from dbn.finetuning.initialisation import complete
from dbn.finetuning.network import FineTuning
from dbn.holding_out import Parts
from dbn.units import BERNOULLI, LINEAR

from .unrolling import principal_autoencoder, unrolled

_USUAL_PENALTY, _PENALTIES = 1.0, (0.1, 0.7, 5.0)
_FEWEST_ROWS = 10  # to hold some out
_HELD_SHARE, _ENOUGH_HELD_OUT, _MOST_FOLDS = 0.2, 400, 3
_SPARE_SHARE = 0.1  # so few held-out rows are not worth training again for
_ROUNDING = 1e-9
_CHEAP = 2e10  # weights times rows seen; dearer networks get one trial


class Trained(NamedTuple):
    layers: list[Layer]
    losses: list[float]
    penalty: float
    over_linear: float | None = None  # the held-out error, over that of principal components
    is_linear: bool = False


@dataclass(frozen=True)
class Training:
    backend: Backend
    pretrained: Sequence[Layer]
    sizes: tuple[int, ...]  # up to the code
    settings: Settings
    are_levels: bool
    seed: int

    def best(self, examples: Examples) -> Trained:
        """With the penalty that held-out rows choose, unless they favour principal components."""
        n_rows, l2 = len(examples.rows), self.settings.l2
        if len(self.sizes) == 1 or (n_rows < _FEWEST_ROWS and self.settings.linear_path):
            return self.linear(examples)
        if l2 != "auto" or n_rows < _FEWEST_ROWS:
            return self.run(examples, _USUAL_PENALTY if l2 == "auto" else float(l2))
        n_weights = 2 * np.dot((examples.rows.width, *self.sizes[:-1]), self.sizes)
        is_cheap = n_weights * n_rows * self.settings.epochs < _CHEAP
        share = min(_HELD_SHARE, _ENOUGH_HELD_OUT / n_rows)
        n_folds = min(_MOST_FOLDS, math.ceil(_ENOUGH_HELD_OUT / (_HELD_SHARE * n_rows)))
        folds = [examples.held_out(share, self.seed, n) for n in range(n_folds if is_cheap else 1)]
        parts = list(filter(None, folds))
        trials = [self._trial(examples, parts, l2) for l2 in (_PENALTIES if is_cheap else [None])]
        trained, errors = min(trials, key=lambda trial: trial[1].sum())
        of_linear = np.concatenate([self._linear_errors(*examples.parted(p)) for p in parts])
        is_exact = of_linear.mean() < _ROUNDING
        ratio = math.inf if is_exact else float(errors.sum() / of_linear.sum())
        gains = of_linear - errors
        if self.settings.linear_path and gains.mean() <= gains.std() / math.sqrt(len(gains)):
            trained = self.linear(examples)
        elif len(parts[-1].validation) > _SPARE_SHARE * n_rows:
            trained = self.run(examples, trained.penalty)
        return trained._replace(over_linear=ratio)

    def run(self, examples: Examples, penalty: float) -> Trained:
        backend, (rows, (wanted, _), _) = self.backend, examples
        *hidden, n_codes = self.sizes
        # Its last layer would be a classifier's.
        sizes = rows.width, *hidden, 1
        stack = complete(backend, self.pretrained, sizes, examples, self.settings, self.seed)[:-1]
        units = BERNOULLI if self.are_levels else LINEAR
        start = unrolled(backend, stack, n_codes, rows, np.asarray(wanted, np.float32), units)
        loss: Loss = "squared_error" if self.are_levels else "regression"
        tuning = FineTuning(backend, start, 0, replace(self.settings, l2=penalty), loss, self.seed)
        layers, _, losses = tuning.run(start, examples, (0, self.settings.epochs))
        return Trained(layers, losses, penalty)

    def linear(self, examples: Examples) -> Trained:
        layers = principal_autoencoder(_wanted(examples), self.sizes[-1])
        return Trained(layers, [], 0.0, is_linear=True)

    def _trial(
        self, examples: Examples, folds: list[Parts], penalty: float | None
    ) -> tuple[Trained, Doubles]:
        """The last fold's network, and the errors of all held-out rows."""
        errors = []
        for training, held in map(examples.parted, folds):
            trained = self.run(training, penalty or _USUAL_PENALTY)
            errors.append(self._errors(trained.layers, held.rows, _wanted(held)))
        return trained, np.concatenate(errors)

    def _linear_errors(self, training: Examples, held: Examples) -> Doubles:
        return self._errors(self.linear(training).layers, Rows(_wanted(held)), _wanted(held))

    def _errors(self, layers: list[Layer], rows: Rows, wanted: Floats) -> Doubles:
        return np.square(self.backend.forward(layers, rows) - wanted).sum(axis=1, dtype=float)


def _wanted(examples: Examples) -> Floats:
    return np.asarray(examples.targets.values, np.float32)
