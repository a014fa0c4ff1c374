"""Makes an automaton smaller. Every step keeps the language, and keeps it good for MDPs."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

from amarl.logic.automaton import Automaton
from amarl.logic.diagrams import FALSE, Diagram, Guard, both, leads_into, leaf, leaves, relabeller
from amarl.logic.graphs import Numbering


def reduced(automaton: Automaton) -> Automaton:
    """With one sink, no marks that can't recur, and no two states that behave alike."""
    while True:
        smaller = _trimmed(automaton)
        if smaller.states - (smaller.sink is not None) > 1:
            smaller = _quotient(smaller, _bisimilar(smaller, _stand_ins(smaller)))
        if smaller.states == automaton.states:
            return smaller
        automaton = smaller


def recurring_marks(automaton: Automaton, component: Sequence[int]) -> dict[int, tuple[Guard, tuple[Guard, ...]]]:
    """For a component that holds an accepting cycle, each state's guard for staying and its marks under that guard."""
    if all(guard is FALSE for state in component for guard in automaton.marks[state]):
        return {}
    stays = leads_into(frozenset(component))
    guards = {state: stays(automaton.successor[state]) for state in component}
    marks = {state: tuple(both(mark, guard) for mark in automaton.marks[state]) for state, guard in guards.items()}
    if any(all(mark is FALSE for mark in column) for column in zip(*marks.values(), strict=True)):
        return {}
    return {state: (guards[state], marks[state]) for state in component}


def _trimmed(automaton: Automaton) -> Automaton:
    """Sends every state with an empty language to one sink, and clears the marks outside accepting components."""
    live: set[int] = set()
    alive = leads_into(live)  # Safe to share: a component comes after all that it reaches.
    marks = [(FALSE,) * automaton.sets] * (automaton.states + 1)
    for component in automaton.components:
        recurring = recurring_marks(automaton, component)
        if recurring or any(not live.isdisjoint(automaton.targets[state]) for state in component):
            live.update(component)
        # Where every cycle accepts, the edges that leave are marked too, so that such states can be found alike.
        weak = all(mark is stays for stays, inside in recurring.values() for mark in inside)
        for state in recurring:
            guard = alive(automaton.successor[state])
            marks[state] = tuple(guard if weak else both(mark, guard) for mark in automaton.marks[state])
    sink = automaton.states
    jumps = [tuple(target for target in targets if target in live) for targets in automaton.jumps]
    with_sink = replace(
        automaton, successor=(*automaton.successor, leaf(sink)), marks=tuple(marks), jumps=(*jumps, ()), sink=sink
    )
    return _quotient(with_sink, [state if state in live else sink for state in range(sink + 1)])


def _stand_ins(automaton: Automaton) -> list[int]:
    """For each state, itself or one that it leads to and that has the same moves. Marks off cycles don't count."""
    stand_in = list(range(automaton.states))
    redirect = relabeller(stand_in)
    by_moves: dict[Hashable, int] = {}
    for component in automaton.components:
        for state in component:
            moves = redirect(automaton.successor[state]), frozenset(stand_in[each] for each in automaton.jumps[state])
            first = by_moves.setdefault(moves, state)
            if state in automaton.transient:
                stand_in[state] = first
    return stand_in


def _bisimilar(automaton: Automaton, stand_in: Sequence[int]) -> list[int]:
    """For each state, the first that is bisimilar to its stand-in, by Moore's refinement."""
    states = sorted(set(stand_in))
    firsts: dict[Hashable, int] = {}
    block = {state: firsts.setdefault((automaton.marks[state], state == automaton.sink), state) for state in states}
    while True:
        sizes = Counter(block.values())
        states = [state for state in states if sizes[block[state]] > 1]
        blocks = [block[each] for each in stand_in]
        to_blocks = relabeller(blocks)
        firsts = {}
        for state in states:
            jumps = frozenset(blocks[target] for target in automaton.jumps[state])
            block[state] = firsts.setdefault((block[state], to_blocks(automaton.successor[state]), jumps), state)
        if all(block[state] == blocks[state] for state in states):
            return blocks


def _quotient(automaton: Automaton, representative: Sequence[int]) -> Automaton:
    """Replaces each state by its representative, and numbers those that remain breadth first, with the sink last."""
    order = Numbering[int](automaton.states)
    order(representative[automaton.initial])
    seen: set[Diagram[int]] = set()
    for state in order:
        for target in leaves(automaton.successor[state], seen) + automaton.jumps[state]:
            order(representative[target])
    kept = sorted(order, key=lambda state: state == automaton.sink)
    number = {state: index for index, state in enumerate(kept)}
    renumber = relabeller({state: number[each] for state, each in enumerate(representative) if each in number})
    return replace(
        automaton,
        initial=0,
        successor=tuple(renumber(automaton.successor[state]) for state in kept),
        marks=tuple(automaton.marks[state] for state in kept),
        jumps=tuple(tuple(sorted({number[representative[each]] for each in automaton.jumps[state]})) for state in kept),
        sink=len(kept) - 1 if kept[-1] == automaton.sink else None,
    )
