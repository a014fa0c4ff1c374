"""Whether one of amarl's own policies can be certified by the compiled code, for a mission it wasn't made for."""

from amarl.certificate.questions import MAX_TRANSITIONS
from amarl.errors import InputError, LimitError
from amarl.mission import FINISHED, Problem
from amarl.mission.shapes import alone
from amarl.policy.agent import Agent
from amarl.policy.controller import Controller
from amarl.policy.crew import Crew
from amarl.policy.deployed import Policy
from amarl.policy.itinerary import Itinerary
from amarl.policy.monitors import with_task
from amarl.policy.team import IDLE
from amarl.policy.unfold import Driven, unfold


def is_at_home(policy: Policy, problem: Problem) -> bool:
    if len(policy.robots) != len(problem.start):
        raise InputError(f"The policy is for {len(policy.robots)} robots, but the mission has {len(problem.start)}.")
    try:
        return policy.chart.is_of(problem.world) and all(_fits(each.agent, problem) for each in policy.components)
    except LimitError:
        return False


def _fits(agent: Agent | Itinerary | Crew, problem: Problem) -> bool:
    """Worlds with one chart can differ in their starts and slips, which some agents rely on."""
    if isinstance(agent, Itinerary):
        return tuple(agent.starts) == problem.start
    if isinstance(agent, Crew):
        has_its_goals = agent.shares.shape[1] == (len(problem.task.goals) if problem.task else 0)
        return has_its_goals and not any(
            _gets_lost(each, alone(problem, robot, [])) for robot, each in enumerate(agent.agents)
        )
    if isinstance(agent, Controller):
        return True
    # A supervisor that is lost or done stands still at no cost in its chain, as real robots do only once they finish.
    chain = with_task(unfold(problem, Driven(agent), MAX_TRANSITIONS))
    return bool(((chain.moves[:, 0] != IDLE) | chain.flags.get(FINISHED, False)).all())


def _gets_lost(agent: Agent, problem: Problem) -> bool:
    if isinstance(agent, Controller):
        return False
    edges = unfold(problem, Driven(agent), MAX_TRANSITIONS).edge
    return edges is not None and bool(agent.is_lost(edges.max()))
