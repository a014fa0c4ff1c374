"""A simulator for patrols on a timed world, and two reactive patrollers (Portugal and Rocha 2013) to compare with."""

import heapq
import math
import random

import numpy as np


def simulate(world, starts, decide, seconds):
    """The worst and the mean time between visits to a vertex, in the second half of a run.

    `decide(now, places)` gets each robot's place, or None under way, and returns each robot's move or None.
    """
    duration, places, arrivals = world.costs["time"][world.motion.first_outcome[:-1]], list(starts), []
    visits, now = [[] for _ in world.places[:-1]], 0.0
    while now < seconds:
        for robot, move in enumerate(decide(now, places)):
            if move is not None:
                heapq.heappush(arrivals, (now + duration[move], robot, int(world.aim[move])))
                places[robot] = None
        now, robot, place = heapq.heappop(arrivals)
        places[robot] = place
        visits[places[robot]].append(now)
    gaps = [np.diff([time for time in times if time > seconds / 2]) for times in visits]
    if not all(map(len, gaps)):
        return math.inf, math.inf
    return max(map(np.max, gaps)), np.mean([each.mean() for each in gaps])


def moves_at(world, place):
    return range(world.motion.first_choice[place], world.motion.first_choice[place + 1] - 1)


def following(world, policy):
    memory = policy.start()

    def decide(now, places):
        nonlocal memory
        moves, memory = policy.step(memory, [None if each is None else world.places[each] for each in places])
        return [
            move
            and next(each for each in moves_at(world, place) if world.move_names[world.move_kind[each]] == move.name)
            for move, place in zip(moves, places, strict=True)
        ]

    return decide


def reactive(world, robots, shares):
    """Each robot goes to the neighbour that most needs it.

    Without `shares` that is Conscientious Reactive: the one that it has itself left alone the longest. With it, it is
    SEBS: the odds grow tenfold with the team's idleness there for each second of the way, up to a cap, and halve for
    each robot that is bound there. The cap is set to twice the vertices for each robot.
    """
    duration, rng = world.costs["time"][world.motion.first_outcome[:-1]], random.Random(0)
    visited, bound_for, cap = np.zeros((robots, len(world.places))), [None] * robots, 2 * len(world.places) / robots

    def need(now, robot, move):
        idle = now - visited[robot, world.aim[move]]
        odds = min(idle / duration[move] / cap, 1) * math.log(10) - bound_for.count(world.aim[move]) * math.log(2)
        return odds if shares else idle, rng.random()

    def decide(now, places):
        moves = [None] * robots
        for robot, place in enumerate(places):
            if place is not None:
                visited[slice(None) if shares else robot, place] = now
                moves[robot] = max(moves_at(world, place), key=lambda move, robot=robot: need(now, robot, move))
                bound_for[robot] = world.aim[moves[robot]]
        return moves

    return decide
