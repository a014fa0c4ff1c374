import os
import signal

import numpy as np
import pytest

from amarl.errors import CheckerError
from amarl.mdp.model import Mdp
from amarl.storm import Model, check, client

GOAL = {"goal": np.array([False, True, False])}
GAMBLE = Mdp.from_lists([[[(0, 0.5), (1, 0.1), (2, 0.3), (1, 0.1)], [(2, 1.0)]], [[(1, 1.0)]], [[(2, 1.0)]]])


def test_values_come_with_tight_bounds():
    best, worst, sure = check(Model(GAMBLE, GOAL), ['Pmax=? [F "goal"]', 'Pmin=? [G F "goal"]', 'P>0 [F "goal"]'])
    assert best.lower - 1e-15 <= 0.4 <= best.upper + 1e-15
    assert best.upper - best.lower <= 2e-8
    assert (worst.value, sure.value) == (0, 0)


@pytest.mark.parametrize("outcomes", [[(0, 0.9), (0, 0.9)], [(0, np.nan)], [(1, 1.0)], [(0, 1.0), (0, 0.0)], []])
def test_a_malformed_model_never_reaches_storm(outcomes):
    with pytest.raises(CheckerError, match="malformed"):
        Model(Mdp.from_lists([[outcomes]]))


def test_a_refused_query_is_an_error_and_prints_nothing(capfd):
    with pytest.raises(CheckerError, match="nowhere"):
        check(Model(GAMBLE, GOAL), ['Pmax=? [F "nowhere"]'])
    assert capfd.readouterr() == ("", "")


def test_a_crash_is_an_error_and_storm_starts_again():
    client.version()
    os.kill(client._workers[os.getpid()].process.pid, signal.SIGKILL)
    with pytest.raises(CheckerError, match="crashed"):
        client.call("version")
    assert check(Model(GAMBLE, GOAL), ['Pmax=? [F "goal"]'])[0].value == pytest.approx(0.4)


def test_a_hang_is_an_error():
    with pytest.raises(CheckerError, match="no answer within 1 s"):
        check(Model(GAMBLE, GOAL), ['Pmax=? [F<=1000000000000 "goal"]'], seconds=1)
