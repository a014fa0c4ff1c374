"""Sets of actions as the bits of one word, and the best of a row of values in one vector operation."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from amarl.arrays import Floats
from amarl.compiled import inline

LANES = 8
"""Rows of values are padded to a multiple of this."""
LUCK_BITS = 12


@inline
def bit(index: Any) -> np.uint64:
    return np.uint64(1) << np.uint64(index)


@inline
def bits_below(index: Any) -> np.uint64:
    return bit(index) - np.uint64(1)


@inline
def pick_bit(bits: np.uint64, luck: Any) -> np.uint32:
    """The index of one set bit, each as likely as the next if `luck` is LUCK_BITS random bits. Luck 0 gives the lowest."""
    if bits & (bits - np.uint64(1)):
        for _ in range(np.int64(_count_bits(bits)) * np.int64(luck) >> LUCK_BITS):
            bits &= bits - np.uint64(1)
    return np.uint32(trailing_zeros(bits))


@inline
def best_of(values: Floats, row: Any, allowed: np.uint64) -> tuple[np.float32, np.uint64]:
    """The greatest allowed value in a row, and the set of columns that have it."""
    width = values.shape[1]
    start = np.int64(row) * width
    best, ties = _best_of_lanes(values, start, allowed)
    if width > LANES:
        for column in range(LANES, width, LANES):
            value, more = _best_of_lanes(values, start + column, allowed >> np.uint64(column))
            if value > best:
                best, ties = value, np.uint64(0)
            if value == best:
                ties |= more << np.uint64(column)
    return best, ties


@intrinsic  # type: ignore[untyped-decorator]
def _count_bits(_: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic  # type: ignore[untyped-decorator]
def _best_of_lanes(_: Any, values: Any, start: Any, allowed: Any) -> Any:
    """`best_of` for LANES values. LLVM won't vectorise this from a loop, but it lowers these vectors for any CPU."""
    floats, flags, indices = (ir.VectorType(each, LANES) for each in (ir.FloatType(), ir.IntType(1), ir.IntType(32)))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(values)(context, builder, arguments[0]).data
        row = builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), floats.as_pointer()), align=4)
        is_allowed = builder.bitcast(builder.trunc(arguments[2], ir.IntType(LANES)), flags)
        best = row = builder.select(is_allowed, row, floats([-np.inf] * LANES))
        for distance in (4, 2, 1):
            other = builder.shuffle_vector(best, best, indices([lane ^ distance for lane in range(LANES)]))
            best = builder.select(builder.fcmp_ordered(">", best, other), best, other)
        ties = builder.bitcast(builder.fcmp_unordered("==", row, best), ir.IntType(LANES))
        ties = builder.and_(builder.zext(ties, ir.IntType(64)), arguments[2])
        return context.make_tuple(
            builder, signature.return_type, [builder.extract_element(best, ir.IntType(32)(0)), ties]
        )

    return types.Tuple((types.float32, types.uint64))(values, types.int64, types.uint64), generate
