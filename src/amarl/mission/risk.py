"""Whether a mission lets a robot be disabled."""

from amarl.logic import Formula, Op
from amarl.mission.problem import Problem
from amarl.mission.requirements import FINISHED, CostLimit, ExpectedCost, LtlRequirement, Requirement

FINISHES = Formula(Op.EVENTUALLY, (Formula(Op.PROPOSITION, name=FINISHED),))


def is_about_finishing(requirement: Requirement) -> bool:
    """Whether it asks for a high chance of `F finished`."""
    if not isinstance(requirement, LtlRequirement):
        return False
    return requirement.formula == FINISHES and requirement.bound.high and requirement.steps is None


def accepts_risk(problem: Problem) -> bool:
    """A task must be finished for sure, unless a requirement says how much risk may be taken."""
    return problem.world.timing is not None and any(
        is_about_finishing(each) or (isinstance(each, CostLimit | ExpectedCost) and each.cost == "risk")
        for each in problem.requirements
    )
