"""A policy as a program outside amarl drives it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from amarl.arrays import Ints
from amarl.compiled import kernel
from amarl.errors import InputError
from amarl.policy.controller import Controller
from amarl.policy.labels import COLLIDING
from amarl.policy.team import Team, team_at
from amarl.world import Place, World


class Move(NamedTuple):
    name: str
    to: Place | None
    """The place that it aims for."""


class Memory(NamedTuple):
    automaton_state: int
    places: tuple[int, ...] | None
    """Where the robots last were, if the mission can tell that two have passed each other."""


class Chart(NamedTuple):
    """The part of a world that a deployed team needs: the names of places and moves. See `World`."""

    places: tuple[Place, ...]
    move_names: tuple[str, ...]
    first_move: Ints
    move_kind: Ints
    aim: Ints

    @classmethod
    def of(cls, world: World) -> "Chart":
        return cls(world.places, world.move_names, world.motion.first_choice, world.move_kind, world.aim)

    def is_of(self, world: World) -> bool:
        other = Chart.of(world)
        return self[:2] == other[:2] and all(map(np.array_equal, self[2:], other[2:]))

    def move(self, place: int, rank: int) -> Move:
        move = self.first_move[place] + rank
        return Move(self.move_names[self.move_kind[move]], self.places[self.aim[move]] if self.aim[move] >= 0 else None)


@dataclass(frozen=True, eq=False)
class Policy:
    """A team's policy. Call `start` once, then `step` at every step, the first time with the starting places."""

    controller: Controller
    chart: Chart
    robots: tuple[str, ...]

    def start(self, seed: int = 0) -> Memory:
        """The memory before the first step. This policy draws nothing, so the seed makes no difference."""
        return Memory(self.controller.aggregator.initial, None)

    def step(
        self, memory: Memory, places: Sequence[Any], report: object = None
    ) -> tuple[tuple[Move | None, ...], Memory]:
        """Each robot's move, or None if it waits, and the next memory. A pure function of its arguments."""
        if len(places) != len(self.robots):
            raise InputError(f"The policy is for {len(self.robots)} robots, but got {len(places)} places.")
        here = tuple(self._number(place) for place in places)
        team = team_at(here)
        state = _step(self.controller, memory.automaton_state, team_at(memory.places or here), team)
        moves = (self.chart.move(place, rank) for place, rank in zip(here, team["move"].tolist(), strict=True))
        remembered = here if self._sees_collisions else None
        return tuple(None if move.name == "wait" else move for move in moves), Memory(int(state), remembered)

    def _number(self, place: Any) -> int:
        try:
            return self._numbers[tuple(place) if isinstance(place, list | np.ndarray) else place]
        except (KeyError, TypeError):
            raise InputError(
                f"{place!r} is not a place of the policy's world, such as {self.chart.places[0]!r}."
            ) from None

    @cached_property
    def _numbers(self) -> dict[Hashable, int]:
        return {place: number for number, place in enumerate(self.chart.places)}

    @cached_property
    def _sees_collisions(self) -> bool:
        return COLLIDING in self.controller.aggregator.labels.quorum


@kernel
def _step(controller: Controller, state: int, before: Team, team: Team) -> np.uint32:
    aggregator = controller.aggregator
    return controller.settle(aggregator.target[aggregator.step(state, before, team)], team)
