"""Removes jumps that a policy never needs. Each jump is an action that a learner would have to try."""

from dataclasses import replace
from itertools import permutations

from amarl.errors import LimitError
from amarl.logic.automaton import Automaton
from amarl.logic.diagrams import FALSE, choose, combiner, leaf, leaves
from amarl.logic.graphs import Numbering, components, undominated
from amarl.logic.reduction import recurring_marks, reduced

_MAX_PAIRS = 2000  # Comparing languages is only an economy, so it is skipped where it would take long.

Pair = tuple[int, int]


def pruned(automaton: Automaton) -> Automaton:
    """For a reduced automaton that is deterministic after a jump, and loses nothing by jumping late."""
    if not any(automaton.jumps):
        return automaton
    jumps = [() if state in automaton.transient else targets for state, targets in enumerate(automaton.jumps)]
    try:
        included = _inclusions(automaton, [pair for targets in jumps for pair in permutations(targets, 2)])
    except LimitError:
        included = set()
    kept = tuple(tuple(undominated(targets, lambda large, small: (small, large) in included)) for targets in jumps)
    return automaton if kept == automaton.jumps else reduced(replace(automaton, jumps=kept))


def _inclusions(automaton: Automaton, pairs: list[Pair]) -> set[Pair]:
    """The pairs of deterministic states in which the second accepts every word that the first does."""
    if not pairs:
        return set()
    number = Numbering[Pair | None](_MAX_PAIRS)
    dropped = leaf(number(None))  # The first has rejected, or the two have met: no word can tell them apart.

    @combiner
    def paired(first: int, second: int) -> int:
        return number(None if first in (second, automaton.sink) else (first, second))

    for pair in pairs:
        number(pair)
    successor = [paired(*(automaton.successor[state] for state in pair)) if pair else dropped for pair in number]
    states = [pair for pair in number if pair]
    marks = (FALSE,) * automaton.sets, *(automaton.marks[first] for first, _ in states)

    # A word tells a pair apart if it ends in a cycle that the first accepts, and that misses a set of the second.
    apart = set()
    for missed in dict.fromkeys(zip(*(automaton.marks[second] for _, second in states), strict=True)):
        avoiding = (choose(mark, dropped, moves) for mark, moves in zip(missed, successor[1:], strict=True))
        product = replace(automaton, successor=(dropped, *avoiding), marks=marks, jumps=((),) * len(marks))
        apart |= {state for component in product.components for state in recurring_marks(product, component)}
    targets = [leaves(moves) for moves in successor]
    for component in components(targets):
        if any(state in apart or not apart.isdisjoint(targets[state]) for state in component):
            apart.update(component)
    return {pair for pair in pairs if number(pair) not in apart}
