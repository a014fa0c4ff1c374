"""The run folder: written whole or not at all, never over another, and checked when it is opened."""

import errno
import hashlib
import itertools
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from amarl.errors import InputError
from amarl.policy.deployed import Policy
from amarl.policy.storage import FILES, read_policy

FORMAT = 1
MANIFEST, MISSION, DRAFT = "manifest.json", "mission.toml", ".amarl-draft-"


def free_name(wanted: Path, is_ours: Callable[[Path], bool] = lambda _: False) -> Path:
    """`wanted`, or the first of `wanted-2`, `wanted-3`, ... that is not taken, or is ours."""
    numbered = (wanted.with_name(f"{wanted.name}-{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([wanted], numbered) if not os.path.lexists(path) or is_ours(path))


def check_writable(folder: Path) -> None:
    """Refuse, before any work is done, a folder that the run could not be saved as."""
    with explained(folder):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir()) or folder.samefile(Path.cwd())):
            raise InputError(f"{folder} is in use, and amarl overwrites nothing. Name a new folder.")
        with tempfile.TemporaryFile(dir=next(parent for parent in folder.resolve().parents if parent.exists())) as file:
            file.write(b"A full disk still takes an empty file.")


def write_folder(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Fill a hidden draft and rename it. Returns its name, the next free one if `folder` was taken meanwhile."""
    folder = folder.resolve() if folder.is_symlink() else folder
    draft = folder.with_name(f"{DRAFT}{uuid.uuid4().hex[:8]}")
    with explained(folder):
        draft.mkdir(parents=True)
        try:
            fill(draft)
            _seal(draft)
            return _publish(draft, folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def check_folder(folder: Path, only: tuple[str, ...] | None = None) -> set[str]:
    """Refuse a folder whose files, or those named, are not as they were written. Returns the names of those checked."""
    digests = _read_manifest(folder)
    names = set(only or (*digests, *FILES, MISSION))
    for name in sorted(names):
        path = folder / name
        try:
            if not path.is_file() or _digest(path) != digests.get(name):
                raise InputError(f"{path} is missing, or has changed since the run. Restore it, or run again.")
        except OSError as error:
            raise InputError(f"{path} can't be read: {error.strerror}. Check its permissions.") from None
    return names


def load_policy(folder: str | os.PathLike[str]) -> Policy:
    """The policy of a run folder."""
    check_folder(Path(folder), FILES)
    return read_policy(Path(folder))


def _read_manifest(folder: Path) -> dict[str, str]:
    """Each file's digest, by its name."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError, RecursionError):
        manifest = None
    match manifest:
        case {"format": int(number)} if number > FORMAT:
            raise InputError(f"{folder} has format {number}, from a later amarl. Upgrade amarl.")
        case {"format": int(), "sha256": dict(digests)}:
            if stray := next((name for name in digests if Path(name).is_absolute() or ".." in Path(name).parts), None):
                raise InputError(f"{folder / MANIFEST} lists {stray!r}, outside the folder. Restore it, or run again.")
            return digests
    raise InputError(f"{folder} is not a run folder: it has no readable {MANIFEST}. Check the path, or restore it.")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _seal(draft: Path) -> None:
    """Add the manifest, and see that everything is on the disk before the folder gets its name."""
    digests = {path.relative_to(draft).as_posix(): _digest(path) for path in sorted(draft.rglob("*")) if path.is_file()}
    (draft / MANIFEST).write_text(json.dumps({"format": FORMAT, "sha256": digests}, indent=2) + "\n")
    for path in (*draft.rglob("*"), draft):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _publish(draft: Path, wanted: Path) -> Path:
    name = wanted
    while True:
        try:
            return draft.rename(name)  # which replaces an empty folder, and nothing else
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR, errno.EBUSY):
                raise
            name = free_name(wanted)


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        repair = "Make room, or name" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Name"
        raise InputError(f"{folder} can't be saved: {error.strerror}. {repair} another folder.") from None
