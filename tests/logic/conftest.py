import os
import random

import pytest


@pytest.fixture
def seeds():
    """`seeds(n)` gives n seeded generators, or a multiple of n if AMARL_TEST_SCALE says so."""
    scale = int(os.environ.get("AMARL_TEST_SCALE", "1"))
    return lambda count: map(random.Random, range(count * scale))
