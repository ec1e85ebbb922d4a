"""All of fine-tuning: what is held out, what is chosen, and whether self-training goes ahead."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dbn.backends.interface import Layer
from dbn.backends.rows import Floats, Scaling
from dbn.config.defaults import USUAL_PENALTY
from dbn.config.settings import Settings
from dbn.errors import ResultWarning
from dbn.seeds import Branch, generator

from .held_out import EarlyStopping, Examples, is_constant
from .linear_path import LinearFit, LinearPath, fit_linear
from .network import FineTuned, FineTuning
from .relevance import input_gains
from .selection import FEWEST_ROWS, choose
from .semi.self_training import PseudoLabeller
from .semi.trust import neighbours_beat, spread_to_held_out


class Outcome(NamedTuple):
    tuned: FineTuned
    settings: Settings  # as they were run
    linear_path: LinearPath | None
    network_share: float
    is_constant: bool
    validation_losses: list[float]


class _Plan(NamedTuple):
    tuning: FineTuning  # with its penalty
    linear: LinearFit | None = None
    share: float = 1.0
    labeller: PseudoLabeller | None = None


def fine_tune(
    tuning: FineTuning,
    fallback: Settings,
    examples: Examples,
    linear_scaling: Callable[[], Scaling],
    unlabelled: NDArray[np.intp],
    n_threads: int | None,
) -> Outcome:
    """`unlabelled` numbers rows of the examples' source."""
    settings, parts = tuning.settings, None
    if settings.early_stopping:
        parts = examples.held_out(settings.validation_fraction, tuning.seed)
    training = examples.select(parts.training) if parts else examples

    def plan_for(settings: Settings) -> _Plan:
        own, linear = replace(tuning, settings=settings), None
        if settings.l2 != "auto":
            return _Plan(own)
        has_path = settings.linear_path and (own.loss == "regression" or not settings.is_convolved)
        if has_path and len(training.rows) >= FEWEST_ROWS:
            scaled = replace(training.rows, scaling=linear_scaling())
            linear = fit_linear(own.judge, training._replace(rows=scaled), own.seed)
        choice = choose(own, training, linear)
        return _Plan(own.penalised(choice.penalty), linear, choice.share)

    plan = None
    if settings.self_training:
        unlabelled = generator(tuning.seed, Branch.UNLABELLED).permutation(unlabelled)
        n_classes = len(tuning.start[-1].bias)
        labeller = PseudoLabeller(tuning.backend, training, unlabelled, n_classes, n_threads)
        plan = _unless_misled(labeller, training, tuning.seed, lambda: plan_for(fallback))
        plan = plan or plan_for(settings)._replace(linear=None, share=1.0, labeller=labeller)
    plan = plan or plan_for(settings)

    validation = examples.select(parts.validation) if parts else None
    outcome = _carry_out(plan, training, validation)
    is_chosen = (settings if plan.labeller else fallback).l2 == "auto"
    for penalty in (USUAL_PENALTY, USUAL_PENALTY / 100):
        if outcome.is_constant and is_chosen and float(outcome.settings.l2) > penalty:
            weaker = plan._replace(tuning=plan.tuning.penalised(penalty))
            outcome = _carry_out(weaker, training, validation)
    if outcome.is_constant:
        warnings.warn(
            "The network gives every training row the same output, so it has learned nothing. "
            "Use a smaller l2, more epochs or fewer layers, and check that the features vary.",
            ResultWarning,
            stacklevel=4,
        )
    return outcome


def _unless_misled(
    labeller: PseudoLabeller, examples: Examples, seed: int, plan_rival: Callable[[], _Plan]
) -> _Plan | None:
    """None for self-training, or else exactly what would have been done without it."""
    guesses = spread_to_held_out(labeller, examples, seed) if labeller.can_guess else None
    if guesses and guesses.are_beyond_doubt:
        return None
    rival = plan_rival()
    return None if guesses and neighbours_beat(rival.tuning, guesses, examples) else rival


def _carry_out(plan: _Plan, training: Examples, validation: Examples | None) -> Outcome:
    (tuning, linear, share, labeller), judge = plan, plan.tuning.judge

    def for_network(examples: Examples) -> Examples:
        if not linear:
            return examples
        rows = replace(examples.rows, scaling=linear.examples.rows.scaling)
        return judge.left_by(judge.backend.forward([linear.layer], rows), examples)

    examples, stopping = for_network(training), None
    gains = None if labeller else input_gains(tuning, examples)
    if validation:
        patience = tuning.settings.n_iter_no_change
        stopping = EarlyStopping(judge, for_network(validation).times(gains), patience)
    tuned = tuning.run(tuning.start, examples.times(gains), tuning.epochs, stopping, labeller)
    layers, path = _folded(tuned.layers, gains), None
    if linear:
        (weights, bias, units), own = layers[-1], np.float32(judge.linear_share(share))
        bias = np.float32(share) * bias + own * linear.layer.bias
        layers[-1] = Layer(np.float32(share) * weights, bias, units)
        assert linear.examples.rows.scaling
        path = LinearPath(linear.examples.rows.scaling, own * linear.layer.weights)
    is_flat = is_constant(judge.backend, tuned.layers, examples.times(gains)) and (
        not linear or is_constant(judge.backend, [linear.layer], linear.examples)
    )
    losses = stopping.losses if stopping else []
    return Outcome(tuned._replace(layers=layers), tuning.settings, path, share, is_flat, losses)


def _folded(layers: list[Layer], gains: Floats | None) -> list[Layer]:
    """The same network for features without their gains."""
    first, *others = layers
    if gains is not None:
        first = first._replace(weights=gains[:, None] * first.weights)
    return [first, *others]
