"""Steps a policy at each arrival, for real robots or on paper."""

import math
from collections.abc import Sequence
from typing import Protocol

from amarl.adapters.ros.crossing import Crossing
from amarl.adapters.ros.log import Log
from amarl.arrays import Ints
from amarl.mission import Problem
from amarl.policy.deployed import Memory, Policy
from amarl.world import Place


class Robots(Protocol):
    def depart(self, robot: int, move: int) -> None: ...

    def next_arrival(self) -> Crossing: ...


class DryRun:
    """Robots that take the nominal time for each move, and whose goals are only shown."""

    def __init__(self, problem: Problem, log: Log) -> None:
        self._problem, self._log, self._clock = problem, log, 0.0
        self._under_way: list[Crossing] = []

    def depart(self, robot: int, move: int) -> None:
        crossing = Crossing(self._problem, robot, move, self._clock)
        crossing.time, poses = crossing.nominal("time"), crossing.poses()
        self._under_way.append(crossing)
        through = "".join(f"  ({x:.2f}, {y:.2f}, {yaw:.2f})" for x, y, yaw in poses)
        self._log.write(
            "goal", f"{self._clock:8.1f} s  {crossing}{through}", robot=robot, clock=self._clock, poses=poses
        )

    def next_arrival(self) -> Crossing:
        crossing = min(self._under_way, key=lambda each: each.began + each.time)
        self._under_way.remove(crossing)
        self._clock = crossing.began + crossing.time
        return crossing


def execute(
    policy: Policy, memory: Memory, problem: Problem, robots: Robots, ways: Sequence[tuple[Ints, Ints]], laps: float
) -> float:
    """Until each robot has come to its end, or has done that many laps of its loop. Returns the seconds taken."""
    world, made, under_way, clock = problem.world, [0] * len(ways), 0, 0.0
    places: list[Place | None] = [world.places[start] for start in problem.start]
    while True:
        moves, later = policy.step(memory, places)
        for robot in (robot for robot, move in enumerate(moves) if move):
            (once, loop), places[robot] = ways[robot], None
            # Parallel edges of a graph share a name, so the move's number comes from the itinerary.
            lap, leg = divmod(made[robot] - len(once), len(loop)) if made[robot] >= len(once) else (-math.inf, 0)
            if lap < laps:
                robots.depart(robot, int(loop[leg] if lap >= 0 else once[made[robot]]))
                made[robot], under_way = made[robot] + 1, under_way + 1
        is_settled, memory = later == memory, later  # one meeting may lead straight to another
        if is_settled and not under_way:
            return clock
        if is_settled:
            crossing, under_way = robots.next_arrival(), under_way - 1
            places[crossing.robot], clock = world.places[world.aim[crossing.move]], crossing.began + crossing.time
