"""Choosing the penalty on held-out labelled rows. Tables range from clean to mostly noise."""

import math
from dataclasses import replace

import numpy as np

from dbn import progress

from .held_out import FOLDS, Examples, folds, is_constant, row_losses
from .network import FineTuning

WEAKEST_PENALTY = 0.01
_PENALTIES = (WEAKEST_PENALTY, 0.03, 0.1, 0.3, 1.0, 3.0)
_DOUBT = 0.5  # standard errors by which a stronger penalty must lead


def choose_penalty(tuning: FineTuning, examples: Examples) -> float:
    """The L2 penalty with the least held-out loss, of those that are clearly ahead of the weakest.

    Each fold trains once at the weakest penalty, and goes on with stronger ones until they clearly
    underfit. The other way round, a network that a strong penalty has flattened never recovers.
    """
    if len(examples.rows) < 2 * FOLDS:
        return WEAKEST_PENALTY
    epochs = tuning.epochs
    losses: list[list[float]] = [[] for _ in _PENALTIES]  # of each held-out row
    with progress.uncounted():
        for training, validation in map(examples.parted, folds(examples, tuning.seed)):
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
