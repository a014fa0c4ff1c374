"""Picks the method for a mission."""

from contextlib import suppress

from amarl.errors import InputError, LimitError
from amarl.methods.auto import Auto
from amarl.methods.model_free import solve_model_free
from amarl.methods.solution import Progress, Solution
from amarl.methods.supervised import solve_supervised
from amarl.methods.tabular import solve_published
from amarl.methods.timed import solve_timed
from amarl.mission import LtlRequirement, Probability, Problem, Requirement
from amarl.policy.shield import JointShield
from amarl.synthesis.arena import is_sure
from amarl.synthesis.conflict import Conflict
from amarl.synthesis.ltl import Synthesis

_WORTH_EXPLAINING = 5_000_000
"""Transitions of a product. Past this, finding the best that can be had would take minutes."""


def solve(problem: Problem, seed: int, progress: Progress) -> Solution:
    progress("Preparing", 0)
    learn = problem.learn
    if problem.world.timing:
        return solve_timed(problem, seed, progress)
    if learn.shield == "partition" or learn.point:
        raise InputError(f"learn.{'point' if learn.point else 'shield'}: This setting is for routes. Remove it.")
    if learn.shield == "budget" or not all(map(_is_plain_formula, problem.requirements)):
        if learn.method != "auto":
            raise InputError(
                f"learn.method: {learn.method!r} takes only LTL formulas, and no budget shield. Use 'auto'."
            )
        return solve_supervised(problem, seed, progress)
    method = {"auto": _solve_formulas, "model-free": solve_model_free}.get(learn.method, solve_published)
    return method(Synthesis(problem), seed, progress)


def _is_plain_formula(requirement: Requirement) -> bool:
    has_steps = isinstance(requirement, LtlRequirement) and requirement.steps is not None
    return isinstance(requirement, Probability) and requirement.bound.high and not has_steps


def _solve_formulas(synthesis: Synthesis, seed: int, progress: Progress) -> Solution:
    """A policy that meets them all with probability 1 meets any bound. If there is none, the bounds are traded off."""
    problem, solution = synthesis.problem, None
    is_shielded, must_be_sure = problem.learn.shield is not False, all(map(is_sure, problem.requirements))
    is_joint_at_hand = len(problem.start) == 1 or (is_shielded and isinstance(synthesis.shield, JointShield))
    if not (is_shielded and is_joint_at_hand and synthesis.cannot_be_sure()):
        solution = Auto(synthesis).solve(seed, progress)
        if solution.performance.get("accepted") or not synthesis.cannot_be_sure():
            return solution
    assert synthesis.joint
    if is_shielded and not (must_be_sure and len(synthesis.joint[1].mdp.target) > _WORTH_EXPLAINING):
        with suppress(LimitError):
            return solve_supervised(problem, seed, progress)
    solution = solution or Auto(synthesis).solve(seed, progress)
    names = tuple(each.name for each in problem.requirements)
    return solution.despite(Conflict(names, {}, None, must_be_sure and synthesis.automaton.good_for_mdps))
