"""Reads LTL in the syntax of Spot and of SPIN."""

from collections.abc import Collection
from functools import cache
from typing import Any

import lark

from amarl.errors import LimitError
from amarl.logic.formula import Formula, flat
from amarl.logic.tokens import fault, tokenize

MAX_LENGTH = 100_000

_GRAMMAR = """
?start: disjunction | disjunction ARROW start -> infix
?disjunction: exclusive | exclusive (OR exclusive)+ -> flat
?exclusive: conjunction | exclusive XOR conjunction -> infix
?conjunction: temporal | temporal (AND temporal)+ -> flat
?temporal: unary | unary TEMPORAL temporal -> infix
?unary: ATOM -> atom | PREFIX unary -> prefix | OPEN start CLOSE -> group
%declare ARROW OR XOR AND TEMPORAL PREFIX ATOM OPEN CLOSE
"""


class _Builder(lark.Transformer[lark.Token, Formula]):
    def atom(self, parts: list[Any]) -> Formula:
        return Formula(parts[0].value.op, name=parts[0].value.name)

    def prefix(self, parts: list[Any]) -> Formula:
        return Formula(parts[0].value.op, (parts[1],))

    def infix(self, parts: list[Any]) -> Formula:
        return Formula(parts[1].value.op, (parts[0], parts[2]))

    def flat(self, parts: list[Any]) -> Formula:
        return flat(parts[1].value.op, parts[::2])

    def group(self, parts: list[Formula]) -> Formula:
        return parts[1]


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


def parse_ltl(text: str, labels: Collection[str] | None = None) -> Formula:
    """The formula in `text`. Given `labels`, every name must be one of them, and they tell names from operators."""
    if len(text) > MAX_LENGTH:
        raise LimitError(f"The formula has more than {MAX_LENGTH:,} characters. Split it into several requirements.")
    parser = _parser().parse_interactive()
    opened = []
    for offset, token in tokenize(text, None if labels is None else frozenset(labels)):
        if token.kind == "OPEN":
            opened.append(offset)
        elif token.kind == "CLOSE":
            if not opened:
                raise fault(text, offset, "this ')' closes nothing. Remove it, or add its '('.")
            opened.pop()
        parser.feed_token(lark.Token(token.kind, token))
    if opened:
        raise fault(text, opened[-1], "this '(' is never closed. Remove it, or add its ')'.")
    formula: Formula = parser.feed_eof()  # type: ignore[no-untyped-call]
    return formula
