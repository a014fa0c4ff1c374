"""Runs automata on lasso words and on MDPs, through their public fields alone."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from amarl.errors import CheckerError
from amarl.logic import Augmented, evaluate
from amarl.mdp.model import Mdp
from amarl.storm import Model, check


def step(automaton, state, names):
    """The next state, and whether the edge is in each set. An augmented automaton has one, for completed rounds."""
    letter = sum(1 << index for index, name in enumerate(automaton.propositions) if name in names)
    if isinstance(automaton, Augmented):
        edge = evaluate(automaton.edges[state], letter)
        return edge.target, (edge.completes,)
    return evaluate(automaton.successor[state], letter), tuple(
        evaluate(mark, letter) for mark in automaton.marks[state]
    )


def reachable(start, moves):
    """The edges (source, target, data) that `moves(node)` leads to, between nodes numbered from 0."""
    number, queue, edges = {start: 0}, [start], []
    for node in queue:
        for target, data in moves(node):
            if target not in number:
                number[target] = len(queue)
                queue.append(target)
            edges.append((number[node], number[target], data))
    return edges


def cycles(edges):
    """The data on the edges of each strongly connected component that has any."""
    if not edges:
        return []
    sources, targets, _ = zip(*edges, strict=True)
    size = max(sources + targets) + 1
    _, component = connected_components(
        coo_array((np.ones(len(edges)), (sources, targets)), (size, size)), connection="strong"
    )
    inside = {}
    for source, target, data in edges:
        if component[source] == component[target]:
            inside.setdefault(component[source], []).append(data)
    return list(inside.values())


def accepts(automaton, word):
    """With at most one jump after each letter, and none before the first."""

    def moves(node):
        position, state = node
        target, marks = step(automaton, state, word.letters[position])
        return [((word.after(position), end), marks) for end in (target, *automaton.jumps[target])]

    edges = reachable((0, automaton.initial), moves)
    return any(all(map(any, zip(*marks, strict=True))) for marks in cycles(edges))


def random_mdp(rng, names="abc"):
    """The choices and the labels of each state. It has closed parts, so that chances between 0 and 1 are common."""
    sizes = [rng.randint(1, 3) for _ in range(rng.randint(2, 4))]
    choices = []
    for part, size in enumerate(sizes):
        targets = range(len(choices), len(choices) + size if part else sum(sizes))
        for _ in range(size):
            outcomes = [rng.choice([(1.0,), (0.5, 0.5), (0.25, 0.75)]) for _ in range(rng.choice([1, 1, 2]))]
            choices.append([[(rng.choice(targets), chance) for chance in chances] for chances in outcomes])
    return choices, [frozenset(name for name in names if rng.random() < 0.5) for _ in choices]


def best_chance(choices, labels, names, path_formula):
    """Storm's answer, or None for the few formulas on which it rejects the header of its own Rabin automaton."""
    arrays = {name: np.array([name in label for label in labels]) for name in names}
    try:
        return check(Model(Mdp.from_lists(choices), labels=arrays), [f"Pmax=? [ {path_formula} ]"])[0].value
    except CheckerError as error:
        if "acc-name" not in str(error):
            raise
        return None


def product(automaton, choices, labels):
    """The choices of the product, in which a jump is one, and the marks of the edge into each of its states."""
    states = [(0, *step(automaton, automaton.initial, labels[0]))]
    number = {states[0]: 0}

    def numbered(state):
        if state not in number:
            number[state] = len(states)
            states.append(state)
        return number[state]

    rows = []
    for place, state, marks in states:
        moves = [
            [(numbered((target, *step(automaton, state, labels[target]))), chance) for target, chance in choice]
            for choice in choices[place]
        ]
        rows.append(moves + [[(numbered((place, target, marks)), 1.0)] for target in automaton.jumps[state]])
    return rows, [marks for _, _, marks in states]


def best_chance_of_acceptance(automaton, choices, labels):
    rows, marks = product(automaton, choices, labels)
    names = [f"set{index}" for index in range(len(marks[0]))]
    seen = [{name for name, mark in zip(names, each, strict=True) if mark} for each in marks]
    return best_chance(rows, seen, names, " & ".join(f'(G (F "{name}"))' for name in names))
