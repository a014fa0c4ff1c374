"""The guesses about a word's limit that reduce a formula to safety and goals.

This is the Master Theorem of Esparza, Křetínský and Sickert (2018). From some point of a word on, `a U b` is either
never true, or `b` recurs and it means `a W b`; and `a R b` is either always true, or `b` keeps failing and it means
`a M b`. The theorem guesses for all subformulas at once. Here the guesses are built from the operands up, so that a
dominated one is dropped before it multiplies.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from amarl.errors import LimitError
from amarl.logic.graphs import Fold, fold_balanced, undominated
from amarl.logic.implication import Implication
from amarl.logic.terms import Kind, Term, Terms

MAX_GUESSES = 256


class Guess(NamedTuple):
    """Wherever `term` holds, so does the term that it replaces, provided that `promise` holds from the start."""

    term: Term
    promise: Term  # A conjunction of invariants and goals.


Question = tuple[Term, Kind]  # A term, and the operator to rid it of.


class Guesser:
    def __init__(self, terms: Terms, implies: Implication) -> None:
        self._terms = terms
        self._implies = implies
        self._answer = Fold(self._needs, self._guesses)

    def __call__(self, term: Term) -> list[Term]:
        """Conjunctions of safety terms and goals that imply `term`. Late enough in a word, one is equivalent to it."""
        targets = [self._terms.all_of(*guess) for guess in self._answer((term, Kind.UNTIL))]
        possible = [target for target in targets if target is not self._terms.false]
        return undominated(possible, lambda weak, strong: self._implies(strong, weak))

    @staticmethod
    def _is_free(term: Term, unwanted: Kind) -> bool:
        return term.safety if unwanted is Kind.UNTIL else term.cosafety

    def _needs(self, question: Question) -> Sequence[Question]:
        term, unwanted = question
        if self._is_free(term, unwanted):
            return []
        needs = [(operand, unwanted) for operand in term.operands]
        if term.kind is unwanted:
            needs.append((term.operands[1], Kind.RELEASE if unwanted is Kind.UNTIL else Kind.UNTIL))
        return needs

    def _guesses(self, question: Question, answers: list[list[Guess]]) -> list[Guess]:
        term, unwanted = question
        terms = self._terms
        if self._is_free(term, unwanted):
            return [Guess(term, terms.true)]
        match term.kind:
            case Kind.NEXT:
                return [Guess(terms.next(each.term), each.promise) for each in answers[0]]
            case Kind.AND | Kind.OR:
                return fold_balanced(
                    partial(self._pairs, terms.all_of if term.kind is Kind.AND else terms.any_of), answers
                )
            case Kind.UNTIL if unwanted is Kind.UNTIL:
                recurs = self._promised(lambda right: terms.always(terms.eventually(right)), answers[2])
                weakened = self._pairs(terms.all_of, self._pairs(terms.weak_until, *answers[:2]), recurs)
                return self._best([Guess(terms.false, terms.true), *weakened])
            case Kind.RELEASE if unwanted is Kind.RELEASE:
                strengthened = self._pairs(terms.strong_release, *answers[:2])
                return self._best([*strengthened, *self._promised(terms.always, answers[2])])
        return self._pairs(terms.until if term.kind is Kind.UNTIL else terms.release, *answers)

    def _promised(self, operator: Callable[[Term], Term], guesses: Iterable[Guess]) -> list[Guess]:
        """Guesses that replace a term by true, and promise `operator(term)` instead."""
        return self._best(
            Guess(self._terms.true, self._terms.all_of(each.promise, operator(each.term))) for each in guesses
        )

    def _pairs(self, operator: Callable[[Term, Term], Term], left: list[Guess], right: list[Guess]) -> list[Guess]:
        if len(left) * len(right) > 4 * MAX_GUESSES:
            raise _too_many()
        return self._best(
            Guess(operator(first.term, second.term), self._terms.all_of(first.promise, second.promise))
            for first in left
            for second in right
        )

    def _best(self, guesses: Iterable[Guess]) -> list[Guess]:
        def dominates(weak: Guess, strong: Guess) -> bool:
            return self._implies(strong.promise, weak.promise) and self._implies(strong.term, weak.term)

        best = undominated(dict.fromkeys(each for each in guesses if each.promise is not self._terms.false), dominates)
        if len(best) > MAX_GUESSES:
            raise _too_many()
        return best


def _too_many() -> LimitError:
    return LimitError(
        f"The formula leaves more than {MAX_GUESSES} ways for a run to settle. "
        "Each alternative with an FG in it, such as GF a -> GF b, doubles them: use fewer."
    )
