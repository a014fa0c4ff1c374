"""On a full disk Storm may stop writing a file and report nothing. So each file's end is checked."""

import errno
from pathlib import Path


def check_ending(path: Path, ending: bytes) -> None:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(ending), 0))
        if file.read() != ending:
            raise cut_short(path)


def cut_short(path: Path) -> OSError:
    return OSError(errno.ENOSPC, f"Storm could not write all of {path.name}, so the disk may be full")


def no_temporary_files(error: OSError) -> str:
    return f"Storm's temporary files can't be written: {error.strerror}. Make room, or set TMPDIR to another folder."
