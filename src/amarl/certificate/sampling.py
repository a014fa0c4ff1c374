"""What can still be said of a policy whose chain is too large to check."""

import numpy as np
from scipy.special import betaincinv

from amarl.learning.learner import Schedule, successes
from amarl.learning.lockstep import LockstepLearner
from amarl.learning.simulator import Rewards, Simulator
from amarl.mission import Problem
from amarl.policy.agent import Agent

RUNS, STEPS = 1000, 2000


def rehearse(problem: Problem, agent: Agent) -> np.ndarray:
    """The records of episodes in which the policy neither explores nor learns. Their reward counts progress."""
    simulator = Simulator.of(problem)
    rewards = Rewards.of(problem, simulator, 1.0 * agent.progress, {})
    learner = LockstepLearner(agent, simulator, rewards, Schedule(RUNS, STEPS, 0, 0, 0, 0, 0), seed=0)
    learner.run(RUNS)
    return learner.episodes


def sample(problem: Problem, agent: Agent) -> tuple[float, str]:
    """The share of simulated runs that go well, and a sentence that says what that is worth."""
    good = int(successes(rehearse(problem, agent)).sum())
    lowest = betaincinv(good, RUNS - good + 1, 0.05) if good else 0.0  # Clopper and Pearson 1934
    return good / RUNS, (
        f"In {good} of {RUNS} simulated runs of {STEPS} steps the team finished a round and broke no requirement "
        f"(at least {lowest:.3f} of such runs, with 95% confidence). Finite runs prove nothing about endless ones."
    )
