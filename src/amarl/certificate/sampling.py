"""What can still be said of a policy whose chain is too large to check."""

from amarl.learning.learner import successes
from amarl.learning.rehearsal import rehearse
from amarl.mission import Problem
from amarl.policy.agent import Agent

RUNS, STEPS = 1000, 2000


def lower_bound(good: int, trials: int, doubt: float) -> float:
    """On a chance, by Clopper and Pearson 1934. It is too high in a share `doubt` of samples at most."""
    from scipy.special import betaincinv  # slow to import, and most runs sample nothing

    return float(betaincinv(good, trials - good + 1, doubt)) if good else 0.0


def sample(problem: Problem, agent: Agent) -> tuple[float, str]:
    """The share of simulated runs that go well, and a sentence that says what that is worth."""
    good = int(successes(rehearse(problem, agent, RUNS, STEPS)).sum())
    lowest = lower_bound(good, RUNS, 0.05)
    return good / RUNS, (
        f"In {good} of {RUNS} simulated runs of {STEPS} steps the team finished a round and broke no requirement "
        f"(at least {lowest:.3f} of such runs, with 95% confidence). Finite runs prove nothing about endless ones."
    )
