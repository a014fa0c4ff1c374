"""Requirements of the few shapes that get special treatment."""

import numpy as np

from amarl.arrays import Bools
from amarl.logic import Formula, Op, conjuncts, negation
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


def avoided_places(requirement: Requirement, problem: Problem) -> list[Bools | None]:
    """For each conjunct that is sure and only keeps every robot out of some places, as `G !zone` does, those places."""
    if not isinstance(requirement, LtlRequirement) or requirement.steps is not None:
        return [None]
    if requirement.bound.strict or requirement.bound.threshold != requirement.bound.high:
        return [None]
    formula = requirement.formula if requirement.bound.high else negation(requirement.formula)
    return [_never_at(part, problem) for part in conjuncts(formula)]


def _never_at(formula: Formula, problem: Problem) -> Bools | None:
    if formula.op is Op.ALWAYS:
        return any_robot_at(negation(formula.operands[0]), problem)
    if formula.op is Op.NOT and formula.operands[0].op is Op.EVENTUALLY:
        return any_robot_at(formula.operands[0].operands[0], problem)
    return None


def any_robot_at(formula: Formula, problem: Problem, holds: bool = True) -> Bools | None:
    """The places such that a formula holds just when some robot is at one of them, if there are such."""
    if formula.op is Op.NOT:
        return any_robot_at(formula.operands[0], problem, not holds)
    if formula.op is (Op.OR if holds else Op.AND):
        parts = [any_robot_at(each, problem, holds) for each in formula.operands]
        known = [each for each in parts if each is not None]
        return np.asarray(np.any(known, axis=0)) if len(known) == len(parts) else None
    label = problem.labels.get(formula.name or "") if formula.op is Op.PROPOSITION and holds else None
    return label.places if label and label.count == 1 and len(label.robots) == len(problem.start) else None
