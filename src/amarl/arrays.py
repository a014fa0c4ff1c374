"""Names for the kinds of array that the packages pass to each other."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Bools: TypeAlias = NDArray[np.bool_]


def offsets(counts: Any) -> Ints:
    """Where each of a run of groups starts, given their sizes, and then where the last one ends."""
    return np.concatenate(([0], np.cumsum(counts))).astype(np.uint32)


def owners(first: Ints) -> Ints:
    """For each item, the group that it is in. The inverse of `offsets`."""
    return np.repeat(np.arange(len(first) - 1, dtype=np.uint32), np.diff(first))


def totals(group: Ints, values: Floats, groups: int = 0) -> Floats:
    """The sum of the values in each group."""
    return np.asarray(np.bincount(group, values, groups), np.float64)


def ranks(first: Ints) -> Ints:
    """For each item, its position within its group."""
    return np.arange(first[-1], dtype=np.uint32) - first[owners(first)]


def distinct_rows(rows: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct rows of a table, and for each row its number among them. Many times faster than `unique(axis=0)`."""
    whole = np.ascontiguousarray(rows).view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, first, number = np.unique(whole, return_index=True, return_inverse=True)
    return rows[first], number.astype(np.uint32)


def any_in(flags: Bools, first: Ints) -> Bools:
    """For each of a run of groups, none of them empty, whether it has a flag set."""
    return np.logical_or.reduceat(flags, first[:-1])
