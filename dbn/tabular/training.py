"""Maximum likelihood with Adam on the centred gradient. A missing value is not clamped.

Half of the model's chains persist, and are now and then restarted at the data. The others start at
the batch with half of its cells clamped, which trains the conditionals that fill missing values.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from dbn import progress
from dbn.backends.interface import ADAM_DECAYS, Backend, Codes, Factors, RBMParameters, TableStep
from dbn.errors import DivergenceError
from dbn.seeds import kernel_seed

from .visible_layer import Layout

_BATCH = 100
_RESTARTED, _CONDITIONAL, _CLAMPED = 0.1, 0.5, 0.5  # shares of the chains, and of their cells
_FIRST_DEVIATION, _FIRST_HIDDEN_BIAS = 0.05, -3.0


@dataclass(frozen=True)
class Schedule:
    n_hidden: int
    n_updates: int
    learning_rate: float
    penalty: float


def train(
    backend: Backend, layout: Layout, codes: Codes, schedule: Schedule, rng: np.random.Generator
) -> tuple[RBMParameters, Codes]:
    """The parameters, and the codes with each missing value as its chain last drew it."""
    factors, is_known = _factors(layout, schedule, len(codes), rng), codes >= 0
    start = replace(factors.start, weights=factors.basis @ factors.start.weights)
    size, has_missing = min(_BATCH, len(codes)), not is_known.all()
    trainer = backend.table_trainer(layout.machine(start), factors, codes, size)
    is_conditional, batches = np.arange(size) < _CONDITIONAL * size, _batches(len(codes), size, rng)
    for update in range(schedule.n_updates):
        rows, filling_seed = next(batches), kernel_seed(rng) if has_missing else 0
        is_restarted = is_conditional | (rng.random(size) < _RESTARTED)
        is_clamped = is_known[rows] & (rng.random((size, codes.shape[1])) < _CLAMPED)
        is_clamped &= is_conditional[:, None]
        seeds = filling_seed, kernel_seed(rng)
        trainer.step(TableStep(rows, is_restarted, is_clamped, seeds, _rate(schedule, update)))
        progress.advance(1)
    parameters = trainer.parameters()
    if not all(np.isfinite(array).all() for array in vars(parameters).values()):
        raise DivergenceError("Training diverged. Use a smaller learning_rate, such as 0.02.")
    return parameters, trainer.codes()


def _batches(n_rows: int, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    while True:
        yield from rng.permutation(n_rows)[: n_rows // size * size].reshape(-1, size)


def _factors(layout: Layout, schedule: Schedule, n_rows: int, rng: np.random.Generator) -> Factors:
    bases = [sparse.csr_array(column.basis()) for column in layout.columns]
    basis = sparse.csr_array(sparse.block_diag(bases, dtype=np.float32))
    basis.eliminate_zeros()
    start = RBMParameters(
        _FIRST_DEVIATION * rng.standard_normal((basis.shape[1], schedule.n_hidden), np.float32),
        np.log(layout.shares),
        np.full(schedule.n_hidden, _FIRST_HIDDEN_BIAS, np.float32),
    )
    return Factors(basis, start, layout.shares, decay=schedule.penalty / n_rows, pull=1 / n_rows)


def _rate(schedule: Schedule, update: int) -> float:
    """It falls to zero, and has Adam's bias correction."""
    first, second = ((1 - decay ** (update + 1)) / (1 - decay) for decay in ADAM_DECAYS)
    return schedule.learning_rate * (1 - update / schedule.n_updates) * math.sqrt(second) / first
