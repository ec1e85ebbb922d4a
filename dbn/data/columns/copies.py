"""Telling copies of a row from rows that merely coincide."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dbn.data.formats.blocks import is_block, is_sparse_block, unpack

Codes = NDArray[np.intp]

_BY_CHANCE = 1e-3  # the number of equal rows that independent columns would give a row
_FEWEST_ORIGINALS = 20
_LARGEST_SHARE = 0.05  # more rows than that are a kind of case
_MOST_DISPUTED = 0.25  # of the sets of equal rows, with more than one target


def originals(features: pd.DataFrame, y: pd.Series | None = None) -> Codes | None:
    """For each row, the place of the first that it is a copy of. None if there are no copies.

    Equal rows are copies if chance cannot explain them, and if their targets mostly agree too.
    """
    codes = np.zeros(n_rows := len(features), np.intp)
    for _, column in features.items():
        codes = pd.factorize(codes * (n_rows + 1) + _codes(column))[0]
        if codes.max() == n_rows - 1:
            return None
    _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    if len(firsts) < _FEWEST_ORIGINALS:
        return None
    log_chance = sum(_log_shares(column) for _, column in features.iloc[firsts].items())
    is_copied = (counts > 1) & (log_chance < np.log(_BY_CHANCE / len(firsts)))
    is_copied &= counts <= max(3, _LARGEST_SHARE * n_rows)
    if not is_copied.any():
        return None
    if y is not None:
        n_targets = pd.Series(pd.factorize(y)[0]).replace(-1, np.nan).groupby(codes).nunique()
        if (n_targets[is_copied] > 1).sum() > max(1, _MOST_DISPUTED * is_copied.sum()):
            return None
    return np.where(is_copied[codes], firsts[codes], np.arange(n_rows))


def joined(groups: Codes, copies: Codes | None) -> Codes:
    """Groups that share a copy become one, unless that would leave few."""
    if copies is None or (groups == groups[copies]).all():
        return groups
    shape = (groups.max() + 1,) * 2
    links = sparse.coo_array((np.ones(len(groups)), (groups, groups[copies])), shape)
    n_left, merged = connected_components(links, directed=False)
    return merged[groups].astype(np.intp) if 2 * n_left >= shape[0] and n_left > 1 else groups


def _codes(column: pd.Series) -> Codes:
    if not is_block(column):
        return pd.factorize(column)[0] + 1
    matrix = unpack(column)
    if is_sparse_block(column):
        parts = (np.split(part, matrix.indptr[1:-1]) for part in (matrix.indices, matrix.data))
        hashes = [hash(a.tobytes() + b.tobytes()) for a, b in zip(*parts, strict=True)]
    else:
        hashes = [hash(row.tobytes()) for row in matrix]
    return pd.factorize(np.array(hashes))[0]


def _log_shares(column: pd.Series) -> NDArray[np.float64]:
    """Of the rows that have each row's value."""
    if is_sparse_block(column):
        is_set = unpack(column) != 0
        return is_set @ np.log(np.maximum(is_set.sum(axis=0), 1) / len(column))
    if is_block(column):
        return np.full(len(column), -np.inf)  # pictures never coincide
    return np.log(np.bincount(codes := _codes(column))[codes] / len(codes))
