"""A bound on the work of one translation, which can be doubly exponential long before it has many states to show."""

from amarl.errors import LimitError

MAX_EFFORT = 3_000_000


def too_intricate() -> LimitError:
    return LimitError(
        "The formula is too intricate to translate. Nest fewer temporal operators under one another and under |, "
        "and use fewer alternatives such as GF a -> GF b."
    )


class Effort:
    """Counts operations on terms rather than seconds, so that the same formulas are refused on every machine."""

    def __init__(self) -> None:
        self._spent = 0

    def spend(self, operations: int) -> None:
        self._spent += operations
        if self._spent > MAX_EFFORT:
            raise too_intricate()
