"""Products of 16-bit integers, which have half the bytes of floats and twice the lanes.

The left operand holds shares from -1 to 1, in steps of 1 / ONE. A term is rounded to a whole
number, and is never further from 0 than its weight. So a sum cannot overflow if the magnitudes of
its weights add up to LARGEST_SHORT at most, and callers see to that. Integer sums are exact, so
their order changes nothing. Rows lie back to back, since a whole row of sums fits the registers.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .functions import ROUNDER
from .jit import Record, Span, inlined, kernel
from .matrix import CACHE_LINE, Arena, record
from .simd import BITS, FEATURES, FLOATS, PANEL, Vector, bits_of, emit_load, emit_splat, emit_store
from .tiles import emit_step, emit_transposition, for_each_size, rolled_loop

SHORTS = np.dtype([("address", np.intp), ("row_bytes", np.intp)])
Shorts = Record
Corner = tuple[int, int]  # the address of a value, and the step to the next row

ONE = 2**15 - 1  # times a weight under 2¹⁴, it gives exactly that weight
SHORT_REGISTERS = 16 if PANEL == 32 else 12  # of sums, each with PANEL lanes

_GROUP = 64  # terms, whose non-zeros are found at once
_SHORT, _int = ir.IntType(16), cgutils.intp_t
_REGISTER = ir.VectorType(_SHORT, PANEL)


def new_shorts(arena: Arena, n_rows: int, n_columns: int, values: Any = 0) -> Shorts:
    """With room for whole tiles. An odd number of lines keeps rows out of each other's sets."""
    width = (-(-n_columns // _GROUP) * _GROUP * 2 // CACHE_LINE | 1) * CACHE_LINE // 2
    memory = np.zeros((n_rows + PANEL + 2) * width, np.int16)
    start = memory[-memory.ctypes.data % CACHE_LINE // 2 :]
    start[: n_rows * width].reshape(n_rows, width)[:, :n_columns] = values
    return record(SHORTS, address=arena.keep(start), row_bytes=2 * width)


@inlined
def corner(shorts: Shorts, row: int, column: int) -> Corner:
    return shorts.address + row * shorts.row_bytes + 2 * column, shorts.row_bytes


@inlined
def load_shorts(start: Corner, row: int, column: int) -> Vector:
    """PANEL values, as floats."""
    return _read(start[0] + row * start[1] + 2 * column)


@inlined
def store_shorts(start: Corner, row: int, column: int, values: Vector) -> Vector:
    """Round them to whole numbers, and return those."""
    rounded = values + ROUNDER
    _write_low_halves(start[0] + row * start[1] + 2 * column, bits_of(rounded))
    return rounded - ROUNDER


@kernel
def multiply_shorts(
    a: Corner, b: Corner, c: Corner, shape: tuple[int, int, int], adds: bool
) -> None:
    """c = a b / ONE, or if it `adds` c += a b / ONE. `shape` is (rows, columns, depth)."""
    n_rows, n_columns, depth = shape
    first, n_left = 0, (n_columns + PANEL - 1) // PANEL
    while n_left > 0:
        width = n_left if n_left <= SHORT_REGISTERS else min(SHORT_REGISTERS, (n_left + 1) // 2)
        short_tiles(a, (b[0] + first, b[1]), (c[0] + first, c[1]), (n_rows, width, depth), adds)
        first, n_left = first + 2 * PANEL * width, n_left - width


@kernel
def transpose_shorts(source: Corner, shape: Span, target: Corner) -> None:
    for row in range(0, shape[0], PANEL):
        for column in range(0, shape[1], 8):
            _transpose_tile(
                (source[0] + row * source[1] + 2 * column, source[1]),
                (target[0] + column * target[1] + 2 * row, target[1]),
            )


@intrinsic
def _read(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shorts = emit_load(builder, values[0], _REGISTER, align=2)
        return builder.sitofp(shorts, context.get_value_type(FLOATS))

    return FLOATS(types.intp), emit


@intrinsic
def _write_low_halves(typing: Any, address: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit_store(builder, values[0], builder.trunc(values[1], _REGISTER))

    return types.none(types.intp, BITS), emit


@intrinsic
def _transpose_tile(typing: Any, source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, target = (cgutils.unpack_tuple(builder, pair) for pair in values)
        emit_transposition(builder, source, target, ir.VectorType(_SHORT, 8), PANEL)

    return types.none(*[types.UniTuple(types.intp, 2)] * 2), emit


def rounding_product(triple: str, features: str) -> tuple[str, int] | None:
    """The instruction for (a b + 2¹⁴) >> 15, which LLVM does not find itself, and its lanes."""
    if triple.startswith(("aarch64", "arm64")):
        return "llvm.aarch64.neon.sqrdmulh.v8i16", 8
    if "+avx512bw" in features:
        return "llvm.x86.avx512.pmul.hr.sw.512", 32
    if "+avx2" in features:
        return "llvm.x86.avx2.pmul.hr.sw", 16
    return ("llvm.x86.ssse3.pmul.hr.sw.128", 8) if "+ssse3" in features else None


_PRODUCT, _LANES = rounding_product(binding.get_process_triple(), FEATURES) or (None, 8)


def _emit_product(builder: Any, a: Any, b: Any) -> Any:
    if _PRODUCT:
        signature = ir.FunctionType(a.type, [a.type] * 2)
        product = cgutils.get_or_insert_function(builder.module, signature, _PRODUCT)
        return builder.call(product, [a, b])
    wide = ir.VectorType(ir.IntType(32), _LANES)
    exact = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
    rounded = builder.ashr(builder.add(exact, wide([2**14] * _LANES)), wide([15] * _LANES))
    return builder.trunc(rounded, a.type)


@intrinsic
def short_tiles(typing: Any, a: Any, b: Any, c: Any, shape: Any, adds: Any) -> Any:
    """A row at a time, for up to SHORT_REGISTERS panels. `shape` is (rows, panels, depth).

    The non-zeros of `a` are taken from a mask, bit by bit. Each mask is made a group ahead, since
    it would otherwise queue behind the sums, just when the end of a loop has been mispredicted.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (a, a_step), (b, b_step), (c, c_step), (n_rows, n_panels, depth) = (
            cgutils.unpack_tuple(builder, integers) for integers in values[:4]
        )
        kind, group_kind = ir.VectorType(_SHORT, _LANES), ir.VectorType(_SHORT, _GROUP)
        last_group = builder.udiv(builder.sub(depth, _int(1)), _int(_GROUP))
        last_terms = builder.lshr(_int(-1), builder.and_(builder.neg(depth), _int(_GROUP - 1)))

        def non_zeros(shares: Any) -> Any:
            found = emit_load(builder, shares, group_kind)
            return builder.bitcast(builder.icmp_signed("!=", found, group_kind(None)), _int)

        mask, next_mask = (cgutils.alloca_once_value(builder, non_zeros(a)) for _ in range(2))

        def add_group(a_row: Any, group: Any, sums: list[Any]) -> None:
            is_last = builder.icmp_signed("==", group, last_group)
            terms = builder.select(is_last, last_terms, _int(-1))
            builder.store(builder.and_(builder.load(next_mask), terms), mask)
            shares = emit_step(builder, a_row, group, 2 * _GROUP)
            ahead = builder.add(a_row, a_step), builder.add(shares, _int(2 * _GROUP))
            builder.store(non_zeros(builder.select(is_last, *ahead)), next_mask)
            b_group = emit_step(builder, b, builder.mul(group, _int(_GROUP)), b_step)
            with rolled_loop(builder, builder.ctpop(builder.load(mask))):
                bits = builder.load(mask)
                builder.store(builder.and_(bits, builder.sub(bits, _int(1))), mask)
                term = builder.cttz(bits, cgutils.true_bit)
                share = emit_load(builder, emit_step(builder, shares, term, 2), _SHORT, align=2)
                share = emit_splat(builder, share, _LANES)
                b_row = emit_step(builder, b_group, term, b_step)
                for index, total in enumerate(sums):
                    weights = emit_load(builder, emit_step(builder, b_row, index, 2 * _LANES), kind)
                    product = _emit_product(builder, share, weights)
                    builder.store(builder.add(builder.load(total), product), total)

        def tiles(width: int) -> None:
            with rolled_loop(builder, n_rows) as row:
                c_row, indices = emit_step(builder, c, row, c_step), range(width * PANEL // _LANES)
                targets = [emit_step(builder, c_row, index, 2 * _LANES) for index in indices]
                sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in targets]
                with builder.if_then(values[4]):
                    for total, target in zip(sums, targets, strict=True):
                        builder.store(emit_load(builder, target, kind), total)
                with rolled_loop(builder, builder.add(last_group, _int(1))) as group:
                    add_group(emit_step(builder, a, row, a_step), group, sums)
                for total, target in zip(sums, targets, strict=True):
                    emit_store(builder, target, builder.load(total))

        for_each_size(builder, n_panels, SHORT_REGISTERS, tiles)

    integers = (types.UniTuple(types.intp, count) for count in (2, 2, 2, 3))
    return types.none(*integers, types.boolean), emit
