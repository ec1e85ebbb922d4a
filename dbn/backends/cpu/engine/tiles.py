"""The innermost loops of the products, written as LLVM instructions.

A tile of the result stays in registers while it is summed. Both kinds of tile add their terms
one by one in order of depth, and adding a zero changes nothing, so they agree to the last bit.
Addresses and steps are in bytes.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .matrix import ROW_BYTES
from .simd import PANEL, REGISTER, emit_load, emit_math, emit_splat, emit_store

# The sums and their operands fill the registers: AVX2 has sixteen, AVX-512 twice as many.
DENSE_ROWS, DENSE_REGISTERS = 6, REGISTER // 4
SPARSE_REGISTERS = 8  # independent sums, enough to hide the latency of a multiply-add

_FLOAT = ir.FloatType()
_REGISTER = ir.VectorType(_FLOAT, REGISTER)
_int = cgutils.intp_t


def emit_step(builder: Any, address: Any, count: Any, size: Any) -> Any:
    """address + count · size, where the last two may be Python numbers."""
    count, size = (_int(value) if isinstance(value, int) else value for value in (count, size))
    return builder.add(address, builder.mul(count, size))


def emit_register(builder: Any, address: Any) -> Any:
    return emit_load(builder, address, _REGISTER)


def _register_address(builder: Any, row: Any, panel_bytes: Any, index: int) -> Any:
    panel, half = divmod(index, PANEL // REGISTER)
    return emit_step(builder, emit_step(builder, row, panel, panel_bytes), half, 4 * REGISTER)


def for_each_size(builder: Any, size: Any, largest: int, emit: Callable[[int], None]) -> None:
    """Branch to a copy of the code that is unrolled for this `size`, from 1 to `largest`."""
    done = builder.append_basic_block()
    switch = builder.switch(size, done)
    for value in range(1, largest + 1):
        case = builder.append_basic_block()
        switch.add_case(_int(value), case)
        builder.position_at_end(case)
        emit(value)
        builder.branch(done)
    builder.position_at_end(done)


@contextmanager
def rolled_loop(builder: Any, stop: Any, start: Any = None) -> Iterator[Any]:
    """A loop that LLVM must not unroll, as it would when it tunes for Zen 3, 4 or 5.

    On a Zen 3, a dense tile with two terms in a turn already runs at under half the speed.
    """
    with cgutils.for_range(builder, stop, start) as loop:
        yield loop.index
        last_block = builder.block
    module = builder.module
    hints = ir.MDValue(module, [], name=str(len(module.metadata)))
    hints.operands = (hints, module.add_metadata(["llvm.loop.unroll.disable"]))  # as LLVM asks
    last_block.terminator.set_metadata("llvm.loop", hints)


@contextmanager
def sums_in_registers(builder: Any, addresses: list[Any], keep: Any) -> Iterator[list[Any]]:
    """Start each sum at `keep` times the stored value, and store it at the end."""
    sums = [cgutils.alloca_once_value(builder, _REGISTER(None)) for _ in addresses]
    with builder.if_then(builder.fcmp_ordered("!=", keep, _FLOAT(0))):
        factor = emit_splat(builder, keep, REGISTER)
        for total, address in zip(sums, addresses, strict=True):
            builder.store(builder.fmul(factor, emit_register(builder, address)), total)
    yield sums
    for total, address in zip(sums, addresses, strict=True):
        emit_store(builder, address, builder.load(total))


def accumulate(builder: Any, sums: list[Any], scalar_address: Any, registers: list[Any]) -> None:
    factor = emit_splat(builder, emit_load(builder, scalar_address, _FLOAT), REGISTER)
    for total, register in zip(sums, registers, strict=True):
        builder.store(emit_math(builder, "fmuladd", factor, register, builder.load(total)), total)


@intrinsic
def dense_tile(typing: Any, a: Any, b: Any, c: Any, shape: Any, keep: Any) -> Any:
    """c = keep · c + a b, for up to DENSE_ROWS rows and DENSE_REGISTERS registers of columns.

    `a` is (address, step to the next row, to the next term, to the next PANEL terms), `b` and `c`
    are (address, step to the next panel), and `shape` is (rows, registers, depth).
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        a, row_step, term_step, group_step = cgutils.unpack_tuple(builder, values[0])
        (b, b_panel), (c, c_panel) = (cgutils.unpack_tuple(builder, pair) for pair in values[1:3])
        shape, keep = values[3:]
        n_rows, n_registers, depth = cgutils.unpack_tuple(builder, shape)

        def tile(height: int, width: int) -> None:
            def registers_of(start: Any, panel: Any, row: Any) -> list[Any]:
                start = emit_step(builder, start, row, ROW_BYTES)
                return [_register_address(builder, start, panel, index) for index in range(width)]

            targets = [target for row in range(height) for target in registers_of(c, c_panel, row)]
            n_groups = builder.udiv(builder.add(depth, _int(PANEL - 1)), _int(PANEL))
            with (
                sums_in_registers(builder, targets, keep) as sums,
                rolled_loop(builder, n_groups) as group,
            ):
                left = emit_step(builder, depth, group, -PANEL)
                n_terms = builder.select(
                    builder.icmp_signed("<", left, _int(PANEL)), left, _int(PANEL)
                )
                a_group = emit_step(builder, a, group, group_step)
                b_group = emit_step(builder, b, group, PANEL * ROW_BYTES)
                with rolled_loop(builder, n_terms) as term:
                    addresses = registers_of(b_group, b_panel, term)
                    b_row = [emit_register(builder, address) for address in addresses]
                    a_column = emit_step(builder, a_group, term, term_step)
                    for row in range(height):
                        a_value = emit_step(builder, a_column, row, row_step)
                        accumulate(builder, sums[row * width : (row + 1) * width], a_value, b_row)

        def tiles_of_height(height: int) -> None:
            for_each_size(builder, n_registers, DENSE_REGISTERS, lambda width: tile(height, width))

        for_each_size(builder, n_rows, DENSE_ROWS, tiles_of_height)

    integers = (types.UniTuple(types.intp, count) for count in (4, 2, 2, 3))
    return types.none(*integers, types.float32), emit


@intrinsic
def sparse_tiles(typing: Any, lists: Any, b: Any, c: Any, shape: Any, keep: Any) -> Any:
    """c = keep · c + a b, a row at a time, for up to SPARSE_REGISTERS registers of columns.

    `lists` has the addresses in a `LISTS` of a's non-zeros, `b` and `c` are (address, step to the
    next panel), and `shape` is (rows, registers). The end of a row's list is mispredicted, so the
    loop over the rows is in here, where little stands between one row and the next.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (starts, offsets, factors), (b, b_panel), (c, c_panel), (n_rows, n_registers) = (
            cgutils.unpack_tuple(builder, integers) for integers in values[:4]
        )
        keep = values[4]

        def entry(array: Any, index: Any) -> Any:
            word = emit_load(builder, emit_step(builder, array, index, 4), ir.IntType(32))
            return builder.zext(word, _int)

        def tiles(width: int) -> None:
            sources = [_register_address(builder, b, b_panel, index) for index in range(width)]
            with rolled_loop(builder, n_rows) as row:
                first, last = entry(starts, row), entry(starts, builder.add(row, _int(1)))
                c_row = emit_step(builder, c, row, ROW_BYTES)
                targets = [_register_address(builder, c_row, c_panel, n) for n in range(width)]
                is_scaled = builder.fcmp_ordered("!=", keep, _FLOAT(1))
                with (
                    builder.if_then(builder.or_(builder.icmp_signed("<", first, last), is_scaled)),
                    sums_in_registers(builder, targets, keep) as sums,
                    rolled_loop(builder, last, first) as term,
                ):
                    offset = entry(offsets, term)
                    b_row = [emit_register(builder, builder.add(s, offset)) for s in sources]
                    accumulate(builder, sums, emit_step(builder, factors, term, 4), b_row)

        for_each_size(builder, n_registers, SPARSE_REGISTERS, tiles)

    integers = (types.UniTuple(types.intp, count) for count in (3, 2, 2, 2))
    return types.none(*integers, types.float32), emit


def emit_transposition(builder: Any, source: Any, target: Any, piece: Any, n_rows: int) -> None:
    """Of rows that are a `piece` of 128 bits wide. `source` and `target` are (address, row step).

    Shuffles within 128 bits are the cheapest, so the loads put the pieces of distant rows side by
    side, and those are only interleaved.
    """
    width, half = piece.count, piece.count // 2

    def shuffled(a: Any, b: Any, lanes: Sequence[int]) -> Any:
        return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))

    def side_by_side(rows: range) -> Any:
        if len(rows) == 1:
            return emit_load(builder, emit_step(builder, source[0], rows[0], source[1]), piece)
        halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        return shuffled(side_by_side(halves[0]), side_by_side(halves[1]), range(width * len(rows)))

    rows = [side_by_side(range(row, n_rows, width)) for row in range(width)]
    low = [
        at + n + side for at in range(0, n_rows, width) for n in range(half) for side in (0, n_rows)
    ]
    for _ in range(half.bit_length()):
        rows = [
            shuffled(rows[first], rows[first + half], [lane + shift for lane in low])
            for first in range(half)
            for shift in (0, half)
        ]
    for index, row in enumerate(rows):
        emit_store(builder, emit_step(builder, target[0], index, target[1]), row)


@intrinsic
def transpose_tile(typing: Any, source: Any, target: Any) -> Any:
    """Transpose REGISTER rows of 4 values."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, target = ((address, ROW_BYTES) for address in values)
        emit_transposition(builder, source, target, ir.VectorType(_FLOAT, 4), REGISTER)

    return types.none(types.intp, types.intp), emit
