"""The one way in which a fit sets rows aside, to choose or to judge something on them."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .errors import InputError

Numbers = NDArray[np.intp]


class Ties(NamedTuple):
    """What makes rows depend on each other, as a whole number for each row."""

    groups: Numbers | None = None
    times: Numbers | None = None

    @classmethod
    def of(cls, n_rows: int, groups: Any, times: Any) -> Self:
        return cls(_ranks("groups", groups, n_rows), _ranks("times", times, n_rows))

    def select(self, which: Numbers | slice) -> "Ties":
        return Ties(*(None if values is None else values[which] for values in self))


NO_TIES = Ties()


class Parts(NamedTuple):
    training: Numbers
    validation: Numbers


def hold_out(
    n_rows: int,
    share: float,
    seed: int,
    fold: int = 0,
    classes: NDArray[Any] | None = None,
    ties: Ties = NO_TIES,
) -> Parts | None:
    """Folds do not overlap. Fold 0 exists for any two rows, and later ones are None in the end.

    With times, the latest rows of each group are held out, and the next fold steps back in time.
    Otherwise whole groups are, or else rows, with their share of every class.
    """
    groups, times = ties
    if times is not None and _latest(ties, share, 0):
        return _latest(ties, share, fold)
    if groups is None or not np.ptp(groups) or are_classes_whole_groups(groups, classes):
        groups = np.arange(n_rows)
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    order = np.random.default_rng(seed).permutation(n := len(firsts))
    if classes is not None:
        order = order[np.argsort(classes[firsts][order], kind="stable")]
    n_held = min(max(1, int(share * n)), n - 1)
    if fold >= n // n_held:
        return None
    is_held = np.isin(groups, order[np.arange(n_held) * n // n_held + fold])
    return Parts(np.flatnonzero(~is_held), np.flatnonzero(is_held))


def are_classes_whole_groups(groups: Numbers, classes: NDArray[Any] | None) -> bool:
    """If most classes have one group, holding one out would ask for a class that is unknown."""
    return classes is not None and pd.Series(groups).groupby(classes).nunique().median() < 1.5


def _latest(ties: Ties, share: float, fold: int) -> Parts | None:
    """Rows of one time stay together, and a fold never has fewer rows before it than in it."""
    times = pd.Series(ties.times)
    within = times if ties.groups is None else times.groupby(ties.groups)
    n_back = (1 - within.rank(method="max", pct=True).to_numpy() + 1e-9) // share
    parts = Parts(np.flatnonzero(n_back > fold), np.flatnonzero(n_back == fold))
    fewest = 1.5 * len(parts.validation) if fold else 1
    return parts if len(parts.validation) and len(parts.training) >= fewest else None


def _ranks(name: str, values: Any, n_rows: int) -> Numbers | None:
    if values is None:
        return None
    if np.shape(values) != (n_rows,):
        raise InputError(f"{name} needs one value for each of the {n_rows:,} rows.")
    if (ranks := pd.factorize(pd.Series(values), sort=True)[0]).min() < 0:
        raise InputError(f"{name} has no value for row {ranks.argmin()}. Give one, or drop it.")
    return ranks
