"""Draws what happens when a team moves in lockstep, and what it earns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from amarl.arrays import Floats, Ints, distinct_rows, owners
from amarl.compiled import inline, with_methods
from amarl.compiled.bits import LUCK_BITS
from amarl.mission import Problem
from amarl.policy.labels import PAGE_SIZE, LabelReader, paginate
from amarl.policy.team import Team

COIN_BITS = 32 - LUCK_BITS


@with_methods
class Simulator(NamedTuple):
    start: Ints
    first_move: Ints
    first_outcome: Ints
    target: Ints
    threshold: Ints
    """[outcome]: the greatest 32-bit draw that picks it or an earlier outcome of its move."""
    one_coin: bool
    tariff: Ints
    """[outcome]: its row of `costs`. Counting the uses of a few rows is cheaper than adding up every cost."""
    costs: Floats
    """[tariff, cost]"""

    @classmethod
    def of(cls, problem: Problem) -> "Simulator":
        world, motion = problem.world, problem.world.motion
        sums = np.cumsum(motion.chance)
        within = sums - np.concatenate(([0], sums))[motion.first_outcome[owners(motion.first_outcome)]]
        threshold = np.clip(np.round(within * 2**32) - 1, 0, 2**32 - 1).astype(np.uint32)
        threshold[motion.first_outcome[1:] - 1] = 2**32 - 1
        costs, tariff = distinct_rows(np.column_stack([*world.costs.values(), np.zeros(len(sums))]))
        start = np.array(problem.start, np.uint32)
        return cls(start, *motion[:3], threshold, world.one_coin, tariff, costs[:, :-1].copy())

    def outcome(self, place: Any, move: Any, draw: Any) -> np.uint32:
        outcome = self.first_outcome[self.first_move[place] + move]
        while draw > self.threshold[outcome]:
            outcome = np.uint32(outcome + 1)
        return np.uint32(outcome)


@with_methods
class Rewards(NamedTuple):
    """A step's reward: for the automaton's edge, each robot's costs, and the labels that hold afterwards."""

    edge: Floats
    tariff: Floats
    labels: LabelReader
    page: Floats
    """[page, its bits]"""

    @classmethod
    def of(cls, problem: Problem, simulator: Simulator, edge: Floats, weights: Mapping[str, float]) -> "Rewards":
        names = [name for name in weights if name not in problem.world.costs]
        reader, pages = paginate(names, problem.labels, len(problem.start), len(problem.world.places))
        page = np.zeros((len(pages), 1 << PAGE_SIZE), np.float32)
        for values, positions in zip(page, pages, strict=True):
            for shift, position in enumerate(positions):
                values += (np.arange(len(values)) >> shift & 1) * weights[names[position]]
        tariff = simulator.costs @ np.array([weights.get(name, 0.0) for name in problem.world.costs])
        return cls(edge.astype(np.float32), tariff.astype(np.float32), reader, page)

    def for_labels(self, before: Team, team: Team) -> np.float32:
        total = np.float32(0)
        for page in range(len(self.page)):
            total += self.page[page, self.labels.read(page, before, team)]
        return total


@inline
def roll(random: np.uint64, team: Team, explore_below: Any, one_coin: bool) -> np.uint64:
    """Give each robot its random numbers for one step, by SplitMix64 (Steele, Lea and Flood 2014). Returns the state."""
    for robot in range(len(team)):
        random += np.uint64(0x9E3779B97F4A7C15)
        bits = (random ^ random >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        bits ^= bits >> np.uint64(31)
        turn = team[robot]
        turn.draw = bits
        turn.luck = bits >> np.uint64(64 - LUCK_BITS)
        coin = np.uint32(bits >> np.uint64(32)) & (1 << COIN_BITS) - 1
        turn.explores = team[0].explores if one_coin and robot else coin < explore_below
    return random
