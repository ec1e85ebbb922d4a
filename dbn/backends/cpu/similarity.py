"""CSM (Yao et al. 2021, eq. 18) on a group of m rows: λ m · mean (YYᵀ - ΦΦᵀ)², for φ = a/‖a‖.

Its gradient by the features A is M A for a small matrix M, so it takes two thin products.
"""

import numpy as np

from dbn.backends.interface import CSM_ROWS, SHORTEST_FEATURES, Indices

from .engine.functions import unit_numbers
from .engine.jit import Record, Span, kernel
from .engine.matrix import MATRIX, ROW_BYTES, Arena, Matrix, cell, load, record, store
from .engine.products import Block, multiply, transpose
from .engine.simd import PANEL, fma, lane_sum, where, zeros

_GROUP = np.dtype([("features", MATRIX), ("deltas", MATRIX)])
_SCRATCH = np.dtype(
    [(name, MATRIX) for name in ("transposed", "mixture", "inverse_lengths", "labels")]
)

Similarity = tuple[float, np.ndarray, np.ndarray]  # λ, the groups, and each thread's scratch


def new_similarity(
    arena: Arena, weight: float, features: Matrix, deltas: Matrix, n_threads: int
) -> Similarity:
    starts = np.arange(0, features["rows"], CSM_ROWS)
    groups, scratch = np.zeros(len(starts), _GROUP), np.zeros(n_threads, _SCRATCH)
    groups["features"], groups["deltas"] = features, deltas
    for name in ("features", "deltas"):
        groups[name]["address"] += starts * ROW_BYTES
    for rank in range(n_threads):
        scratch[rank] = record(
            _SCRATCH,
            transposed=arena.zeros(features["columns"], CSM_ROWS),
            mixture=arena.zeros(CSM_ROWS, CSM_ROWS),
            inverse_lengths=arena.zeros(1, CSM_ROWS),
            labels=arena.zeros(1, CSM_ROWS),
        )
    return float(weight), groups, scratch


@kernel
def add_similarity_gradient(
    worker: Record, similarity: Similarity, labels: Indices, batch: Span, rows: Span
) -> None:
    """To the deltas of these `rows` of a batch, which starts with a group and has these labels."""
    weight, groups, scratch = similarity[0], similarity[1], similarity[2][worker.rank]
    for top in range(rows[0] - rows[0] % CSM_ROWS, rows[1], CSM_ROWS):
        group, size = groups[top // CSM_ROWS], min(CSM_ROWS, batch[1] - top)
        features, mixture = group.features, scratch.mixture
        members, units = (0, size), (0, features.columns)
        transpose(features, members, units, scratch.transposed, (0, 0))
        products = Block(members, members, units)
        multiply(worker, features, False, scratch.transposed, mixture, products, 0.0)
        _mix(scratch, labels[top - batch[0] :], size, 4 * weight / size)
        own = Block((max(0, rows[0] - top), min(size, rows[1] - top)), units, members)
        multiply(worker, mixture, False, features, group.deltas, own, 1.0)


@kernel
def _mix(scratch: Record, labels: Indices, size: int, factor: float) -> None:
    """Turn AAᵀ into M. Its diagonal takes out the part of a row's gradient that lies along it."""
    mixture, inverses = scratch.mixture, scratch.inverse_lengths
    for row in range(size):
        square = max(cell(mixture, row, row)[0], SHORTEST_FEATURES**2)
        cell(inverses, 0, row)[0] = 1 / np.sqrt(square)
        cell(scratch.labels, 0, row)[0] = labels[row]
    for row in range(size):
        inverse, along = cell(inverses, 0, row)[0], zeros()
        for column in range(0, size, PANEL):
            scale = load(inverses, 0, column) * inverse
            cosine = load(mixture, row, column) * scale
            error = where(load(scratch.labels, 0, column) == labels[row], cosine - 1.0, cosine)
            store(mixture, row, column, error * scale * factor)
            along = where(unit_numbers(column) < size, fma(error, cosine, along), along)
        cell(mixture, row, row)[0] -= lane_sum(along) * inverse * inverse * factor
