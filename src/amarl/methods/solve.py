"""Picks the method for a mission."""

from amarl.errors import InputError, LimitError
from amarl.methods.solution import Progress, Solution
from amarl.methods.supervised import solve_supervised
from amarl.methods.tabular import solve_tabular
from amarl.methods.timed import solve_timed
from amarl.mission import Probability, Problem
from amarl.synthesis.shields import Synthesis


def solve(problem: Problem, seed: int, progress: Progress) -> Solution:
    progress("Preparing", 0)
    if problem.world.timing:
        return solve_timed(problem, seed, progress)
    learn = problem.learn
    if learn.shield == "partition" or learn.point:
        raise InputError(f"learn.{'point' if learn.point else 'shield'}: This setting is for routes. Remove it.")
    is_only_ltl = all(
        isinstance(each, Probability) and each.bound.high and getattr(each, "steps", None) is None
        for each in problem.requirements
    )
    if learn.method != "auto" and (not is_only_ltl or learn.shield == "budget"):
        raise InputError(f"learn.method: {learn.method!r} takes only LTL formulas, and no budget shield. Use 'auto'.")
    if not is_only_ltl or learn.shield == "budget":
        return solve_supervised(problem, seed, progress)
    synthesis = Synthesis(problem)
    if learn.method != "auto" or learn.shield is False:
        return solve_tabular(synthesis, seed, progress)
    solution = solve_tabular(synthesis, seed, progress) if synthesis.must_be_sure else None
    if solution and (solution.status == "holds" or not synthesis.cannot_be_sure()):
        return solution
    try:
        return solve_supervised(problem, seed, progress)
    except LimitError:
        return solution or solve_tabular(synthesis, seed, progress)
