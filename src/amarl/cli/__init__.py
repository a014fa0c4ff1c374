"""The command line. Whatever goes wrong ends in one message and an exit status."""

import os
import sys
from collections.abc import Sequence

from amarl.cli.commands import DOES_NOT_HOLD
from amarl.cli.options import parser_of_commands
from amarl.errors import AmarlError, InputError

BAD_INPUT, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(parser_of_commands().parse_args(arguments))
    try:
        status = int(options.pop("command")(**options))
        sys.stdout.flush()
        return status
    except AmarlError as error:
        print(f"amarl: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else DOES_NOT_HOLD
    except MemoryError:
        print(
            "amarl: There is not enough memory. Make the world, the team or the formula smaller, "
            "use fewer seeds, or allow more memory.",
            file=sys.stderr,
        )
        return BAD_INPUT
    except OSError as error:
        _report_system_fault(error)
        return BAD_INPUT
    except KeyboardInterrupt as interrupt:
        print("amarl: interrupted.", *getattr(interrupt, "__notes__", ()), file=sys.stderr)
        return INTERRUPTED


def _report_system_fault(error: OSError) -> None:
    if not isinstance(error, BrokenPipeError):  # as after `| head`, which is nobody's fault
        where = f"{error.filename}: " if error.filename else ""
        print(f"amarl: {where}{error.strerror or error}. Check the disk's room and permissions.", file=sys.stderr)
    try:
        sys.stdout.flush()
    except OSError:  # which Python would report again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
