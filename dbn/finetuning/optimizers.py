"""What an epoch of fine-tuning is, under each optimiser."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dbn.backends.interface import (
    ADAM_DECAYS,
    Backend,
    Layer,
    MinibatchSettings,
    NetworkTrainer,
    Objective,
    RpropSettings,
    Targets,
)
from dbn.backends.rows import Floats, Rows
from dbn.config.recipes import built_from
from dbn.config.settings import Settings
from dbn.progress import network_work

from .easy_rows import Visits
from .held_out import Examples
from .semi import self_training
from .semi.neighbours import neighbour_distance, sample_of
from .semi.self_training import PseudoLabeller

ADVERSARIAL_COST = 5 / 3  # finding a row's move costs two thirds of learning from it

_RATES = {"sgd": 0.1, "adam": 0.01}
_SELF_TRAINING_RATES = {"sgd": 0.3, "adam": 0.06}  # its batches are four times as large
_BATCH_SIZE = 32
_WARM_UP = 50  # steps
_INPUT_SPREAD = 3.0  # Adam's rate suits inputs whose variances add up to this, squared


class Descent(NamedTuple):
    """`epoch(number)` returns the mean loss, and `epochs(most)` that of one or more in a row."""

    trainer: NetworkTrainer
    epoch: Callable[[int], float]
    work: float
    epochs: Callable[[int], list[float]] | None = None


def rprop(
    backend: Backend,
    layers: Sequence[Layer],
    examples: Examples,
    settings: RpropSettings,
    easy_loss: float,
) -> Descent:
    trainer = backend.rprop_trainer(layers, examples.rows, examples.targets, settings)
    work = network_work(n_rows := len(examples.rows), _sizes(layers))
    if not easy_loss or settings.csm:  # CSM compares fixed groups of rows
        return Descent(trainer, lambda number: trainer.epoch(), work, trainer.epochs)
    visits = Visits(n_rows, easy_loss)

    def epoch(number: int) -> float:
        loss = trainer.epoch(factors := visits.factors())
        visits.record(trainer.row_losses()[factors > 0])
        return loss

    return Descent(trainer, epoch, work)


def minibatches(
    backend: Backend,
    layers: Sequence[Layer],
    examples: Examples,
    objective: Objective,
    settings: Settings,
    epochs: int,
    rng: np.random.Generator,
    labeller: PseudoLabeller | None = None,
) -> Descent:
    """SGD or Adam on the labelled rows, or on those that a pseudo-labeller supplies."""
    n_labelled, rows = len(examples.rows), labeller.rows if labeller else examples.rows
    optimizer, n_rows = (
        settings.optimizer,
        self_training.rows_per_epoch(len(rows)) if labeller else len(rows),
    )
    size = settings.fine_tuning_batch_size or (
        self_training.BATCH_SIZE if labeller else _BATCH_SIZE
    )
    size = min(size, n_rows)
    n_steps, move = math.ceil(n_rows / size), adversarial_share(settings, bool(labeller))
    # An objective's penalties stand against the summed loss, and a mini-batch's against the mean.
    anchor, for_equation_2 = objective.anchor / len(rows), objective.output_l2 - objective.anchor
    rule = built_from(
        vars(objective),
        MinibatchSettings,
        l2=objective.l2 / len(rows),
        anchor=anchor,
        output_l2=for_equation_2 / n_labelled + anchor,
        optimizer=optimizer,
        batch_size=size,
        input_gain=_input_gain(rows) if optimizer == "adam" else 1,
        adversarial_length=move and move * neighbour_distance(rows),
    )
    trainer = backend.minibatch_trainer(layers, rows, rule)
    rate = (_SELF_TRAINING_RATES if labeller else _RATES)[optimizer]
    if optimizer == "sgd" and settings.hidden_units == "relu":
        rate /= 10  # nothing bounds their gradient
    rate = settings.fine_tuning_rate or rate
    values, weights = examples.targets
    if values.ndim == 1:
        values = np.eye(len(layers[-1].bias), dtype=np.float32)[values.astype(int)]

    def epoch(number: int) -> float:
        rates = rate * _learning_rate_schedule(
            number * n_steps + np.arange(n_steps), epochs * n_steps, optimizer
        )
        if labeller:
            order = labeller.order(rng)
            targets = labeller.targets(trainer.layers(), number / epochs)
        else:
            order, targets = rng.permutation(len(rows)).astype(np.int32), Targets(values, weights)
        return trainer.epoch(order, targets, rates)

    n_passed = n_rows * (ADVERSARIAL_COST if move else 1)
    return Descent(trainer, epoch, network_work(n_passed, _sizes(layers)))


def adversarial_share(settings: Settings, is_self_training: bool) -> float:
    """How far a step moves its rows, against the distance between neighbours."""
    if settings.adversarial is None:
        return self_training.ADVERSARIAL if is_self_training else 0
    return settings.adversarial


def _learning_rate_schedule(done: np.ndarray, n_steps: int, optimizer: str) -> Floats:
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
