import gc
import os
import sys

from amarl.cli import main


def start() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would only spin
    gc.set_threshold(100_000)  # most objects come from imports and live to the end, so collecting them is in vain
    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    start()
