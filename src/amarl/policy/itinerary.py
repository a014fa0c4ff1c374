"""The shipped policy of a timed world, and the MDP over arrival orders that it induces."""

from typing import NamedTuple

import numpy as np

from amarl.arrays import Bools, Floats, Ints
from amarl.compiled import inline, kernel
from amarl.errors import LimitError
from amarl.mdp.builder import Builder, build
from amarl.mdp.model import Mdp
from amarl.mission import ENDED, FINISHED, Problem
from amarl.mission.shapes import avoided_places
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
    """A choice is which robots arrive next. Any may, so the model holds for all travel times."""
    world, robots = problem.world, np.arange(len(problem.start))
    assert world.timing
    motion, legs, key = world.motion, itinerary.legs, np.zeros(len(robots) + 2, np.uint32)
    stops, at_once = itinerary.stops(motion.first_choice, world.aim), _sees_ties(problem)
    what = "The model of the robots' orders of arrival"
    if len(robots) > 31:
        raise LimitError(f"{what} takes at most 31 robots.")
    mdp, keys, moves = build(
        lambda out: _fill(out, motion, legs, stops, at_once, key.copy()), what, len(key), (len(robots), np.uint8), limit
    )
    leg, (has_arrived, is_disabled) = keys[:, :-2], (keys[:, [column]] >> robots & 1 == 1 for column in (-2, -1))
    places, has_more = stops[robots, leg], legs[robots, leg] != IDLE
    heading = stops[robots, np.minimum(leg + 1, legs.shape[1] - 1)]
    places[is_disabled] = world.timing.disabled
    bound_for = np.where(has_arrived | ~has_more, places, heading)
    flags = {UNDER_WAY: (has_more | is_disabled).any(axis=1), DISABLED: is_disabled.any(axis=1)}
    if COLLISION in problem.propositions:
        flags[COLLISION] = _collide(problem, places, heading, places == bound_for)
    return TeamModel(problem, mdp, places, moves, flags, bound_for)


def _sees_ties(problem: Problem) -> bool:
    """Whether it can matter to a requirement that two robots arrive at the same moment."""
    return any(
        set(each.propositions) - {FINISHED, ENDED} and any(places is None for places in avoided_places(each, problem))
        for each in problem.requirements
    )


def _collide(problem: Problem, places: Ints, heading: Ints, present: Bools) -> Bools:
    """Two robots at one place, or between the same two places in opposite directions."""
    spot = np.unique(np.array(problem.world.places), return_inverse=True)[1]
    here, there = spot[places], spot[heading]
    found = np.zeros(len(places), np.bool_)
    for one, other in zip(*np.triu_indices(places.shape[1], 1), strict=True):
        found |= present[:, one] & present[:, other] & (here[:, one] == here[:, other])
        found |= (here[:, one] == there[:, other]) & (there[:, one] == here[:, other])
    return found


@kernel
def _fill(out: Builder, motion: Mdp, legs: Ints, stops: Ints, at_once: bool, key: Ints) -> None:
    """A key is each robot's leg, then as bits the robots that have just arrived, and those that were disabled."""
    robots = len(legs)
    key[robots] = (1 << robots) - 1
    out.states.add(key)
    state = 0
    while out.has(state):
        here, moving = out.states.keys[state], 0
        for robot in range(robots):
            moving |= (legs[robot, here[robot]] != IDLE and not here[robots + 1]) << robot
        arriving = moving & -moving
        while True:
            if moving:
                _add_outcomes(out, motion, legs, stops, here, arriving, key)
            else:
                out.add_outcome(here, 1.0)
            choice = out.end_choice()
            for robot in range(robots):
                out.notes[choice, robot] = legs[robot, here[robot]] if arriving >> robot & 1 else IDLE
            later = moving & -(2 * arriving)
            arriving = arriving - moving & moving if at_once else later & -later  # the next subset, or the next robot
            if not arriving or out.is_full():
                break
        out.end_state(state)
        state += 1


@inline
def _add_outcomes(out: Builder, motion: Mdp, legs: Ints, stops: Ints, here: Ints, arriving: int, key: Ints) -> None:
    """One for each subset of the arriving robots that can be disabled."""
    robots, disabled = len(legs), 0
    while not out.is_full():
        chance, is_possible = 1.0, True
        for robot in range(robots):
            key[robot] = here[robot] + (arriving >> robot & 1)
            if arriving >> robot & 1:
                move = motion.first_choice[stops[robot, here[robot]]] + legs[robot, here[robot]]
                outcome = np.int64(motion.first_outcome[move]) + (disabled >> robot & 1)
                is_possible &= outcome < motion.first_outcome[move + 1]
                chance *= motion.chance[outcome] if is_possible else 0.0
        key[robots], key[robots + 1] = arriving, disabled
        if is_possible:
            out.add_outcome(key, chance)
        disabled = disabled - arriving & arriving
        if not disabled:
            break
