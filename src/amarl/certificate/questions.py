"""Puts a requirement to Storm, on a policy's chain or on the team's joint model."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from amarl import storm
from amarl.arrays import Bools
from amarl.errors import CheckerError
from amarl.logic import Formula, conjunction, conjuncts, to_prism
from amarl.mdp.model import Mdp
from amarl.mdp.product import product
from amarl.mission import HoaRequirement, LtlRequirement, Requirement
from amarl.policy.unfold import TeamModel
from amarl.storm import Answer

MAX_TRANSITIONS = 10_000_000
"""Of a model that Storm is given."""
_NOWHERE = "_nowhere"
SURE, NEVER = Answer(1.0, 1.0, 1.0), Answer(0.0, 0.0, 0.0)


class Enquiry:
    """Asks Storm about one model, and keeps the queries."""

    def __init__(self, mdp: Mdp, labels: Mapping[str, Bools]) -> None:
        self.model = storm.Model(mdp, {**labels, _NOWHERE: np.zeros(mdp.states, np.bool_)})
        self.queries: list[str] = []

    def ask(self, *queries: str) -> list[Answer]:
        try:
            answers = storm.check(self.model, queries)
        except CheckerError as error:
            if "acc-name" not in str(error) or any(_NOWHERE in query for query in queries):
                raise
            # Storm 2.0 can't read its own automata if their acceptance is generalised Rabin, as it is for
            # `FG a & GF b & GF c`. An alternative that never holds makes it another kind.
            return self.ask(*(query.replace("[ ", f'[ (G (F "{_NOWHERE}")) | ') for query in queries))
        self.queries += queries
        return answers

    def best_probability(self, path: str) -> Answer:
        """The greatest probability of a path formula. It is 0 or 1 only if the graph says so."""
        # On an MDP a bound is about every policy, so these deny that some policy is sure, and that some has a chance.
        (always_risks,) = self.ask(f"P<1 [ {path} ]")
        if not always_risks.value:
            return SURE
        (never,) = self.ask(f"P<=0 [ {path} ]")
        return NEVER if never.value else _strictly_between(self.ask(f"Pmax=? [ {path} ]")[0])


class Examiner:
    """All that is asked about one team model."""

    def __init__(self, model: TeamModel) -> None:
        self.model = model
        self.names = {name: _storm_name(name, number) for number, name in enumerate(model.problem.propositions)}
        self.labels = model.labels(self.names)
        self.products: dict[str, Enquiry] = {}

    @cached_property
    def enquiry(self) -> Enquiry:
        return Enquiry(self.model.mdp, {self.names[name]: each for name, each in self.labels.items()})

    def unsure_parts(self, formula: Formula) -> list[Formula]:
        """The conjuncts that a chain may break, by its graph alone. Storm is far quicker with one at a time."""
        parts = conjuncts(formula)
        # Not `P>=1`: for `X a`, Storm adds chances up in floating point, and a tiny risk rounds away.
        answers = self.enquiry.ask(*(f"P<=0 [ (!{self._path([part])}) ]" for part in parts))
        return [part for part, is_sure in zip(parts, answers, strict=True) if not is_sure.value]

    def probability(self, parts: Sequence[Formula]) -> Answer | None:
        """That a chain meets all of some conjuncts, none of which is sure. None if they are too many for Storm."""
        if any(self.enquiry.ask(f"P<=0 [ {self._path([part])} ]")[0].value for part in parts):
            return NEVER
        try:
            if len(parts) > 1 and self.enquiry.ask(f"P<=0 [ {self._path(parts)} ]")[0].value:
                return NEVER
            return _strictly_between(self.enquiry.ask(f"P=? [ {self._path(parts)} ]")[0])
        except CheckerError:
            return None

    def best_probability(self, requirement: Requirement) -> Answer:
        """Over the model's choices, and over the jumps of a user's automaton."""
        if isinstance(requirement, LtlRequirement):
            return self.enquiry.best_probability(self._path([requirement.formula]))
        return self._on_product(requirement)

    def _on_product(self, requirement: HoaRequirement) -> Answer:
        joined = product(self.model.mdp, self.labels, requirement.automaton)
        sets = {f"set{number}": states for number, states in enumerate(joined.accepting)}
        enquiry = self.products[requirement.name] = Enquiry(joined.mdp, sets)
        return enquiry.best_probability("({})".format(" & ".join(f'(G (F "{name}"))' for name in sets)))

    def _path(self, parts: Sequence[Formula]) -> str:
        return f"({to_prism(conjunction(parts), self.names)})"


def _storm_name(label: str, number: int) -> str:
    """Users' text goes into a model only if it is a plain word that Storm gives no meaning."""
    is_plain = re.fullmatch(r"[A-Za-z]\w*", label, re.ASCII) and label not in ("init", "deadlock")
    return label if is_plain else f"_{number}"


def _strictly_between(answer: Answer) -> Answer:
    """Keeps a probability that is known to be neither 0 nor 1 from rounding to either."""
    return Answer(*(min(max(number, math.ulp(0)), math.nextafter(1, 0)) for number in answer))
