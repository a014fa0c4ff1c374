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
