"""Translates LTL to limit-deterministic automata that are good for MDPs."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from amarl.logic.automaton import Automaton, Row, explore
from amarl.logic.diagrams import TRUE, Diagram, Guard, combiner, leaf, mapper
from amarl.logic.effort import Effort, too_intricate
from amarl.logic.formula import Formula
from amarl.logic.graphs import Fold, fold_balanced
from amarl.logic.guesses import Guesser
from amarl.logic.implication import Implication
from amarl.logic.normal_form import normal_form
from amarl.logic.product import intersect_aligned, intersect_late
from amarl.logic.pruning import pruned
from amarl.logic.reduction import reduced
from amarl.logic.terms import Kind, Term, Terms
from amarl.logic.unfolding import FAILED, MET, Clause, Residual, Unfolding, is_constant


def translate(formula: Formula) -> Automaton:
    """The automaton of a formula. It has no jumps unless, once simplified, a G, R or W stands under an F, U or M."""
    try:
        return _translate(formula)
    except RecursionError:  # The simplifications of `Terms` call one another, as deep as & and | alternate.
        raise too_intricate() from None


def _translate(formula: Formula) -> Automaton:
    effort = Effort()
    terms = Terms(effort)
    translator = _Translator(terms, effort, formula.propositions)
    conjuncts = normal_form(formula, terms).parts(Kind.AND)
    # Apart, the conjuncts are reduced before they multiply. Plain goals have one state together, so they stay so.
    parts = [
        translator.automaton(term)
        for plain, run in groupby((term for term in conjuncts if term.recurrence), _is_plain_goal)
        for term in ([terms.all_of(*run)] if plain else run)
    ]
    # The rest stay together, to settle in one jump.
    rest = [term for term in conjuncts if not term.recurrence]
    if not rest:
        return intersect_aligned(parts)
    guessing = translator.automaton(terms.all_of(*rest))
    return intersect_late(intersect_aligned(parts), guessing) if parts else guessing


def _is_plain_goal(term: Term) -> bool:
    return term.is_goal and all(operand.guard for operand in term.operands[1].operands)


class Monitor(NamedTuple):
    """Checks a recurrence formula by breakpoints (Miyano and Hayashi 1984; Sickert and Esparza 2020).

    The formula holds if and only if what it owes at each point, which is co-safe, is paid. So the monitor notes the
    debt, marks the edge that pays it, and notes the debt again.
    """

    residual: Residual
    owed: Residual


class Waiting(NamedTuple):
    """A state before the jump. It only follows what remains of the formula."""

    residual: Residual


class Checking(NamedTuple):
    """A state from which the automaton is deterministic."""

    monitors: tuple[Monitor, ...]


State = Waiting | Checking | None  # None has rejected.


class _Translator:
    def __init__(self, terms: Terms, effort: Effort, propositions: tuple[str, ...]) -> None:
        implies = Implication(effort)
        self._terms = terms
        self._propositions = propositions
        self._guess = Guesser(terms, implies)
        self._checked = Unfolding(implies, effort, compare_cosafety=True)
        # `_is_settled` needs each pending term to be there in its own right, not covered by one from elsewhere.
        self._awaited = Unfolding(implies, effort, compare_cosafety=False)
        self._subterms = Fold[Term, frozenset[Term]](
            lambda term: term.operands, lambda term, below: frozenset(term.operands).union(*below)
        )
        self._states = mapper(self._state)
        self._joined = combiner(_join)
        self._watch = cache(self._monitor_row)
        self._advanced = combiner(self._advance)
        self._paid = combiner(_is_paid)
        self._cleared = mapper(self._owes_nothing)

    def automaton(self, term: Term) -> Automaton:
        initial = self._checking(term) if term.recurrence else self._state(self._awaited.residual(term))
        return pruned(reduced(explore(self._propositions, initial, self._row)))

    def _row(self, state: State) -> Row[State]:
        if state is None:
            return Row(leaf(None))
        if isinstance(state, Waiting):
            settled = self._term([clause for clause in state.residual if self._is_settled(clause)])
            return Row(self._states(self._awaited.after(state.residual)), (), map(self._checking, self._guess(settled)))
        rows = [self._watch(monitor) for monitor in state.monitors]
        marks = [
            mark for monitor, (_, mark) in zip(state.monitors, rows, strict=True) if not _is_safe(monitor.residual)
        ]
        successor = fold_balanced(self._joined, [successor for successor, _ in rows])
        return Row(successor, marks or [TRUE])  # type: ignore[arg-type]

    def _term(self, clauses: Sequence[Clause]) -> Term:
        return self._terms.any_of(*(self._terms.all_of(*clause) for clause in clauses))

    def _state(self, residual: Residual) -> State:
        if all(term.recurrence for clause in residual for term in clause):
            return self._checking(self._term(residual))
        return Waiting(residual)

    def _is_settled(self, clause: Clause) -> bool:
        """False if the clause holds a promise that nothing renews. Waiting sees it kept, so it needs no guess."""
        lasting = [term for term in clause if term.kind is Kind.RELEASE or term.safety or is_constant(term)]
        return all(term in lasting or any(term in self._subterms(each) for each in lasting) for term in clause)

    def _checking(self, term: Term) -> Checking | None:
        """A monitor for each goal of a recurrence term, and one for the rest."""
        conjuncts = term.parts(Kind.AND)
        rest = self._terms.all_of(*(each for each in conjuncts if not each.is_goal))
        residuals = [self._checked.residual(each) for each in (*(each for each in conjuncts if each.is_goal), rest)]
        if FAILED in residuals:
            return None
        return Checking(tuple(Monitor(residual, self._debt(residual)) for residual in residuals))

    def _debt(self, residual: Residual) -> Residual:
        """The co-safe part of a residual."""
        if _is_safe(residual):
            return MET
        owed = [
            tuple(term.operands[1] if term.is_goal else term for term in clause if term.is_goal or term.cosafety)
            for clause in residual
        ]
        return self._checked.residual(self._term(owed))

    def _owes_nothing(self, residual: Residual) -> bool:
        return self._debt(residual) == MET

    def _monitor_row(self, monitor: Monitor) -> tuple[Diagram[Checking | None], Guard]:
        """The monitor's next state, and when it marks the edge."""
        residual = self._checked.after(monitor.residual)
        owed = self._checked.after(monitor.owed)
        # With nothing owed, the edge is marked only if that stays so: a new request is no progress.
        return self._advanced(residual, owed), self._cleared(residual) if monitor.owed == MET else self._paid(
            residual, owed
        )

    def _advance(self, residual: Residual, owed: Residual) -> Checking | None:
        if residual == FAILED:
            return None
        return Checking((Monitor(residual, self._debt(residual) if _is_paid(residual, owed) else owed),))


def _is_paid(residual: Residual, owed: Residual) -> bool:
    return owed == MET or _is_safe(residual)


def _is_safe(residual: Residual) -> bool:
    return all(term.safety for clause in residual for term in clause)


def _join(left: Checking | None, right: Checking | None) -> Checking | None:
    return Checking(left.monitors + right.monitors) if left and right else None
