"""From a policy's chain to a verdict on each requirement."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from amarl import storm
from amarl.certificate.counterexample import breaking, rejected
from amarl.certificate.questions import MAX_TRANSITIONS, SURE, Examiner
from amarl.certificate.sampling import sample
from amarl.certificate.verdicts import TOLERANCE, Certificate, Checked, Counterexample, Verdict
from amarl.errors import CheckerError, LimitError
from amarl.logic import conjunction
from amarl.mission import LtlRequirement, Problem, Requirement
from amarl.policy.controller import Controller
from amarl.policy.unfold import Driven, Free, TeamModel, unfold
from amarl.storm import Answer
from amarl.world import COLLISION


class Certifier:
    """Certifies policies for one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._best: dict[str, Answer | None] = {}

    def chain(self, controller: Controller) -> TeamModel:
        return unfold(self.problem, Driven(controller), MAX_TRANSITIONS)

    def certify(self, controller: Controller) -> Certificate:
        try:
            examiner = Examiner(self.chain(controller))
        except LimitError as error:
            return self._certificate(self._estimates(controller, str(error)), {})
        verdicts = {each.name: self._judge(each, examiner) for each in self.problem.requirements}
        enquiries = {"chain": examiner.enquiry}
        enquiries |= {f"product-{number}": each for number, each in enumerate(examiner.products.values(), 1)}
        return self._certificate(
            verdicts, {name: Checked(each.model, tuple(each.queries)) for name, each in enquiries.items()}
        )

    def best(self, requirement: Requirement) -> Answer | None:
        """The most that any policy achieves, by Storm on the joint model. None if that can't be had."""
        if requirement.name not in self._best:
            self._best[requirement.name] = None
            with suppress(LimitError, CheckerError):
                if requirement.is_exact:
                    self._best[requirement.name] = self._joint.best_probability(requirement)
        return self._best[requirement.name]

    @cached_property
    def _joint(self) -> Examiner:
        return Examiner(unfold(self.problem, Free.of(self.problem), MAX_TRANSITIONS))

    def _judge(self, requirement: Requirement, examiner: Examiner) -> Verdict:
        if isinstance(requirement, LtlRequirement):
            unsure = examiner.unsure_parts(requirement.formula)
            found = examiner.probability(unsure) if unsure else SURE
        else:
            found = examiner.best_probability(requirement)
        verdict = self._compare(requirement, found)
        if verdict.verdict != "fails":
            return verdict
        if not requirement.is_exact:
            note = "The automaton is nondeterministic, so the value is only a lower bound."
            return replace(verdict, verdict="unknown", note=note)
        run: Counterexample | None = None
        with suppress(LimitError):  # the verdict stands without one
            if isinstance(requirement, LtlRequirement):
                run = breaking(conjunction(unsure[:1]), examiner.model, examiner.labels)
            else:
                run = rejected(requirement, examiner.model, examiner.labels)
        return replace(verdict, counterexample=run)

    def _compare(self, requirement: Requirement, found: Answer | None) -> Verdict:
        verdict = Verdict("unknown", found and found.value, "model-checked", requirement.statement, _bound(requirement))
        if found == SURE:
            return replace(verdict, verdict="holds")
        if requirement.at_least != "best":
            needed = Answer(*[float(requirement.at_least)] * 3)
        elif best := self.best(requirement):
            needed, verdict = best, replace(verdict, best=best.value)
        else:
            return replace(verdict, note="Storm could not find the most that the world allows.")
        if needed == SURE or (found and falls_short(found, needed.lower)):
            return replace(verdict, verdict="fails")
        if found and found.lower >= needed.upper - TOLERANCE:
            return replace(verdict, verdict="holds")
        return replace(verdict, note="Storm could not place the probability on either side of the bound.")

    def _estimates(self, controller: Controller, reason: str) -> dict[str, Verdict]:
        share, note = sample(self.problem, controller)
        return {
            each.name: Verdict("unknown", share, "statistical", each.statement, _bound(each), note=f"{reason} {note}")
            for each in self.problem.requirements
        }

    def _certificate(self, verdicts: dict[str, Verdict], checked: dict[str, Checked]) -> Certificate:
        return Certificate(verdicts, assumptions(self.problem), f"Storm {storm.version()}", checked)


def falls_short(found: Answer, needed: float) -> bool:
    """Whether a probability surely misses a bound. No tolerance applies to a bound of 1, or to a probability of 0."""
    return found.upper < (needed if needed == 1 or found.upper == 0 else needed - TOLERANCE)


def assumptions(problem: Problem) -> tuple[str, ...]:
    listed = ["Robots start and move as the mission's world says, and know where they are."]
    if len(problem.start) > 1:
        listed.append("Robots move in lockstep, and what they share reaches the others within the step.")
        if COLLISION not in problem.propositions:
            listed.append("Robots don't obstruct each other: no requirement mentions `collision`.")
    return tuple(listed)


def _bound(requirement: Requirement) -> str:
    return "the best" if requirement.at_least == "best" else f"at least {requirement.at_least:.15g}"
