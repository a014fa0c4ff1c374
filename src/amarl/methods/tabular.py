"""Shield, learn several seeds side by side, and keep the best policy that is certified."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from amarl.certificate.certify import Certifier
from amarl.certificate.performance import PROGRESS_REWARD, Performance, estimate, measure
from amarl.certificate.verdicts import Certificate
from amarl.errors import LimitError
from amarl.learning.learner import train
from amarl.learning.lockstep import LockstepLearner
from amarl.learning.simulator import Rewards, Simulator
from amarl.logic import augment
from amarl.methods.settings import AUTO, TERASHIMA, Settings, settings_for
from amarl.methods.solution import SHARING, Progress, Solution
from amarl.mission import Problem
from amarl.policy.agent import Agent
from amarl.policy.aggregator import build_aggregator
from amarl.policy.controller import Controller
from amarl.policy.deployed import Component
from amarl.policy.shield import JointShield
from amarl.policy.tables import JointTables, OwnTables
from amarl.synthesis.shields import Synthesis

_MOST_SETS_IN_ANY_ORDER = 6


def solve_tabular(synthesis: Synthesis, seed: int, progress: Progress) -> Solution:
    problem, settings = synthesis.problem, tabular_settings(synthesis)
    learners = make_learners(synthesis, settings, seed)
    seconds = train(learners, lambda share: progress("Learning", share))
    progress("Certifying", 0)
    certifier = Certifier(problem)
    performances = [_performance(certifier, learner.agent) for learner in learners]
    chosen, certificate = _best_certified(certifier, learners, performances)
    controller = learners[chosen].agent
    assert isinstance(controller, Controller)
    sizes = len(controller.aggregator.base), len(problem.start), len(problem.world.places), controller.moves
    outcomes = [{name: value for name, value in asdict(each).items() if value is not None} for each in performances]
    learning = {
        "chosen_seed": learners[chosen].seed,
        "outcomes": [{"seed": each.seed} | outcome for each, outcome in zip(learners, outcomes, strict=True)],
    }
    shares = len(problem.start) > 1 and (controller.is_central() or isinstance(controller.shield, JointShield))
    entries, notes = controller.tables.entries(*sizes), (SHARING,) if shares else ()
    components = [Component(1.0, controller)]
    return Solution(components, certificate, settings, learners, seconds, entries, outcomes[chosen], learning, notes)


def tabular_settings(synthesis: Synthesis) -> Settings:
    learn = synthesis.problem.learn
    if learn.method != "auto":
        return settings_for(learn, TERASHIMA)
    has_many_goals = synthesis.automaton.sets > _MOST_SETS_IN_ANY_ORDER
    return settings_for(learn, replace(AUTO, memory="counter") if has_many_goals else AUTO)


def make_learners(synthesis: Synthesis, settings: Settings, seed: int) -> list[LockstepLearner]:
    problem, automaton = synthesis.problem, synthesis.automaton
    robots, places, moves = len(problem.start), len(problem.world.places), problem.world.motion.most_choices
    shield = synthesis.shield() if settings.shield else synthesis.open_shield
    augmented = augment(automaton, settings.memory or "set")
    aggregator = build_aggregator(augmented, automaton.sink, problem.labels, robots, places)
    needs_sharing = settings.method == "auto" and robots > 1 and isinstance(shield, JointShield)
    kind = JointTables if settings.method == "joint" or needs_sharing else OwnTables
    actions = moves + max(map(len, automaton.jumps))
    simulator = Simulator.of(problem)
    return [
        LockstepLearner(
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


def _performance(certifier: Certifier, agent: Agent) -> Performance:
    try:
        return measure(certifier.induced(agent))
    except LimitError:
        return estimate(certifier.problem, agent)


def _best_certified(
    certifier: Certifier, learners: Sequence[LockstepLearner], performances: Sequence[Performance]
) -> tuple[int, Certificate]:
    """The best learner whose policy holds, or the best of all if none does."""
    first = None
    for number in sorted(range(len(learners)), key=lambda each: performances[each].merit, reverse=True):
        if first and performances[number].estimated:
            continue
        certificate = certifier.certify([Component(1.0, learners[number].agent)])
        if certificate.status == "holds":
            return number, certificate
        first = first or (number, certificate)
    assert first
    return first
