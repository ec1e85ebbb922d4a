"""The graph of nearest neighbours along which labels spread."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from sklearn.utils.extmath import randomized_svd

from dbn.backends.interface import Backend, Layer
from dbn.backends.rows import Floats, Rows
from dbn.units import LINEAR

from .search import nearest

_NEIGHBOURS = 7
_DIMENSIONS = 40  # beyond these principal components, distances are mostly noise
_LIFT = 0.5
_MOST_COPIES, _LEAP = 10, 20
_SAMPLE_ROWS, _SAMPLE_VALUES = 4000, 2**22


def neighbour_graph(backend: Backend, rows: Rows, n_threads: int | None) -> sparse.csr_array:
    """A random walk: row i holds the probabilities of a step to each of its neighbours."""
    k = min(_NEIGHBOURS, len(rows) - 1)
    distances, neighbours = nearest(embed(backend, rows), k, n_threads)
    # Each row's farthest neighbour sets its scale, so dense and sparse regions are treated alike.
    weights = np.exp(-4 * np.square(distances / (distances[:, -1:] + 1e-9)), dtype=np.float32)
    starts = np.arange(0, weights.size + 1, k)
    edges = sparse.csr_array((weights.ravel(), neighbours.ravel(), starts), (len(rows),) * 2)
    edges = edges + edges.T
    return (edges / edges.sum(axis=1)[:, None]).tocsr()


def renumbered(graph: sparse.csr_array) -> tuple[NDArray[np.intp], sparse.csr_array]:
    """Each row's new number, and the graph in those numbers, where neighbours share the cache."""
    order = reverse_cuthill_mckee(graph, symmetric_mode=True)
    places, rows = np.argsort(order), graph[order]
    return places, sparse.csr_array((rows.data, places[rows.indices], rows.indptr), graph.shape)


def neighbour_distance(rows: Rows) -> float:
    """The median distance from a row to the nearest different one, within a sample."""
    X = sample_of(rows)
    lengths = np.square(X).sum(axis=1)
    squares = lengths[:200, None] + lengths - 2 * X[:200] @ X.T
    near = np.sort(np.where(squares > 1e-9 * lengths.max(), squares, np.inf))[:, : _MOST_COPIES + 1]
    # Repeated measurements are all but copies. A leap in the distances shows where they end.
    is_leap = (near[:, 1:] > _LEAP**2 * near[:, :-1]) & np.isfinite(near[:, 1:])
    least = np.column_stack([near[:, 0], np.where(is_leap, near[:, 1:], 0)]).max(axis=1)
    return float(np.median(least) ** 0.5) if np.isfinite(least).all() else 0.0


def sample_of(rows: Rows) -> NDArray[np.float64]:
    """In double precision, where BLAS's order of summation does not show."""
    size = min(len(rows), _SAMPLE_ROWS, max(100, _SAMPLE_VALUES // rows.width))
    return rows.take(np.random.default_rng(0).permutation(len(rows))[:size]).astype(float)


def embed(backend: Backend, rows: Rows) -> Floats:
    """Principal components, lifted onto a sphere.

    With many dimensions that compares directions and ignores brightness. With few, the lift keeps
    near and far rows apart, where a plain cosine would leave only an angle.
    """
    X = sample_of(rows)
    mean = X.mean(axis=0)
    axes = randomized_svd(X - mean, min(_DIMENSIONS, *X.shape), n_iter=2, random_state=0)[2].T
    projection = Layer(
        np.ascontiguousarray(axes, np.float32), (-mean @ axes).astype(np.float32), LINEAR
    )
    points = backend.forward([projection], rows)
    height = _LIFT * np.sqrt(np.square(points).sum(axis=1).mean()) or 1
    points = np.column_stack([points, np.full(len(points), height, np.float32)])
    return points / np.linalg.norm(points, axis=1, keepdims=True)
