"""Lists of a matrix's non-zeros, for the sparse tile.

A table turns a comparison of eight values into the lanes to keep, so no branch depends on the data.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from scipy import sparse

from .jit import Record, Span, inlined
from .matrix import ROW_BYTES, Arena, Matrix, address, record
from .simd import emit_load, emit_pointer, emit_splat, emit_store, pointer

LISTS = np.dtype([(name, np.intp) for name in ("starts", "offsets", "values")])

_GROUP = 8
_KEPT_LANES = [
    bytes(sorted(range(_GROUP), key=lambda lane: not mask >> lane & 1)) for mask in range(2**_GROUP)
]


def new_lists(arena: Arena, n_rows: int, n_columns: int) -> Record:
    size = n_rows * n_columns + _GROUP
    return record(
        LISTS,
        starts=arena.keep(np.zeros(n_rows + 1, np.int32)),
        offsets=arena.keep(np.empty(size, np.int32)),
        values=arena.keep(np.empty(size, np.float32)),
    )


def pack_lists(arena: Arena, matrix: sparse.csr_array) -> Record:
    return record(
        LISTS,
        starts=arena.keep(matrix.indptr.astype(np.uint32)),
        offsets=arena.keep(matrix.indices.astype(np.uint32) * np.uint32(ROW_BYTES)),
        values=arena.keep(matrix.data.astype(np.float32)),
    )


@inlined
def list_non_zeros(a: Matrix, rows: Span, columns: Span, lists: Record) -> None:
    """Row after row: each one's value, and the offset of the row of b that it multiplies."""
    starts, offsets, values = pointer(lists.starts, np.int32), lists.offsets, lists.values
    width, end = columns[1] - columns[0], 0
    whole = width // _GROUP * _GROUP
    for row in range(rows[0], rows[1]):
        for first in range(0, whole, _GROUP):
            group = address(a, row, columns[0] + first), first, _GROUP
            end += _append(group, (offsets + 4 * end, values + 4 * end))
        if whole < width:
            group = address(a, row, columns[0] + whole), whole, width - whole
            end += _append(group, (offsets + 4 * end, values + 4 * end))
        starts[row - rows[0] + 1] = end


@intrinsic
def _append(typing: Any, group: Any, ends: Any) -> Any:
    """Write a whole group with its non-zeros first, and return their number.

    `group` is (address, first column, count of values), and `ends` the two addresses to write at.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (source, first, count), (offsets, values) = (
            cgutils.unpack_tuple(builder, argument) for argument in arguments
        )
        word, one = ir.IntType(32), cgutils.intp_t(1)
        floats, words = ir.VectorType(ir.FloatType(), _GROUP), ir.VectorType(word, _GROUP)
        found = emit_load(builder, source, floats)
        is_kept = builder.fcmp_unordered("!=", found, floats(None))
        mask = builder.zext(builder.bitcast(is_kept, ir.IntType(_GROUP)), one.type)
        mask = builder.and_(mask, builder.sub(builder.shl(one, count), one))

        table = context.insert_const_bytes(builder.module, b"".join(_KEPT_LANES))
        entry = builder.add(builder.ptrtoint(table, one.type), builder.mul(mask, one.type(_GROUP)))
        entry = emit_pointer(builder, entry, ir.VectorType(ir.IntType(8), _GROUP).as_pointer())
        lanes = builder.zext(builder.load(entry, align=1), words)
        kept = floats(None)
        for index in map(word, range(_GROUP)):  # with AVX2, LLVM makes this one permutation
            value = builder.extract_element(found, builder.extract_element(lanes, index))
            kept = builder.insert_element(kept, value, index)
        columns = builder.add(lanes, emit_splat(builder, builder.trunc(first, word), _GROUP))
        emit_store(builder, offsets, builder.mul(columns, words([ROW_BYTES] * _GROUP)))
        emit_store(builder, values, kept)
        return builder.ctpop(mask)

    return types.intp(types.UniTuple(types.intp, 3), types.UniTuple(types.intp, 2)), emit
