import pytest


@pytest.fixture
def tables():
    """A small valid mission, as the arguments of `Mission`. Its places are numbered 0 1 2 # 3, then 4 to 8."""
    return {
        "world": {"grid": "a..#b\n.....\n"},
        "team": {"start": [[0, 1], [4, 1]], "names": ["ada", "bo"]},
        "require": {"patrol": {"ltl": "GF a & GF b"}},
    }


@pytest.fixture
def hoa():
    """An automaton for GF a."""
    return b'HOA: v1\nStart: 0\nAP: 1 "a"\nAcceptance: 1 Inf(0)\n--BODY--\nState: 0\n[0] 0 {0}\n[!0] 0\n--END--\n'
