"""What an adapter checks before it starts."""

from importlib.util import find_spec
from numbers import Integral

from amarl.errors import InputError


def check_counts(least: int, **counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or count < least:
            raise InputError(f"`{name}` must be a whole number from {least} up, not {count!r}.")


def check_extra() -> None:
    if not (find_spec("pettingzoo") and find_spec("gymnasium")):
        raise InputError('This needs PettingZoo and Gymnasium. In a clone of amarl, run: pip install ".[pettingzoo]"')
