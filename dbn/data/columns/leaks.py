"""Finding features that alone give away the target, which is mostly a mistake in the file."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dbn.data.formats.blocks import is_block

_MOST_ROWS, _FEWEST_ROWS = 3000, 20
_FEWEST_SURPRISES = 10  # that chance would give; with fewer, a clean split may be luck
_UNEXPLAINED = 0.02


def giveaways(features: pd.DataFrame, y: pd.Series, is_regression: bool) -> Iterator[str]:
    """Sorted by such a feature, a row's target is that of the row before it."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(y.notna()))[:_MOST_ROWS]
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
        ):
            yield name
