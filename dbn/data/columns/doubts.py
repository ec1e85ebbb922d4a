"""What looks like a slip in a training table, though it may be meant."""

import shlex
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from dbn.data.formats.raw_table import RawTable
from dbn.data.labels import looks_like_a_marker
from dbn.errors import DataWarning, ResultWarning
from dbn.text import listed

from .cells import to_text, with_text
from .leaks import giveaways, hidden_groups
from .one_hot import block_around
from .strays import are_strays, codes_among

_ROWS_SEEN, _COLUMNS_SEEN = 20_000, 200


def doubts_about(
    raw: RawTable, features: pd.DataFrame, y: pd.Series, is_regression: bool, missing: Sequence[str]
) -> Iterator[Warning]:
    yield from doubts_about_features(features, y if is_regression else None)
    block = []
    if not is_regression:
        yield from map(DataWarning, _markers(raw, y, missing))
        if y.nunique() == 2 and y.name in raw.frame:
            block = block_around(raw.frame, str(y.name), features.columns)
    if block:
        first, *_, last = places = [raw.frame.columns.get_loc(name) + 1 for name in block]
        whole = f"{first}-{last}" if last - first < len(block) else ",".join(map(str, places))
        yield ResultWarning(
            f"{listed(map(repr, block))} mark one class for each row, so the others give away the "
            f"target. Predict the class with --target {whole}."
        )
    if leaks := [name for name in giveaways(features, y, is_regression) if name not in block]:
        named = f"{'Each of ' * (len(leaks) > 1)}{listed(map(repr, leaks))}"
        yield ResultWarning(
            f"{named} alone gives away the target. If new rows will not have that, pass --drop "
            f"{shlex.quote(','.join(leaks[:8]))}."
        )


def doubts_about_features(
    features: pd.DataFrame, quantity: pd.Series | None = None
) -> list[Warning]:
    return [*map(DataWarning, [*_counters(features), *_codes(features, quantity)])]


def doubts_about_groups(
    unused: pd.DataFrame, features: pd.DataFrame, y: pd.Series, is_regression: bool
) -> list[Warning]:
    if not (name := next(hidden_groups(unused, features, y, is_regression), None)):
        return []
    message = (
        f"Rows with the same {name!r} are alike, so held-out rows among them flatter. To hold "
        f"out new ones, pass --group {shlex.quote(name)}."
    )
    return [ResultWarning(message)]


def _markers(raw: RawTable, y: pd.Series, missing: Sequence[str]) -> Iterator[str]:
    """Classes that may mean no label, and the reverse."""
    classes = sorted(y.dropna().unique())
    markers = [c for c in classes if str(c).lower() in ("unlabeled", "unlabelled")]
    for marker in markers + [-1] * looks_like_a_marker(classes):
        yield f"{marker!r} is a class. If it marks missing labels, pass --missing {marker}."
    if y.hasnans and isinstance(classes[0], str) and y.name in raw.frame and "NA" not in missing:
        unlabelled = to_text(with_text(raw, [name := str(y.name)])[name][y.isna()])
        if (unlabelled == "NA").any():
            yield f"'NA' counts as no label. If it is a class, pass --categorical {name!r}."


def _codes(features: pd.DataFrame, quantity: pd.Series | None) -> Iterator[str]:
    """A wild target is named too, since it spoils the score of any test that has it."""
    numeric = features.iloc[:_ROWS_SEEN, :_COLUMNS_SEEN].select_dtypes("number")
    found = {
        name: codes_among(column.to_numpy(float, na_value=np.nan), are_days=False)
        for name, column in numeric.items()
    }
    if quantity is not None:
        found[quantity.name] = (y := quantity.to_numpy(float))[are_strays(y)]
    if found := {name: values for name, values in found.items() if len(values)}:
        codes = [f"{code:.15g}" for code in np.unique(np.concatenate([*found.values()]))[:8]]
        yield (
            f"In {listed(map(repr, found))}, {listed(codes)} stands apart from the other values. "
            f"If that marks a missing value, pass --missing {','.join(codes)}."
        )


def _counters(features: pd.DataFrame) -> Iterator[str]:
    for name, column in features.items() if len(features) >= 20 else ():
        values = column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "iuf" else [0, 0]
        if values[1] - values[0] == 1 and (np.diff(values) == 1).all():
            yield f"{name!r} counts the rows. If it is an ID, leave it out with --drop {name!r}."
