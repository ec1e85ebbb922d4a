"""All of fine-tuning: what is held out, what is chosen, and whether self-training goes ahead."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dbn.config.defaults import is_like_images
from dbn.config.recipes import without_self_training
from dbn.seeds import Branch, derive_seed, generator

from .held_out import EarlyStopping, Examples, held_out, is_constant
from .network import FineTuned, FineTuning
from .selection import USUAL_PENALTY, choose_penalty
from .semi.self_training import PseudoLabeller
from .semi.trust import neighbours_beat, spread_to_held_out


class Outcome(NamedTuple):
    tuned: FineTuned
    l2: float
    is_self_trained: bool
    is_constant: bool
    validation_losses: list[float]


def fine_tune(
    tuning: FineTuning, examples: Examples, unlabelled: NDArray[np.intp], n_threads: int | None
) -> Outcome:
    """`unlabelled` numbers rows of the examples' source."""
    settings, stopping, labeller = tuning.settings, None, None
    if settings.early_stopping:
        seed = derive_seed(tuning.seed, Branch.HOLDING_OUT)
        is_held = held_out(examples.targets.values, settings.validation_fraction, seed)
        examples, validation = examples.parted(is_held)
        stopping = EarlyStopping(tuning.backend, validation, tuning.loss, settings.n_iter_no_change)
    if settings.self_training:
        unlabelled = generator(tuning.seed, Branch.UNLABELLED).permutation(unlabelled)
        n_classes = len(tuning.start[-1].bias)
        labeller = PseudoLabeller(tuning.backend, examples, unlabelled, n_classes, n_threads)
        tuning, labeller = _unless_misled(tuning, labeller, examples)
    else:
        tuning = _with_penalty(tuning, examples)

    def train(tuning: FineTuning) -> Outcome:
        watch = stopping and replace(stopping, losses=[])
        tuned = tuning.run(tuning.start, examples, tuning.epochs, watch, labeller)
        is_flat = is_constant(tuning.backend, tuned.layers, examples)
        return Outcome(tuned, tuning.l2, bool(labeller), is_flat, watch.losses if watch else [])

    outcome = train(tuning)
    if outcome.is_constant and tuning.settings.l2 == "auto" and tuning.l2 > USUAL_PENALTY:
        outcome = train(replace(tuning, l2=USUAL_PENALTY))
    if outcome.is_constant:
        warnings.warn(
            "The network gives every training row the same output, so it has learned nothing. "
            "Use a smaller l2, more epochs or fewer layers, and check that the features vary.",
            stacklevel=4,
        )
    return outcome


def _with_penalty(tuning: FineTuning, examples: Examples) -> FineTuning:
    if tuning.settings.l2 != "auto":
        return replace(tuning, l2=float(tuning.settings.l2))
    if is_like_images(tuning.visible.name, examples.rows.width) and tuning.loss != "regression":
        return replace(tuning, l2=USUAL_PENALTY)
    return replace(tuning, l2=choose_penalty(tuning, examples))


def _unless_misled(
    tuning: FineTuning, labeller: PseudoLabeller, examples: Examples
) -> tuple[FineTuning, PseudoLabeller | None]:
    """Self-training, or else exactly what would have been done without it."""
    guesses = spread_to_held_out(labeller, examples, tuning.seed) if labeller.can_guess else None
    if guesses and guesses.are_beyond_doubt:
        return _with_penalty(tuning, examples), labeller
    rival = replace(tuning, settings=without_self_training(tuning.settings))
    rival = _with_penalty(rival, examples)
    if guesses and neighbours_beat(rival, guesses, examples):
        return _with_penalty(tuning, examples), labeller
    return rival, None
