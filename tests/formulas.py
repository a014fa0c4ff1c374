"""Random formulas and words, and the meaning of LTL on lasso words, independent of any automaton."""

from typing import NamedTuple

from amarl.logic import Formula, Op

UNARY = [Op.NOT, Op.NEXT, Op.EVENTUALLY, Op.EVENTUALLY, Op.ALWAYS, Op.ALWAYS]
BINARY = [Op.AND, Op.OR, Op.UNTIL] * 3 + [Op.IMPLIES, Op.IFF, Op.XOR, Op.RELEASE, Op.WEAK_UNTIL, Op.STRONG_RELEASE]


class Lasso(NamedTuple):
    """A word whose letters from `loop` on repeat for ever. A letter is the set of names that hold."""

    letters: list[frozenset[str]]
    loop: int

    def after(self, position):
        return position + 1 if position + 1 < len(self.letters) else self.loop


def random_formula(rng, size, names="abc"):
    """A formula with about `size` nodes, drawn with a `random.Random`."""
    if size <= 1:
        if rng.random() < 0.04:
            return Formula(rng.choice([Op.TRUE, Op.FALSE]))
        return Formula(Op.PROPOSITION, name=rng.choice(names))
    if size == 2 or rng.random() < 0.5:
        return Formula(rng.choice(UNARY), (random_formula(rng, size - 1, names),))
    left = rng.randint(1, size - 2)
    return Formula(rng.choice(BINARY), (random_formula(rng, left, names), random_formula(rng, size - 1 - left, names)))


def random_lasso(rng, names="abc"):
    """Each name has its own bias, so that words on which something always or never holds are common."""
    bias = {name: rng.choice([0.1, 0.5, 0.5, 0.9]) for name in names}
    loop = rng.randint(0, 4)
    length = loop + rng.randint(1, 5)
    return Lasso([frozenset(name for name in names if rng.random() < bias[name]) for _ in range(length)], loop)


def satisfies(word, formula):
    return _truth(word, formula)[0]


def _truth(word, formula):
    """Whether the formula holds, at each position."""
    positions = range(len(word.letters))
    operands = [_truth(word, operand) for operand in formula.operands]
    if formula.op is Op.PROPOSITION:
        return [formula.name in letter for letter in word.letters]
    if formula.op is Op.NEXT:
        return [operands[0][word.after(position)] for position in positions]
    now = [[operand[position] for operand in operands] for position in positions]
    if formula.op in _CONNECTIVES:
        return [_CONNECTIVES[formula.op](*values) for values in now]
    start, expand = _FIXPOINTS[formula.op]
    truth, previous = [start] * len(now), None
    while truth != previous:
        truth, previous = [expand(*now[position], truth[word.after(position)]) for position in positions], truth
    return truth


_CONNECTIVES = {
    Op.TRUE: lambda: True,
    Op.FALSE: lambda: False,
    Op.NOT: lambda a: not a,
    Op.AND: lambda *values: all(values),
    Op.OR: lambda *values: any(values),
    Op.XOR: lambda a, b: a != b,
    Op.IFF: lambda a, b: a == b,
    Op.IMPLIES: lambda a, b: b or not a,
}

# Iteration from False gives the least solution of an operator's expansion law, and from True the greatest.
_FIXPOINTS = {
    Op.EVENTUALLY: (False, lambda a, later: a or later),
    Op.ALWAYS: (True, lambda a, later: a and later),
    Op.UNTIL: (False, lambda a, b, later: b or (a and later)),
    Op.WEAK_UNTIL: (True, lambda a, b, later: b or (a and later)),
    Op.STRONG_RELEASE: (False, lambda a, b, later: b and (a or later)),
    Op.RELEASE: (True, lambda a, b, later: b and (a or later)),
}
