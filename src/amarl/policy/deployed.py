"""A policy as a program outside amarl drives it."""

import random
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from amarl.arrays import Ints
from amarl.errors import AssumptionError, InputError, suggestion
from amarl.policy.agent import Agent, take_step
from amarl.policy.controller import Controller
from amarl.policy.crew import Crew
from amarl.policy.itinerary import Itinerary
from amarl.policy.labels import COLLIDING
from amarl.policy.team import IDLE, MEET, team_at
from amarl.world import Place, World

Moves = tuple["Move | None", ...]
Report = Mapping[str, Any]
_MOST_KNOWN = 100_000


class Move(NamedTuple):
    name: str
    to: Place | None
    """The place that it aims for."""


class Memory(NamedTuple):
    component: int
    state: int | None = None
    """Of the automaton, or of the supervisor's graph. None before the first step."""
    choice: int = 0
    ledger: int = 0
    robots: tuple[int, ...] | None = None
    """On routes, the legs that each robot has begun. In lockstep, where each was, if passing each other matters."""
    own: tuple["Memory", ...] = ()
    """Each robot's, where each has a policy of its own."""


class Component(NamedTuple):
    """A policy draws one of its components at the start. Most have only one."""

    chance: float
    agent: Agent | Itinerary | Crew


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

    def move(self, place: int, rank: int) -> Move | None:
        if rank == IDLE:
            return None
        move = self.first_move.item(place) + int(rank)
        name, aim = self.move_names[self.move_kind.item(move)], self.aim.item(move)
        if aim < 0:
            return Move(name, None)
        return None if name == "wait" else Move(name, self.places[aim])


@dataclass(frozen=True, eq=False)
class Policy:
    """A team's policy. Call `start` once, then `step` at every step or arrival, first with the starting places."""

    components: tuple[Component, ...]
    chart: Chart
    robots: tuple[str, ...]

    def start(self, seed: int = 0) -> Memory:
        """The memory before the first step. The seed draws the component of a mixture."""
        if len(self.components) == 1:
            return Memory(0)
        chances = [each.chance for each in self.components]
        return Memory(random.Random(int(seed)).choices(range(len(chances)), chances)[0])

    def step(self, memory: Memory, places: Sequence[Any], report: Report | None = None) -> tuple[Moves, Memory]:
        """Each robot's move, or None if it waits or is under way, and the next memory. A pure function.

        Raises AssumptionError if the places, or the costs in the report, are not ones that the certificate covers.
        """
        if len(places) != len(self.robots):
            raise InputError(f"The policy is for {len(self.robots)} robots, but got {len(places)} places.")
        if not isinstance(memory, Memory) or not 0 <= memory.component < len(self.components):
            raise _foreign_memory()
        agent = self.components[memory.component].agent
        if isinstance(agent, Itinerary):
            return self._next_legs(agent, memory, places, report or {})
        here = tuple(map(self.number_of, places))
        if not isinstance(agent, Crew):
            return self._lockstep(agent, memory, here)
        if len(own := memory.own or (Memory(0),) * len(here)) != len(here):
            raise _foreign_memory()
        moves, later = zip(
            *map(partial(self._alone, agent, memory.component), range(len(here)), own, here), strict=True
        )
        return moves, Memory(memory.component, own=later)

    def _alone(self, crew: Crew, component: int, robot: int, memory: Memory, place: int) -> tuple[Move | None, Memory]:
        """A robot with a round of its own meets few situations, and each is worked out once."""
        if not isinstance(memory, Memory):
            raise _foreign_memory()
        if not (known := self._known.get(key := (component, robot, memory, place))):
            if len(self._known) >= _MOST_KNOWN:
                self._known.clear()
            (move,), later = self._lockstep(crew.agents[robot], memory, (place,))
            known = self._known[key] = move, later
        return known

    def _lockstep(self, agent: Agent, memory: Memory, here: tuple[int, ...]) -> tuple[Moves, Memory]:
        if memory.state is not None and not (
            agent.knows(memory.state, memory.choice) and len(memory.robots or here) == len(here)
        ):
            raise _foreign_memory()
        before, team = team_at(memory.robots or here), team_at(here)
        state = -1 if memory.state is None else memory.state
        _, state, choice, ledger = take_step(agent, state, memory.choice, memory.ledger, before, team)
        if isinstance(agent, Controller):
            later = Memory(memory.component, state, robots=here if self._sees_collisions else None)
        elif agent.is_lost(state):
            raise AssumptionError(
                f"The mission's world can't put the team at {[self.chart.places[place] for place in here]} now."
            )
        else:
            later = Memory(memory.component, state, choice, ledger)
        return tuple(map(self.chart.move, here, team["move"].tolist())), later

    def _next_legs(
        self, itinerary: Itinerary, memory: Memory, places: Sequence[Any], report: Report
    ) -> tuple[Moves, Memory]:
        (stops, legs, following), begun = self._ways[memory.component], list(memory.robots or [0] * len(places))
        if len(begun) != len(places) or not 0 <= min(begun) <= max(begun) < stops.shape[1]:
            raise _foreign_memory()
        present = [robot for robot, place in enumerate(places) if place is not None]
        for robot, costs in zip(present, _reported_costs(report, places), strict=True):
            leg, place = begun[robot], tuple(places[robot]) if isinstance(places[robot], list) else places[robot]
            if place != (expected := self.chart.places[stops[robot, leg]]):
                self.number_of(place)  # a measured position, say, is bad input and voids nothing
                raise AssumptionError(
                    f"{self.robots[robot]} is at {place!r}, but should be at {expected!r} or under way."
                )
            if leg and costs:
                self._check_costs(itinerary, robot, stops[robot, leg - 1], legs[robot, leg - 1], costs)
        meeting = [robot for robot in present if legs[robot, begun[robot]] == MEET]
        for robot in meeting if len(meeting) == (legs == MEET).any(axis=1).sum() else ():
            begun[robot] = int(following[robot, begun[robot]])
        moves: list[Move | None] = [None] * len(places)
        for robot in present:
            if legs[robot, leg := begun[robot]] < MEET:
                moves[robot], begun[robot] = (
                    self.chart.move(stops[robot, leg], legs[robot, leg]),
                    int(following[robot, leg]),
                )
        return tuple(moves), memory._replace(robots=tuple(begun))

    def _check_costs(self, itinerary: Itinerary, robot: int, place: int, rank: int, costs: Mapping[str, float]) -> None:
        assumed = dict(zip(itinerary.cost_names, itinerary.assumed[self.chart.first_move[place] + rank], strict=True))
        for name, measured in costs.items():
            if name not in assumed:
                raise InputError(f"The report's cost {name!r} is not the world's. {suggestion(name, assumed)}")
            if not measured <= assumed[name] + 1e-9:
                move = self.chart.move(place, rank)
                assert move
                raise AssumptionError(
                    f"{self.robots[robot]} paid {measured:g} of {name} from {self.chart.places[place]!r} "
                    f"to {move.to!r} ({move.name}), where the model assumed at most {assumed[name]:g}."
                )

    def number_of(self, place: Any) -> int:
        try:
            return self._numbers[tuple(place) if isinstance(place, list | np.ndarray) else place]
        except (KeyError, TypeError):
            raise InputError(
                f"{place!r} is not a place of the policy's world, such as {self.chart.places[0]!r}."
            ) from None

    @cached_property
    def _known(self) -> dict[tuple[int, int, Memory, int], tuple[Move | None, Memory]]:
        return {}

    @cached_property
    def _numbers(self) -> dict[Hashable, int]:
        return {place: number for number, place in enumerate(self.chart.places)}

    @cached_property
    def _ways(self) -> list[tuple[Ints, Ints, Ints]]:
        itineraries = (each.agent for each in self.components if isinstance(each.agent, Itinerary))
        return [(each.stops(self.chart.first_move, self.chart.aim), *each.wrapped()) for each in itineraries]

    @cached_property
    def _sees_collisions(self) -> bool:
        agent = self.components[0].agent
        return isinstance(agent, Controller) and COLLIDING in agent.aggregator.labels.quorum


def _reported_costs(report: Report, places: Sequence[Any]) -> list[Mapping[str, float] | None]:
    """Of the robots that are not under way."""
    if unknown := set(report) - {"costs"}:
        raise InputError(f"A report has no key {min(unknown)!r}. It takes 'costs', with an entry for each robot.")
    costs = report.get("costs") or [None] * len(places)
    if len(costs) != len(places):
        raise InputError(f"The report has costs for {len(costs)} robots, but the policy is for {len(places)}.")
    return [each for each, place in zip(costs, places, strict=True) if place is not None]


def _foreign_memory() -> InputError:
    return InputError("The memory is not this policy's. Begin again with the memory that its `start` returns.")
