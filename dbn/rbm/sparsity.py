"""Pretraining under a sparsity target, which keeps each hidden unit on for a set share of rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dbn.backends.interface import Backend, CDState, CDTrainer, Indices, Layer
from dbn.backends.rows import Floats, Rows
from dbn.units import LINEAR

_ROWS_BETWEEN, _MEASURED_ROWS = 3000, 1000


def sparse_biases(backend: Backend, weights: Floats, rows: Rows, share: float) -> Floats:
    """Those under which each unit's input is above 0 for this share of the rows."""
    fields = backend.forward([Layer(weights, np.zeros_like(weights[0]), LINEAR)], rows)
    return -np.sort(fields.T, axis=1)[:, int((1 - share) * len(fields))]


@dataclass
class SparseTrainer:
    """Sets the hidden biases anew after every few batches. No penalty then has to be weighed."""

    backend: Backend
    trainer_for: Callable[[CDState, Rows], CDTrainer]
    latest: CDState
    rows: Rows
    share: float

    def epoch(self, order: Indices, seed: int, rate_factor: float = 1.0) -> float:
        errors = []
        for number, part in enumerate(np.array_split(order, 1 + len(order) // _ROWS_BETWEEN)):
            some, parameters = self.rows.take(part), self.latest.parameters
            measured = Rows(some[:_MEASURED_ROWS])
            biases = sparse_biases(self.backend, parameters.weights, measured, self.share)
            start = replace(self.latest, parameters=replace(parameters, hidden_bias=biases))
            trainer = self.trainer_for(start, Rows(some))
            in_order = np.arange(len(part), dtype=np.int32)
            errors.append(trainer.epoch(in_order, seed ^ number, rate_factor))
            if not np.isfinite(errors[-1]):
                break
            self.latest = trainer.state()
        return float(np.mean(errors))

    def state(self) -> CDState:
        return self.latest
