"""All of fine-tuning: what is held out, what is chosen, and whether self-training goes ahead."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dbn.config.defaults import USUAL_PENALTY
from dbn.config.settings import Settings
from dbn.errors import ResultWarning
from dbn.seeds import Branch, generator

from .held_out import EarlyStopping, Examples, is_constant
from .network import FineTuned, FineTuning
from .selection import choose_penalty
from .semi.self_training import PseudoLabeller
from .semi.trust import neighbours_beat, spread_to_held_out


class Outcome(NamedTuple):
    tuned: FineTuned
    settings: Settings  # as they were run
    is_constant: bool
    validation_losses: list[float]


def fine_tune(
    tuning: FineTuning,
    fallback: Settings,
    examples: Examples,
    unlabelled: NDArray[np.intp],
    n_threads: int | None,
) -> Outcome:
    """`unlabelled` numbers rows of the examples' source."""
    settings, stopping, labeller = tuning.settings, None, None
    if settings.early_stopping:
        parts = examples.held_out(settings.validation_fraction, tuning.seed)
        assert parts
        examples, validation = examples.parted(parts)
        stopping = EarlyStopping(tuning.backend, validation, tuning.loss, settings.n_iter_no_change)
    if settings.self_training:
        unlabelled = generator(tuning.seed, Branch.UNLABELLED).permutation(unlabelled)
        n_classes = len(tuning.start[-1].bias)
        labeller = PseudoLabeller(tuning.backend, examples, unlabelled, n_classes, n_threads)
        tuning, labeller = _unless_misled(tuning, fallback, labeller, examples)
    else:
        tuning = _with_penalty(tuning, examples)

    def train(tuning: FineTuning) -> Outcome:
        watch = stopping and replace(stopping, losses=[])
        tuned = tuning.run(tuning.start, examples, tuning.epochs, watch, labeller)
        is_flat = is_constant(tuning.backend, tuned.layers, examples)
        return Outcome(tuned, tuning.settings, is_flat, watch.losses if watch else [])

    outcome, is_chosen = train(tuning), (settings if labeller else fallback).l2 == "auto"
    if outcome.is_constant and is_chosen and float(tuning.settings.l2) > USUAL_PENALTY:
        outcome = train(tuning.penalised(USUAL_PENALTY))
    if outcome.is_constant:
        warnings.warn(
            "The network gives every training row the same output, so it has learned nothing. "
            "Use a smaller l2, more epochs or fewer layers, and check that the features vary.",
            ResultWarning,
            stacklevel=4,
        )
    return outcome


def _with_penalty(tuning: FineTuning, examples: Examples) -> FineTuning:
    l2 = tuning.settings.l2
    return tuning.penalised(choose_penalty(tuning, examples) if l2 == "auto" else float(l2))


def _unless_misled(
    tuning: FineTuning, fallback: Settings, labeller: PseudoLabeller, examples: Examples
) -> tuple[FineTuning, PseudoLabeller | None]:
    """Self-training, or else exactly what would have been done without it."""
    guesses = spread_to_held_out(labeller, examples, tuning.seed) if labeller.can_guess else None
    if guesses and guesses.are_beyond_doubt:
        return _with_penalty(tuning, examples), labeller
    rival = _with_penalty(replace(tuning, settings=fallback), examples)
    if guesses and neighbours_beat(rival, guesses, examples):
        return _with_penalty(tuning, examples), labeller
    return rival, None
