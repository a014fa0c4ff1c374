"""Storm reports no failure to write a file: on a full disk it just stops. So each file's end is checked."""

import errno
import os
from pathlib import Path
from typing import NoReturn


def check_ending(path: Path, ending: bytes) -> None:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(ending), 0))
        if file.read() != ending:
            raise_cut_short(path)


def raise_cut_short(path: Path) -> NoReturn:
    """Writing more to the file brings out the system's own error, if its cause is still there."""
    with path.open("ab") as file:
        file.write(os.urandom(1 << 16))
    raise OSError(errno.ENOSPC, f"Storm could not write all of {path.name}")


def no_temporary_files(error: OSError) -> str:
    return f"Storm's temporary files can't be written: {error.strerror}. Make room, or set TMPDIR to another folder."
