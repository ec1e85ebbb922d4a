"""Finding columns that would flatter a test: one that gives away the target, or names groups."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.data.formats.blocks import is_block

from .copies import originals

_MOST_ROWS, _FEWEST_ROWS = 3000, 20
_FEWEST_SURPRISES = 10  # that chance would give; with fewer, a clean split may be luck
_UNEXPLAINED = 0.02
_STEADY = 0.9  # a rank correlation
_FEWEST_GROUPS = 5
_ALIKE = 0.3  # the correlation between rows of one group
_NAME_OF_A_GROUP = re.compile(
    r"(?i:(.*[ _.-])?(id|patient|subject|participant|person|speaker|user|customer|session"
    r"|recording))|.*[a-z](Id|ID)"
)


def giveaways(features: pd.DataFrame, y: pd.Series, is_regression: bool) -> Iterator[str]:
    """Sorted by such a feature, a row's target is that of the row before it."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(y.notna()))[:_MOST_ROWS]
    if (firsts := originals(features.iloc[rows], y.iloc[rows])) is not None:
        rows = rows[np.unique(firsts)]  # any measurement would tell a copy's target
    if len(rows) < _FEWEST_ROWS:
        return
    if is_regression:
        targets = y.iloc[rows].rank().to_numpy()
        by_chance, n_borders = 2 * targets.var(), 0
    else:
        targets = pd.factorize(y.iloc[rows])[0]
        shares = np.bincount(targets) / len(rows)
        by_chance, n_borders = 1 - shares @ shares, len(shares) - 1
    for name, column in features.items():
        if is_block(column):
            continue
        is_ordered = column.dtype.kind in "iuf"
        values = pd.factorize(column.iloc[rows], sort=is_ordered)[0]
        order = np.argsort(values, kind="stable")
        steps = np.diff(targets[order])
        surprises = steps**2 if is_regression else steps != 0
        # Codes tell by being equal, and measurements also by being near.
        tests = [
            (surprises[np.diff(values[order]) == 0], 0),
            *[(surprises, n_borders)] * is_ordered,
        ]
        if any(
            2 * len(found) >= len(rows)
            and by_chance * len(found) >= _FEWEST_SURPRISES + 2 * excused
            and found.sum() - excused <= _UNEXPLAINED * by_chance * len(found)
            for found, excused in tests
        ) and not (is_ordered and _merely_runs_along(column, y, is_regression)):
            yield name


def _merely_runs_along(column: pd.Series, y: pd.Series, is_regression: bool) -> bool:
    """What grows with time sorts a log's rows as they came, and so puts like targets together."""
    targets = y.to_numpy(float) if is_regression else pd.factorize(y)[0]
    pairs = pd.DataFrame({"x": column.to_numpy(float, na_value=np.nan), "y": targets})
    pairs = pairs[y.notna().to_numpy()].dropna()
    if pairs.y.is_monotonic_increasing or pairs.y.is_monotonic_decreasing:
        return False  # a table that is sorted by its target
    along = pairs.assign(y=np.arange(len(pairs))).corr("spearman").to_numpy()[0, 1]
    together = pairs.diff().corr("spearman").to_numpy()[0, 1]
    return bool(abs(along) > _STEADY and not abs(together) > _STEADY)


def hidden_groups(
    unused: pd.DataFrame, features: pd.DataFrame, y: pd.Series, is_regression: bool
) -> Iterator[str]:
    """Columns that name something, such as a patient, whose rows share much of their target."""
    named = features[[name for name in features if _NAME_OF_A_GROUP.fullmatch(str(name))]]
    if not len(unused.columns) + len(named.columns):
        return
    rows = np.random.default_rng(0).permutation(np.flatnonzero(y.notna()))[: 10 * _MOST_ROWS]
    y, fewest = y.iloc[rows], _FEWEST_GROUPS if is_regression else 2 * y.nunique() + 1
    for name, column in (*unused.items(), *named.items()):
        if is_block(column):
            continue
        groups = pd.factorize(column.iloc[rows], use_na_sentinel=False)[0]
        if not fewest <= groups.max() + 1 <= len(rows) / 1.5:
            continue
        if _likeness(groups, y, is_regression) > _ALIKE and (
            _NAME_OF_A_GROUP.fullmatch(str(name)) or _can_be_told(groups, features.iloc[rows])
        ):
            yield str(name)


def _can_be_told(groups: NDArray[np.intp], features: pd.DataFrame) -> bool:
    some = (cells for _, cells in features.iloc[:, :50].items() if not is_block(cells))
    found = [_likeness(groups, cells, cells.dtype.kind in "iuf") for cells in some]
    return bool(found) and bool(np.median(found) > 2 * _ALIKE)


def _likeness(groups: NDArray[np.intp], cells: pd.Series, is_quantity: bool) -> float:
    """The correlation between rows of one group. The rows come in random order."""
    values = cells.rank().fillna(0).to_numpy(float) if is_quantity else pd.factorize(cells)[0]
    order = np.argsort(groups, kind="stable")
    near, any_two = np.diff(values[order])[np.diff(groups[order]) == 0], np.diff(values)
    distances = [np.mean(d**2 if is_quantity else d != 0) for d in (near, any_two)]
    is_clear = len(near) >= _FEWEST_ROWS and distances[1] > 0
    return float(1 - distances[0] / distances[1] - 2 / np.sqrt(len(near))) if is_clear else 0.0
