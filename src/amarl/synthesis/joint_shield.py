"""The shield that a solved joint model gives."""

import numpy as np

from amarl.arrays import Bools, Ints, distinct_rows
from amarl.compiled import kernel
from amarl.compiled.bits import bit
from amarl.compiled.index import Index
from amarl.errors import LimitError
from amarl.mdp.model import Mdp
from amarl.mdp.product import Product
from amarl.policy.shield import JointShield, OwnShield, situations
from amarl.policy.team_model import TeamModel

_MAX_MASKS = 1 << 26


def joint_shield(model: TeamModel, product: Product, allowed: Bools, elsewhere: OwnShield) -> JointShield:
    """The shield that allows some choices of a team's product, in the states that have one."""
    world, robots = model.problem.world, model.places.shape[1]
    moves = world.motion.most_choices
    states = np.unique(product.backwards.state_of[allowed])
    codes = situations(product.automaton_state[states], model.places[product.model_state[states]], len(world.places))
    codes, first = np.unique(codes, return_index=True)  # the way into a situation makes no difference to the ways out
    nodes = sum(moves**robot for robot in range(robots))
    if nodes * max(len(codes), 1) > _MAX_MASKS:
        raise LimitError(f"A joint shield for {robots} robots would have more than {_MAX_MASKS:,} masks.")
    masks = np.zeros((len(codes), nodes), np.uint64)
    _fill_masks(product.mdp, product.origin, model.moves, allowed, states[first], moves, masks)
    trees, tree = distinct_rows(masks)
    return JointShield(Index.of(codes[:, None]), tree, trees, moves, elsewhere)


@kernel
def _fill_masks(
    mdp: Mdp, origin: Ints, team_moves: Ints, allowed: Bools, states: Ints, moves: int, masks: Ints
) -> None:
    for row in range(len(states)):
        jumps = np.uint64(0)
        for choice in range(mdp.first_choice[states[row]], mdp.first_choice[states[row] + 1]):
            if allowed[choice] and origin[choice] < 0:
                jumps |= bit(moves + ~origin[choice])
            elif allowed[choice]:
                node = 0
                for move in team_moves[origin[choice]]:
                    masks[row, node] |= bit(move)
                    node = node * moves + move + 1
        for node in range(masks.shape[1]):
            masks[row, node] |= jumps
