"""Solves a lockstep mission on its joint model, whatever mix of requirements it has."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from amarl.mission import Bound, CostLimit, ExpectedCost, Probability, Problem, Requirement, Task
from amarl.policy.team_model import TeamModel
from amarl.policy.unfold import Free, unfold
from amarl.synthesis.arena import build_arena
from amarl.synthesis.budget_shield import Shielded, budget_shield
from amarl.synthesis.mixture import Mixture
from amarl.synthesis.reference import Reference, Solver, infinite

_ALMOST = 1e-9


class Plan(NamedTuple):
    solver: Solver
    mixture: Mixture[Reference]

    @property
    def values(self) -> dict[str, float]:
        """Of the requirements that are neither sure nor limits."""
        objectives = self.solver.arena.objectives
        return {
            each.requirement.name: each.value(float(mean))
            for each, mean in zip(objectives, self.mixture.mean, strict=True)
        }

    def shields(self, patience: int) -> list[Shielded]:
        """One for each component. Each gets the mixture's slack, and none in what is optimised."""
        pairs = zip(self.solver.arena.objectives, self.mixture.mean, strict=True)
        slack = np.array([0.0 if each.needed is None else max(mean - each.needed, 0.0) for each, mean in pairs])
        return [budget_shield(self.solver, reference, slack, patience) for reference in self.mixture.candidates]


class Planner:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.is_exact = True
        """Whether every search so far would have found a policy if there were one."""

    @cached_property
    def team(self) -> TeamModel:
        return unfold(self.problem, Free.of(self.problem))

    def plan(self, problem: Problem) -> Plan | None:
        """For our problem, or for one with other requirements."""
        requirements = [self._with_threshold(each) for each in problem.requirements]
        plan = self._solve(requirements)
        query = next(
            (each for each in requirements if not isinstance(each, Task) and each.bound.threshold is None), None
        )
        others = [each for each in requirements if each is not query]
        if plan and isinstance(query, Probability) and abs(plan.values[query.name] - query.bound.high) < _ALMOST:
            # Only the graph can tell a probability of 1 from one that rounds to it.
            return (
                self._solve([*others, replace(query, bound=Bound(query.bound.high, float(query.bound.high)))]) or plan
            )
        if not plan and isinstance(query, ExpectedCost) and self._solve(others):
            raise infinite(query.name, "every policy that meets the rest can miss its target, or pays without end")
        return plan

    def values(self, problem: Problem) -> dict[str, float] | None:
        if not (plan := self.plan(problem)):
            return None
        return {
            each.name: float(each.bound.high) for each in problem.requirements if isinstance(each, Probability)
        } | plan.values

    def _solve(self, requirements: list[Requirement]) -> Plan | None:
        solver = Solver(build_arena(self.team, requirements))
        self.is_exact &= solver.arena.is_exact
        mixture = solver.solve()
        return Plan(solver, mixture) if mixture else None

    def _with_threshold(self, requirement: Requirement) -> Requirement:
        """With "best" as the number that the requirement reaches on its own."""
        if isinstance(requirement, Task | CostLimit) or requirement.bound.threshold != "best":
            return requirement
        plan = self.plan(replace(self.problem, requirements=(replace(requirement, bound=Bound(True, None)),)))
        best = plan.values.get(requirement.name) if plan else 0.0
        return replace(requirement, bound=Bound(True, 1.0 if best is None else max(best - _ALMOST * best, 0)))
