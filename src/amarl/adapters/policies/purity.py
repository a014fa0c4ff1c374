"""Signs that a policy is not a pure function."""

import gc
import pickle
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

LEAST_QUESTIONS = 2000
"""A policy is asked everything a second time, and more often if that comes to fewer questions than this."""


class NotPure(Exception):
    """The policy is no function of its memory and the places, so no one chain describes it."""


@contextmanager
def no_random_draws() -> Iterator[None]:
    """Raises NotPure if a random generator moves meanwhile. A rare whim can hide from any number of questions."""
    generators = _generators()
    before = pickle.dumps([read() for read in generators])
    yield
    if pickle.dumps([read() for read in generators]) != before:
        raise NotPure("The policy draws random numbers.")


def _generators() -> list[Callable[[], object]]:
    """A reader for the state of each one in the process."""
    readers: list[Callable[[], object]] = []
    for each in gc.get_objects():
        kind = type(each)  # `isinstance` would wake lazy proxies
        if issubclass(kind, random.Random) and not issubclass(kind, random.SystemRandom):
            readers.append(each.getstate)
        elif issubclass(kind, np.random.BitGenerator):
            readers.append(lambda bits=each: bits.state)  # type: ignore[misc]
    if torch := sys.modules.get("torch"):
        readers.append(lambda: torch.get_rng_state().tolist())
    return readers
