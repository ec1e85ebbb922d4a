"""A convolutional layer. A thread takes an image through it, one panel of filters at a time.

Patches are never copied out: a table of offsets finds their values where they lie. The responses
of a panel stay in the cache until they are pooled.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dbn.backends.interface import Filters, Pooling
from dbn.backends.rows import Floats

from .engine.jit import Record, entry_point, kernel
from .engine.matrix import MATRIX, ROW_BYTES, Arena, address, load, read_only, record
from .engine.simd import (
    PANEL,
    REGISTER,
    at_least,
    emit_load,
    fma,
    lane_sum,
    pointer,
    read,
    sqrt,
    write,
    zeros,
)
from .engine.team import Team, share, team_size
from .engine.tiles import (
    DENSE_ROWS,
    accumulate,
    emit_register,
    emit_step,
    rolled_loop,
    sums_in_registers,
)

_AXIS = np.dtype([(name, np.intp) for name in ("count", "length", "starts", "weights")])
_POOLING = np.dtype([("down", _AXIS), ("across", _AXIS), ("result", np.intp)])
_SIZES = ("height", "width", "channels", "kernel_height", "kernel_width", "map_height", "map_width")
_LAYER = np.dtype(
    [(name, np.intp) for name in (*_SIZES, "corners", "offsets")]
    + [("weights", MATRIX), ("bias", MATRIX), ("floor", np.float64)]
)
_SCRATCH = np.dtype([(name, np.intp) for name in ("sums", "squares", "gains", "maps", "band")])

_AT_ONCE = 4  # positions that pooling sums side by side, to hide the latency


def convolve(
    filters: Filters, poolings: Sequence[Pooling], images: Floats, n_threads: int | None
) -> list[Floats]:
    n_images, height, width, channels = images.shape
    *kernel_shape, _, n_filters = filters.weights.shape
    map_shape = height - kernel_shape[0] + 1, width - kernel_shape[1] + 1
    flops = 2 * n_images * map_shape[0] * map_shape[1] * filters.weights.size
    team = Team(team_size(n_threads, flops), arena := Arena())

    def pixels(shape: Sequence[int]) -> np.ndarray:
        return (width * np.arange(shape[0])[:, None] + np.arange(shape[1])).ravel()

    def room(n_floats: int) -> int:
        return arena.zeros(n_floats // PANEL + _AT_ONCE + DENSE_ROWS, PANEL)["address"]

    def axis(starts: np.ndarray, weights: Floats) -> Record:
        places = arena.keep(starts), arena.keep(weights)
        return np.array((*weights.shape, *places), _AXIS)[()]

    corners = np.pad(pixels(map_shape), (0, DENSE_ROWS)).astype(np.intp)
    offsets = 4 * (channels * pixels(kernel_shape)[:, None] + np.arange(channels)).astype(np.intp)
    sizes = height, width, channels, *kernel_shape, *map_shape
    layer = record(
        _LAYER,
        **dict(zip(_SIZES, sizes, strict=True)),
        corners=arena.keep(corners),
        offsets=arena.keep(offsets),
        weights=arena.pack(filters.weights.reshape(-1, n_filters)),
        bias=arena.pack(filters.bias),
        floor=filters.floor,
    )
    results = [np.empty((n_images, *p.shape, n_filters), np.float32) for p in poolings]
    packed = np.array(
        [
            (axis(*pooling.down), axis(*pooling.across), arena.keep(result))
            for pooling, result in zip(poolings, results, strict=True)
        ],
        _POOLING,
    )
    lengths = [height * width] * 3 + [PANEL * len(corners), PANEL * map_shape[1]]
    scratch = np.array([tuple(map(room, lengths)) for _ in range(team.size)], _SCRATCH)
    team.run(_convolve, layer, packed, scratch, read_only(images.reshape(n_images, -1)))
    return results


@entry_point
def _convolve(
    worker: Record, layer: Record, poolings: np.ndarray, scratch: np.ndarray, images: Floats
) -> None:
    own, (first, last) = scratch[worker.rank], share(worker, len(images), 1)
    for number in range(first, last):
        image: Any = np.intp(images.ctypes.data) + number * images.strides[0]
        _contrast_gains(layer, image, own)
        for column in range(0, layer.weights.columns, PANEL):
            _respond(layer, image, column, own)
            for index in range(len(poolings)):
                _pool(layer, poolings[index], own, number, column)


@kernel
def _contrast_gains(layer: Record, image: int, scratch: Record) -> None:
    """1 / √(variance + floor) of the patch whose corner is each pixel."""
    values, n_channels = pointer(image, np.float32), layer.channels
    sums, squares = pointer(scratch.sums, np.float32), pointer(scratch.squares, np.float32)
    whole = n_channels // PANEL * PANEL
    for pixel in range(layer.height * layer.width):
        total, square, start = np.float32(0), np.float32(0), pixel * n_channels
        if whole:
            totals, of_squares = zeros(), zeros()
            for channel in range(start, start + whole, PANEL):
                some = read(image + 4 * channel)
                totals, of_squares = totals + some, fma(some, some, of_squares)
            total, square = lane_sum(totals), lane_sum(of_squares)
        for channel in range(start + whole, start + n_channels):
            total, square = total + values[channel], square + values[channel] * values[channel]
        sums[pixel], squares[pixel] = total, square
    share = 1 / layer.weights.rows
    for corner in range(0, (layer.map_height - 1) * layer.width + layer.map_width, PANEL):
        totals, of_squares = zeros(), zeros()
        for row in range(layer.kernel_height):
            start = corner + row * layer.width
            for pixel in range(start, start + layer.kernel_width):
                totals = totals + read(scratch.sums + 4 * pixel)
                of_squares = of_squares + read(scratch.squares + 4 * pixel)
        mean = totals * share
        variance = at_least(of_squares * share - mean * mean, 0)
        write(scratch.gains + 4 * corner, 1 / sqrt(variance + layer.floor))


@kernel
def _respond(layer: Record, image: int, column: int, scratch: Record) -> None:
    corners, gains = pointer(layer.corners, np.intp), pointer(scratch.gains, np.float32)
    weights, bias = address(layer.weights, 0, column), load(layer.bias, 0, column)
    terms = layer.offsets, layer.weights.rows
    for first in range(0, layer.map_height * layer.map_width, DENSE_ROWS):
        maps = scratch.maps + first * ROW_BYTES
        _patch_tile((image, 4 * layer.channels, layer.corners + 8 * first), terms, weights, maps)
        for place in range(DENSE_ROWS):
            sums = maps + place * ROW_BYTES
            write(sums, at_least(fma(read(sums), gains[corners[first + place]], bias), 0))


@intrinsic
def _patch_tile(typing: Any, patches: Any, terms: Any, weights: Any, sums: Any) -> Any:
    """The products of DENSE_ROWS patches with a panel of filters.

    `patches` is (the image's address, a pixel's bytes, the address of their corners' numbers), and
    `terms` is (the address of the offsets within a patch, their count).
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        image, pixel_bytes, corners = cgutils.unpack_tuple(builder, values[0])
        (offsets, n_terms), (weights, target) = cgutils.unpack_tuple(builder, values[1]), values[2:]

        def entry(table: Any, index: Any) -> Any:
            return emit_load(builder, emit_step(builder, table, index, 8), cgutils.intp_t)

        def registers(start: Any, row: Any) -> list[Any]:
            start = emit_step(builder, start, row, ROW_BYTES)
            return [emit_step(builder, start, n, 4 * REGISTER) for n in range(PANEL // REGISTER)]

        rows, width = range(DENSE_ROWS), PANEL // REGISTER
        starts = [emit_step(builder, image, entry(corners, row), pixel_bytes) for row in rows]
        targets = [place for row in rows for place in registers(target, row)]
        nothing = context.get_constant(types.float32, 0)
        with (
            sums_in_registers(builder, targets, nothing) as sums,
            rolled_loop(builder, n_terms) as term,
        ):
            offset = entry(offsets, term)
            filters = [emit_register(builder, place) for place in registers(weights, term)]
            for row, start in enumerate(starts):
                own = sums[row * width : (row + 1) * width]
                accumulate(builder, own, builder.add(start, offset), filters)

    integers = (types.UniTuple(types.intp, count) for count in (3, 2))
    return types.none(*integers, types.intp, types.intp), emit


@kernel
def _pool(layer: Record, pooling: Record, scratch: Record, number: int, column: int) -> None:
    """Down the maps into one band, and then across that."""
    down, across, n_filters = pooling.down, pooling.across, layer.weights.columns
    n_lanes, row_step = min(PANEL, n_filters - column), layer.map_width * ROW_BYTES
    for row in range(down.count):
        weights = pointer(down.weights + 4 * row * down.length, np.float32)
        top = scratch.maps + pointer(down.starts, np.int32)[row] * row_step
        for offset in range(0, row_step, _AT_ONCE * ROW_BYTES):
            a, b, c, d = zeros(), zeros(), zeros(), zeros()
            for term in range(down.length):
                source, weight = top + term * row_step + offset, weights[term]
                a = fma(read(source), weight, a)
                b = fma(read(source + ROW_BYTES), weight, b)
                c = fma(read(source + 2 * ROW_BYTES), weight, c)
                d = fma(read(source + 3 * ROW_BYTES), weight, d)
            write(scratch.band + offset, a)
            write(scratch.band + offset + ROW_BYTES, b)
            write(scratch.band + offset + 2 * ROW_BYTES, c)
            write(scratch.band + offset + 3 * ROW_BYTES, d)
        for place in range(across.count):
            weights = pointer(across.weights + 4 * place * across.length, np.float32)
            left = scratch.band + pointer(across.starts, np.int32)[place] * ROW_BYTES
            total = zeros()
            for term in range(across.length):
                total = fma(read(left + term * ROW_BYTES), weights[term], total)
            cell = (number * down.count + row) * across.count + place
            target = pooling.result + 4 * (cell * n_filters + column)
            if n_lanes == PANEL:
                write(target, sqrt(total))
            else:  # through the first vector of the sums, which are not needed again
                write(scratch.sums, sqrt(total))
                for lane in range(n_lanes):
                    pointer(target, np.float32)[lane] = pointer(scratch.sums, np.float32)[lane]
