import gc
import sys

from amarl.cli import main


def start() -> None:
    """Most objects come from imports and live to the end, so the collector would spend a fifth of a run in vain."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    start()
