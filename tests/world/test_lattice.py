from itertools import product
from math import gcd, hypot

import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

from amarl.world.lattice import Lattice


def edges_of(is_open):
    height, width = is_open.shape
    edges = np.zeros((is_open.size, is_open.size))
    for y, x, v, u in product(range(height), range(width), range(-2, 3), range(-2, 3)):
        (top, bottom), (left, right) = sorted((y, y + v)), sorted((x, x + u))
        is_inside = top >= 0 and left >= 0 and bottom < height and right < width
        if gcd(u, v) == 1 and is_inside and is_open[top : bottom + 1, left : right + 1].all():
            edges[y * width + x, (y + v) * width + x + u] = hypot(u, v)
    return edges


@pytest.mark.parametrize("seed", range(8))
def test_paths_are_as_short_as_scipy_s(seed):
    rng = np.random.default_rng(seed)
    is_open = rng.random((17, 23)) > seed / 18
    sources = rng.choice(np.flatnonzero(is_open), 4, replace=False)
    edges, lattice = edges_of(is_open), Lattice.of(is_open)
    expected, forest = dijkstra(edges, indices=sources), lattice.search(sources)
    assert forest.length == pytest.approx(expected.min(axis=0))
    for node in np.flatnonzero(np.isfinite(forest.length)):
        path = forest.path_to(node)
        steps = edges[path[:-1], path[1:]]
        assert path[0] == sources[forest.source[node]]
        assert steps.all() and steps.sum() == pytest.approx(forest.length[node])

    near = expected[0] <= 6.5
    assert lattice.search(sources[:1], 6.5).length[near] == pytest.approx(expected[0][near])
    bounds = lattice.between(sources)
    assert (bounds >= expected[:, sources] - 1e-9).all()
    assert (np.isfinite(bounds) == np.isfinite(expected[:, sources])).all()
