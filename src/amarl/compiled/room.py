"""Room for what a kernel fills, since it can't allocate.

Zeroed memory costs nothing until it is written, so all that a limit allows is reserved at once. Only a cap on address
space, as from `ulimit -v` or a cluster's scheduler, counts what is merely reserved.
"""

import mmap
import resource
from typing import Any

from numpy.typing import NDArray

_SPARE = 1 << 27


def affordable_share(size: int) -> float:
    """How much of so many bytes can be reserved, with some to spare. All, unless address space is capped."""
    if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
        return 1.0
    for share in (0.9**step for step in range(60)):
        try:
            mmap.mmap(-1, int(share * size) + _SPARE, mmap.MAP_PRIVATE).close()
            return share
        except OSError:
            continue
    raise MemoryError


def shrunk(array: NDArray[Any], rows: int) -> NDArray[Any]:
    """Gives back all but the first rows, in place. The array must have no views."""
    array.resize((rows, *array.shape[1:]), refcheck=False)
    return array


def capped_note(share: float) -> str:
    """For the message of a limit that was lowered to a share."""
    return " The cap on memory (ulimit -v) has lowered this limit." if share < 1 else ""
