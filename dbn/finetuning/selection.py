"""What held-out labelled rows choose. Tables range from clean to mostly noise."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from dbn import progress
from dbn.config.defaults import USUAL_PENALTY
from dbn.holding_out import Parts

from .held_out import FOLDS, Examples, folds, is_constant
from .linear_path import LinearFit
from .network import FineTuning
from .relevance import input_gains

FEWEST_ROWS = 2 * FOLDS  # to choose anything on

_PENALTIES = (100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)
_PENALTIES_IN_TIME = (1000.0, 300.0, *_PENALTIES)  # neighbours in time repeat each other
_PENALTIES_CONVOLVED = (300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.1)
_FEWEST_FOR_A_CLASS = 5
_SHARES = np.linspace(0, 1, 11)
_CLEARLY_WORSE = 4.0  # nats, over all held-out rows


class Choice(NamedTuple):
    penalty: float
    share: float = 1.0  # the network's, against the linear path


def choose(tuning: FineTuning, examples: Examples, linear: LinearFit | None) -> Choice:
    """The penalty with the least held-out loss, and how far to trust the network at it.

    The folds go from the strongest penalty to weaker ones, until they clearly overfit.
    """
    # A fold that takes away most of a class's rows would choose to learn nothing.
    fewest = _FEWEST_FOR_A_CLASS * tuning.judge.n_outputs * tuning.settings.is_convolved
    if len(examples.rows) < max(FEWEST_ROWS, fewest):
        return Choice(USUAL_PENALTY)
    all_parts = folds(examples, tuning.seed)
    n_held = sum(len(parts.validation) for parts in all_parts)
    paths = [_path(tuning, examples, parts, linear, n) for n, parts in enumerate(all_parts)]
    best, least = Choice(USUAL_PENALTY, 0.0 if linear else 1.0), np.inf
    with progress.uncounted():
        for penalty, *of_folds in zip(_penalties(tuning, examples), *paths, strict=True):
            if not of_folds or not np.isfinite(losses := np.sum(of_folds, axis=0)).all():
                continue
            is_squared = tuning.loss != "cross_entropy"
            surprisal = n_held / 2 * np.log(losses + 1e-30) if is_squared else losses
            if surprisal[-1] > least + _CLEARLY_WORSE:
                break
            if surprisal[-1] < least:
                # The posterior mean. With few rows it stays near a half, which is the safest.
                share = float(softmax(-surprisal) @ _SHARES) if linear else 1.0
                best, least = Choice(penalty, share), surprisal[-1]
    return best


def _penalties(tuning: FineTuning, examples: Examples) -> tuple[float, ...]:
    if tuning.settings.is_convolved and tuning.loss != "regression":
        return _PENALTIES_CONVOLVED
    return _PENALTIES if examples.ties.times is None else _PENALTIES_IN_TIME


def _path(
    tuning: FineTuning, examples: Examples, parts: Parts, linear: LinearFit | None, fold: int
) -> Iterator[list[float]]:
    """A fold's held-out losses at each penalty, for each share of the network.

    A penalty goes on from the weights of the one before, unless that flattened the network.
    """
    judge, (top_epochs, epochs) = tuning.judge, tuning.epochs
    (training, validation), layers = examples.parted(parts), None
    shares, of_path = [1.0], np.zeros(1)
    if linear:
        layer, shares = linear.of_folds[fold][1], _SHARES.tolist()
        fitted, of_path = (judge.outputs([layer], part) for part in linear.examples.parted(parts))
        training = judge.left_by(fitted, training)
    gains = input_gains(tuning, training)
    training, validation = training.times(gains), validation.times(gains)
    for penalty in _penalties(tuning, examples):
        lengths = (0, epochs // 3) if layers else (top_epochs, epochs // 2)
        layers = tuning.penalised(penalty).run(layers or tuning.start, training, lengths).layers
        if is_constant(tuning.backend, layers, training):
            layers = None
            yield [np.inf] * len(shares)
            continue
        outputs = judge.outputs(layers, validation)
        mixtures = (share * outputs + judge.linear_share(share) * of_path for share in shares)
        yield [judge.total(mixture, validation) for mixture in mixtures]
