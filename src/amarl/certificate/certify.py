"""From a policy to its certificate."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from amarl import storm
from amarl.certificate.by_robot import RobotByRobot
from amarl.certificate.clearance import unseen_contact
from amarl.certificate.judge import Judge, blank
from amarl.certificate.questions import MAX_TRANSITIONS, Examiner
from amarl.certificate.sampling import sample
from amarl.certificate.verdicts import Certificate, Checked, Verdict
from amarl.errors import CheckerError, LimitError
from amarl.mission import Probability, Problem
from amarl.policy.agent import Agent
from amarl.policy.crew import Crew
from amarl.policy.deployed import Component
from amarl.policy.itinerary import Itinerary
from amarl.policy.orders import arrival_orders
from amarl.policy.team_model import TeamModel
from amarl.policy.unfold import Driven, Free, unfold
from amarl.storm import Answer
from amarl.world import COLLISION


class Certifier:
    """Certifies policies for one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._best: dict[str, Answer] = {}
        # The latest chains, with their agents, which must have finished learning. Holding one keeps its id its own.
        self._chains: dict[int, tuple[Agent, TeamModel]] = {}

    def induced(self, agent: Agent | Itinerary | Crew, limit: int | None = None) -> TeamModel:
        if isinstance(agent, Crew) or (isinstance(agent, Itinerary) and not self.problem.task):
            raise LimitError("Robots that go their own ways for ever have no joint model that is worth building.")
        if isinstance(agent, Itinerary):
            return arrival_orders(self.problem, agent, limit or MAX_TRANSITIONS // 5)
        if id(agent) not in self._chains:
            chain = unfold(self.problem, Driven(agent), limit or MAX_TRANSITIONS)
            while sum(len(each.mdp.target) for _, each in self._chains.values()) > MAX_TRANSITIONS:
                del self._chains[next(iter(self._chains))]
            self._chains[id(agent)] = agent, chain
        return self._chains[id(agent)][1]

    def certify(self, components: Sequence[Component]) -> Certificate:
        try:
            examiners = [Examiner(self.induced(each.agent)) for each in components]
        except LimitError as error:
            if len(components) == 1 and isinstance(team := components[0].agent, Itinerary | Crew):
                return self._by_robot(team)
            return self._certificate(self._estimates(components, str(error)), {})
        return self.judge([each.chance for each in components], examiners)

    def judge(self, chances: Sequence[float], examiners: Sequence[Examiner]) -> Certificate:
        """Of a policy that draws one of some models at the start."""
        judge = Judge(chances, examiners, self._best_possible)
        verdicts = {each.name: judge.verdict(each) for each in self.problem.requirements}
        about_collisions = [each.name for each in self.problem.requirements if COLLISION in each.propositions]
        if about_collisions and (doubt := next(filter(None, (unseen_contact(each.model) for each in examiners)), None)):
            held = (name for name in about_collisions if verdicts[name].verdict == "holds")
            verdicts |= {name: replace(verdicts[name], verdict="unknown", value=None, note=doubt) for name in held}
        return self._certificate(verdicts, _checked(examiners, "component"))

    def _by_robot(self, team: Itinerary | Crew) -> Certificate:
        judge = RobotByRobot(self.problem, team)
        verdicts = {each.name: judge.verdict(each) for each in self.problem.requirements}
        return self._certificate(verdicts, _checked(judge.examiners, "robot"))

    def _best_possible(self, requirement: Probability) -> Answer:
        """The most that any policy achieves, by Storm on the joint model."""
        if not requirement.is_exact:
            raise CheckerError("The automaton is nondeterministic, so the most that the world allows is not known.")
        if requirement.name not in self._best:
            self._best[requirement.name] = self._joint.probability(requirement, greatest=True)
        return self._best[requirement.name]

    @cached_property
    def _joint(self) -> Examiner:
        return Examiner(unfold(self.problem, Free.of(self.problem), MAX_TRANSITIONS))

    def _estimates(self, components: Sequence[Component], reason: str) -> dict[str, Verdict]:
        unknown = {each.name: replace(blank(each), note=reason) for each in self.problem.requirements}
        if len(components) > 1 or isinstance(agent := components[0].agent, Itinerary | Crew):
            return unknown
        share, note = sample(self.problem, agent)
        return {
            name: replace(each, value=share, evidence="statistical", note=f"{reason} {note}")
            for name, each in unknown.items()
        }

    def _certificate(self, verdicts: dict[str, Verdict], checked: dict[str, Checked]) -> Certificate:
        return Certificate(verdicts, assumptions(self.problem), f"Storm {storm.version()}", checked)


def _checked(examiners: Sequence[Examiner], kind: str) -> dict[str, Checked]:
    """By the name of its files."""
    checked = {}
    for number, examiner in enumerate(examiners, 1):
        prefix = f"{kind}-{number}-" if len(examiners) > 1 else ""
        for rank, each in enumerate(dict.fromkeys([examiner.main, *examiner.asked])):
            checked[prefix + (f"product-{rank}" if rank else "chain")] = Checked(each.model, tuple(each.answers))
    return checked


def assumptions(problem: Problem) -> tuple[str, ...]:
    listed = ["Robots start and move as the mission's world says, and know where they are."]
    if problem.world.timing:
        listed.append("No move costs more than the world says. Robots may arrive in any order, or at once.")
        listed.append("A robot that is under way carries the labels of both ends of its route, and of the areas on it.")
    elif len(problem.start) > 1:
        listed.append("Robots move in lockstep, and what they share reaches the others within the step.")
    if problem.patrol and min(problem.patrol.longest_waits) < math.inf:
        listed.append(
            "The longest waits hold once every robot has been round its loop. The first visits may come later."
        )
    if len(problem.start) > 1 and COLLISION not in problem.propositions:
        listed.append("Robots don't obstruct each other: no requirement mentions collision.")
    elif len(problem.start) > 1 and problem.world.timing and problem.mission.map_kind != "ros":
        listed.append("Robots collide only at one place or by passing on one route: routes don't cross elsewhere.")
    return tuple(listed)
