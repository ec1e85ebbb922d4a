"""A vector type for kernels, so that they are SIMD code by construction.

LLVM maps a vector to whatever registers the CPU has. Left to the auto-vectoriser, the same loops
fall back to scalars at the first `exp` or 64-bit integer. A scalar operand is broadcast and
takes the vector's element type, so nothing widens to double precision.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
REGISTER = 16 if "+avx512f" in FEATURES else 8  # floats; NEON and SSE pair two registers up
PANEL = 2 * REGISTER  # floats in a Vector

Vector = Any


class VectorType(types.Type):
    def __init__(self, element: types.Type) -> None:
        self.element = element
        super().__init__(f"{element}x{PANEL}")


FLOATS, BITS, MASK = (VectorType(t) for t in (types.float32, types.uint32, types.boolean))


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, PANEL))


def emit_splat(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.VectorType(scalar.type, lanes)(ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), lanes)(None))


def emit_math(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    name = f"llvm.{name}.v{kind.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), vectors)


def emit_pointer(builder: Any, address: Any, kind: Any) -> Any:
    """Numba inlines kernels after LLVM has taken either term of an address for its pointer. If that
    term then turns out to be 0, LLVM would delete the access as one through a null pointer.
    """
    set.add(builder.function.attributes, "null_pointer_is_valid")  # llvmlite does not list it
    return builder.inttoptr(address, kind)


def emit_load(builder: Any, address: Any, kind: Any, align: int = 4) -> Any:
    return builder.load(emit_pointer(builder, address, kind.as_pointer()), align=align)


def emit_store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, emit_pointer(builder, address, value.type.as_pointer()), align=4)


def _define(stub: Any, emit: Callable[..., Any], result: types.Type | None = None) -> None:
    """Teach Numba `stub` on vectors; `emit(builder, *operands)` writes its instructions."""

    def operand_type(arguments: Any) -> VectorType:
        return BITS if BITS in arguments else FLOATS

    def infer(a: Any, b: Any = None, c: Any = None) -> Any:
        on_vectors = any(isinstance(argument, VectorType) for argument in (a, b, c))
        return (result or operand_type((a, b, c))) if on_vectors else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = operand_type(signature.args).element
        operands = [
            value
            if isinstance(kind, VectorType)
            else emit_splat(builder, context.cast(builder, value, kind, element), PANEL)
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *operands)

    # Numba reads the arity off the typer's signature.
    typers = {1: lambda a: infer(a), 2: lambda a, b: infer(a, b), 3: lambda a, b, c: infer(a, b, c)}
    arity = emit.__code__.co_argcount - 1
    type_callable(stub)(lambda context: typers[arity])
    for position in range(arity):
        leading = [types.Number] * position
        lower_builtin(stub, *leading, VectorType, *[types.Any] * (arity - position - 1))(lower)


def _operation(result: types.Type | None = None) -> Callable[[Any], Callable[..., Vector]]:
    def register(emit: Any) -> Any:
        _define(emit, emit, result)
        return emit

    return register


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.add(a, b) if isinstance(a.type.element, ir.IntType) else builder.fadd(a, b)


def _multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.mul(a, b) if isinstance(a.type.element, ir.IntType) else builder.fmul(a, b)


_define(operator.add, _add)
_define(operator.mul, _multiply)
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(operator.xor, lambda builder, a, b: builder.xor(a, b))
_define(operator.lshift, lambda builder, a, b: builder.shl(a, b))
_define(operator.rshift, lambda builder, a, b: builder.lshr(a, b))
_define(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), MASK)
_define(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), MASK)
_define(operator.eq, lambda builder, a, b: builder.fcmp_ordered("==", a, b), MASK)
_define(operator.ne, lambda builder, a, b: builder.fcmp_unordered("!=", a, b), MASK)
_define(abs, lambda builder, a: emit_math(builder, "fabs", a))


@_operation()
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c."""
    return emit_math(builder, "fmuladd", a, b, c)


@_operation()
def where(builder: Any, mask: Any, a: Any, b: Any) -> Any:
    return builder.select(mask, a, b)


@_operation()
def at_most(builder: Any, a: Any, limit: Any) -> Any:
    """The minimum, keeping a NaN in `a` so that divergence stays visible."""
    return builder.select(builder.fcmp_ordered(">", a, limit), limit, a)


@_operation()
def at_least(builder: Any, a: Any, limit: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, limit), limit, a)


@_operation()
def sqrt(builder: Any, a: Any) -> Any:
    return emit_math(builder, "sqrt", a)


@_operation(BITS)
def bits_of(builder: Any, a: Any) -> Any:
    return builder.bitcast(a, ir.VectorType(ir.IntType(32), PANEL))


@_operation(FLOATS)
def from_bits(builder: Any, a: Any) -> Any:
    return builder.bitcast(a, ir.VectorType(ir.FloatType(), PANEL))


@_operation(FLOATS)
def to_float(builder: Any, a: Any) -> Any:
    """Convert integers below 2³¹."""
    return builder.sitofp(a, ir.VectorType(ir.FloatType(), PANEL))


def _emit_fold(builder: Any, a: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (half := a.type.count // 2) > 0:
        indices = ir.VectorType(ir.IntType(32), half)
        halves = (indices(list(range(start, start + half))) for start in (0, half))
        a = combine(*(builder.shuffle_vector(a, a, lanes) for lanes in halves))
    return first_lane(builder, a)


@_operation(types.float32)
def first_lane(builder: Any, a: Any) -> Any:
    return builder.extract_element(a, ir.IntType(32)(0))


@_operation(types.float32)
def lane_sum(builder: Any, a: Any) -> Any:
    return _emit_fold(builder, a, builder.fadd)


@_operation(types.float32)
def lane_max(builder: Any, a: Any) -> Any:
    return _emit_fold(builder, a, lambda left, right: at_least(builder, left, right))


@_operation(types.uint64)
def lane_bits(builder: Any, mask: Any) -> Any:
    """A comparison's outcome as an integer, with lane 0 in the lowest bit."""
    return builder.zext(builder.bitcast(mask, ir.IntType(PANEL)), ir.IntType(64))


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """The integers 0, 1, … PANEL - 1."""
    return BITS(), lambda *_: ir.VectorType(ir.IntType(32), PANEL)(list(range(PANEL)))


@intrinsic
def zeros(typing: Any) -> Any:
    return FLOATS(), lambda *_: ir.VectorType(ir.FloatType(), PANEL)(None)


@intrinsic
def read(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit_load(builder, values[0], context.get_value_type(FLOATS))

    return FLOATS(types.intp), emit


@intrinsic
def read_first(typing: Any, address: Any, count: Any) -> Any:
    """Read `count` values without touching the memory beyond. The other lanes are zero."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = cgutils.alloca_once(builder, context.get_value_type(FLOATS))
        builder.store(context.get_constant_null(FLOATS), lanes)
        source = emit_pointer(builder, values[0], cgutils.voidptr_t)
        cgutils.raw_memcpy(builder, lanes, source, values[1], 4)
        return builder.load(lanes)

    return FLOATS(types.intp, types.intp), emit


@intrinsic
def write(typing: Any, address: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit_store(builder, *values)

    return types.none(types.intp, FLOATS), emit


@intrinsic
def write_where(typing: Any, address: Any, mask: Any, vector: Any) -> Any:
    """Write some lanes, by a load and a store. LLVM would join those into one masked store, which
    takes a Zen 3 as long as a sigmoid, but not across a fence for the compiler.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, mask, vector = values
        old = emit_load(builder, address, vector.type)
        builder.fence("acq_rel", "singlethread")
        emit_store(builder, address, builder.select(mask, vector, old))

    return types.none(types.intp, MASK, FLOATS), emit


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Start to fetch the vector at an address, which need not be valid."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[word] * 3])
        fetch = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        for offset in range(0, 4 * PANEL, 64):
            line = emit_pointer(
                builder, builder.add(values[0], cgutils.intp_t(offset)), cgutils.voidptr_t
            )
            builder.call(fetch, [line, word(0), word(3), word(1)])  # to read, keep, as data

    return types.none(types.intp), emit


@intrinsic
def pointer(typing: Any, address: Any, element: Any) -> Any:
    """The memory at `address` as scalars of a NumPy type, to be indexed like an array."""
    kind = types.CPointer(element.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit_pointer(builder, values[0], context.get_value_type(kind))

    return kind(types.intp, element), emit


@intrinsic(prefer_literal=True)
def stack_vectors(typing: Any, count: Any) -> Any:
    """The address of room for a constant number of vectors, until the kernel returns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        room = cgutils.alloca_once(builder, context.get_value_type(FLOATS), count.literal_value)
        return builder.ptrtoint(room, cgutils.intp_t)

    return types.intp(count), emit
