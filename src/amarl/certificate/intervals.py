"""How long a patrol leaves each goal alone, in the long run."""

from collections.abc import Sequence

import numpy as np

from amarl.arrays import Bools, Floats, Ints, owners
from amarl.mission import Problem
from amarl.policy.itinerary import Itinerary


def intervals(problem: Problem, itinerary: Itinerary, goals: Sequence[Bools]) -> tuple[Floats, Floats, Floats]:
    """For each goal: the longest and the mean time between visits at nominal speed, and the longest whatever the noise.

    Robots with no meetings drift freely against each other, so a goal is as well off as with its best robot alone.
    A goal that no loop visits has infinite intervals.
    """
    world = problem.world
    assert world.timing
    duration, origin = world.durations, owners(world.motion.first_choice)
    inside, noise = np.array(goals), world.timing.noise
    longest, sure, rate = np.full(len(goals), np.inf), np.full(len(goals), np.inf), np.zeros(len(goals))
    for moves, times, period, longest_round in _timelines(
        itinerary, itinerary.loop_moves(world.motion.first_choice, world.aim), duration
    ):
        order = np.argsort(times, kind="stable")
        visits, times = inside[:, world.aim[moves[order]]] & ~inside[:, origin[moves[order]]], times[order]
        for goal in np.flatnonzero(visits.any(axis=1)):
            gap = np.diff(times[visits[goal]], append=times[visits[goal]][0] + period).max()
            # In a relay one visit may come early in its round and the next late, in rounds that are all slow.
            latest = gap * (1 + noise) + 2 * noise * longest_round
            longest[goal], sure[goal] = min(longest[goal], gap), min(sure[goal], latest)
        rate += visits.sum(axis=1) / period
    with np.errstate(divide="ignore"):
        return longest, 1 / rate, sure


def _timelines(
    itinerary: Itinerary, loops: Sequence[Ints], duration: Floats
) -> list[tuple[Ints, Floats, float, float]]:
    """The moves, their times of arrival, the period and the longest round: of each free loop, and of the relay."""
    found = []
    for moves in (each for each in loops if len(each) and (each >= 0).all()):
        times = np.cumsum(duration[moves])
        found.append((moves, times, float(times[-1]), 0.0))
    relay = [
        [part[part >= 0] for part in np.split(each, np.flatnonzero(each < 0) + 1)] for each in loops if (each < 0).any()
    ]
    if relay and itinerary.is_in_step():
        rounds = np.max([[duration[part].sum() for part in own] for own in relay], axis=0)
        starts = np.cumsum(rounds) - rounds
        times = np.concatenate(
            [start + np.cumsum(duration[part]) for own in relay for start, part in zip(starts, own, strict=True)]
        )
        found.append(
            (np.concatenate([part for own in relay for part in own]), times, float(rounds.sum()), float(rounds.max()))
        )
    return found
