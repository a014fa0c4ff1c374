"""Shield, learn several seeds side by side, and keep the best policy that is certified."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from amarl.certificate.certify import Certifier, falls_short
from amarl.certificate.performance import PROGRESS_REWARD, Performance, estimate, measure
from amarl.certificate.verdicts import Certificate
from amarl.errors import LimitError
from amarl.learning.learner import Learner, train
from amarl.learning.simulator import Rewards, Simulator
from amarl.logic import augment
from amarl.methods.settings import Settings, settings_for
from amarl.mission import Problem
from amarl.policy.aggregator import build_aggregator
from amarl.policy.controller import Controller
from amarl.policy.shield import JointShield
from amarl.policy.tables import JointTables, OwnTables
from amarl.synthesis.shields import Synthesis

Progress: TypeAlias = Callable[[str, float], None]
"""Is told the stage, and the share of it that is done."""
Status: TypeAlias = Literal["holds", "fails", "unknown", "infeasible"]


@dataclass(frozen=True, eq=False)
class Solution:
    status: Status
    certificate: Certificate
    settings: Settings
    learners: Sequence[Learner]
    performances: Sequence[Performance]
    chosen: int
    seconds: float
    table_entries: int
    notes: tuple[str, ...]


def solve(problem: Problem, seed: int, progress: Progress) -> Solution:
    progress("Preparing", 0)
    synthesis = Synthesis(problem)
    settings = settings_for(problem.learn, synthesis.automaton.sets)
    learners = make_learners(synthesis, settings, seed)
    seconds = train(learners, lambda share: progress("Learning", share))
    progress("Certifying", 0)
    certifier = Certifier(problem)
    performances = [_performance(certifier, learner.controller) for learner in learners]
    chosen, certificate = _best_certified(certifier, learners, performances)
    controller = learners[chosen].controller
    status: Status = certificate.status
    notes = _sharing(controller, len(problem.start))
    if status != "holds" and settings.method == "auto":
        certificate, conflict = _diagnose(certificate, certifier, synthesis)
        if conflict:
            status, notes = "infeasible", (conflict, *notes)
    sizes = len(controller.aggregator.base), len(problem.start), len(problem.world.places), controller.moves
    entries = controller.tables.entries(*sizes)
    return Solution(status, certificate, settings, learners, performances, chosen, seconds, entries, notes)


def make_learners(synthesis: Synthesis, settings: Settings, seed: int) -> list[Learner]:
    problem, automaton = synthesis.problem, synthesis.automaton
    robots, places, moves = len(problem.start), len(problem.world.places), problem.world.motion.most_choices
    shield = synthesis.shield() if settings.shield else synthesis.open_shield
    augmented = augment(automaton, settings.memory)
    aggregator = build_aggregator(augmented, automaton.sink, problem.labels, robots, places)
    needs_sharing = settings.method == "auto" and robots > 1 and isinstance(shield, JointShield)
    kind = JointTables if settings.method == "joint" or needs_sharing else OwnTables
    actions = moves + max(map(len, automaton.jumps))
    simulator = Simulator.of(problem)
    return [
        Learner(
            Controller(aggregator, shield, kind.empty(augmented.states, robots, places, actions), moves),
            simulator,
            Rewards.of(problem, simulator, _pace(problem, settings, number) * aggregator.progress, problem.reward),
            settings,
            seed * settings.seeds + number,
        )
        for number in range(settings.seeds)
    ]


def _pace(problem: Problem, settings: Settings, learner: int) -> float:
    """The reward for progress. A mission's own reward may favour neglecting a goal, so `auto` tries ever more of it."""
    if not problem.reward:
        return PROGRESS_REWARD
    if settings.method != "auto":
        return 0.0
    rung = (settings.seeds - 1 - learner) % 8
    return 0.0 if rung == 7 else max(map(abs, problem.reward.values())) * 3.0 ** (5 - rung)


def _performance(certifier: Certifier, controller: Controller) -> Performance:
    try:
        return measure(certifier.chain(controller), controller)
    except LimitError:
        return estimate(certifier.problem, controller)


def _best_certified(
    certifier: Certifier, learners: Sequence[Learner], performances: Sequence[Performance]
) -> tuple[int, Certificate]:
    """The best learner whose policy holds, or the best of all if none does."""
    first = None
    for number in sorted(range(len(learners)), key=lambda each: performances[each].merit, reverse=True):
        if first and performances[number].estimated:
            continue
        certificate = certifier.certify(learners[number].controller)
        if certificate.status == "holds":
            return number, certificate
        first = first or (number, certificate)
    assert first
    return first


def _diagnose(certificate: Certificate, certifier: Certifier, synthesis: Synthesis) -> tuple[Certificate, str | None]:
    """Adds the best that can be had to a failed certificate, and names the conflict if no policy could pass."""
    requirements = synthesis.problem.requirements
    if synthesis.must_be_sure and not synthesis.cannot_be_sure():
        return certificate, None
    verdicts, beyond = dict(certificate.requirements), []
    for each in requirements:
        if best := certifier.best(each):
            verdicts[each.name] = replace(verdicts[each.name], best=best.value)
            if each.at_least != "best" and falls_short(best, each.at_least):
                beyond.append(f"No policy meets {each.name!r}: the best probability is {best.value:.10g}.")
    if not beyond and synthesis.must_be_sure:
        names = ", ".join(repr(each.name) for each in requirements)
        beyond.append(f"No policy meets {names}{' together' if len(requirements) > 1 else ''} with probability 1.")
    return replace(certificate, requirements=verdicts), " ".join(beyond) or None


def _sharing(controller: Controller, robots: int) -> tuple[str, ...]:
    if robots > 1 and (controller.tables.is_central() or isinstance(controller.shield, JointShield)):
        return ("Each robot must be told where the others are, and the moves of those before it.",)
    return ()
