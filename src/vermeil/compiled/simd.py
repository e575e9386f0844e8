"""SIMD vectors of eight floats, for use inside kernels.

A row of tag scores is too short for LLVM to vectorise a loop over it. So kernels pad rows to a
multiple of `LANES` and use these intrinsics, which LLVM maps onto the processor's vector
instructions. The operators `+`, `-`, `*` and `/` work on vectors too. Nothing here checks bounds.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from vermeil.arrays import Floats
from vermeil.compiled import inlined

LANES = 8
Lanes = Any  # eight float32, inside kernels only

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_SHORTS = ir.VectorType(ir.IntType(16), LANES)
_CACHE_LINE = 64
# For each byte, the positions of its set bits and then the others.
_BITS = np.arange(1 << LANES)[:, None] >> np.arange(LANES) & 1
_SET_BITS = np.argsort(-_BITS, kind="stable").astype(np.uint16).tobytes()


def padded(columns: int) -> int:
    """Return `columns` rounded up to a multiple of `LANES`."""
    return -(-columns // LANES) * LANES


def aligned_empty(*shape: int) -> Floats:
    """Return a float32 array that starts on a cache line, so that no `load` straddles two."""
    size = math.prod(shape)
    room = np.empty(size + _CACHE_LINE // 4, np.float32)
    skipped = -room.__array_interface__["data"][0] % _CACHE_LINE // 4
    return room[skipped : skipped + size].reshape(shape)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _as_lanes(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    """Return the value as a vector. A number becomes eight copies of itself."""
    if numba_type == _lanes:
        return value
    return _repeated(builder, context.cast(builder, value, numba_type, types.float32), _FLOATS)


def _repeated(builder: Any, scalar: Any, vector: Any) -> Any:
    first = builder.insert_element(ir.Constant(vector, None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTS, None))


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS] * len(arguments))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v8f32"), arguments
    )


def _lowered(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(_as_lanes(context, builder, *pair) for pair in pairs))

    return lower


def _define_operator(symbols: Sequence[Any], instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return _lanes if _lanes in (left, right) else None

    lower = _lowered(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    for symbol in symbols:
        type_callable(symbol)(lambda context: result_type)
        for operands in (
            (_LanesType, _LanesType),
            (_LanesType, types.Number),
            (types.Number, _LanesType),
        ):
            lower_builtin(symbol, *operands)(lower)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv,), "fdiv")


def _address(context: Any, builder: Any, signature: Any, values: Sequence[Any], vector: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    row, column = (context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2))
    width = builder.extract_value(matrix.shape, 1)
    cell = builder.gep(matrix.data, [builder.add(builder.mul(row, width), column)])
    return builder.bitcast(cell, vector.as_pointer())


def _is_matrix(matrix: Any, *dtypes: Any) -> bool:
    return matrix.ndim == 2 and matrix.layout == "C" and matrix.dtype in dtypes


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Return `matrix[row, column : column + 8]` as a vector. The matrix holds float32 or uint8."""

    def lower(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        stored = _FLOATS if matrix.dtype == types.float32 else ir.VectorType(ir.IntType(8), LANES)
        found = builder.load(_address(context, builder, signature, values, stored), align=1)
        return found if stored is _FLOATS else builder.uitofp(found, _FLOATS)

    signature = _lanes(matrix, row, column)
    return (signature, lower) if _is_matrix(matrix, types.float32, types.uint8) else None


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """Write a vector to `matrix[row, column : column + 8]`."""

    def lower(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        lanes = _as_lanes(context, builder, value, values[3])
        builder.store(lanes, _address(context, builder, signature, values, _FLOATS), align=1)
        return context.get_dummy_value()

    signature = types.none(matrix, row, column, value)
    return (signature, lower) if _is_matrix(matrix, types.float32) else None


@intrinsic
def prefetch(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start bringing `matrix[row, column]` into the cache. An index out of bounds does no harm."""

    def lower(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        address, word = _address(context, builder, signature, values, ir.IntType(8)), ir.IntType(32)
        declared = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])  # to read; keep; as data
        return context.get_dummy_value()

    return types.none(matrix, row, column), lower


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """Return a vector of eight copies of a number."""
    return _lanes(value), _lowered(lambda builder, lanes: lanes)


@intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    return _lanes(value), _lowered(lambda builder, lanes: _call(builder, "sqrt", lanes))


@intrinsic
def where_above(typing: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where `value > limit`, and `otherwise` in the rest."""
    emit = _lowered(
        lambda builder, a, b, c, d: builder.select(builder.fcmp_ordered(">", a, b), c, d)
    )
    return _lanes(value, limit, then, otherwise), emit


@intrinsic
def list_above(
    typing: Any, matrix: Any, row: Any, count: Any, first: Any, value: Any, limit: Any
) -> Any:
    """Append `first + i` to the `count` numbers in `matrix[row]`, for each lane `i` above `limit`.

    Returns the new count. To avoid branching, it writes eight numbers however many it keeps.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        lanes, limits = (_as_lanes(context, builder, signature.args[i], values[i]) for i in (4, 5))
        above = builder.bitcast(builder.fcmp_ordered(">", lanes, limits), ir.IntType(LANES))
        bits = builder.zext(above, ir.IntType(64))
        table = context.insert_const_bytes(builder.module, _SET_BITS, "set_bits")
        entry = builder.gep(builder.bitcast(table, _SHORTS.as_pointer()), [bits])
        start = context.cast(builder, values[3], first, types.uint16)
        listed = builder.add(builder.load(entry, align=1), _repeated(builder, start, _SHORTS))
        builder.store(listed, _address(context, builder, signature, values, _SHORTS), align=1)
        return builder.add(
            context.cast(builder, values[2], count, types.int64), builder.ctpop(bits)
        )

    signature = types.int64(matrix, row, count, first, value, limit)
    return (signature, lower) if _is_matrix(matrix, types.uint16) else None


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    def emit(builder: Any, lanes: Any) -> Any:
        for distance in (4, 2, 1):
            partners = ir.Constant(_INTS, [lane ^ distance for lane in range(LANES)])
            lanes = combine(builder, lanes, builder.shuffle_vector(lanes, lanes, partners))
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return _lowered(emit)


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """Return the sum of the lanes."""
    return types.float32(value), _reduction(lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def largest(typing: Any, value: Any) -> Any:
    """Return the maximum of the lanes."""
    return types.float32(value), _reduction(
        lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
    )


@intrinsic
def _floor(typing: Any, value: Any) -> Any:
    return _lanes(value), _lowered(lambda builder, lanes: _call(builder, "floor", lanes))


@intrinsic
def _power_of_two(typing: Any, whole: Any) -> Any:
    def emit(builder: Any, lanes: Any) -> Any:
        biased = builder.add(builder.fptosi(lanes, _INTS), ir.Constant(_INTS, [127] * LANES))
        return builder.bitcast(builder.shl(biased, ir.Constant(_INTS, [23] * LANES)), _FLOATS)

    return _lanes(whole), _lowered(emit)


@inlined
def two_blocks(matrix: Floats, k: int) -> tuple[int, int]:
    """Return the first columns of two vectors from `k` on. Past the row's end, the last repeats."""
    return k, min(k + LANES, matrix.shape[1] - LANES)


@inlined
def three_blocks(matrix: Floats, k: int) -> tuple[int, int, int]:
    """Return the first columns of three vectors from `k` on, as `two_blocks` does for two."""
    a, b = two_blocks(matrix, k)
    return a, b, two_blocks(matrix, b)[1]


@inlined
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return where_above(a, b, a, b)


_LOG2_E, _LN_2 = float(np.log2(np.e)), float(np.log(2))


@inlined
def exp(value: Lanes) -> Lanes:
    """Return the exponential of values from -87 to 87, to about five digits, by a Taylor series."""
    whole = _floor(value * _LOG2_E + 0.5)
    x = value - whole * _LN_2
    return _power_of_two(whole) * (
        1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
    )
