"""Watching an RBM while it trains: held-out likelihood, early stopping and a callback."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dbn.backends.interface import CDState, CDTrainer
from dbn.backends.rows import Rows

from .inference import energy, partition
from .likelihood import LikelihoodLayer

_MOST_CHECKS = 50
_QUICKLY_ENUMERATED = 14  # bits
_CHAINS, _STEPS = 50, 500


@dataclass
class Monitor:
    rbm: LikelihoodLayer
    held_out: Rows | None
    patience: int | None  # None never stops
    callback: Callable[[Any, int], Any] | None
    epochs: list[int] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    best: CDState | None = None

    def __call__(self, epoch: int, n_epochs: int, trainer: CDTrainer) -> bool:
        is_due = (n_epochs - epoch) % math.ceil(n_epochs / _MOST_CHECKS) == 0
        held_out = self.held_out if is_due else None
        if held_out is not None or self.callback:
            self.rbm._keep(state := trainer.state())
        if held_out is not None:
            self.epochs.append(epoch)
            self.scores.append(self._likelihood(held_out))
            if self.rbm.verbose:
                print(f"[RBM] Epoch {epoch}, held-out log-likelihood = {self.scores[-1]:.3f}")
            if self.patience and self.scores[-1] == max(self.scores):
                self.best = state
        is_asked = self.callback is not None and bool(self.callback(self.rbm, epoch))
        return is_asked or self._has_stalled

    @property
    def _has_stalled(self) -> bool:
        if not (self.patience and self.scores):
            return False
        return len(self.scores) - 1 - int(np.argmax(self.scores)) >= self.patience

    def _likelihood(self, rows: Rows) -> float:
        """A short reverse AIS. It understates, and the more so as a model overfits."""
        backend, machine = self.rbm._backend(), self.rbm._machine()
        if partition.enumerated_bits(machine) <= _QUICKLY_ENUMERATED:
            estimate = partition.exact(machine)
        else:
            starts = rows.take(np.arange(_CHAINS) * len(rows) // _CHAINS)
            estimate = self.rbm._anneal(_CHAINS, _STEPS, starts)
        return float(-energy.free_energy(backend, machine, rows).mean() - estimate.log_partition)
