"""A policy in parts, one for each robot and one for the aggregator, that speak only when they have news.

Terashima et al. 2024 have every robot report, and the aggregator answer, at every step. But a message that repeats the
last says nothing, so these parts make exactly the moves of the whole policy without one.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from amarl.arrays import distinct_rows
from amarl.compiled import kernel
from amarl.errors import InputError
from amarl.policy.controller import Controller
from amarl.policy.deployed import Move, Policy
from amarl.policy.labels import COLLIDING
from amarl.policy.shield import OwnShield
from amarl.policy.team import Team, team_at


class Robot:
    """Each step: `tell` the hub, if there is a message; then `move`, with the hub's broadcast if there was one."""

    def __init__(self, policy: Policy, controller: Controller, number: int) -> None:
        self._policy, self._controller, self._number = policy, controller, number
        codes = controller.aggregator.labels.codes[:, number]
        kind = distinct_rows(np.column_stack((codes.T, np.zeros(codes.shape[1], np.uint8))))[1]
        self._message = np.unique(kind, return_index=True)[1][kind]  # the first place with the same labels
        self._told: int | None = None
        self._state = controller.aggregator.initial

    def tell(self, place: Any) -> int | None:
        """A message for the hub, if the robot's labels have changed."""
        told, self._told = self._told, int(self._message[self._policy.number_of(place)])
        return None if told == self._told else self._told

    def move(self, place: Any, broadcast: int | None = None) -> Move | None:
        if broadcast is not None and broadcast not in range(len(self._controller.aggregator.base)):
            raise InputError(f"{broadcast!r} is not a broadcast of this policy's hub.")
        self._state = self._state if broadcast is None else int(broadcast)
        here = self._policy.number_of(place)
        team = team_at([here] * len(self._policy.robots))  # where the others are makes no difference to it
        _choose(self._controller, self._state, team)
        return self._policy.chart.move(here, team["move"][self._number])


class Hub:
    """The aggregator."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self._state = controller, controller.aggregator.initial
        self._heard: list[int | None] = [None] * controller.aggregator.labels.codes.shape[1]

    def step(self, messages: Mapping[int, int | None]) -> int | None:
        """Once a step, with the messages that came, by robot. Returns a broadcast if the automaton has moved."""
        heard = [last if messages.get(robot) is None else messages[robot] for robot, last in enumerate(self._heard)]
        places = range(self._controller.aggregator.labels.codes.shape[2])
        if not all(each in places for each in heard) or not all(robot in range(len(heard)) for robot in messages):
            raise InputError(
                "The hub takes what each robot's `tell` gives, by the robot's number, from the first step on."
            )
        self._heard, before = heard, self._state
        self._state = int(_read(self._controller, before, team_at(heard)))
        return None if self._state == before else self._state


def split(policy: Policy) -> tuple[Hub, list[Robot]]:
    """A policy's aggregator and robots, if they need nothing of each other but labels and the automaton's state."""
    agent = policy.components[0].agent
    if not isinstance(agent, Controller):
        raise InputError("This policy has no aggregator that its robots share, so it can't be split. Use its `step`.")
    if len(policy.robots) > 1 and (agent.is_central() or not isinstance(agent.shield, OwnShield)):
        raise InputError("This policy's robots decide together, so it can't be split. Use its `step`.")
    if len(agent.aggregator.jumps) or COLLIDING in agent.aggregator.labels.quorum:
        raise InputError(
            "This policy's robots vote on jumps or watch for collisions, so it can't be split. Use its `step`."
        )
    return Hub(agent), [Robot(policy, agent, number) for number in range(len(policy.robots))]


@kernel
def _choose(controller: Controller, state: int, team: Team) -> None:
    controller.choose(np.uint32(state), team)


@kernel
def _read(controller: Controller, state: int, team: Team) -> Any:
    return controller.state_after(controller.advance(np.uint32(state), team, team))
