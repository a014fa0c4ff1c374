"""Run folders that an earlier amarl wrote."""

from pathlib import Path

import pytest

import amarl

STARTS = {
    "floor": [(1, 1), (2, 1)],
    "tables": [(0, 0), (1, 0)],
    "supervisor": [(1, 0)],
    "relay": ["a", "a"],
    "crew": [(0, 0), (1, 0)],
}


@pytest.mark.parametrize("name", STARTS)
def test_format_1_still_opens(name):
    folder = Path(__file__).parent / "saved" / "format-1" / name
    assert amarl.verify(folder).status == "holds"
    policy = amarl.load_policy(folder)
    assert any(policy.step(policy.start(), STARTS[name])[0])
