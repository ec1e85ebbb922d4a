"""Whether a row's neighbours are a good enough guide to its label for self-training."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dbn import progress
from dbn.finetuning.held_out import Examples, folds
from dbn.finetuning.network import FineTuning

from .self_training import PseudoLabeller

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


def spread_to_held_out(labeller: PseudoLabeller, examples: Examples, seed: int) -> Guesses:
    held, numbers = [p.validation for p in folds(examples, seed)], np.arange(len(examples.rows))
    guesses = [labeller.guess(np.isin(numbers, rows)) for rows in held]
    return Guesses(examples.targets.values[np.concatenate(held)], np.concatenate(guesses))


def neighbours_beat(rival: FineTuning, guesses: Guesses, examples: Examples) -> bool:
    """Whether spreading labels predicts held-out rows better than plain fine-tuning does.

    Self-training rests on neighbours sharing their class. Where a few columns decide the class
    and the rest are noise they do not, and it would teach the network their mistakes.
    """
    truth, by_neighbours = guesses
    predictions, epochs = [], rival.epochs
    with progress.uncounted():
        for training, validation in map(examples.parted, folds(examples, rival.seed)):
            layers = rival.run(rival.start, training, (epochs[0], epochs[1] // 2)).layers
            predictions.append(rival.backend.forward(layers, validation.rows).argmax(1))
    leads = (by_neighbours == truth).astype(int) - (np.concatenate(predictions) == truth)
    if guesses.skill >= _GOOD:
        return bool(leads.sum() >= 0)
    return bool(leads.sum() > 2 * math.sqrt(np.abs(leads).sum()))  # two standard errors
