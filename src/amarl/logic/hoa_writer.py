"""Writes standard HOA (Babiak et al. 2015)."""

from collections.abc import Callable, Iterator

from amarl.logic.automaton import Automaton
from amarl.logic.diagrams import FALSE, TRUE, Guard, Leaf, both, complement, folder, partitioner, sides
from amarl.logic.formula import quoted
from amarl.logic.hoa_reader import TOOL

MAX_COMBINED_SETS = 8
_MAX_LABEL_LENGTH = 120


def write_hoa(automaton: Automaton, name: str | None = None) -> str:
    """HOA has no jumps, so an edge to a state with jumps is repeated for each of their targets."""
    labels = Speller()
    by_target = partitioner()
    split = _combined if automaton.sets <= MAX_COMBINED_SETS else _parallel
    body = []
    for state, successor in enumerate(automaton.successor):
        body.append(f"State: {state}")
        for target, enabled in by_target(successor).items():
            for guard, sets in split(enabled, automaton.marks[state]):
                colours = f" {{{' '.join(map(str, sets))}}}" if sets else ""
                body += (f"[{labels(guard)}] {end}{colours}" for end in (target, *automaton.jumps[target]))
    deterministic = split is _combined and not any(automaton.jumps)
    lines = [
        "HOA: v1",
        *([f"name: {quoted(name)}"] if name else []),
        f"tool: {quoted(TOOL)}",
        f"States: {automaton.states}",
        f"Start: {automaton.initial}",
        " ".join([f"AP: {len(automaton.propositions)}", *map(quoted, automaton.propositions)]),
        *labels.aliases,
        "acc-name: " + ("Buchi" if automaton.sets == 1 else f"generalized-Buchi {automaton.sets}"),
        f"Acceptance: {automaton.sets} " + " & ".join(f"Inf({index})" for index in range(automaton.sets)),
        "properties: trans-labels explicit-labels trans-acc complete" + (" deterministic" if deterministic else ""),
        "--BODY--",
        *body,
        "--END--",
    ]
    return "\n".join(lines) + "\n"


def _combined(enabled: Guard, marks: tuple[Guard, ...]) -> Iterator[tuple[Guard, tuple[int, ...]]]:
    """An edge for each combination of accepting sets."""
    edges: list[tuple[Guard, tuple[int, ...]]] = [(enabled, ())]
    for index, mark in enumerate(marks):
        unmarked = complement(mark)
        halves = [(both(guard, unmarked), sets) for guard, sets in edges]
        halves += [(both(guard, mark), (*sets, index)) for guard, sets in edges]
        edges = [(guard, sets) for guard, sets in halves if guard is not FALSE]
    return iter(edges)


def _parallel(enabled: Guard, marks: tuple[Guard, ...]) -> Iterator[tuple[Guard, tuple[int, ...]]]:
    """An edge for each accepting set. The language is the same, since a run can take parallel edges in turn."""
    yield enabled, ()
    for index, mark in enumerate(marks):
        if (guard := both(enabled, mark)) is not FALSE:
            yield guard, (index,)


class Speller:
    """Spells guards. A long part gets an alias, so that the text grows with the diagram and not with its paths."""

    def __init__(self, name: Callable[[int], str] = str) -> None:
        """`name` spells a proposition, given its number."""
        self._name = name
        self.aliases: list[str] = []
        self._spell = folder(self._spell_node)

    def __call__(self, guard: Guard) -> str:
        return self._spell(guard)[0]

    def _spell_node(self, node: Guard, below: list[tuple[str, bool]]) -> tuple[str, bool]:
        """The text, and whether it is a disjunction."""
        if isinstance(node, Leaf):
            return "t" if node.value else "f", False
        cases: list[str] = []
        literals = f"!{self._name(node.proposition)}", self._name(node.proposition)
        for literal, side, (text, loose) in zip(literals, sides(node), below, strict=True):
            if side is TRUE:
                cases.insert(0, literal)
            elif side is not FALSE:
                cases.append(text if TRUE in sides(node) else f"{literal} & {f'({text})' if loose else text}")
        text = " | ".join(cases)
        if len(text) <= _MAX_LABEL_LENGTH:
            return text, len(cases) > 1
        alias = f"@p{len(self.aliases)}"
        self.aliases.append(f"Alias: {alias} {text}")
        return alias, False
