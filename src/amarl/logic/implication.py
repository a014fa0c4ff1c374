"""A quick and incomplete test that one term implies another (Somenzi and Bloem 2000)."""

from amarl.logic.diagrams import FALSE, TRUE, both
from amarl.logic.effort import Effort
from amarl.logic.terms import Kind, Term

_MONOTONE = (Kind.NEXT, Kind.UNTIL, Kind.RELEASE)
_MAX_DEPTH = 60  # Past this the answer is no, which is always safe and spares the stack.


class Implication:
    """Every rule also holds on finite prefixes: a prefix that settles the stronger term settles the weaker."""

    def __init__(self, effort: Effort) -> None:
        self._effort = effort
        self._known: dict[tuple[Term, Term], bool] = {}
        self._depth = 0

    def __call__(self, strong: Term, weak: Term) -> bool:
        self._effort.spend(1)
        if strong is weak or strong.guard is FALSE or weak.guard is TRUE:
            return True
        if (answer := self._known.get((strong, weak))) is None:
            self._depth += 1
            answer = self._known[strong, weak] = self._depth < _MAX_DEPTH and self._derive(strong, weak)
            self._depth -= 1
        return answer

    def _derive(self, strong: Term, weak: Term) -> bool:
        if strong.guard and weak.guard:
            return both(strong.guard, weak.guard) is strong.guard
        if weak.kind is Kind.AND:
            return all(self(strong, part) for part in weak.operands)
        if strong.kind is Kind.OR:
            return all(self(part, weak) for part in strong.operands)
        return self._by_weak(strong, weak) or self._by_strong(strong, weak) or self._by_both(strong, weak)

    def _by_weak(self, strong: Term, weak: Term) -> bool:
        match weak.kind:
            case Kind.OR:
                return any(self(strong, part) for part in weak.operands)
            case Kind.UNTIL:
                return self(strong, weak.operands[1])
            case Kind.RELEASE:
                return self(strong, weak.operands[1]) and (strong.universal or self(strong, weak.operands[0]))
            case Kind.NEXT:
                return strong.universal and self(strong, weak.operands[0])
        return False

    def _by_strong(self, strong: Term, weak: Term) -> bool:
        match strong.kind:
            case Kind.AND:
                return any(self(part, weak) for part in strong.operands)
            case Kind.RELEASE:
                return self(strong.operands[1], weak)
            case Kind.UNTIL:
                return self(strong.operands[1], weak) and (weak.eventual or self(strong.operands[0], weak))
            case Kind.NEXT:
                return weak.eventual and self(strong.operands[0], weak)
        return False

    def _by_both(self, strong: Term, weak: Term) -> bool:
        return strong.kind is weak.kind and strong.kind in _MONOTONE and all(map(self, strong.operands, weak.operands))
