"""Positions for the places of a world that gives none."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from amarl.arrays import Floats, Ints

_MOST_WORK = 20_000_000


def spread_out(count: int, ends: Ints, lengths: Floats) -> Floats:
    """Points whose distances are near those along some edges, by stress majorisation (Gansner et al. 2004)."""
    if count < 3 or not len(ends):
        return np.column_stack((np.arange(count), np.zeros(count)))
    apart = shortest_path(sparse.csr_array((lengths / lengths.mean(), tuple(ends.T)), (count, count)), directed=False)
    apart[np.isinf(apart)] = apart[np.isfinite(apart)].max() + 1
    # Four places that are far from each other give a first picture, and a little noise parts those that coincide.
    pivots = [0]
    for _ in range(4):
        pivots.append(int(apart[pivots].min(axis=0).argmax()))
    points = _along_main_axes(apart[:, pivots]) + np.random.default_rng(0).normal(0, 0.05, (count, 2))
    weights = np.divide(1, apart**2, out=np.zeros_like(apart), where=apart > 0)
    for _ in range(min(300, 5 + _MOST_WORK // count**2)):
        gaps = points[:, None] - points
        stretch = apart / np.maximum(np.hypot(*gaps.T), 1e-9)
        wanted = weights @ points + np.einsum("ij,ijk->ik", weights * stretch, gaps)
        points = (points + 3 * wanted / weights.sum(axis=1)[:, None]) / 4
    return _along_main_axes(points)


def _along_main_axes(points: Floats) -> Floats:
    centred = points - points.mean(axis=0)
    return np.asarray(centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1])
