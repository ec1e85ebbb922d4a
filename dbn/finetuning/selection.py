"""Choosing the penalty on held-out labelled rows. Tables range from clean to mostly noise."""

import numpy as np

from dbn import progress
from dbn.config.defaults import USUAL_PENALTY

from .held_out import FOLDS, Examples, folds, is_constant, row_losses
from .network import FineTuning

_PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)


def choose_penalty(tuning: FineTuning, examples: Examples) -> float:
    """The penalty with the least held-out loss.

    Each fold trains once at the strongest penalty, and goes on with weaker ones until they clearly
    overfit. A penalty that flattens the network is never chosen, and the next one starts anew.
    """
    if len(examples.rows) < 2 * FOLDS:
        return USUAL_PENALTY
    (top_epochs, epochs), losses = tuning.epochs, np.zeros(len(_PENALTIES))
    with progress.uncounted():
        for training, validation in map(examples.parted, folds(examples, tuning.seed)):
            layers = None
            for index in np.flatnonzero(np.isfinite(losses)):
                start, lengths = (
                    (layers, (0, epochs // 3))
                    if layers
                    else (tuning.start, (top_epochs, epochs // 2))
                )
                layers = tuning.penalised(_PENALTIES[index]).run(start, training, lengths).layers
                if is_constant(tuning.backend, layers, training):
                    layers, losses[index] = None, np.inf
                    continue
                losses[index] += row_losses(tuning.backend, layers, validation, tuning.loss).sum()
                if losses[index] > 1.5 * losses[: index + 1].min() + 1:
                    losses[index + 1 :] = np.inf
                    break
    return _PENALTIES[np.argmin(losses)] if np.isfinite(losses).any() else USUAL_PENALTY
