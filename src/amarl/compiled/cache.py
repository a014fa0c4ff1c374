"""A disk cache for kernels that can't go stale.

numba's own looks only at the file that defines a kernel, so it misses a change to a helper in another file. It also
numbers its entries, so two processes that compile at once can overwrite each other's.
"""

import hashlib
import pickle
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps


@cache
def _stamp() -> bytes:
    """A digest of every file that could hold compiled code, or the layout of one of its arguments."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    compiled = (source for source in sources if b"amarl.compiled" in source or b"class Mdp(" in source)
    return hashlib.sha256(numba.__version__.encode() + b"".join(compiled)).digest()


class _Entries:
    """One file for each signature of a kernel, which starts with the stamp of the sources that it was compiled from."""

    def __init__(self, folder: str, name: str) -> None:
        self.folder, self.name = Path(folder), name

    def _path(self, key: Any) -> Path:
        signature, machine, _ = key
        return self.folder / f"{self.name}.{hashlib.sha256(f'{signature}{machine}'.encode()).hexdigest()[:16]}.nbc"

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            if (entry := self._path(key).read_bytes()).startswith(_stamp()):
                return pickle.loads(entry.removeprefix(_stamp()))
        return None

    def save(self, key: Any, code: Any) -> None:
        draft = self.folder / f"{uuid.uuid4().hex}.draft"
        with suppress(OSError):  # a full disk costs the next run a compilation, and no more
            draft.write_bytes(_stamp() + dumps(code))
            draft.replace(self._path(key))
        draft.unlink(missing_ok=True)


class SourceKeyedCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Entries(self.cache_path, self._impl.filename_base)
