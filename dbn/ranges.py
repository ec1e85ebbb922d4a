"""The ranges of a matrix's columns, and the way back from scaled values."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbn.backends.checked import require_finite
from dbn.backends.rows import Rows, Scaling
from dbn.errors import InputError, RowError

_VALUES_AT_ONCE = 2**19


class Ranges(NamedTuple):
    low: NDArray[np.float64]
    high: NDArray[np.float64]


def unscaled(values: NDArray[Any], scaling: Scaling | None, n_features: int) -> NDArray[np.float64]:
    """Columns that the scaling leaves out come back as zeros, and codes as the likeliest."""
    if scaling is None:
        return values.astype(float)
    if scaling.is_one_hot:
        spans = np.split(values, np.flatnonzero(scaling.low == 0)[1:], axis=1)
        return np.column_stack([span.argmax(axis=1) for span in spans]).astype(float)
    require_finite([scaling.low, scaling.factor])
    if not scaling.fits(n_features) or len(scaling.low) != values.shape[1]:
        raise InputError("The model's scaling does not fit its features. Fit it again.")
    if (bend := scaling.bend) is not None:
        values = values.astype(float)
        straight = np.sinh(((values[:, bend.features] - bend.shift) / bend.gain).clip(-700, 700))
        limits = (None, None) if scaling.limits is None else scaling.limits[:, bend.features]
        values[:, bend.features] = straight.clip(*limits)
    values = values * inverse(scaling.factor) + scaling.low
    if scaling.columns is None:
        return values
    result = np.zeros((len(values), n_features))
    result[:, scaling.columns] = values
    return result


def log_jacobian(rows: Rows) -> NDArray[np.float64]:
    """Of each row's scaling, which turns a density of scaled values into one in their own units."""
    scaling = rows.scaling
    assert scaling
    total = np.full(len(rows), np.log(scaling.factor[scaling.factor > 0]).sum())
    if (bend := scaling.bend) is not None:
        straight = replace(rows, scaling=scaling._replace(bend=None))
        for chunk in rows.chunks():
            z = straight.take(chunk)[:, bend.features].astype(float)
            total[chunk] += np.log(bend.gain / np.hypot(1, z)).sum(axis=1)
    return total


def count_categories(X: Any) -> NDArray[np.intp]:
    return ranges_of(X).high.astype(np.intp) + 1


def ranges_of(X: Any) -> Ranges:
    low, high = np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf)
    # SciPy copies a sparse matrix to find its columns' ends, so it gets a part at a time.
    step = 1 + X.shape[0] * _VALUES_AT_ONCE // (X.nnz + 1) if sparse.issparse(X) else X.shape[0]
    for start in range(0, X.shape[0], step):
        part = X[start : start + step]
        ends = (part.min(axis=0), part.max(axis=0))
        least, most = (np.ravel(end.toarray() if sparse.issparse(end) else end) for end in ends)
        low, high = np.minimum(low, least), np.maximum(high, most)
    with np.errstate(over="ignore"):
        if not (is_finite := np.isfinite(high - low)).all():
            raise RowError(int(abs(X[:, [is_finite.argmin()]]).argmax()))
    return Ranges(low, high)


def inverse(spread: NDArray[np.float64]) -> NDArray[np.float64]:
    """0 for a constant feature: nothing is learned of it, so later values must not get through."""
    return np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-300)
