"""What can still be said of a policy whose chain is too large to check."""

from scipy.special import betaincinv

from amarl.learning.learner import successes
from amarl.learning.rehearsal import rehearse
from amarl.mission import Problem
from amarl.policy.agent import Agent

RUNS, STEPS = 1000, 2000


def sample(problem: Problem, agent: Agent) -> tuple[float, str]:
    """The share of simulated runs that go well, and a sentence that says what that is worth."""
    good = int(successes(rehearse(problem, agent, RUNS, STEPS)).sum())
    lowest = betaincinv(good, RUNS - good + 1, 0.05) if good else 0.0  # Clopper and Pearson 1934
    return good / RUNS, (
        f"In {good} of {RUNS} simulated runs of {STEPS} steps the team finished a round and broke no requirement "
        f"(at least {lowest:.3f} of such runs, with 95% confidence). Finite runs prove nothing about endless ones."
    )
