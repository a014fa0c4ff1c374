"""Names for moves that tell the moves of one place apart."""

from collections.abc import Sequence

import numpy as np

from amarl.arrays import Ints, offsets, owners, ranks


def numbered(names: Sequence[str], kind: Ints, first_choice: Ints) -> tuple[tuple[str, ...], Ints]:
    """A world's `move_names` and `move_kind`, in which a name that a place repeats is "go", "go (2)" and so on."""
    group = owners(first_choice).astype(np.int64) * len(names) + kind
    repeat = np.empty(len(kind), np.int64)
    repeat[np.argsort(group, kind="stable")] = ranks(offsets(np.unique(group, return_counts=True)[1]))
    used, move_kind = np.unique(repeat * len(names) + kind, return_inverse=True)
    pairs = (divmod(each, len(names)) for each in used.tolist())
    spelt = tuple(f"{names[name]} ({earlier + 1})" if earlier else names[name] for earlier, name in pairs)
    return spelt, move_kind.astype(np.uint32)
