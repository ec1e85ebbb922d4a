"""Missing values, given the rest of their rows: best guesses, intervals and draws."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbn import progress
from dbn.backends.interface import Backend, Doubles

from .model import JointModel, step

_MOST_CHAINS, _FEWEST_CHAINS, _CHAINS_IN_ALL = 16, 2, 12_000  # for each row, and for a table
_STARTS = 250
_BURN_IN, _READINGS = 6, 6
_FREE_STEPS, _CLAMPED_STEPS = 4, 20  # of a draw; a free one starts where it belongs


@dataclass(frozen=True)
class Posterior:
    """Of some rows that have missing values."""

    model: JointModel
    rows: NDArray[np.intp]
    values: Doubles
    probabilities: list[NDArray[Any]]  # of each column's codes; a known cell's are reconstructed

    def expectations(self) -> list[Doubles]:
        """For each column: its categories' probabilities, or its mean in standard deviations."""
        model, found = self.model, [shares.astype(float) for shares in self.probabilities]
        shifts, _ = model.residuals.complete(model.departures(self.probabilities, self.values))
        for shift, (i, bins) in zip(shifts.T, model.numeric, strict=True):
            found[i] = ((bins.expected(found[i]) - bins.mean) / bins.scale + shift)[:, None]
        return found

    def at_score(self, z: float) -> Doubles:
        """The numbers that lie this many standard deviations into their distributions."""
        result, (means, deviations) = np.full_like(self.values, np.nan), self._normals()
        for scores, (i, bins) in zip((means + z * deviations).T, self.model.numeric, strict=True):
            result[:, i] = bins.at_scores(self.probabilities[i], scores)
        return result

    def scores_of(self, truth: Doubles) -> Doubles:
        """The inverse of `at_score`, for each missing value in a number that `truth` has."""
        means, deviations = self._normals()
        scores = self.model.normal_scores(self.probabilities, truth)
        is_hidden = (deviations > 0) & ~np.isnan(scores)
        return (scores - means)[is_hidden] / deviations[is_hidden]

    def _normals(self) -> tuple[Doubles, Doubles]:
        return self.model.copula.complete(self.model.normal_scores(self.probabilities, self.values))


def best_guesses(model: JointModel, expectations: list[Doubles]) -> Doubles:
    """For every cell. The mean of a number, and the likeliest category."""
    guesses = np.column_stack([own.argmax(axis=1) for own in expectations]).astype(float)
    for i, bins in model.numeric:
        guesses[:, i] = bins.rounded(bins.mean + expectations[i][:, 0] * bins.scale)
    return guesses


def posteriors(
    backend: Backend, model: JointModel, values: Doubles, rng: np.random.Generator
) -> Iterator[Posterior]:
    """The means of several chains for each incomplete row, a piece of the table at a time."""
    (incomplete,) = np.nonzero(np.isnan(values).any(axis=1))
    n_chains = np.clip(_CHAINS_IN_ALL // max(1, len(incomplete)), _FEWEST_CHAINS, _MOST_CHAINS)
    with progress.bar("Filling", len(incomplete), "row"):
        for piece in model.pieces(len(incomplete)):
            known, total = values[incomplete[piece]], np.zeros((), np.float32)
            for _ in range(n_chains):
                step(chains := model.chains(backend, known, _STARTS, rng), _BURN_IN, rng)
                for _ in range(_READINGS):
                    step(chains, 1, rng)
                    total = total + chains.means()
            means = model.layout.split(total / np.float32(n_chains * _READINGS))
            yield Posterior(model, incomplete[piece], known, means)
            progress.advance(len(known))


def draw(backend: Backend, model: JointModel, values: Doubles, rng: np.random.Generator) -> Doubles:
    """One draw of every missing value. A row of nothing but missing values becomes a sample."""
    result, layout = values.copy(), model.layout
    (incomplete,) = np.nonzero(np.isnan(values).any(axis=1))
    with progress.bar("Drawing", len(incomplete), "row"):
        for piece in model.pieces(len(incomplete)):
            known = values[incomplete[piece]]
            chains = model.chains(backend, known, len(model.typical), rng)
            step(chains, _FREE_STEPS if np.isnan(known).all() else _CLAMPED_STEPS, rng)
            drawn = layout.codes(chains.visible()).astype(float)
            given_hidden = layout.split(chains.means())
            scores = model.copula.draw(model.normal_scores(given_hidden, known), rng)
            for own, (i, bins) in zip(scores.T, model.numeric, strict=True):
                drawn[:, i] = bins.at_scores(given_hidden[i], own)
            result[incomplete[piece]] = np.where(np.isnan(known), drawn, known)
            progress.advance(len(known))
    return result
