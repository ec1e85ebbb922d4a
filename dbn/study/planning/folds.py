"""Cross-validation's folds, in which each labelled row is tested once."""

import heapq
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dbn.data.dataset import Dataset
from dbn.errors import InputError


class Fold(NamedTuple):
    number: int  # from 1
    n_folds: int

    def members(self, data: Dataset, seed: int) -> NDArray[np.bool_]:
        """Marks its labelled rows, and the unlabelled ones of the same groups."""
        rng = np.random.default_rng(seed)
        deal = _deal_rows if data.groups is None else _deal_groups
        return deal(data, self.n_folds, rng) == self.number


def folds_of(n_folds: int) -> list[Fold]:
    return [Fold(number, n_folds) for number in range(1, n_folds + 1)]


def _deal_rows(data: Dataset, n_folds: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Like cards, class after class, so that each fold has the classes' shares."""
    _check_enough(len(data.y), "labelled rows", n_folds)
    order, folds = rng.permutation(len(data.y)), np.zeros(data.X.shape[0], np.intp)
    if not data.is_regression:
        order = order[np.argsort(data.y[order], kind="stable")]
    folds[order] = 1 + np.arange(len(order)) % n_folds
    return folds


def _deal_groups(data: Dataset, n_folds: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """In random order, each group joins the fold that has the fewest rows so far."""
    assert data.groups is not None
    counts = np.bincount(data.groups[: len(data.y)], minlength=data.groups.max() + 1)
    _check_enough(int(np.count_nonzero(counts)), "groups", n_folds)
    folds, smallest = np.zeros(len(counts), np.intp), [(0, n + 1) for n in range(n_folds)]
    for group in rng.permutation(np.flatnonzero(counts)):
        size, number = smallest[0]
        folds[group] = number
        heapq.heapreplace(smallest, (size + int(counts[group]), number))
    return folds[data.groups]


def _check_enough(n_things: int, things: str, n_folds: int) -> None:
    if n_things < n_folds:
        remedy = f"Use --folds {n_things} or fewer" if n_things > 1 else "It takes at least 2"
        raise InputError(f"{n_folds} folds are too many for {n_things} {things}. {remedy}.")
