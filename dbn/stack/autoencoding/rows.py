"""Which rows an autoencoder learns from, and which of them may not be parted."""

import numpy as np
from numpy.typing import NDArray

from dbn.backends.rows import Floats
from dbn.blas import one_blas_thread
from dbn.holding_out import Ties

_FEWEST_BLOCKS, _LONGEST_BLOCK = 25, 80
_FEWEST_ROWS, _MOST_NEIGHBOURS, _MOST_WORK = 50, 2000, 2**35
_NEIGHBOUR = 3  # so that a pair of odd rows does not vouch for itself
_USUAL, _FAR = 0.98, 2.5  # a quantile of the distances, and times that
_NEAR = 3.0  # standard deviations; a rare category or a missing value stays within that


def originals(values: Floats) -> NDArray[np.intp]:
    """For each row, the first that equals it."""
    direction = np.random.default_rng(0).standard_normal(values.shape[1])
    _, firsts, codes = np.unique(
        np.einsum("rf,f->r", values, direction), return_index=True, return_inverse=True
    )
    return firsts[codes]


def in_blocks(values: Floats) -> Ties:
    """Neighbours may be overlapping windows. Copies go to the block of their original."""
    firsts, places = np.unique(originals(values), return_inverse=True)
    return Ties(places // int(np.clip(len(firsts) // _FEWEST_BLOCKS, 1, _LONGEST_BLOCK)))


def are_isolated(values: Floats) -> NDArray[np.bool_]:
    """Far from all other rows. A network would learn these by heart, and then call them usual."""
    from sklearn.neighbors import NearestNeighbors  # slow to import, and only a fit needs it

    firsts, places = np.unique(originals(values), return_inverse=True)
    n_others = min(_MOST_NEIGHBOURS, _MOST_WORK // values.size)
    if min(len(firsts), n_others) < _FEWEST_ROWS:
        return np.zeros(len(values), bool)
    others = values[np.random.default_rng(0).permutation(firsts)[:n_others]]
    with one_blas_thread():
        search = NearestNeighbors(n_neighbors=_NEIGHBOUR + 1, algorithm="brute").fit(others)
        distances = search.kneighbors(values[firsts])[0][:, -1]
    far = max(_NEAR, _FAR * np.quantile(distances, _USUAL, method="lower"))
    return np.asarray(distances > far)[places]
