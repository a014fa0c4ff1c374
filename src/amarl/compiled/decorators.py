"""The three ways to have code compiled."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import models, overload_method, register_jitable, register_model, typeof_impl

from amarl.compiled.cache import cache_for
from amarl.compiled.inlining import InlineCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# Compiled code allocates nothing, so it can do without numba's reference counts, which would dominate a learning step.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINE = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True, "pipeline_class": InlineCompiler}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk, and lets other threads run."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = cache_for(function)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Compile a function into the kernels that call it."""
    register_jitable(**_INLINE)(function)
    return function


def with_methods(cls: Class) -> Class:
    """Let kernels call a named tuple's methods, which are compiled into them.

    A kernel is compiled for each class that it is given, so a choice among classes costs nothing when it runs. Among
    such classes, methods of one name have the same parameters, and no field has the name of a method.
    """
    typeof_impl.register(cls, lambda value, context: _TupleType([typeof_impl(each, context) for each in value], cls))
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            _dispatch_on_class(member)
    return cls


class _TupleType(numba.types.NamedTuple):  # type: ignore[misc]
    """A type of our own, so that other programs' named tuples are left as they are."""


register_model(_TupleType)(models.TupleModel)


_dispatched: set[str] = set()


def _dispatch_on_class(method: Callable[..., Any]) -> None:
    def implementation(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, method.__name__)

    if method.__name__ not in _dispatched:
        _dispatched.add(method.__name__)
        implementation.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
        overload_method(_TupleType, method.__name__, jit_options=_INLINE, strict=False)(implementation)
