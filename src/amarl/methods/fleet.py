"""`auto` for a patrol, or for a task too large to solve exactly, in a timed world: split it among the robots."""

from dataclasses import replace

import numpy as np

from amarl.certificate.certify import Certifier
from amarl.certificate.intervals import intervals
from amarl.errors import InputError
from amarl.learning.events import Scene
from amarl.learning.learner import train
from amarl.learning.patrol import PatrolLearner, scene_of
from amarl.methods.settings import RILEY, settings_for
from amarl.methods.solution import Progress, Solution
from amarl.methods.timed import figures_of, price_of
from amarl.mission import Problem
from amarl.mission.shapes import all_parts
from amarl.policy.course import Course
from amarl.policy.deployed import Component
from amarl.policy.itinerary import Itinerary
from amarl.synthesis.routing.annealing import Routes
from amarl.synthesis.routing.courses import course_of
from amarl.synthesis.routing.rounds import best_rounds
from amarl.synthesis.routing.split import Splitter
from amarl.synthesis.routing.stops import Errand, Stops
from amarl.synthesis.routing.ways import Network
from amarl.synthesis.timed.choice import roads_of
from amarl.synthesis.timed.gauges import HAZARD, Terms, gauges_of, terms_of, usable_moves

_SEARCHED = "The task is too large for a table of trade-offs. Its routes come from a search, so cheaper ones may exist."


def solve_patrol(problem: Problem, seed: int, progress: Progress) -> Solution:
    """The rounds are shortest ways in a fixed order, which leaves a learner nothing to find, so none is run."""
    settings, everyone = settings_for(problem.learn, RILEY).unused(), range(len(problem.start))
    if problem.reward or settings.shield != "budget" or settings.point:
        raise InputError(
            "A patrol keeps the longest wait short, and takes no [reward], `shield` or `point`. Remove it."
        )
    errands, gauges = _rounds_wanted(problem), gauges_of(problem, {"time": 1.0})[0]
    # A risk that is run again and again is sure to strike.
    network = Network(problem.world, usable_moves(problem)[0] & (gauges.cost[:, HAZARD] == 0), gauges.cost)
    if errands:
        may_wait = not any(each.cost == "time" for each in problem.limits)
        rounds = best_rounds(Stops(network, gauges, errands, problem.start, None), seed, may_wait)
        itinerary, learning = Itinerary.of_moves(problem, rounds.lead_ins, rounds.loops), {"strategy": rounds.strategy}
    else:
        itinerary, learning = Itinerary.of_moves(problem, [[] for _ in everyone], [[] for _ in everyone]), {}
    progress("Certifying", 0)
    components = [Component(1.0, itinerary)]
    longest, mean, _ = (
        intervals(problem, itinerary, [each.places for each in errands]) if errands else np.full((3, 1), np.inf)
    )
    performance = {"worst_interval": longest.max(), "mean_interval": mean.mean()}
    figures = {name: round(float(value), 6) if np.isfinite(value) else None for name, value in performance.items()}
    certificate = Certifier(problem).certify(components)
    return Solution(
        components, certificate, settings, [], 0.0, 0, figures, learning | {"shipped": "reference"}
    ).as_split()


def _rounds_wanted(problem: Problem) -> list[Errand]:
    """The patrol's goals, and those of formulas such as `GF goal`. The tighter its deadline, the more urgent a goal."""
    patrol, everyone, errands = problem.patrol, range(len(problem.start)), []
    if patrol:
        tightest = min(patrol.longest_waits)
        for goal, wait in zip(patrol.goals, patrol.longest_waits, strict=True):
            errands.append(Errand(goal.places, everyone, max(tightest / wait, 1e-3) if np.isfinite(tightest) else 1.0))
    parts = all_parts(problem, "recur", "reach")
    return errands + [each for each in map(Errand.of, parts) if each.places.any()]


def divide_task(problem: Problem, terms: Terms, seed: int, patience: int) -> tuple[Stops, Routes, Scene, Course, bool]:
    """Each robot's goals, the shield that keeps it to them, and whether that shield keeps the limits."""
    # Expectations are kept within their bounds on every run, which is more than they ask.
    team = terms.gauges.team.copy()
    for each in terms.expectations:
        if isinstance(bound := each.requirement.bound.threshold, float):
            team[each.gauge] = min(team[each.gauge], each.total(bound))
    gauges = terms.gauges._replace(team=team, keep=np.ceil(terms.gauges.keep))
    roads = roads_of(problem, terms)._replace(gauges=gauges)
    errands = [Errand(goal.places, range(len(problem.start))) for goal in terms.task.goals for _ in range(goal.visits)]
    usable = terms.usable & ((gauges.cost[:, HAZARD] == 0) | (team[HAZARD] > 0))
    stops = Stops(Network(problem.world, usable, gauges.cost), gauges, errands, problem.start, terms.task.may_end)
    routes, scene = Splitter(stops, seed).routes(), scene_of(problem, roads)
    course = course_of(stops, routes.stops, gauges, terms.task.may_end, patience)
    # The shield is safe only if its own moves are, so those are tried first.
    is_sound = not PatrolLearner(scene, course._replace(first_patience=0), RILEY, 0).rehearse().falls_short
    return stops, routes, scene, course, is_sound and not routes.excess


def solve_large_task(problem: Problem, seed: int, progress: Progress) -> Solution:
    settings, terms = settings_for(problem.learn, replace(RILEY, seeds=2)), terms_of(problem)
    if settings.shield != "budget" or settings.point:
        raise InputError(
            "learn: This task is too large for the table of trade-offs or a partition. Remove `shield` and `point`."
        )
    stops, routes, scene, course, is_sound = divide_task(problem, terms, seed, settings.patience or 0)
    settings = replace(settings, steps=problem.learn.steps or 20_000) if is_sound else settings.unused()
    learners = [PatrolLearner(scene, course, settings, seed * settings.seeds + each) for each in range(settings.seeds)]
    seconds = train(learners, lambda share: progress("Learning", share))
    progress("Certifying", 0)
    ways = [
        [move for moves in stops.along(start, route) for move in moves]
        for start, route in zip(problem.start, routes.stops, strict=True)
    ]
    ends = [problem.world.aim[way[-1]] if way else start for start, way in zip(problem.start, ways, strict=True)]
    reference = Itinerary.of_moves(
        problem, [way + stops.network.follow(stops.ways.move[-1], end) for way, end in zip(ways, ends, strict=True)]
    )
    finished = [each.best for each in learners if each.best and not each.best.falls_short]
    learned = Itinerary.of(problem, min(finished, key=lambda found: found.price).legs) if finished else reference
    candidates = {"reference": [Component(1.0, reference)], "learned": [Component(1.0, learned)]}
    figures = {name: figures_of(problem, components) for name, components in candidates.items()}
    shipped = min(figures, key=lambda name: price_of(terms, figures[name]))
    entries = len(learners[0].tables.tried) * problem.world.motion.most_choices if learners else 0
    certificate, learning = Certifier(problem).certify(candidates[shipped]), {"shipped": shipped} | figures
    notes = (_SEARCHED,) if certificate.status == "holds" else ()
    return Solution(
        candidates[shipped], certificate, settings, learners, seconds, entries, figures[shipped], learning, notes
    ).as_split()
