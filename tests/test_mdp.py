"""Algorithms on MDPs, against Storm and against closed forms."""

import numpy as np
import pytest

from amarl.mdp.chain import long_run_shares
from amarl.mdp.graph import Backwards, transition_matrix
from amarl.mdp.model import Mdp
from amarl.storm import Model, check


def random_mdp(rng, states, most_choices):
    def choice(state):
        targets = np.clip(state + rng.integers(-2, 4, rng.integers(1, 3)), 0, states - 1)
        return list(zip(targets.tolist(), rng.dirichlet(np.ones(len(targets))).tolist(), strict=True))

    return Mdp.from_lists(
        [[choice(state) for _ in range(rng.integers(1, most_choices + 1))] for state in range(states)]
    )


def test_the_winning_region_agrees_with_storm():
    rng, wins = np.random.default_rng(0), 0
    for _ in range(150):
        mdp, goals = random_mdp(rng, 8, 3), dict(zip("ab", rng.random((2, 8)) < 0.4, strict=True))
        (always_risks,) = check(Model(mdp, goals), ['P<1 [ (G F "a") & (G F "b") ]'])
        winning = Backwards.of(mdp).can_repeat(list(goals.values()), np.ones(mdp.choices, bool)).states[0]
        assert winning != always_risks.value
        wins += winning
    assert 30 < wins < 120


def test_long_run_shares_agree_with_powers_of_the_matrix():
    rng = np.random.default_rng(1)
    for _ in range(60):
        chain = random_mdp(rng, 12, 1)
        limit = (np.eye(12) + transition_matrix(chain).toarray()) / 2  # waiting at random removes any period
        for _ in range(60):
            limit = limit @ limit
            limit /= limit.sum(axis=1, keepdims=True)
        assert long_run_shares(chain) == pytest.approx(limit[0], abs=1e-8)


def test_long_run_shares_of_a_large_ring():
    leave = np.random.default_rng(2).uniform(0.1, 0.9, 5000)
    ring = Mdp.from_lists([[[(state, 1 - chance), ((state + 1) % 5000, chance)]] for state, chance in enumerate(leave)])
    assert long_run_shares(ring) == pytest.approx(1 / leave / (1 / leave).sum())
