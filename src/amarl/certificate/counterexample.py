"""Finds a run of a policy's chain that breaks a requirement."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from amarl.arrays import Bools
from amarl.certificate.verdicts import Counterexample, Moment
from amarl.logic import Automaton, Formula, leaves, negation, translate
from amarl.mdp.graph import bottom_components, shortest_path, state_graph
from amarl.mdp.product import Product, product
from amarl.mission import HoaRequirement
from amarl.policy.unfold import TeamModel


def breaking(formula: Formula, chain: TeamModel, labels: Mapping[str, Bools]) -> Counterexample | None:
    """The shortest prefix that nothing can make good, or else a lasso that the formula's negation accepts."""
    automaton = translate(negation(formula))
    joined = product(chain.mdp, labels, automaton)
    runs = _Runs(chain, labels, joined)
    if path := shortest_path(runs.graph, 0, np.isin(joined.automaton_state, _accepting_everything(automaton))):
        return Counterexample(str(formula), runs.moments(path))
    # Every accepting set can be reached from anywhere in the winning region, so each bottom component has them all.
    within = state_graph(joined.mdp, joined.winning.choices)
    return runs.lasso(str(formula), within, joined.winning.states, joined.accepting)


def rejected(requirement: HoaRequirement, chain: TeamModel, labels: Mapping[str, Bools]) -> Counterexample | None:
    """A run that ends in the automaton's sink, or else where almost no run is accepted any more."""
    joined = product(chain.mdp, labels, requirement.automaton)
    reading = joined.origin >= 0
    runs = _Runs(chain, labels, joined, reading)
    if path := shortest_path(runs.graph, 0, joined.automaton_state == requirement.automaton.sink):
        return Counterexample(requirement.file, runs.moments(path))
    hopeless = ~joined.backwards.can_reach(joined.winning.states, np.ones(joined.mdp.choices, np.bool_))
    return runs.lasso(requirement.file, runs.graph, hopeless, [])


def _accepting_everything(automaton: Automaton) -> list[int]:
    return [
        state
        for state, successor in enumerate(automaton.successor)
        if set(leaves(successor)) == {state} and all(all(leaves(guard)) for guard in automaton.marks[state])
    ]


class _Runs:
    """Paths through the product of a chain and an automaton, told as what the robots do."""

    def __init__(
        self, chain: TeamModel, labels: Mapping[str, Bools], joined: Product, usable: Bools | None = None
    ) -> None:
        self.chain, self.labels, self.joined = chain, labels, joined
        self.graph = state_graph(joined.mdp, usable)
        self.steps = state_graph(joined.mdp, joined.origin >= 0)

    def lasso(self, breaks: str, graph: Any, among: Bools, goals: Sequence[Bools]) -> Counterexample | None:
        """A way into a bottom component of `graph` among some states, and a loop there through all goals."""
        prefix = shortest_path(self.graph, 0, among & (bottom_components(graph) >= 0))
        if prefix is None:
            return None
        loop = [prefix[-1]]
        for goal in goals:
            loop += (shortest_path(graph, loop[-1], goal) or [])[1:]
        if len(loop) == 1:
            loop.append(int(graph[[loop[0]]].indices[0]))
        loop += (shortest_path(graph, loop[-1], np.arange(len(among)) == loop[0]) or [])[1:]
        return Counterexample(breaks, self.moments(prefix)[:-1], self.moments(loop)[:-1])

    def moments(self, path: Sequence[int]) -> tuple[Moment, ...]:
        """A jump takes no step, so it adds no moment."""
        kept = [state for index, state in enumerate(path) if not index or self.steps[path[index - 1], state]]
        places = self.chain.problem.world.places
        return tuple(
            Moment(
                tuple(places[place] for place in self.chain.places[state]),
                tuple(name for name, holds in self.labels.items() if holds[state]),
            )
            for state in self.joined.model_state[kept]
        )
