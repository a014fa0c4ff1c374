"""`auto` for a lockstep team too large to solve together: split the goals, and solve each robot's mission alone."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from amarl.arrays import Bools, Ints
from amarl.certificate.by_robot import share_of
from amarl.certificate.certify import Certifier
from amarl.certificate.performance import PROGRESS_REWARD
from amarl.logic import Formula, Op, conjunction, negation
from amarl.methods.solution import Progress, Solution
from amarl.mission import Bound, LtlRequirement, Problem, Requirement
from amarl.mission.shapes import Part, alone, parts_of
from amarl.policy.agent import Agent
from amarl.policy.controller import Controller
from amarl.policy.crew import Crew
from amarl.policy.deployed import Component
from amarl.policy.supervisor import Supervisor
from amarl.policy.unfold import Driven, unfold
from amarl.synthesis.routing.split import Splitter
from amarl.synthesis.routing.stops import Errand, Stops
from amarl.synthesis.routing.territories import Surveyor, Territories
from amarl.synthesis.routing.ways import Network
from amarl.synthesis.timed.gauges import gauges_of, usable_moves
from amarl.world import Label

# A robot starts from the shortest ways through its goals, so it needs little learning, and bold steps would undo them.
_GENTLY = {"seeds": 1, "episodes": 100, "exploration": 0.1, "learning_rate": 0.1, "memory": "counter"}
_SIMULATED_STEPS = 5000
_APART = "Each robot keeps to a part of the floor of its own, so none can meet another."
_ELSEWHERE = "\0elsewhere"


def solve_crew(
    problem: Problem, seed: int, progress: Progress, solve_alone: Callable[[Problem, int, Progress], Solution]
) -> Solution:
    parts, task, robots = (
        [part for each in problem.requirements for part in parts_of(each, problem)],
        problem.task,
        len(problem.start),
    )
    goals = [] if task else [part for part in parts if part.kind in ("recur", "reach")]
    goal_of = [number for number, goal in enumerate(task.goals if task else ()) for _ in range(goal.visits)]
    errands = (
        [Errand(task.goals[each].places, range(robots)) for each in goal_of] if task else list(map(Errand.of, goals))
    )
    routes = _routes(problem, errands, seed)
    land = _territories(problem, errands, routes) if any(part.kind == "apart" for part in parts) else None
    routes = land.routes if land else routes
    shares = np.zeros((robots, len(task.goals) if task else 0), np.int64)
    learn, solutions = problem.learn.model_copy(update=_GENTLY | problem.learn.model_dump(exclude_none=True)), []
    for robot, route in enumerate(routes):
        np.add.at(shares[robot], [goal_of[each] for each in route if task], 1)
        own = [*(goals[each] for each in route if not task), *(part for part in parts if part.kind == "avoid")]
        mission = replace(alone(problem, robot, _requirements(problem, own, shares[robot])), learn=learn)
        mission = _confined(mission, land.owner != robot) if land else mission
        solutions.append(solve_alone(mission, seed * robots + robot, lambda stage, share: None))
        progress("Learning", (robot + 1) / robots)
    progress("Certifying", 0)
    agents = tuple(
        agent for each in solutions if isinstance(agent := each.components[0].agent, Controller | Supervisor)
    )
    components = [Component(1.0, Crew(agents, shares))]
    laps = [
        _lap(each, sum(goals[stop].kind == "recur" for stop in route if not task))
        for each, route in zip(solutions, routes, strict=True)
    ]
    names = [
        [str(goals[each].formula) if not task else task.goals[goal_of[each]].name for each in route] for route in routes
    ]
    return Solution(
        components,
        Certifier(problem).certify(components),
        solutions[0].settings,
        [learner for each in solutions for learner in each.learners],
        sum(each.seconds for each in solutions),
        sum(each.table_entries for each in solutions),
        ({"lap_by_robot": dict(zip(problem.names, laps, strict=True))} if any(laps) else {})
        | _pace(problem, agents, goals)
        | _distance(solutions),
        {"goals_by_robot": dict(zip(problem.names, names, strict=True))},
        (_APART,) if land else (),
    ).as_split()


def _routes(problem: Problem, errands: Sequence[Errand], seed: int) -> list[list[int]]:
    """Each robot's errands, in order."""
    if not errands:
        return [[] for _ in problem.start]
    gauges = gauges_of(problem, {"time": 1.0})[0]
    network = Network(problem.world, usable_moves(problem)[0], gauges.cost)
    stops = Stops(network, gauges, errands, problem.start, problem.task.may_end if problem.task else None)
    return [[stop for stop in route if stop < len(errands)] for route in Splitter(stops, seed).routes().stops]


def _territories(problem: Problem, errands: Sequence[Errand], routes: Sequence[Sequence[int]]) -> Territories | None:
    chargers = [problem.labels[each.refill].places for each in problem.limits if each.refill]
    surveyor = Surveyor(problem.world, usable_moves(problem)[0], problem.start, errands)
    return surveyor.divide(routes, chargers, [problem.task.may_end] if problem.task else [])


def _confined(own: Problem, elsewhere: Bools) -> Problem:
    formula = Formula(Op.ALWAYS, (negation(Formula(Op.PROPOSITION, name=_ELSEWHERE)),))
    requirement = LtlRequirement(_ELSEWHERE, str(formula), formula, Bound(True, 1.0))
    labels = {**own.labels, _ELSEWHERE: Label(elsewhere, (0,))}
    return replace(own, labels=labels, requirements=(*own.requirements, requirement))


def _requirements(problem: Problem, parts: Sequence[Part], share: Ints) -> list[Requirement]:
    """A team's limit is divided equally."""
    formula = conjunction(part.formula for part in parts)
    limits = [
        each if each.per_robot else replace(each, limit=each.limit / len(problem.start)) for each in problem.limits
    ]
    task = [share_of(problem.task, share)] if problem.task else []
    return [*task, LtlRequirement("\0formulas", str(formula), formula, Bound(True, 1.0)), *limits]


def _pace(problem: Problem, agents: Sequence[Agent], goals: Sequence[Part]) -> dict[str, float]:
    """The team's reward for progress, on one simulated run of each robot's chain."""
    if not (rounds := [part for part in goals if part.kind == "recur"]):
        return {}
    rng, walks = random.Random(0), []
    for robot, agent in enumerate(agents):
        chain, states = unfold(alone(problem, robot, ()), Driven(agent)), [0]
        first, target, chance = (each.tolist() for each in chain.mdp[1:])
        for _ in range(_SIMULATED_STEPS):
            outcomes = slice(first[states[-1]], first[states[-1] + 1])
            states += rng.choices(target[outcomes], chance[outcomes])
        walks.append(chain.places[states[1:], 0])
    holds = np.column_stack(
        [np.any([label.holds(np.array(walks).T) for label in part.labels], axis=0) for part in rounds]
    )
    seen, progress = np.zeros(len(rounds), np.bool_), 0
    for now in holds:
        progress, seen = progress + bool((now & ~seen).any()), (seen | now) & ~(seen | now).all()
    return {"reward_per_step": PROGRESS_REWARD * progress / _SIMULATED_STEPS, "estimated": True}


def _distance(solutions: Sequence[Solution]) -> dict[str, float]:
    own = [each.performance.get("distance_per_step") for each in solutions]
    return {} if None in own else {"distance_per_step": round(sum(filter(None, own)), 9)}


def _lap(solution: Solution, goals: int) -> float | None:
    """The mean steps of one round of a robot's goals."""
    pace = solution.performance.get("reward_per_step")
    return round(PROGRESS_REWARD * goals / pace, 6) if goals and pace else None
