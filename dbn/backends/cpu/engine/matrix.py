"""Matrices stored in panels: PANEL columns at a time, with each panel's rows back to back.

This is the order in which a product reads its operands. BLAS copies into such a layout on every
call, which costs as much as the arithmetic at small batches; here everything stays in it.

The lanes past a matrix's last column are computed along with the rest, and never read back.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dbn.backends.interface import Indices
from dbn.backends.rows import Floats

from .jit import Record, Span, inlined, kernel
from .simd import PANEL, REGISTER, Vector, pointer, read, write, write_where, zeros

Matrix = Record
MATRIX = np.dtype([(name, np.intp) for name in ("address", "rows", "columns", "panel_bytes")])
ROW_BYTES = 4 * PANEL
_PANEL_BITS = PANEL.bit_length() - 1
CACHE_LINE = 64
_BAND_ROWS, _BAND_VALUES = 64, 2**16


class Arena:
    """Owns the memory of matrices, which kernels know only by address."""

    def __init__(self) -> None:
        self._panels: dict[int, Floats] = {}
        self._kept: list[Any] = []

    def keep(self, owner: Any) -> int:
        """Keep other memory alive for as long as this. Return its address, if it is an array."""
        self._kept.append(owner)
        return owner.ctypes.data if isinstance(owner, np.ndarray) else 0

    def zeros(self, rows: int, columns: int) -> Matrix:
        # `transpose` writes rows in fours, and reads up to REGISTER too many. One row more keeps
        # panels out of each other's cache sets.
        shape = (-(-columns // PANEL), -(-rows // 4) * 4 + 1, PANEL)
        size = shape[0] * shape[1] * PANEL
        memory = np.zeros(size + CACHE_LINE // 4 + REGISTER * PANEL, np.float32)
        skip = -memory.ctypes.data % CACHE_LINE // 4
        panels = memory[skip : skip + size].reshape(shape)
        self._panels[panels.ctypes.data] = panels
        return np.array((panels.ctypes.data, rows, columns, panels.strides[0]), MATRIX)[()]

    def pack(self, array: Floats) -> Matrix:
        """Copy an array in. A vector becomes one row."""
        matrix = self.zeros(*np.atleast_2d(array).shape)
        self.fill(matrix, array)
        return matrix

    def fill(self, matrix: Matrix, array: Floats) -> None:
        for columns, panel in self._parts(np.atleast_2d(array), matrix):
            panel[...] = columns

    def unpack(self, matrix: Matrix) -> Floats:
        array = np.empty((matrix["rows"], matrix["columns"]), np.float32)
        for columns, panel in self._parts(array, matrix):
            columns[...] = panel
        return array

    def _parts(self, array: Floats, matrix: Matrix) -> Iterator[tuple[Floats, Floats]]:
        """Matching views of an array and of the panels, in bands that keep both in cache."""
        panels, whole = self._panels[matrix["address"]], array.shape[1] // PANEL
        height = max(_BAND_ROWS, _BAND_VALUES // array.shape[1])
        for top in range(0, len(array), height):
            band = array[top : top + height]
            rows = panels[:, top : top + len(band)]
            yield (
                band[:, : whole * PANEL].reshape(len(band), whole, PANEL),
                rows[:whole].swapaxes(0, 1),
            )
            if rest := array.shape[1] % PANEL:
                yield band[:, whole * PANEL :], rows[whole, :, :rest]


def rows_of(matrix: Matrix, start: int, stop: int) -> Matrix:
    """A view, for kernels."""
    first, _, columns, panel_bytes = matrix
    return np.array((first + start * ROW_BYTES, stop - start, columns, panel_bytes), MATRIX)[()]


def record(dtype: np.dtype, **fields: object) -> Record:
    """Build the struct that a kernel takes. Fields left out are zero."""
    result = np.zeros(1, dtype)
    for name, value in fields.items():
        result[name] = value
    return result[0]


@intrinsic
def _layout(typing: Any, matrix: Any) -> Any:
    """(address, panel_bytes), marked as constant. LLVM would reload them after every store."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        fields = []
        for name in ("address", "panel_bytes"):
            offset = matrix.offset(name)
            field = cgutils.get_record_member(builder, values[0], offset, cgutils.intp_t)
            fields.append(builder.load(field))
            fields[-1].set_metadata("invariant.load", builder.module.add_metadata([]))
        return context.make_tuple(builder, signature.return_type, fields)

    return types.UniTuple(types.intp, 2)(matrix), emit


@inlined
def address(matrix: Matrix, row: int, column: int) -> int:
    start, panel_bytes = _layout(matrix)
    panel, lane = column >> _PANEL_BITS, column & (PANEL - 1)
    return start + panel * panel_bytes + row * ROW_BYTES + lane * 4


@inlined
def cell(matrix: Matrix, row: int, column: int) -> Floats:
    """Single values, from this one to the end of its panel."""
    return pointer(address(matrix, row, column), np.float32)


@inlined
def load(matrix: Matrix, row: int, column: int) -> Vector:
    """PANEL values from `column` on, which is a multiple of PANEL."""
    return read(address(matrix, row, column))


@inlined
def store(matrix: Matrix, row: int, column: int, values: Vector) -> None:
    write(address(matrix, row, column), values)


@inlined
def store_where(matrix: Matrix, row: int, column: int, mask: Vector, values: Vector) -> None:
    write_where(address(matrix, row, column), mask, values)


@inlined
def column_sum(matrix: Matrix, n_rows: int, column: int) -> Vector:
    total = zeros()
    for row in range(n_rows):
        total = total + load(matrix, row, column)
    return total


@kernel
def copy_in(source: Floats, source_row: int, matrix: Matrix, row: int) -> None:
    start = source.ctypes.data + source_row * source.strides[0]
    whole = matrix.columns // PANEL * PANEL
    for column in range(0, whole, PANEL):
        store(matrix, row, column, read(np.intp(start) + 4 * column))
    rest = pointer(address(matrix, row, whole), np.float32)
    for lane in range(matrix.columns - whole):
        rest[lane] = source[source_row, whole + lane]


@kernel
def gather(source: Floats, order: Indices, matrix: Matrix, rows: Span) -> None:
    """These rows of a batch, which is `source[order]`."""
    for row in range(rows[0], rows[1]):
        copy_in(source, order[row], matrix, row)


@kernel
def copy_out(matrix: Matrix, row: int, target: Floats, target_row: int) -> None:
    start = target.ctypes.data + target_row * target.strides[0]
    whole = matrix.columns // PANEL * PANEL
    for column in range(0, whole, PANEL):
        write(np.intp(start) + 4 * column, load(matrix, row, column))
    rest = pointer(address(matrix, row, whole), np.float32)
    for lane in range(matrix.columns - whole):
        target[target_row, whole + lane] = rest[lane]


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba compiles anew for read-only arrays, so kernels only ever get those as input."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
