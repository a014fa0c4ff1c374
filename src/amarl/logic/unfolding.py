"""What remains of a formula after a letter: the function `af` of Esparza, Křetínský and Sickert (2018)."""

from collections.abc import Iterable, Sequence
from functools import cache, reduce

from amarl.logic.diagrams import TRUE, Diagram, combiner, leaf, mapper
from amarl.logic.effort import Effort
from amarl.logic.graphs import Fold, fold_balanced, undominated
from amarl.logic.implication import Implication
from amarl.logic.terms import Kind, Term

Clause = tuple[Term, ...]
Residual = tuple[Clause, ...]  # A disjunction of conjunctions of terms that are neither; sorted.

MET: Residual = ((),)
FAILED: Residual = ()


def is_constant(term: Term) -> bool:
    """Whether a term is left as it is by every letter. Goals are, since their monitors follow them instead."""
    return term.is_goal or (term.prefix_independent and not term.recurrence)


class Unfolding:
    """Residuals are simplified by implication between safety terms and, if asked, between co-safety terms.

    Never between others: G(a -> F b) may imply F b, but only a pending F b shows that something is owed.
    """

    def __init__(self, implies: Implication, effort: Effort, compare_cosafety: bool) -> None:
        self._effort = effort
        self._implies = implies
        self._compare_cosafety = compare_cosafety
        self._both = combiner(self.conjoin)
        self._either = combiner(self.disjoin)
        self._step = Fold(self._unfolded_operands, self._unfold)
        self._strongest = cache(self._strongest_terms)
        self.residual = Fold(lambda term: term.operands if term.kind in (Kind.AND, Kind.OR) else (), self._expand)
        self.after = cache(self._after)

    def conjoin(self, left: Residual, right: Residual) -> Residual:
        if MET in (left, right):
            return right if left == MET else left
        self._effort.spend(len(right) * sum(map(len, left)) + len(left) * sum(map(len, right)))
        return self._weakest(self._strongest(frozenset(first + second)) for first in left for second in right)

    def disjoin(self, left: Residual, right: Residual) -> Residual:
        return self._weakest(left + right) if left and right else left or right

    def _expand(self, term: Term, operands: list[Residual]) -> Residual:
        if operands:
            return fold_balanced(self.conjoin if term.kind is Kind.AND else self.disjoin, operands)
        if term.guard and term.prefix_independent:
            return MET if term.guard is TRUE else FAILED
        return ((term,),)

    def _after(self, residual: Residual) -> Diagram[Residual]:
        clauses = [fold_balanced(self._both, [leaf(MET), *map(self._step, clause)]) for clause in residual]
        return reduce(self._either, clauses, leaf(FAILED))

    @staticmethod
    def _unfolded_operands(term: Term) -> Sequence[Term]:
        return () if term.kind is Kind.NEXT or is_constant(term) else term.operands

    def _unfold(self, term: Term, operands: list[Diagram[Residual]]) -> Diagram[Residual]:
        if term.guard:
            return mapper(lambda holds: MET if holds else FAILED)(term.guard)
        if is_constant(term):
            return leaf(self.residual(term))
        match term.kind:
            case Kind.NEXT:
                return leaf(self.residual(term.operands[0]))
            case Kind.UNTIL:
                return self._either(operands[1], self._both(operands[0], leaf(self.residual(term))))
            case Kind.RELEASE:
                return self._both(operands[1], self._either(operands[0], leaf(self.residual(term))))
        return fold_balanced(self._both if term.kind is Kind.AND else self._either, operands)

    def _covers(self, strong: Term, weak: Term) -> bool:
        self._effort.spend(1)
        comparable = (strong.safety and weak.safety) or (self._compare_cosafety and strong.cosafety and weak.cosafety)
        return strong is weak or (comparable and self._implies(strong, weak))

    def _strongest_terms(self, terms: frozenset[Term]) -> Clause:
        return tuple(undominated(sorted(terms), self._covers))

    def _weakest(self, clauses: Iterable[Clause]) -> Residual:
        def is_weaker(weak: Clause, strong: Clause) -> bool:
            self._effort.spend(1)
            return all(term in strong or any(self._covers(each, term) for each in strong) for term in weak)

        return tuple(undominated(sorted(set(clauses)), is_weaker))
