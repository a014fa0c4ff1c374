"""How well a policy does. This ranks policies; it proves nothing."""

from dataclasses import dataclass

import numpy as np

from amarl.arrays import Floats
from amarl.certificate.sampling import rehearse
from amarl.learning.learner import successes
from amarl.mdp.chain import long_run_shares, solve
from amarl.mdp.graph import transition_matrix
from amarl.mission import Problem
from amarl.policy.agent import Agent
from amarl.policy.team_model import COMPLETES, PROGRESS, TeamModel

PROGRESS_REWARD = 2.0
"""For a step that reaches an accepting set new to this round (Terashima et al. 2024)."""


@dataclass(frozen=True)
class Performance:
    acceptance: float
    """The probability that the team goes on finishing rounds, or stops for good."""
    reward_per_step: float
    mission_reward_per_step: float | None = None
    """Of the mission's `[reward]`."""
    estimated: bool = False

    @property
    def merit(self) -> tuple[float, float]:
        own = self.mission_reward_per_step
        return self.acceptance, self.reward_per_step if own is None else own


def measure(chain: TeamModel) -> Performance:
    """In the long run."""
    shares, recurrent_class = long_run_shares(chain.mdp)
    is_recurrent, moves = recurrent_class >= 0, chain.cost(None)
    accepted = is_recurrent & np.isin(recurrent_class, recurrent_class[chain.flags[COMPLETES] | (moves == 0)])
    acceptance = 1.0 if (accepted == is_recurrent).all() else min(_mean(shares, 1.0 * accepted), 1 - 1e-9)
    pace = _mean(shares, PROGRESS_REWARD * chain.flags[PROGRESS] * moves)
    return Performance(acceptance, pace, _mean(shares, chain.reward()) if chain.problem.reward else None)


def discounted(chain: TeamModel, reward: Floats, discount: float) -> float:
    """The expected return from the start."""
    return round(float(solve(discount * transition_matrix(chain.mdp), reward)[0]), 7)


def estimate(problem: Problem, agent: Agent) -> Performance:
    episodes = rehearse(problem, agent)
    pace = PROGRESS_REWARD * episodes["reward"].sum() / max(episodes["length"].sum(), 1)
    return Performance(float(successes(episodes).mean()), float(pace), estimated=True)


def _mean(shares: Floats, values: Floats) -> float:
    """Rounded, since the solver's last digits depend on the number of threads."""
    return round(float((shares * values).sum()), 9)
