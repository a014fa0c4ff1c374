"""Tells the compiler what it can't see. No hint changes what the code computes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def rarely(_: Any, condition: Any) -> Any:
    """The condition, which is seldom true, so that the other branch gets the registers."""
    flag = ir.IntType(1)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        expect = cgutils.get_or_insert_function(builder.module, ir.FunctionType(flag, [flag, flag]), "llvm.expect.i1")
        return builder.call(expect, [context.is_true(builder, condition, arguments[0]), flag(0)])

    return types.boolean(condition), generate


@intrinsic  # type: ignore[untyped-decorator]
def of_length(_: Any, array: Any, length: Any) -> Any:
    """A vector that is known to have a length. If that is a constant, loops over the vector are unrolled."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.make_array(array)(context, builder, arguments[0])
        vector.shape = cgutils.pack_array(builder, [arguments[1]])
        return vector._getvalue()

    return array(array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def assume(_: Any, condition: Any) -> Any:
    """The caller vouches for a condition, such as that a value equals a constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.assume(arguments[0])

    return types.void(types.boolean), generate


@intrinsic  # type: ignore[untyped-decorator]
def as_is(_: Any, number: Any) -> Any:
    """A whole number that is worked out as written, and not rearranged into the sums that it is part of."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        return builder.asm(ir.FunctionType(kind, [kind]), "", "=r,0", arguments, side_effect=False)

    return number(number), generate
