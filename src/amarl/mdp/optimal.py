"""Optimal policies for MDPs in which every run must stop, by policy iteration (Bertsekas and Tsitsiklis 1991).

Only policies that stop with probability 1 are ever held. So the one returned achieves its value, which a policy read
off optimal values may not: it can circle for ever among equally good choices.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from amarl.arrays import Bools, Floats, Ints
from amarl.compiled import kernel
from amarl.mdp.chain import solve
from amarl.mdp.graph import UNREACHED, Backwards, transition_matrix
from amarl.mdp.model import Mdp

STOP = -1
_MOST_ROUNDS = 500


@dataclass(frozen=True, eq=False)
class Stopping:
    """An MDP whose usable choices can stop surely from each state that has one. A policy gives a choice, or STOP."""

    mdp: Mdp
    backwards: Backwards
    usable: Bools

    @cached_property
    def matrix(self) -> Any:
        return transition_matrix(self.mdp)

    def quickest(self, goal: Bools) -> Ints:
        """A policy that stops at the goal, in about the fewest expected steps."""
        distance, nearer = self.backwards.distances(goal, self.usable)
        is_fixed = goal | (distance == UNREACHED)
        # A shortest path may hang on unlikely outcomes, and take too long to evaluate. So approach from below first.
        values, policy = np.where(is_fixed, 0.0, -1.0 * distance), np.full(len(goal), STOP)
        usable = self.usable & ~is_fixed[self.backwards.state_of]
        order = np.argsort(distance, kind="stable")
        for _ in range(_MOST_ROUNDS):
            if _hasten(self.mdp, usable, order, values, policy) < 1e-3:
                break
        return self._mended(policy, np.where(is_fixed, STOP, nearer.astype(np.int64)), is_fixed)

    def to_next(self, goal: Bools) -> tuple[Ints, Floats]:
        """The quickest policy to the next arrival at the goal, from the goal too, and its expected steps."""
        policy = self.quickest(goal)
        steps = self.values(policy, np.ones(self.mdp.choices), np.zeros(len(goal)))
        after = np.where(self.usable, 1 + self.matrix @ steps, np.inf)
        least = np.minimum.reduceat(after, self.mdp.first_choice[:-1])
        best = np.flatnonzero((after == least[self.backwards.state_of]) & goal[self.backwards.state_of])[::-1]
        policy[self.backwards.state_of[best]] = best
        return policy, np.where(goal, least, steps)

    def best(self, policy: Ints, gain: Floats, payoff: Floats) -> Ints:
        """From a policy that stops, the one that maximises the choices' gains plus the payoff where it stops.

        The payoff is -inf where it may not stop. No cycle of usable choices may gain on average.
        """
        total = -np.inf
        for _ in range(_MOST_ROUNDS):
            values = self.values(policy, gain, payoff)
            scale = abs(values).max()
            if values.sum() <= total + 1e-15 * scale:  # only rounding is left
                break
            total, better = values.sum(), policy.copy()
            for _ in range(10):
                if not _improve(self.mdp, self.usable, gain, payoff, 1e-13 * scale, values, better):
                    break
            if (better == policy).all():
                break
            policy = self._mended(better, policy, better == STOP)
        return policy

    def values(self, policy: Ints, gain: Floats, payoff: Floats) -> Floats:
        """What a policy is worth from each state."""
        goes_on = policy != STOP
        rows = sparse.diags_array(1.0 * goes_on) @ self.matrix[np.maximum(policy, 0)]
        return solve(rows, np.where(goes_on, gain[policy], np.where(np.isfinite(payoff), payoff, 0)))

    def _mended(self, policy: Ints, fallback: Ints, stops: Bools) -> Ints:
        """A policy that stops: `policy` wherever that may, and elsewhere a fallback that does."""
        chosen = np.zeros(self.mdp.choices, np.bool_)
        chosen[policy[policy != STOP]] = True
        return np.where(self.backwards.can_reach(stops, chosen), policy, fallback)


@kernel
def _hasten(mdp: Mdp, usable: Bools, order: Ints, values: Floats, policy: Ints) -> float:
    """One sweep of value iteration, with a loss of 1 a step. Returns the largest change."""
    change = 0.0
    for state in order:
        best = -np.inf
        for choice in range(mdp.first_choice[state], mdp.first_choice[state + 1]):
            if usable[choice]:
                value, leaves = -1.0, 0.0
                for outcome in range(mdp.first_outcome[choice], mdp.first_outcome[choice + 1]):
                    if mdp.target[outcome] != state:  # staying put is summed in closed form
                        value += mdp.chance[outcome] * values[mdp.target[outcome]]
                        leaves += mdp.chance[outcome]
                if leaves and value / leaves > best:
                    best, policy[state] = value / leaves, choice
        if best > -np.inf:
            change, values[state] = max(change, abs(best - values[state])), best
    return change


@kernel
def _improve(
    mdp: Mdp, usable: Bools, gain: Floats, payoff: Floats, margin: float, values: Floats, policy: Ints
) -> bool:
    """One sweep that takes each choice that beats a state's value by the margin. Returns whether there was one."""
    improved = False
    for state in range(len(values) - 1, -1, -1):
        if payoff[state] > values[state] + margin:
            values[state], policy[state], improved = payoff[state], STOP, True
        for choice in range(mdp.first_choice[state], mdp.first_choice[state + 1]):
            if usable[choice]:
                value = gain[choice]
                for outcome in range(mdp.first_outcome[choice], mdp.first_outcome[choice + 1]):
                    value += mdp.chance[outcome] * values[mdp.target[outcome]]
                if value > values[state] + margin:
                    values[state], policy[state], improved = value, choice, True
    return improved
