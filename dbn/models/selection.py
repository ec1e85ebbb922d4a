"""Choices that are made on held-out labelled rows. Tables range from clean to mostly noise."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import progress
from .network import FineTuning
from .self_training import Teacher
from .validation import Examples, held_out, is_constant, row_losses

WEAKEST_PENALTY = 0.01
_PENALTIES = (WEAKEST_PENALTY, 0.03, 0.1, 0.3, 1.0, 3.0)
_DOUBT = 0.5  # standard errors by which a stronger penalty must lead
_FOLDS = 5
_ENOUGH_HELD_OUT = 400  # rows; further folds are skipped
_GOOD, _BEYOND_DOUBT = 0.7, 0.93  # levels of `Guesses.skill`


class Guesses(NamedTuple):
    """The held-out rows' labels, and what their neighbours make of them."""

    truth: NDArray[Any]
    by_neighbours: NDArray[Any]

    @property
    def skill(self) -> float:
        """1 if all is right, and 0 if it is no better than always naming the commonest class."""
        n_uncommon = len(self.truth) - np.bincount(self.truth).max()
        return 1 - np.sum(self.truth != self.by_neighbours) / n_uncommon if n_uncommon else 0

    @property
    def are_beyond_doubt(self) -> bool:
        """Then no rival is worth training."""
        return self.skill >= _BEYOND_DOUBT


def choose_penalty(
    tuning: FineTuning, examples: Examples, epochs: tuple[int, int], seed: int
) -> float:
    """The L2 penalty with the least held-out loss, of those that are clearly ahead of the weakest.

    Each fold trains once at the weakest penalty, and goes on with stronger ones until they clearly
    underfit. The other way round, a network that a strong penalty has flattened never recovers.
    """
    if len(examples.rows) < 2 * _FOLDS:
        return WEAKEST_PENALTY
    losses: list[list[float]] = [[] for _ in _PENALTIES]  # of each held-out row
    with progress.uncounted():
        for training, validation in map(examples.parted, _folds(examples, seed)):
            layers, lengths = tuning.start, (epochs[0], epochs[1] // 2)
            for index, of_penalty in enumerate(losses):
                layers = replace(tuning, l2=_PENALTIES[index]).run(layers, training, lengths).layers
                lengths = (0, epochs[1] // 4)
                if index and is_constant(tuning.backend, layers, training):
                    del losses[index:]
                    break
                of_penalty.extend(row_losses(tuning.backend, layers, validation, tuning.loss))
                totals = [sum(each) for each in losses[: index + 1]]
                if totals[-1] > 1.5 * min(totals) + 1:
                    del losses[index + 1 :]
                    break
    leads = np.array(losses[0]) - np.array(losses)
    doubt = _DOUBT * leads.std(axis=1) / math.sqrt(leads.shape[1])
    return _PENALTIES[int(np.argmax(np.where(leads.mean(axis=1) >= doubt, leads.mean(axis=1), 0)))]


def spread_to_held_out(teacher: Teacher, examples: Examples, seed: int) -> Guesses:
    folds = list(_folds(examples, seed))
    truth = np.concatenate([examples.targets.values[is_held] for is_held in folds])
    return Guesses(truth, np.concatenate([teacher.guess(is_held) for is_held in folds]))


def neighbours_beat(
    rival: FineTuning, guesses: Guesses, examples: Examples, epochs: tuple[int, int], seed: int
) -> bool:
    """Whether spreading labels predicts held-out rows better than plain fine-tuning does.

    Self-training rests on neighbours sharing their class. Where a few columns decide the class
    and the rest are noise they do not, and it would teach the network their mistakes.
    """
    truth, by_neighbours = guesses
    predictions = []
    with progress.uncounted():
        for training, validation in map(examples.parted, _folds(examples, seed)):
            layers = rival.run(rival.start, training, (epochs[0], epochs[1] // 2)).layers
            predictions.append(rival.backend.forward(layers, validation.rows, "linear").argmax(1))
    leads = (by_neighbours == truth).astype(int) - (np.concatenate(predictions) == truth)
    if guesses.skill >= _GOOD:
        return bool(leads.sum() >= 0)
    return bool(leads.sum() > 2 * math.sqrt(np.abs(leads).sum()))  # two standard errors


def _folds(examples: Examples, seed: int) -> Iterator[NDArray[np.bool_]]:
    for fold in range(min(_FOLDS, math.ceil(_ENOUGH_HELD_OUT * _FOLDS / len(examples.rows)))):
        yield held_out(examples.targets.values, 1 / _FOLDS, seed, fold)
