"""Watching an RBM while it trains: its held-out likelihood, and early stopping."""

import math
from dataclasses import dataclass, field

import numpy as np

from dbn.backends.interface import CDState
from dbn.backends.rows import Rows

from .inference import energy, partition
from .inference.sampling import Trained
from .likelihood import anneal

_MOST_CHECKS = 50
_QUICKLY_ENUMERATED = 14  # bits
_CHAINS, _STEPS = 50, 500


@dataclass
class Monitor:
    held_out: Rows | None
    patience: int | None  # None never stops
    seed: int
    is_verbose: bool
    epochs: list[int] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    best: CDState | None = None

    def is_due(self, epoch: int, n_epochs: int) -> bool:
        step = math.ceil(n_epochs / _MOST_CHECKS)
        return self.held_out is not None and (n_epochs - epoch) % step == 0

    def score(self, epoch: int, rbm: Trained, state: CDState) -> None:
        """By a short reverse AIS. It understates, and the more so as a model overfits."""
        rows = self.held_out
        assert rows is not None
        if partition.enumerated_bits(rbm.machine) <= _QUICKLY_ENUMERATED:
            estimate = partition.exact(rbm.machine)
        else:
            starts = rows.take(np.arange(_CHAINS) * len(rows) // _CHAINS)
            estimate = anneal(rbm, self.seed, _CHAINS, _STEPS, starts)
        free = energy.free_energy(rbm.backend, rbm.machine, rows)
        self.epochs.append(epoch)
        self.scores.append(float(-free.mean() - estimate.log_partition))
        if self.is_verbose:
            print(f"[RBM] Epoch {epoch}, held-out log-likelihood = {self.scores[-1]:.3f}")
        if self.patience and self.scores[-1] == max(self.scores):
            self.best = state

    @property
    def has_stalled(self) -> bool:
        if not (self.patience and self.scores):
            return False
        return len(self.scores) - 1 - int(np.argmax(self.scores)) >= self.patience
