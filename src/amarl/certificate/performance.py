"""How well a policy does in the long run. This ranks policies; it proves nothing."""

from dataclasses import dataclass

import numpy as np

from amarl.certificate.sampling import rehearse
from amarl.learning.lockstep import successes
from amarl.mdp.chain import long_run_shares
from amarl.mission import Problem
from amarl.policy.controller import Controller
from amarl.policy.unfold import TeamModel

PROGRESS_REWARD = 2.0
"""For a step that reaches an accepting set new to this round (Terashima et al. 2024)."""


@dataclass(frozen=True)
class Performance:
    acceptance: float
    """The probability that the aggregator's automaton accepts."""
    reward_per_step: float
    mission_reward_per_step: float | None = None
    """Of the mission's `[reward]`."""
    estimated: bool = False

    @property
    def merit(self) -> tuple[float, float]:
        own = self.mission_reward_per_step
        return self.acceptance, self.reward_per_step if own is None else own


def measure(chain: TeamModel, controller: Controller) -> Performance:
    problem, aggregator = chain.problem, controller.aggregator
    shares, recurrent_class = long_run_shares(chain.mdp)
    is_recurrent = recurrent_class >= 0
    accepted = is_recurrent & np.isin(recurrent_class, recurrent_class[aggregator.completes[chain.edge]])
    acceptance = 1.0 if (accepted == is_recurrent).all() else min(_mean(shares, accepted), 1 - 1e-9)
    earned = chain.labels(name for name in problem.reward if name not in problem.world.costs)
    own = sum(
        weight * (earned[name] if name in earned else chain.cost(name)) for name, weight in problem.reward.items()
    )
    pace = _mean(shares, PROGRESS_REWARD * aggregator.progress[chain.edge])
    return Performance(acceptance, pace, _mean(shares, own) if problem.reward else None)


def estimate(problem: Problem, controller: Controller) -> Performance:
    episodes = rehearse(problem, controller)
    pace = PROGRESS_REWARD * episodes["reward"].sum() / episodes["length"].sum()
    return Performance(float(successes(episodes).mean()), float(pace), estimated=True)


def _mean(shares: np.ndarray, values: np.ndarray | float) -> float:
    """Rounded, since the solver's last digits depend on the number of threads."""
    return round(float((shares * values).sum()), 9)
