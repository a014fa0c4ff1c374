"""The one form that every kind of world is read into."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from amarl.arrays import Bools, Floats, Ints
from amarl.mdp.model import Mdp

Place: TypeAlias = tuple[int, ...] | str


@dataclass(frozen=True, eq=False)
class World:
    """What one robot can do. Every robot of a team has the same world."""

    places: tuple[Place, ...]
    """Each place as users write it."""
    motion: Mdp
    """Its states are the places, and its choices the moves."""
    move_names: tuple[str, ...]
    move_kind: Ints
    """For each move, the index of its name."""
    aim: Ints
    """For each move, the place that it aims for, or -1 where the world doesn't say."""
    costs: Mapping[str, Floats]
    """For each name, the cost of each outcome. "time" is the duration."""
    labels: Mapping[str, Bools]
    """For each label that the map itself gives, the places that carry it."""
    one_coin: bool = False
    """Whether one draw picks every robot's outcome. All moves then have the same list of chances."""

    @cached_property
    def index(self) -> dict[Place, int]:
        return {place: index for index, place in enumerate(self.places)}
