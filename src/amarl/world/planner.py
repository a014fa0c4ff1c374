"""Finds short routes over a floor: a shortest path between pixels' centres, then pulled taut.

A saved run on a ROS map is verified on the routes that this finds, so a change to them needs a new format.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property, reduce
from itertools import groupby, product
from typing import Any, TypeAlias

import numpy as np
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra, shortest_path

from amarl.arrays import Floats, Ints
from amarl.world.floor import Floor

Pair: TypeAlias = tuple[int, int]

_STEPS = [(u, v) for u, v in product(range(-2, 3), repeat=2) if np.gcd(u, v) == 1]
"""A king's moves and a knight's. Paths of these are within 3% of straight, so they pick the right side of a wall."""
_REACH = 4
"""How many pixels from a waypoint its way onto the lattice may be."""
_PULLS = 4
"""Even, since each pull reverses the path."""


class Planner:
    """Routes between waypoints, which are known by their numbers."""

    def __init__(self, floor: Floor, waypoints: Floats) -> None:
        self.floor = floor
        self.waypoints = waypoints
        open_pixels = floor.open_pixels
        self._pixels = np.flatnonzero(open_pixels)
        self._nodes = np.full(open_pixels.shape, -1, np.int32)
        self._nodes[open_pixels] = np.arange(len(self._pixels))
        self._lattice = _lattice(self._nodes)
        self._anchors = np.array([self._anchor(point) for point in waypoints])

    @cached_property
    def estimates(self) -> Floats:
        """For each pair, about the length of its route. Infinite if there is none."""
        segments = np.stack(np.broadcast_arrays(self.waypoints[:, None], self.waypoints), axis=2)
        straight = np.linalg.norm(segments[:, :, 0] - segments[:, :, 1], axis=2)
        winding = np.maximum(self._bounds * self.floor.occupancy.resolution, straight)
        return np.asarray(np.where(self.floor.is_clear(segments), straight, winding))

    def routes(self, pairs: Iterable[Pair]) -> Iterator[tuple[Pair, Floats]]:
        """The polyline of each pair that has a route."""
        for source, group in groupby(sorted(pairs), key=lambda pair: pair[0]):
            hidden = []
            for pair in group:
                if self.floor.is_clear(segment := self.waypoints[list(pair)]):
                    yield pair, segment
                elif np.isfinite(self._bounds[pair]):
                    hidden.append(pair[1])
            if hidden:
                yield from self._winding_routes(source, hidden)

    def _winding_routes(self, source: int, targets: list[int]) -> Iterator[tuple[Pair, Floats]]:
        limit = self._bounds[source, targets].max() + 1
        _, before = dijkstra(self._lattice, indices=self._anchors[source], limit=limit, return_predecessors=True)
        for target in targets:
            nodes = [self._anchors[target]]
            while before[nodes[-1]] >= 0:
                nodes.append(before[nodes[-1]])
            path = np.vstack([self.waypoints[source], self._centres(nodes[::-1]), self.waypoints[target]])
            yield (source, target), _taut(path, self.floor)

    def _centres(self, nodes: Any) -> Floats:
        row, column = np.unravel_index(self._pixels[nodes], self._nodes.shape)
        return self.floor.occupancy.metres(np.stack((column, row), axis=-1) + 0.5)

    def _anchor(self, point: Floats) -> int:
        """The nearest node that the point has a clear line to, or -1."""
        rows, columns = (
            slice(max(each - _REACH, 0), each + _REACH + 1)
            for each in self.floor.occupancy.pixels(point).astype(int)[::-1]
        )
        near = self._nodes[rows, columns]
        nodes = sorted(near[near >= 0], key=lambda node: np.hypot(*(self._centres(node) - point)))
        return next((int(node) for node in nodes if self.floor.is_clear(np.array([point, self._centres(node)]))), -1)

    @cached_property
    def _bounds(self) -> Floats:
        """For each pair, the length in pixels of some path between their anchors. It keeps later searches local."""
        anchored = np.flatnonzero(self._anchors >= 0)
        bounds = np.full((len(self._anchors),) * 2, np.inf)
        if anchored.size:
            sources, number = np.unique(self._anchors[anchored], return_inverse=True)
            bounds[np.ix_(anchored, anchored)] = _through_regions(self._lattice, sources)[np.ix_(number, number)]
        return bounds


def _lattice(nodes: Ints) -> csr_array:
    """A step needs its whole bounding block of pixels open, and then every point of it is on the floor.

    A step that can't be taken is a loop, so that every node has as many edges.
    """
    padded, (height, width) = np.pad(nodes, 2, constant_values=-1), nodes.shape
    is_open, here = padded >= 0, np.flatnonzero(nodes >= 0)

    def shifted(image: Any, u: int, v: int) -> Any:
        return image[2 + v : 2 + v + height, 2 + u : 2 + u + width]

    columns = []
    for u, v in _STEPS:
        block = product(range(min(u, 0), max(u, 0) + 1), range(min(v, 0), max(v, 0) + 1))
        can_step = reduce(np.logical_and, (shifted(is_open, *offset) for offset in block))
        columns.append(np.where(can_step, shifted(padded, u, v), nodes).take(here))
    targets = np.array(columns).T
    lengths = np.tile(np.linalg.norm(_STEPS, axis=1), len(here))
    first = np.arange(0, targets.size + 1, len(_STEPS), dtype=np.int32)
    return csr_array((lengths, targets.ravel(), first), shape=(len(here), len(here)))


def _through_regions(lattice: csr_array, sources: Ints) -> Floats:
    """Lengths of paths between sorted sources, from one search that gives each node to its nearest (Mehlhorn 1988)."""
    length, _, nearest = dijkstra(lattice, indices=sources, min_only=True, return_predecessors=True)
    region = np.searchsorted(sources, nearest)
    between = np.full((len(sources),) * 2, np.inf)
    for step, targets in zip(_STEPS, lattice.indices.reshape(-1, len(_STEPS)).T, strict=True):
        inner = np.flatnonzero(nearest != nearest[targets])
        outer = targets[inner]
        np.minimum.at(between, (region[inner], region[outer]), length[inner] + np.hypot(*step) + length[outer])
    return np.asarray(shortest_path(between))


def _taut(path: Floats, floor: Floor) -> Floats:
    """Cuts the corners from each end in turn. Only clear segments replace parts of the path."""
    for _ in range(_PULLS):
        points = shapely.get_coordinates(shapely.segmentize(shapely.LineString(path), floor.occupancy.resolution))
        kept = [0]
        while kept[-1] < len(points) - 1:
            kept.append(_far_in_sight(points, kept[-1], floor))
        path = points[kept[::-1]]
    return path


def _far_in_sight(points: Floats, start: int, floor: Floor) -> int:
    """A late point with a clear line from the start. Bisection ends just after one that it tried, or the next point."""

    def is_hidden(end: int) -> bool:
        return not floor.is_clear(points[[start, end]])

    last = len(points) - 1
    if start + 1 == last or not is_hidden(last):
        return last
    return bisect_left(range(last), True, lo=start + 2, key=is_hidden) - 1
