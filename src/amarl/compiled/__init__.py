"""How amarl uses numba. Python validates and allocates; compiled code takes arrays and named tuples of them."""

from amarl.compiled.decorators import inline, kernel, with_methods

__all__ = ["inline", "kernel", "with_methods"]
