"""What an epoch of fine-tuning is, under each optimiser."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..backends.interface import (
    ADAM_DECAYS,
    Backend,
    Layer,
    MinibatchSettings,
    NetworkTrainer,
    Objective,
    RpropSettings,
    Targets,
)
from ..backends.rows import Floats, Rows
from ..progress import network_work
from . import self_training
from .neighbours import sample_of
from .self_training import Teacher
from .validation import Examples

_RATES = {"sgd": 0.1, "adam": 0.01}
_SELF_TRAINING_BOOST = 3  # on those rates; its batches are four times as large
_BATCH_SIZE = 32
_WARM_UP = 50  # steps
_INPUT_SPREAD = 3.0  # Adam's rate suits inputs whose variances add up to this, squared


class Descent(NamedTuple):
    """`epoch(number, after_step)` returns the mean loss. `after_step` may be None."""

    trainer: NetworkTrainer
    epoch: Callable[[int, Callable[[], None] | None], float]
    work: float


def rprop(
    backend: Backend, layers: Sequence[Layer], examples: Examples, settings: RpropSettings
) -> Descent:
    trainer = backend.rprop_trainer(layers, *examples, settings)

    def epoch(number: int, after_step: Callable[[], None] | None) -> float:
        loss = trainer.epoch()
        if after_step:
            after_step()
        return loss

    return Descent(trainer, epoch, network_work(len(examples.rows), _sizes(layers)))


def minibatches(
    backend: Backend,
    layers: Sequence[Layer],
    examples: Examples,
    objective: Objective,
    optimizer: str,
    rate: float | None,
    epochs: int,
    rng: np.random.Generator,
    teacher: Teacher | None = None,
) -> Descent:
    """SGD or Adam on the labelled rows, or on those that a teacher supplies."""
    n_labelled, rows = len(examples.rows), teacher.rows if teacher else examples.rows
    size = self_training.BATCH_SIZE if teacher else min(_BATCH_SIZE, n_labelled)
    n_steps = self_training.batches_per_epoch(len(rows)) if teacher else math.ceil(len(rows) / size)
    settings = MinibatchSettings(
        objective.loss,
        l2=objective.l2 / len(rows),
        output_l2=objective.output_l2 / n_labelled,
        optimizer=optimizer,
        batch_size=size,
        input_gain=_input_gain(rows) if optimizer == "adam" else 1,
        perturbation=teacher.perturbation if teacher else 0,
    )
    trainer = backend.minibatch_trainer(layers, rows, settings)
    rate = rate or _RATES[optimizer] * (_SELF_TRAINING_BOOST if teacher else 1)
    values, weights = examples.targets
    if values.ndim == 1:
        values = np.eye(len(layers[-1].bias), dtype=np.float32)[values.astype(int)]

    def epoch(number: int, after_step: Callable[[], None] | None) -> float:
        rates = rate * _schedule(number * n_steps + np.arange(n_steps), epochs * n_steps, optimizer)
        if teacher:
            order = teacher.order(rng)
            targets = teacher.targets(trainer.layers(), number / epochs)
        else:
            order, targets = rng.permutation(len(rows)).astype(np.int32), Targets(values, weights)
        if not after_step:
            return trainer.epoch(order, targets, rates)
        total = 0.0
        for step, batch in enumerate(np.split(order, range(size, len(order), size))):
            total += len(batch) * trainer.epoch(batch, targets, rates[step : step + 1])
            after_step()
        return total / len(order)

    n_passed = self_training.rows_per_epoch(len(rows)) if teacher else len(rows)
    return Descent(trainer, epoch, network_work(n_passed, _sizes(layers)))


def _schedule(done: np.ndarray, n_steps: int, optimizer: str) -> Floats:
    """Warm up, hold, and fall to zero over the second half. For Adam, with its bias correction."""
    step = done + 1
    warming, falling = step / min(_WARM_UP, n_steps / 10 or 1), 2 * (1 - step / (n_steps + 1))
    factors = np.minimum(1, np.minimum(warming, falling))
    if optimizer == "adam":
        factors *= np.sqrt(1 - ADAM_DECAYS[1] ** step) / (1 - ADAM_DECAYS[0] ** step)
    return factors.astype(np.float32)


def _input_gain(rows: Rows) -> float:
    """Adam moves every weight alike, so more or larger inputs would move a unit's sum further."""
    spread = float(sample_of(rows).var(axis=0).sum()) ** 0.5
    return _INPUT_SPREAD / spread if spread else 1


def _sizes(layers: Sequence[Layer]) -> list[int]:
    return [len(layers[0].weights), *(len(layer.bias) for layer in layers)]
