"""Random formulas, against the semantics of LTL on lasso words and against Storm on MDPs."""

import pytest
from automata import accepts, best_chance, best_chance_of_acceptance, random_mdp
from formulas import random_formula, random_lasso, satisfies

from amarl.logic import (
    Formula,
    Op,
    augment,
    conjunction,
    evaluate,
    intersect,
    leaves,
    parse_ltl,
    read_hoa,
    to_prism,
    translate,
    write_hoa,
)

NAMES = {name: name for name in "abc"}


def lasting_formula(rng, size):
    """Half of them start with G or F, without which the first letters often decide."""
    formula = random_formula(rng, size)
    for op in rng.choice([(), (), (), (Op.ALWAYS,), (Op.EVENTUALLY,), rng.sample([Op.ALWAYS, Op.EVENTUALLY], 2)]):
        formula = Formula(op, (formula,))
    return formula


def assert_same_language(rng, formula, *automata, words=12):
    for word in (random_lasso(rng) for _ in range(words)):
        expected = satisfies(word, formula)
        assert [accepts(each, word) for each in automata] == [expected] * len(automata), (formula, word)


def assert_invariants(automaton):
    letters = range(2 ** len(automaton.propositions))
    assert automaton.sets >= 1
    for state, jumps in enumerate(automaton.jumps):
        assert len(automaton.marks[state]) == automaton.sets
        assert state not in jumps and automaton.sink not in jumps
        assert all(set(automaton.jumps[target]) <= set(jumps) for target in jumps)
        for letter in letters:
            if evaluate(automaton.successor[state], letter) == automaton.sink:
                assert not any(evaluate(mark, letter) for mark in automaton.marks[state])
    if automaton.sink is not None:
        assert leaves(automaton.successor[automaton.sink]) == (automaton.sink,)
        assert not automaton.jumps[automaton.sink]


def test_a_formula_is_printed_so_that_it_parses_back(seeds):
    for rng in seeds(200):
        formula = parse_ltl(str(random_formula(rng, 14, ["a", "G", "U", "Goal", "R1", 'x "y"', "xor"])))
        assert parse_ltl(str(formula)) == formula == parse_ltl(str(formula), formula.propositions)


def test_the_automaton_accepts_the_words_that_satisfy_the_formula(seeds):
    for rng in seeds(500):
        formula = lasting_formula(rng, rng.randint(2, 14))
        automaton = translate(formula)
        assert_invariants(automaton)
        assert_same_language(rng, formula, automaton)


def test_augmentation_and_the_round_trip_through_hoa_keep_the_language(seeds):
    for rng in seeds(100):
        formula = conjunction(lasting_formula(rng, rng.randint(1, 6)) for _ in range(rng.randint(1, 3)))
        automaton = translate(formula)
        reread = read_hoa(write_hoa(automaton))
        assert_invariants(reread)
        assert_same_language(rng, formula, automaton, augment(automaton, "set"), augment(automaton, "counter"), reread)


def test_an_intersection_accepts_the_conjunction(seeds):
    for rng in seeds(100):
        formulas = [lasting_formula(rng, rng.randint(1, 6)) for _ in range(rng.randint(2, 3))]
        automata = [translate(formula) for formula in formulas]
        automaton = intersect([read_hoa(write_hoa(each)) if rng.random() < 0.3 else each for each in automata])
        assert_invariants(automaton)
        assert_same_language(rng, conjunction(formulas), automaton)


def test_the_best_chance_on_the_product_is_storms(seeds):
    for rng in seeds(200):
        formulas = [
            lasting_formula(rng, rng.randint(2, 12 // count)) for count in [rng.randint(1, 2)] for _ in range(count)
        ]
        formula = conjunction(formulas)
        whole = translate(formula)
        automaton = rng.choice([whole, augment(whole, "counter"), intersect([translate(each) for each in formulas])])
        for mdp in (random_mdp(rng), random_mdp(rng)):
            expected = best_chance(*mdp, NAMES, to_prism(formula, NAMES))
            if expected is not None:
                chance = best_chance_of_acceptance(automaton, *mdp)
                assert chance == pytest.approx(expected, abs=1e-6), (formula, mdp)


@pytest.mark.parametrize(
    "text", ["X a | X !a", "FG(X a | X !a)", "FG(a U b)", "F(G(X a | X b))", "FG(a -> F b) | FG c"]
)
def test_no_jump_has_to_foresee_a_coin(text):
    coin = [[[(0, 0.5), (1, 0.5)]]] * 2
    assert best_chance_of_acceptance(translate(parse_ltl(text)), coin, [{"a"}, {"b"}]) == pytest.approx(1)


def test_storm_reads_a_printed_formula_as_meant(seeds):
    for rng in seeds(200):
        formula, word = random_formula(rng, rng.randint(1, 8)), random_lasso(rng)
        chain = [[[(word.after(position), 1.0)]] for position in range(len(word.letters))]
        chance = best_chance(chain, word.letters, NAMES, to_prism(formula, NAMES))
        assert chance in (None, satisfies(word, formula)), (formula, word)
