"""What formulas and rewards can say about where a team is."""

from dataclasses import dataclass
from typing import Final

import numpy as np

from amarl.arrays import Bools, Ints

COLLISION: Final = "collision"
"""The built-in proposition. It is no `Label`, since robots that pass each other collide at no one place."""


@dataclass(frozen=True, eq=False)
class Label:
    """Holds when at least `count` of the `robots` are at the `places`."""

    places: Bools
    robots: tuple[int, ...]
    count: int = 1
    routes: Bools | None = None
    """In a timed world, the moves on which it holds: both ends carry it, or the polyline touches its polygon."""

    def holds(self, places: Ints, bound_for: Ints | None = None) -> Bools:
        """For each row of an array of shape (states, robots), whether the label holds with the robots there.

        A robot that is bound for another place counts if both are among the label's.
        """
        present = self.places[places[..., list(self.robots)]]
        if bound_for is not None:
            present &= self.places[bound_for[..., list(self.robots)]]
        return np.asarray(present.sum(axis=-1) >= self.count)
