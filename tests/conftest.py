import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpus():
    """The folder of public maps, models and formulas."""
    if not (folder := os.environ.get("AMARL_CORPUS")):
        pytest.skip("AMARL_CORPUS is not set")
    return Path(folder)
