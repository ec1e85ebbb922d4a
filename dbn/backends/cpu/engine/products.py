"""One matrix product for every use, which skips zeros where that pays."""

from typing import NamedTuple

import numpy as np
from numba import from_dtype, types

from .jit import Record, Span, inlined, kernel, linked
from .listing import LISTS, list_non_zeros, new_lists
from .matrix import MATRIX, ROW_BYTES, Arena, Matrix, address, load, record
from .simd import PANEL, REGISTER, lane_sum, where, zeros
from .tiles import (
    DENSE_REGISTERS,
    DENSE_ROWS,
    SPARSE_REGISTERS,
    dense_tile,
    sparse_tiles,
    transpose_tile,
)

BLOCK_ROWS = 240  # of `a`, which then stay in L2 while the panels of `b` pass
DENSE_DEPTH = 256  # 16 KiB of one AVX2 panel of `b`, reused from L1 by every tile
SPARSE_DEPTH = 112 // PANEL * PANEL  # of four panels, which stay in L1: 28 KiB, or 48 in AVX-512

# Measured, in units of a dense tile's multiply-add on one register.
_SPARSE_TERM_COST = 1.7
_LISTING_COST = 1.5
_PROBED_ROWS = 4

_MATRIX = from_dtype(MATRIX)
SCRATCH = np.dtype([("lists", LISTS), ("flipped", MATRIX), ("band", MATRIX)])


def new_scratch(arena: Arena) -> Record:
    """One thread's working memory for `multiply`."""
    return record(
        SCRATCH,
        lists=new_lists(arena, BLOCK_ROWS, SPARSE_DEPTH),
        flipped=arena.zeros(BLOCK_ROWS, SPARSE_DEPTH),
    )


class Block(NamedTuple):
    """A part of a product: these rows and columns of the result, summed over this depth."""

    rows: Span
    columns: Span  # starts at a multiple of PANEL
    depth: Span  # likewise


@inlined
def multiply(
    worker: Record, a: Matrix, flip: bool, b: Matrix, c: Matrix, block: Block, keep: float
) -> None:
    """c = keep · c + a b, or with `flip` c = keep · c + aᵀ b."""
    (top, bottom), (left, right), (first, last) = block
    _multiply(worker.scratch, a, flip, b, c, top, bottom, left, right, first, last, keep)


@inlined
def columns_from(worker: Record, matrix: Matrix, column: int) -> Matrix:
    """A view that starts at a multiple of PANEL. It is only for this worker's next product."""
    band = worker.scratch.band
    band.address, band.panel_bytes = address(matrix, 0, column), matrix.panel_bytes
    return band


@kernel
def transpose(source: Matrix, rows: Span, columns: Span, target: Matrix, corner: Span) -> None:
    """Write the transpose of a part of `source` at `corner`.

    Columns of `source` start at a multiple of four, and those of `target` at one of REGISTER.
    """
    for column in range(0, columns[1] - columns[0], 4):
        for row in range(0, rows[1] - rows[0], REGISTER):
            transpose_tile(
                address(source, rows[0] + row, columns[0] + column),
                address(target, corner[0] + column, corner[1] + row),
            )


@inlined
def _skipping_zeros_pays(a: Matrix, flip: bool, block: Block) -> bool:
    """Judge by a few rows. A wrong guess costs time, and changes no result."""
    rows, columns = (block.depth, block.rows) if flip else (block.rows, block.depth)
    n_rows = min(_PROBED_ROWS, rows[1] - rows[0])
    n_zeros = zeros()
    for column in range(columns[0], columns[1], PANEL):
        for probe in range(n_rows):
            row = rows[0] + probe * ((rows[1] - rows[0]) // n_rows)
            n_zeros = n_zeros + where(load(a, row, column) == 0.0, 1.0, 0.0)
    width = columns[1] - columns[0]
    density = 1 - (lane_sum(n_zeros) / n_rows - -width % PANEL) / width  # padding may be zero
    registers = (block.columns[1] - block.columns[0]) / REGISTER
    return _LISTING_COST + _SPARSE_TERM_COST * density * registers < registers


@inlined
def _left_operand(a: Matrix, flip: bool, row: int, depth: int) -> tuple[int, int, int, int]:
    """Where a row starts, and the steps to the next row, term and group of PANEL terms."""
    if flip:
        return address(a, depth, row), 4, ROW_BYTES, PANEL * ROW_BYTES
    return address(a, row, depth), ROW_BYTES, 4, a.panel_bytes


@inlined
def _multiply_dense(a: Matrix, flip: bool, b: Matrix, c: Matrix, block: Block, keep: float) -> None:
    rows, columns, depth = block
    for column in range(columns[0], columns[1], DENSE_REGISTERS * REGISTER):
        n_registers = min(DENSE_REGISTERS, (columns[1] - column + REGISTER - 1) // REGISTER)
        row = rows[0]
        while row < rows[1]:
            # The rows of aᵀ are the columns of a, which are evenly spaced only within a panel.
            height = min(DENSE_ROWS, rows[1] - row, PANEL - row % PANEL if flip else PANEL)
            dense_tile(
                _left_operand(a, flip, row, depth[0]),
                (address(b, depth[0], column), b.panel_bytes),
                (address(c, row, column), c.panel_bytes),
                (height, n_registers, depth[1] - depth[0]),
                keep,
            )
            row += height


@inlined
def _multiply_sparse(lists: Record, b: Matrix, c: Matrix, block: Block, keep: float) -> None:
    rows, columns, depth = block
    for column in range(columns[0], columns[1], SPARSE_REGISTERS * REGISTER):
        n_registers = min(SPARSE_REGISTERS, (columns[1] - column + REGISTER - 1) // REGISTER)
        sparse_tiles(
            (lists.starts, lists.offsets, lists.values),
            (address(b, depth[0], column), b.panel_bytes),
            (address(c, rows[0], column), c.panel_bytes),
            (rows[1] - rows[0], n_registers),
            keep,
        )


@kernel
def multiply_listed(a: Record, b: Matrix, c: Matrix, columns: Span) -> None:
    """These columns of c = a b, for an `a` from `pack_lists`."""
    _multiply_sparse(a, b, c, Block((0, c.rows), columns, (0, b.rows)), 0.0)


@linked(
    from_dtype(SCRATCH), _MATRIX, types.intp, _MATRIX, _MATRIX, *[types.intp] * 6, types.float32
)
def _multiply(
    scratch: Record, a: Matrix, flipped: int, b: Matrix, c: Matrix,
    top: int, bottom: int, left: int, right: int, start: int, stop: int, keep: float,
) -> None:  # fmt: skip
    flip, columns, depth = flipped != 0, (left, right), (start, stop)
    for row in range(top, bottom, BLOCK_ROWS):
        band = (row, min(row + BLOCK_ROWS, bottom))
        is_sparse = _skipping_zeros_pays(a, flip, Block(band, columns, depth))
        stride = SPARSE_DEPTH if is_sparse else DENSE_DEPTH
        for first in range(depth[0], depth[1], stride):
            part = Block(band, columns, (first, min(first + stride, depth[1])))
            kept = keep if first == depth[0] else 1.0
            if is_sparse:
                terms = part.depth
                if flip:
                    transpose(a, terms, band, scratch.flipped, (0, 0))
                    extent = (0, band[1] - band[0]), (0, terms[1] - terms[0])
                    list_non_zeros(scratch.flipped, extent[0], extent[1], scratch.lists)
                else:
                    list_non_zeros(a, band, terms, scratch.lists)
                _multiply_sparse(scratch.lists, b, c, part, kept)
            else:
                _multiply_dense(a, flip, b, c, part, kept)
