"""The team's choice. Training, the certificate and a deployed team all make it with these functions."""

from typing import Any, NamedTuple

import numpy as np

from amarl.compiled import inline, with_methods
from amarl.compiled.bits import best_of, bit, bits_below, pick_bit
from amarl.policy.aggregator import Aggregator
from amarl.policy.shield import Shield
from amarl.policy.tables import Tables
from amarl.policy.team import Team

NO_JUMP = -1


@with_methods
class Controller(NamedTuple):
    aggregator: Aggregator
    shield: Shield
    tables: Tables
    moves: int
    """The most moves that a place has. Higher actions are jumps."""

    def choose(self, state: Any, team: Team) -> int:
        """Let each robot choose in turn. Returns the state that the team jumps to, or NO_JUMP.

        A jump takes every robot's vote (Terashima et al. 2024, Definition 6). If they disagree there is no jump, and a
        robot that voted for one makes its best move instead. With one joint table, or where the shield allows no move,
        the first robot decides for all whether to jump.
        """
        any_move = bits_below(self.moves)
        cursor = self.shield.begin(self.aggregator.base[state], team)
        has_jumps = self.aggregator.first_jump[state] != self.aggregator.first_jump[state + 1]
        for robot in range(len(team)):
            turn = team[robot]
            if has_jumps and robot and (self.tables.is_central() or not team[0].allowed & any_move):
                follows = team[0].action >= self.moves
                turn.allowed = (
                    bit(team[0].action) if follows else self.shield.allowed(cursor, robot, turn.place) & any_move
                )
            else:
                turn.allowed = self.shield.allowed(cursor, robot, turn.place)
            turn.row = self.tables.row(state, team, robot)
            turn.best, ties = best_of(self.tables.values, turn.row, turn.allowed)
            turn.move = turn.action = pick_bit(turn.allowed if turn.explores else ties, turn.luck)
            if has_jumps and turn.action >= self.moves and turn.allowed & any_move:
                turn.move = pick_bit(best_of(self.tables.values, turn.row, turn.allowed & any_move)[1], turn.luck)
            cursor = self.shield.after(cursor, turn.move)
        if has_jumps and team[0].action >= self.moves and _unanimous(team):
            return int(
                self.aggregator.jumps[self.aggregator.first_jump[state] + np.uint32(team[0].action - self.moves)]
            )
        return NO_JUMP

    def settle(self, state: Any, team: Team) -> np.uint32:
        """Take the team's jumps, which take no step, and leave its moves in `team`. Returns the state it ends in."""
        settled = target = np.int64(state)
        while target != NO_JUMP:
            settled = target
            target = np.int64(self.choose(np.uint32(settled), team))
        return np.uint32(settled)


@inline
def _unanimous(team: Team) -> bool:
    agreed = True
    for robot in range(1, len(team)):
        agreed &= team[robot].action == team[0].action
    return agreed
