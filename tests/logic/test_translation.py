import pickle
import random

import pytest
from automata import accepts, step
from formulas import random_lasso, satisfies

from amarl.errors import LimitError
from amarl.logic import Edge, augment, evaluate, intersect, parse_ltl, translate


def automaton_of(text):
    return translate(parse_ltl(text))


def joined(pattern, count, operator="&"):
    return f" {operator} ".join(pattern.format(index) for index in range(count))


def test_the_automaton_of_terashimas_figure_1():
    automaton = automaton_of("GFa & GFb & G!u")
    assert (automaton.propositions, automaton.states, automaton.sink) == (("a", "b", "u"), 2, 1)
    for names in ("", "a", "b", "ab"):
        assert step(automaton, 0, names) == (0, ("a" in names, "b" in names))
        assert step(automaton, 0, names + "u") == step(automaton, 1, names) == (1, (False, False))


@pytest.mark.parametrize(
    ("text", "states", "sets", "jumps"),
    [
        ("true", 1, 1, 0),
        ("F a & G !a", 1, 1, 0),
        ("F a", 2, 1, 0),
        ("G !u", 2, 1, 0),
        ("a & G a", 2, 1, 0),
        ("G(a -> F b)", 2, 1, 0),
        ("G(F a & F b)", 1, 2, 0),
        ("GF a | GF b", 1, 1, 0),
        ("GF(a & F b)", 2, 1, 0),
        ("F(a & GF b)", 2, 1, 0),
        ("F a & F b & GF c", 4, 1, 0),
        ("G(a -> F b) & G(c -> F d)", 4, 2, 0),
        ("FG a", 3, 1, 1),
        ("FG a & FG b & FG c", 3, 1, 1),
        ("FG a | FG b | FG(a & b)", 4, 1, 2),
        ("F a & F b & FG c", 6, 1, 1),
        ("GF a -> GF b", 4, 1, 2),
    ],
)
def test_automata_are_small(text, states, sets, jumps):
    automaton = automaton_of(text)
    assert (automaton.states, automaton.sets, sum(map(len, automaton.jumps))) == (states, sets, jumps)


def test_only_the_accepting_state_of_a_reachability_goal_is_marked():
    automaton = automaton_of("F a")
    assert [step(automaton, 0, "a"), step(automaton, 1, "")] == [(1, (False,)), (1, (True,))]


def test_sets_follow_the_written_order_of_the_goals():
    automaton = automaton_of("G !(a & b & c) & GF c & GF(b & F a) & GF a")
    assert step(automaton, 0, "c")[1] == (True, False, False)
    assert step(automaton, 0, "a")[1] == (False, False, True)


@pytest.mark.parametrize(
    ("text", "states"),
    [
        (joined("GF a{}", 1000) + " & G !u", 2),
        (joined("G !a{}", 1500), 2),
        (joined("F a{}", 1500, "|"), 2),
        (joined("FG a{}", 200), 3),
        (joined("F a{}", 8), 256),
        ("".join(f"F(a{index} & " for index in range(60)) + "b" + ")" * 60, 61),
        ("X" * 400 + " a", 403),
    ],
    ids=range(7),
)
def test_large_formulas(text, states):
    assert automaton_of(text).states == states


@pytest.mark.parametrize(
    "text",
    [
        joined("F a{}", 160),
        joined("(GF a{0} -> GF b{0})", 12),
        joined("G a{}", 100, "|"),
        "G(" + "".join(f"(X a{index} & (GF b | " for index in range(198)) + "c" + "))" * 198 + ")",
    ],
    ids=["states", "guesses", "effort", "stack"],
)
def test_an_automaton_past_the_limits_is_refused(text):
    with pytest.raises(LimitError):
        automaton_of(text)


def test_an_automaton_survives_pickling():
    automaton = automaton_of("GF a -> GF b")
    assert pickle.loads(pickle.dumps(automaton)) == automaton


def test_an_intersection_unites_the_propositions():
    automaton = intersect([automaton_of("GF a & G !u"), automaton_of("G !(v & u)"), automaton_of("GF(v & a)")])
    assert (automaton.propositions, automaton.states, automaton.sets) == (("a", "u", "v"), 2, 2)
    assert intersect([]) == automaton_of("true")


def test_the_set_memory_has_terashimas_30_states():
    augmented = augment(automaton_of("GFa & GFb & GFc & GFd & G!u"), "set")
    assert sorted(zip(augmented.base, augmented.memory, strict=True)) == [(b, m) for b in (0, 1) for m in range(15)]


@pytest.mark.parametrize(
    ("memory", "letters", "expected"),
    [
        ("set", [0b010, 0b010, 0b101], [(0b010, True, False), (0b010, False, False), (0, True, True)]),
        ("counter", [0b010, 0b011, 0b101], [(0, False, False), (2, True, False), (0, True, True)]),
    ],
)
def test_a_round(memory, letters, expected):
    augmented = augment(automaton_of("GF a & GF b & GF c"), memory)
    edge = Edge(augmented.initial, False, False)
    for letter, outcome in zip(letters, expected, strict=True):
        edge = evaluate(augmented.edges[edge.target], letter)
        assert (augmented.memory[edge.target], edge.progress, edge.completes) == outcome


def test_many_goals_need_the_counter():
    automaton = automaton_of(joined("GF a{}", 160) + " & G !u")
    assert augment(automaton, "counter").states == 320
    with pytest.raises(LimitError, match="counter"):
        augment(automaton, "set")


def test_the_corpus(corpus):
    files = [path for path in sorted(corpus.glob("formulas/*/*.ltl")) if path.parent.name != "prism_syntax"]
    formulas = [parse_ltl(line) for path in files for line in path.read_text().splitlines()]
    assert len(formulas) > 400
    rng = random.Random(0)
    for formula in formulas:
        automaton = translate(formula)
        assert max(map(len, automaton.jumps)) <= 8
        for word in (random_lasso(rng, formula.propositions) for _ in range(8)):
            assert accepts(automaton, word) == satisfies(word, formula), (formula, word)


def test_a_counter_that_is_too_large_is_refused():
    automaton = automaton_of(" & ".join(f"GF g{number}" for number in range(110)) + " & G (p -> " + "X " * 10 + "q)")
    with pytest.raises(LimitError, match="its memory of the goals seen need more than 100,000"):
        augment(automaton, "counter")
