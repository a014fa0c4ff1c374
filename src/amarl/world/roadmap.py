"""Chooses the routes between the waypoints of a ROS map, and builds their timed world."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree

from amarl.arrays import Bools, Floats
from amarl.world.area import Shape, touching
from amarl.world.floor import Floor
from amarl.world.model import Place, Point, World
from amarl.world.planner import Pair, Planner
from amarl.world.routes import Route, read_routes
from amarl.world.stops import MAX_STOPS

MAX_WAYPOINTS = 500
MAX_MOVES = 60
"""At one place."""

_MAX_ROUTES = MAX_MOVES - MAX_STOPS - 1
_NEIGHBOURS = 12


class _Zones:
    """The areas that a route may have to go round."""

    def __init__(self, shapes: Sequence[Shape], floor: Floor, waypoints: Floats) -> None:
        self.floor = floor
        self.waypoints = waypoints
        self.holds = [touching(shape, list(waypoints[:, None])) for shape in shapes]
        self.barriers = [floor.around(shape, waypoints[~held]) for shape, held in zip(shapes, self.holds, strict=True)]

    def outer_tree(self) -> list[Pair]:
        """Pairs that keep the waypoints outside the zones connected for a robot that stays outside."""
        if not self.barriers:
            return []
        outside = np.flatnonzero(~np.any(self.holds, axis=0)).tolist()
        if not outside:
            return []
        planner = Planner(self.floor.without(self.barriers), self.waypoints[outside])
        return [(outside[first], outside[second]) for first, second in _spanning_tree(planner.estimates)]

    def detours(self, shortest: Mapping[Pair, Floats]) -> Iterator[tuple[Pair, Floats]]:
        """For each route that crosses a zone that holds neither end, one that keeps out of all such zones."""
        crossed: list[Bools] = [touching(each.shape, list(shortest.values())) for each in self.barriers]
        groups = defaultdict(list)
        for number, pair in enumerate(shortest):
            avoided = tuple(zone for zone, held in enumerate(self.holds) if not held[list(pair)].any())
            if any(crossed[zone][number] for zone in avoided):
                groups[avoided].append(pair)
        for avoided, pairs in groups.items():
            floor = self.floor.without([self.barriers[zone] for zone in avoided])
            yield from Planner(floor, self.waypoints).routes(pairs)


def roadmap_world(
    floor: Floor, waypoints: Sequence[Point], zones: Sequence[Shape] = (), *, speed: float = 1.0, noise: float = 0.0
) -> World:
    """The world whose places are the waypoints, which are distinct and on the floor."""
    points = np.array(waypoints)
    planner, avoidable = Planner(floor, points), _Zones(zones, floor, points)
    needed, near = _pairs(planner, avoidable)
    shortest = dict(planner.routes({*needed, *near}))
    detours = dict(avoidable.detours(shortest))
    routes = [
        Route.driven(waypoints[source], waypoints[target], way, _length(polyline), speed, name)
        for pair in sorted(_within_limit(needed, shortest, detours))
        for name, polyline in ((None, shortest[pair]), ("detour", detours.get(pair)))
        if polyline is not None
        for (source, target), way in ((pair, polyline), (pair[::-1], polyline[::-1]))
    ]
    positions: dict[Place, Point] = {point: point for point in waypoints}
    return read_routes(routes, noise=noise, positions=positions)


def _pairs(planner: Planner, zones: _Zones) -> tuple[set[Pair], set[Pair]]:
    """The pairs that keep the waypoints connected, and those that are worth a route if there is room."""
    count = len(planner.waypoints)
    if 2 * (count - 1) <= _MAX_ROUTES:
        return set(), set(combinations(range(count), 2))
    nearest = np.argsort(planner.estimates, axis=1, kind="stable")[:, : _NEIGHBOURS + 1].tolist()
    near = {(min(one, other), max(one, other)) for one, row in enumerate(nearest) for other in row if one != other}
    return {*_spanning_tree(planner.estimates), *zones.outer_tree()}, near


def _spanning_tree(lengths: Floats) -> list[Pair]:
    # The same amount on every length changes no tree, and tells a tiny length from the 0 that means no edge.
    edges = csr_array(np.triu(np.where(np.isfinite(lengths), lengths + 1, 0), 1))
    ends = np.sort(np.transpose(minimum_spanning_tree(edges).nonzero()))
    return [(first, second) for first, second in ends.tolist()]


def _within_limit(needed: set[Pair], shortest: Mapping[Pair, Floats], detours: Mapping[Pair, Floats]) -> Iterator[Pair]:
    """The needed pairs, then the others from the shortest up, while both ends have room."""
    moves: Counter[int] = Counter()
    for pair in sorted(shortest, key=lambda pair: (pair not in needed, _length(shortest[pair]))):
        added = 1 + (pair in detours)
        if pair in needed or all(moves[end] + added <= _MAX_ROUTES for end in pair):
            moves.update(dict.fromkeys(pair, added))
            yield pair


def _length(polyline: Floats) -> float:
    return float(np.hypot(*np.diff(polyline, axis=0).T).sum())
