"""Checks the numbers that users pass."""

from numbers import Integral

from amarl.errors import InputError


def check_counts(least: int, **counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or count < least:
            raise InputError(f"`{name}` must be a whole number from {least} up, not {count!r}.")
