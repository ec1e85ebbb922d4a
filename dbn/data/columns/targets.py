"""The column of a user's table that is to be predicted."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dbn.data.formats.raw_table import RawTable
from dbn.data.labels import loosely
from dbn.errors import InputError

from .cells import (
    has_leading_zeros,
    is_mostly_numbers,
    place,
    require_numbers,
    to_text,
    with_text,
    without_codes,
)
from .encoding import Encoding

MOST_CLASSES = 1000
NO_LABEL = ("NA", "NaN", "nan")  # as R and NumPy write it, unless the target is declared

_FEW_VALUES, _MANY_VALUES = 10, 100
_ROWS_SEEN, _CELLS_SEEN = 5000, 2**22
_CLEAR_SIGNAL = 5  # standard deviations above chance
_UNORDERED, _ORDERED = 0.35, 0.6  # correlations between the means of neighbouring values


def is_quantity(
    raw: RawTable, name: str, missing: Sequence[str], inputs: tuple[pd.DataFrame, Encoding] | None
) -> bool:
    """Whole numbers that are neither few nor many are one if rows with near values are alike.

    In a forecast, which has no `inputs` to ask, they are counts.
    """
    cells = without_codes(raw.frame[name], missing, raw.decimal)
    if cells.dtype.kind == "b" or not is_mostly_numbers(cells, raw.decimal):
        return False
    y = _numbers(cells, raw.decimal).to_numpy()
    values, counts = np.unique(y[~np.isnan(y)], return_counts=True)
    if (values % 1).any():
        return True
    # Classes recur, or in a tiny table are at least numbered.
    are_scattered = len(values) > max(3, counts.sum() / 2) and np.ptp(values) > 2 * len(values)
    if len(values) <= _FEW_VALUES and not are_scattered:
        return False
    if has_leading_zeros(with_text(raw, [name])[name]):
        return False
    if not inputs or len(values) > min(_MANY_VALUES, counts.sum() / 5):
        return True
    features, encoding = inputs
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(y)))
    rows = rows[: min(_ROWS_SEEN, max(1, _CELLS_SEEN // encoding.width))]
    likeness = _likeness_of_neighbours(encoding.apply(features.iloc[rows]), y[rows])
    are_numbered = values[0] in (0, 1) and np.ptp(values) == len(values) - 1
    are_like_codes = are_numbered and counts.max() <= 2.5 * counts.mean() <= 10 * counts.min()
    if likeness is None and are_like_codes:
        return False
    if likeness is not None and likeness < (_ORDERED if are_like_codes else _UNORDERED):
        return False
    if likeness is not None and likeness > _ORDERED and not are_like_codes:
        return True
    raise InputError(
        f"The target {name!r} has {len(values)} whole numbers from {values[0]:g} to "
        f"{values[-1]:g}, which may be a quantity or classes. Pass --regression or "
        "--classification."
    )


def _likeness_of_neighbours(X: NDArray[Any], y: NDArray[Any]) -> float | None:
    """The serial correlation of the features' means along y's values, less what noise adds.

    It is about 1 for a quantity and 0 for classes, and None if no feature tells of y.
    """
    ranks = pd.DataFrame(X).rank()
    ranks = ranks.loc[:, ranks.ne(ranks.median()).mean() > 0.05]  # rare marks cluster by chance
    by_value = ((ranks - ranks.mean()) / ranks.std()).groupby(y)
    means = by_value.mean().to_numpy() * np.sqrt(by_value.size().to_numpy())[:, None]
    by_chance = len(means) - 1  # the sum of squares is then χ²
    signal = np.square(means).sum(axis=0) - by_chance
    if not (tells := signal > _CLEAR_SIGNAL * np.sqrt(2 * by_chance)).any():
        return None
    # Weighted by rows, a value that very many have, such as a cap, would have no like neighbour.
    weights = np.minimum(sizes := by_value.size().to_numpy(), np.median(sizes))
    means = means[:, tells] * np.sqrt(weights / sizes)[:, None]
    means -= np.sqrt(weights)[:, None] * (np.sqrt(weights) @ means) / weights.sum()
    within = np.nan_to_num(by_value.var().mean().to_numpy()[tells])
    between = np.square(means).sum() - within.sum() * (weights / sizes).sum()
    return float((means[1:] * means[:-1]).sum() / max(between, 1e-9))


def read_target(
    raw: RawTable,
    name: str,
    missing: Sequence[str],
    is_regression: bool,
    is_text: bool = False,
    no_label: Collection[str] = NO_LABEL,
) -> pd.Series:
    """Labels are integers if all of them can be, and else text."""
    cells = without_codes(raw.frame[name], missing, raw.decimal)
    if is_regression:
        return _numbers(cells, raw.decimal)
    labels = to_text(without_codes(with_text(raw, [name])[name], missing))
    if is_text or cells.dtype.kind == "b" or not is_mostly_numbers(cells, raw.decimal):
        labels = labels.mask(labels.isin(no_label), None)
    else:
        numbers = to_text(_numbers(cells, raw.decimal))
        labels = labels.mask(numbers.isna(), None) if has_leading_zeros(labels) else numbers
    codes, distinct = pd.factorize(labels)
    if not all(re.fullmatch("0|-?[1-9][0-9]{0,17}", label) for label in distinct):
        return labels
    return pd.Series(np.array([*map(int, distinct), None])[codes], labels.index, object, name)


def _numbers(cells: pd.Series, decimal: str) -> pd.Series:
    try:
        return require_numbers(cells, decimal).replace([-np.inf, np.inf], np.nan)
    except InputError as error:
        raise InputError(f"{error} For classes pass --categorical {cells.name!r}.") from None


def check_target(y: pd.Series, is_regression: bool, is_exact: bool) -> None:
    n_distinct = y.nunique()
    if n_distinct < 2:
        found = f"only the value {y.dropna().iloc[0]!r}" if n_distinct else "no values"
        raise InputError(f"The target {y.name!r} has {found}. Is it the right --target?")
    if is_regression:
        return
    if n_distinct > MOST_CLASSES or n_distinct == y.count() > 10:
        raise InputError(
            f"The target {y.name!r} has {n_distinct:,} different values in {y.count():,} rows; the "
            f"limit is {MOST_CLASSES:,} classes, which must recur. Is it the right --target?"
        )
    firsts = y.dropna().drop_duplicates().astype(str)
    if not is_exact and len(twins := firsts[firsts.map(loosely).duplicated()]):
        raise InputError(
            f"{place(twins)} has the label {twins.iloc[0]!r}, which differs from another only in "
            f"case, a full stop or leading zeros. Spell them alike, or pass --categorical "
            f"{y.name!r} to keep both."
        )


def as_known(
    raw: RawTable, name: str, missing: Sequence[str], labels: Collection[Any]
) -> pd.Series:
    """New labels, spelt as the training data did. UCI's test files, for one, add a full stop."""
    are_words = any(isinstance(label, str) for label in labels)
    y = read_target(raw, name, missing, False, are_words, set(NO_LABEL).difference(labels))
    known = {loosely(label): label for label in labels} | {str(label): label for label in labels}
    respelled = [None if pd.isna(x) else known.get(str(x), known.get(loosely(x), x)) for x in y]
    return pd.Series(respelled, y.index, object, y.name)
