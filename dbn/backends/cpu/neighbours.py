"""Each point's nearest neighbours so far, improved by comparing all pairs within small groups."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from dbn.backends.interface import Indices
from dbn.backends.rows import Floats

from .engine.jit import Record, entry_point, inlined, kernel
from .engine.matrix import MATRIX, Arena, Matrix, cell, load, store
from .engine.simd import PANEL, Vector, fma, lane_bits, zeros
from .engine.team import Team, share, team_size

_SCRATCH = np.dtype([("coordinates", MATRIX), ("squares", MATRIX)])
_AT_ONCE = 4  # points, whose sums do not wait for each other


class NearestSoFar:
    """Row i of `neighbours` starts with the nearest, and `squares` has their squared distances."""

    def __init__(self, points: Floats, k: int, largest_group: int, n_threads: int | None) -> None:
        self._points = np.ascontiguousarray(points, np.float32)
        self.neighbours = np.full((len(points), k), -1, np.int32)
        self.squares = np.full((len(points), k), np.inf, np.float32)
        arena = Arena()
        self._team = Team(team_size(n_threads, 3 * points.size * largest_group), arena)
        self._scratch = np.zeros(self._team.size, _SCRATCH)
        for scratch in self._scratch:
            scratch["coordinates"] = arena.zeros(points.shape[1], largest_group + _AT_ONCE)
            scratch["squares"] = arena.zeros(_AT_ONCE, largest_group)

    def compare_within(self, groups: list[NDArray[np.intp]]) -> None:
        """No point is in two of the groups, so no two threads write to one row."""
        members, bounds = np.concatenate(groups), np.cumsum([0, *map(len, groups)])
        found = self.neighbours, self.squares
        self._team.run(_compare, self._scratch, self._points, members, bounds, found)


@entry_point
def _compare(
    worker: Record, scratch: np.ndarray, points: Floats, members: NDArray[np.intp],
    bounds: NDArray[np.intp], found: tuple[Indices, Floats],
) -> None:  # fmt: skip
    coordinates, squares = scratch[worker.rank].coordinates, scratch[worker.rank].squares
    first, last = share(worker, len(bounds) - 1, 1)
    for index in range(first, last):
        group = members[bounds[index] : bounds[index + 1]]
        for place in range(len(group)):
            for axis in range(coordinates.rows):
                cell(coordinates, axis, place)[0] = points[group[place], axis]
        for start in range(0, len(group), _AT_ONCE):
            _measure(coordinates, start, len(group), squares)
            for place in range(start, min(start + _AT_ONCE, len(group))):
                _keep_nearer(group[place], group, squares, place - start, found)


@kernel
def _measure(coordinates: Matrix, start: int, size: int, squares: Matrix) -> None:
    """By differences: in float32, products would lose the distances within a dense cloud."""
    for column in range(0, size, PANEL):
        a = b = c = d = zeros()
        for axis in range(coordinates.rows):
            others = load(coordinates, axis, column)
            own = cell(coordinates, axis, start)
            a, b = _add_square(a, others - own[0]), _add_square(b, others - own[1])
            c, d = _add_square(c, others - own[2]), _add_square(d, others - own[3])
        store(squares, 0, column, a)
        store(squares, 1, column, b)
        store(squares, 2, column, c)
        store(squares, 3, column, d)


@kernel
def _keep_nearer(
    point: int, group: NDArray[np.intp], squares: Matrix, row: int, found: tuple[Indices, Floats]
) -> None:
    neighbours, kept, last = found[0][point], found[1][point], found[0].shape[1] - 1
    for column in range(0, len(group), PANEL):
        mask = lane_bits(load(squares, row, column) < kept[last])
        while mask:
            place = column + int(np.intp(trailing_zeros(mask)))
            mask &= mask - np.uint64(1)
            square = cell(squares, row, place)[0]
            if place >= len(group) or square >= kept[last]:
                continue
            is_known = group[place] == point
            for slot in range(len(neighbours)):
                is_known |= neighbours[slot] == group[place]
            if not is_known:
                slot = last
                while slot and kept[slot - 1] > square:
                    neighbours[slot], kept[slot] = neighbours[slot - 1], kept[slot - 1]
                    slot -= 1
                neighbours[slot], kept[slot] = group[place], square


@inlined
def _add_square(total: Vector, difference: Vector) -> Vector:
    return fma(difference, difference, total)
