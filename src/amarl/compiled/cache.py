"""A disk cache for kernels that can't go stale.

numba's own looks only at the file that defines a kernel, so it misses a change to a helper in another file. It also
numbers its entries, so two processes that compile at once can overwrite each other's.
"""

import hashlib
import inspect
import logging
import pickle
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps

_ROOT = Path(__file__).parents[2]


@cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    """A file's source, and the files of amarl that it imports from."""
    source = path.read_bytes()
    modules = (
        _ROOT / name.decode().replace(".", "/") for name in re.findall(rb"^from (amarl[\w.]*) import", source, re.M)
    )
    return source, [each / "__init__.py" if each.is_dir() else each.with_suffix(".py") for each in modules]


def _class_files(kinds: Iterable[Any]) -> Iterator[Path]:
    for kind in kinds:
        if isinstance(kind, numba.types.BaseNamedTuple):
            yield Path(inspect.getfile(kind.instance_class))
            yield from _class_files(kind)


def _stamp(file: Path, signature: Iterable[Any]) -> bytes:
    """A digest of the compiled code that a kernel can reach: through its file's imports, and its arguments' classes."""
    files = list({file, *_class_files(signature)})
    for each in files:
        files += (imported for imported in _read(each)[1] if imported not in files)
    sources = sorted(_read(each)[0] for each in files)
    compiled = (source for source in sources if b"amarl.compiled" in source or b"class Mdp(" in source)
    return hashlib.sha256(numba.__version__.encode() + b"".join(compiled)).digest()


class _Entries:
    """One file for each signature of a kernel, which starts with the stamp of the sources that it was compiled from."""

    def __init__(self, folder: str, name: str, file: str) -> None:
        self.folder, self.name, self.file = Path(folder), name, Path(file)

    def _path(self, key: Any) -> Path:
        signature, machine, _ = key
        return self.folder / f"{self.name}.{hashlib.sha256(f'{signature}{machine}'.encode()).hexdigest()[:16]}.nbc"

    def load(self, key: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # a power cut can leave an entry cut short
            if (entry := self._path(key).read_bytes()).startswith(stamp := _stamp(self.file, key[0])):
                return pickle.loads(entry.removeprefix(stamp))
        return None

    def save(self, key: Any, code: Any) -> None:
        draft = self.folder / f"{uuid.uuid4().hex}.draft"
        try:
            draft.write_bytes(_stamp(self.file, key[0]) + dumps(code))
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)


class _SourceKeyedCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Entries(self.cache_path, self._impl.filename_base, inspect.getfile(function))

    def save_overload(self, signature: Any, code: Any) -> None:
        try:
            super().save_overload(signature, code)
        except OSError:
            _warn_once()


class _NoCache(NullCache):  # type: ignore[misc]
    def save_overload(self, signature: Any, code: Any) -> None:
        _warn_once()


def cache_for(function: Any) -> Any:
    try:
        return _SourceKeyedCache(function)
    except RuntimeError:  # numba found no folder that it may write to
        return _NoCache()


@cache
def _warn_once() -> None:
    logging.getLogger("amarl").warning(
        "amarl can't save its compiled code, so the next run will compile again. "
        "Set NUMBA_CACHE_DIR to a folder that is writable and has room."
    )
