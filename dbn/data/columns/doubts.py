"""What looks like a slip in a training table, though it may be meant."""

import shlex
from collections.abc import Iterator

import numpy as np
import pandas as pd

from dbn.data.formats.raw_table import RawTable
from dbn.data.labels import looks_like_a_marker
from dbn.text import listed

from .leaks import giveaways
from .one_hot import block_around


def doubts_about(
    raw: RawTable, features: pd.DataFrame, y: pd.Series, is_regression: bool
) -> Iterator[str]:
    yield from _counters(features)
    block = []
    if not is_regression:
        classes = sorted(y.dropna().unique())
        markers = [repr(c) for c in classes if str(c).lower() in ("unlabeled", "unlabelled")]
        for marker in markers + ["-1"] * looks_like_a_marker(classes):
            yield f"Warning: {marker} is a class. If it marks missing labels, empty those cells."
        if len(classes) == 2 and y.name in raw.frame:
            block = block_around(raw.frame, str(y.name), features.columns)
    if block:
        first, *_, last = places = [raw.frame.columns.get_loc(name) + 1 for name in block]
        whole = f"{first}-{last}" if last - first < len(block) else ",".join(map(str, places))
        yield (
            f"Warning: {listed(map(repr, block))} mark one class for each row, so the others give "
            f"away the target. Predict the class with --target {whole}."
        )
    if leaks := [name for name in giveaways(features, y, is_regression) if name not in block]:
        named = f"{'each of ' * (len(leaks) > 1)}{listed(map(repr, leaks))}"
        yield (
            f"Warning: {named} alone gives away the target. If new rows will not have that, "
            f"pass --drop {shlex.quote(','.join(leaks[:8]))}."
        )


def _counters(features: pd.DataFrame) -> Iterator[str]:
    for name, column in features.items():
        if (
            pd.api.types.is_float_dtype(column)
            and len(column) >= 20
            and column.iloc[1] - column.iloc[0] == 1
            and (np.diff(column) == 1).all()
        ):
            yield f"{name!r} counts the rows. If it is an ID, leave it out with --drop {name!r}."
