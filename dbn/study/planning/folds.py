"""Cross-validation's folds, in which each labelled row is tested once, unless it is early."""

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
        if data.times is not None:  # the first of n + 1 stretches only trains
            ends = [(self.n_folds + more - self.number) / (self.n_folds + 1) for more in (1, 0)]
            members = latest(data, ends[0]) & ~latest(data, ends[1])
            if not members[: len(data.y)].any():
                raise InputError(
                    f"The rows have too few times for {self.n_folds} folds. Use fewer."
                )
            return members
        rng = np.random.default_rng(seed)
        deal = _deal_rows if data.groups is None else _deal_groups
        return deal(data, self.n_folds, rng) == self.number


def folds_of(n_folds: int) -> list[Fold]:
    return [Fold(number, n_folds) for number in range(1, n_folds + 1)]


def latest(data: Dataset, share: float) -> NDArray[np.bool_]:
    """Marks about that share of each group's labelled rows. Rows of one time stay together."""
    times, groups = _times_and_groups(data)
    groups = groups[: len(data.y)]
    line = np.sort(places := groups * (times.max() + 1) + times[: len(data.y)])
    ranks = (line.searchsorted(places) + line.searchsorted(places, "right")) / 2
    sizes = np.bincount(groups)
    is_late = (sizes.cumsum()[groups] - ranks) / sizes[groups] < share + 1e-9
    return times >= first_times(data, np.flatnonzero(is_late))


def first_times(data: Dataset, rows: NDArray[np.intp]) -> NDArray[np.float64]:
    """For each row of the data, the earliest time that these have in its group."""
    times, groups = _times_and_groups(data)
    firsts = np.full(groups.max() + 1, np.inf)
    np.minimum.at(firsts, groups[rows], times[rows].astype(float))
    return firsts[groups]


def _times_and_groups(data: Dataset) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    assert data.times is not None
    return data.times, np.zeros(len(data.times), np.intp) if data.groups is None else data.groups


def _deal_rows(data: Dataset, n_folds: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Like cards, class after class, so that each fold has the classes' shares."""
    order, folds = rng.permutation(len(data.y)), np.zeros(data.X.shape[0], np.intp)
    if data.originals is not None:
        order = order[data.originals[order] == order]
    _check_enough(len(order), "labelled rows", n_folds)
    if not data.is_regression:
        order = order[np.argsort(data.y[order], kind="stable")]
    folds[order] = 1 + np.arange(len(order)) % n_folds
    return folds if data.originals is None else folds[data.originals]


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
