"""The intersection of automata."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from amarl.logic.automaton import Automaton, Row, explore
from amarl.logic.diagrams import TRUE, Diagram, Guard, both, combiner, leaf, renamer
from amarl.logic.graphs import Numbering, fold_balanced
from amarl.logic.reduction import recurring_marks, reduced

Pair = tuple[int, int] | None  # None once either automaton has rejected.


def intersect(automata: Sequence[Automaton]) -> Automaton:
    """The automaton of the words that all accept, with their accepting sets in order.

    A weak automaton, such as that of `F a` or `G !u`, adds no set: the others' marks count only while it accepts.
    """
    if not automata:
        return explore((), 0, lambda state: Row(leaf(state), [TRUE]))
    index = {name: at for at, name in enumerate(dict.fromkeys(name for each in automata for name in each.propositions))}
    propositions = tuple(index)
    return intersect_aligned([_aligned(automaton, propositions, index) for automaton in automata])


def intersect_aligned(automata: Sequence[Automaton]) -> Automaton:
    """`intersect` for one or more automata over the same propositions."""
    weak: list[Automaton] = []
    others: list[Automaton] = []
    for automaton in automata:
        (weak if _is_weak(automaton) else others).append(automaton)
    parts = [fold_balanced(partial(_product, _joined), others)] if others else []
    parts += [fold_balanced(partial(_product, _gated), weak)] if weak else []
    return fold_balanced(partial(_product, _gated), parts)


def intersect_late(deterministic: Automaton, patient: Automaton) -> Automaton:
    """`intersect` where `patient` loses nothing by jumping late, so it waits until `deterministic` can accept."""
    ready = {state for component in deterministic.components for state in recurring_marks(deterministic, component)}
    if _is_weak(patient):
        return _product(_gated, deterministic, patient, ready)
    if _is_weak(deterministic):
        return _product(lambda gate, marks: _gated(marks, gate), deterministic, patient, ready)
    return _product(_joined, deterministic, patient, ready)


def _aligned(automaton: Automaton, propositions: tuple[str, ...], index: dict[str, int]) -> Automaton:
    new_index = [index[name] for name in automaton.propositions]
    rename_successor: Callable[[Diagram[int]], Diagram[int]] = renamer(new_index)
    rename_guard: Callable[[Guard], Guard] = renamer(new_index)
    return replace(
        automaton,
        propositions=propositions,
        successor=tuple(map(rename_successor, automaton.successor)),
        marks=tuple(tuple(map(rename_guard, guards)) for guards in automaton.marks),
    )


def _is_weak(automaton: Automaton) -> bool:
    """Whether an accepting run takes only marked edges from some point on."""
    return automaton.sets == 1 and all(
        marks == (stays,)
        for component in automaton.components
        for stays, marks in recurring_marks(automaton, component).values()
    )


def _joined(left: Sequence[Guard], right: Sequence[Guard]) -> list[Guard]:
    return [*left, *right]


def _gated(marks: Sequence[Guard], gate: Sequence[Guard]) -> list[Guard]:
    return [both(mark, gate[0]) for mark in marks]


def _product(
    merge_marks: Callable[[Sequence[Guard], Sequence[Guard]], Sequence[Guard]],
    left: Automaton,
    right: Automaton,
    jumps_from: Container[int] | None = None,
) -> Automaton:
    met = Numbering[Pair]()

    @combiner
    def paired(first: int, second: int) -> Pair:
        pair = None if first == left.sink or second == right.sink else (first, second)
        met(pair)  # One state alone can have more successors than the limit, so count before its diagram is whole.
        return pair

    def row_of(state: Pair) -> Row[Pair]:
        if state is None:
            return Row(leaf(None))
        first, second = state
        marks = merge_marks(left.marks[first], right.marks[second])
        jumps = list(product((first, *left.jumps[first]), (second, *right.jumps[second])))[1:]
        may_jump = jumps_from is None or first in jumps_from
        return Row(paired(left.successor[first], right.successor[second]), marks, jumps if may_jump else ())

    initial: Pair = left.initial, right.initial
    return reduced(explore(left.propositions, initial, row_of, left.good_for_mdps and right.good_for_mdps))
