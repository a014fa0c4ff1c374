"""The shipped policy of a timed world, and the MDP over arrival orders that it induces."""

from typing import NamedTuple

import numpy as np

from amarl.arrays import Floats, Ints
from amarl.compiled import kernel
from amarl.mdp.builder import Builder, build
from amarl.mdp.model import Mdp
from amarl.mission import Problem
from amarl.policy.team import IDLE
from amarl.policy.team_model import DISABLED, UNDER_WAY, TeamModel
from amarl.world import COLLISION


class Itinerary(NamedTuple):
    """Each robot's moves in order. No robot waits for another, so late arrivals change no robot's way or costs."""

    starts: Ints
    legs: Ints
    """[robot, leg]: a move, counted within its place's moves. Each row ends in IDLE."""
    cost_names: tuple[str, ...]
    assumed: Floats
    """[move, cost]: the most that the certificate allows for."""

    @classmethod
    def of(cls, problem: Problem, legs: Ints) -> "Itinerary":
        world, longest = problem.world, int((legs != IDLE).sum(axis=1).max())
        padded = np.column_stack((legs[:, :longest], np.full(len(legs), IDLE))).astype(np.uint8)
        assumed = np.column_stack(list(world.worst_costs.values()))[world.motion.first_outcome[:-1]]
        return cls(np.array(problem.start, np.uint32), padded, tuple(world.costs), assumed)

    def stops(self, first_move: Ints, aim: Ints) -> Ints:
        """[robot, leg]: where each leg starts."""
        places = np.tile(self.starts[:, None], self.legs.shape[1])
        for leg, moves in enumerate(self.legs.T[:-1]):
            goes = moves != IDLE
            places[:, leg + 1] = places[:, leg]
            places[goes, leg + 1] = aim[first_move[places[goes, leg]] + moves[goes]]
        return places


def arrival_orders(problem: Problem, itinerary: Itinerary, limit: int) -> TeamModel:
    """A choice is which robot arrives next. Any may, so the model holds for all travel times."""
    world, robots = problem.world, np.arange(len(problem.start))
    assert world.timing
    motion, legs = world.motion, itinerary.legs
    stops = itinerary.stops(motion.first_choice, world.aim)
    key = np.zeros(len(robots) + 2, np.uint32)
    what = "The model of the robots' orders of arrival"
    mdp, keys, moves = build(
        lambda out: _fill(out, motion, legs, stops, key.copy()), what, len(key), (len(robots), np.uint8), limit
    )
    leg, newcomer, is_disabled = keys[:, :-2], keys[:, -2:-1].astype(np.int64) - 1, keys[:, -1] == 1
    places, has_more = stops[robots, leg], legs[robots, leg] != IDLE
    present = ~has_more | (newcomer == robots) | (newcomer < 0)
    places[is_disabled[:, None] & (newcomer == robots)] = world.timing.disabled
    flags = {UNDER_WAY: has_more.any(axis=1) | is_disabled, DISABLED: is_disabled}
    if COLLISION in problem.propositions:
        bound_for = stops[robots, np.minimum(leg + 1, legs.shape[1] - 1)]
        flags[COLLISION] = _collide(problem, places, bound_for, present, has_more)
    return TeamModel(problem, mdp, places, moves, flags, present)


def _collide(problem: Problem, places: Ints, bound_for: Ints, present: np.ndarray, has_more: np.ndarray) -> np.ndarray:
    """Two robots at one place, or between the same two places in opposite directions."""
    spot = np.unique(np.array(problem.world.places), return_inverse=True)[1]
    here, there = spot[places], spot[bound_for]
    found = np.zeros(len(places), np.bool_)
    for one, other in zip(*np.triu_indices(places.shape[1], 1), strict=True):
        found |= present[:, one] & present[:, other] & (here[:, one] == here[:, other])
        found |= (
            has_more[:, one]
            & has_more[:, other]
            & (here[:, one] == there[:, other])
            & (there[:, one] == here[:, other])
        )
    return found


@kernel
def _fill(out: Builder, motion: Mdp, legs: Ints, stops: Ints, key: Ints) -> None:
    """A key is each robot's leg, one more than the robot that came last, and whether that was disabled."""
    robots = len(legs)
    out.states.add(key)
    state = 0
    while out.has(state):
        here, is_over = out.states.keys[state], True
        for robot in range(robots + 1):
            goes = robot < robots and legs[robot, here[robot]] != IDLE and not here[robots + 1]
            if goes:
                move = motion.first_choice[stops[robot, here[robot]]] + legs[robot, here[robot]]
                for outcome in range(motion.first_outcome[move], motion.first_outcome[move + 1]):
                    for other in range(robots):
                        key[other] = here[other] + (other == robot)
                    key[robots], key[robots + 1] = robot + 1, outcome != motion.first_outcome[move]
                    out.add_outcome(key, motion.chance[outcome])
            elif robot == robots and is_over:
                out.add_outcome(here, 1.0)
            else:
                continue
            choice, is_over = out.end_choice(), False
            for other in range(robots):
                out.notes[choice, other] = legs[other, here[other]] if other == robot else IDLE
        out.end_state(state)
        state += 1
