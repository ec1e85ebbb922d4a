"""Each point's nearest neighbours: exactly among few points, and by random trees among many."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from dbn import progress
from dbn.backends.rows import Floats

Found = tuple[Floats, NDArray[np.integer]]  # distances and numbers, (points, k), the nearest first

MOST_FOR_EXACT_SEARCH = 20_000  # points; it takes time by their square

_TREES, _LEAF_POINTS = 12, 1024
_QUERY_ROWS, _LEAVES_PER_CALL = 2048, 64  # Ctrl-C is noticed between calls


def nearest(points: Floats, k: int, n_threads: int | None) -> Found:
    search = exact_search if len(points) <= MOST_FOR_EXACT_SEARCH else forest_search
    return search(points, k, n_threads)


def exact_search(points: Floats, k: int, n_threads: int | None) -> Found:
    from sklearn.neighbors import NearestNeighbors

    search, found = NearestNeighbors(n_neighbors=k + 1, algorithm="brute").fit(points), []
    with threadpool_limits(n_threads, "openmp"):
        for start in range(0, len(points), _QUERY_ROWS):
            found.append(search.kneighbors(points[start : start + _QUERY_ROWS]))
            progress.report(0)
    distances, neighbours = (np.concatenate(parts)[:, 1:] for parts in zip(*found, strict=True))
    return distances, neighbours


def forest_search(points: Floats, k: int, n_threads: int | None) -> Found:
    """The nearest of those that share a leaf with it in any of some random projection trees."""
    from dbn.backends.cpu.neighbours import NearestSoFar  # importing a back end compiles it

    rng, found = np.random.default_rng(0), NearestSoFar(points, k, _LEAF_POINTS, n_threads)
    for _ in range(_TREES):
        leaves = _leaves(points, np.arange(len(points)), rng)
        while some := list(islice(leaves, _LEAVES_PER_CALL)):
            found.compare_within(some)
            progress.report(0)
    return np.sqrt(found.squares), found.neighbours


def _leaves(
    points: Floats, numbers: NDArray[np.intp], rng: np.random.Generator
) -> Iterator[NDArray[np.intp]]:
    """Cut across the line between two of the points, until leaves are equal and nearly full."""
    n_leaves = -(-len(points) // _LEAF_POINTS)
    if n_leaves == 1:
        yield numbers
        return
    one, other = points[rng.integers(len(points), size=2)]
    cut = len(points) * (n_leaves // 2) // n_leaves
    # Not BLAS, whose rounding depends on the threads.
    order = np.argpartition(np.einsum("pd,d->p", points, one - other), cut)
    for side in (order[:cut], order[cut:]):
        yield from _leaves(points.take(side, axis=0), numbers[side], rng)
