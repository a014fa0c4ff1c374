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

    def holds(self, places: Ints, present: Bools | None = None, route: Ints | None = None) -> Bools:
        """For each row of an array of shape (states, robots), whether the label holds with the robots there.

        In a timed world a robot counts by its place if it is present, and by the move that it is on or has just ended.
        """
        counts = self.places[places]
        if present is not None and route is not None:
            counts = counts & present | (False if self.routes is None else np.append(self.routes, False)[route])
        return np.asarray(counts[..., list(self.robots)].sum(axis=-1) >= self.count)
