"""Makes a world of a PRISM model's reachable states."""

import numpy as np

from amarl.arrays import owners
from amarl.storm import Explored
from amarl.world.model import World
from amarl.world.moves import numbered

UNLABELLED = "step"
"""The name of a move whose command has no action label."""


def prism_world(model: Explored) -> World:
    """The world whose places are the tuples of the variables' values. The initial state is place 0."""
    motion = model.mdp
    actions, kind = np.unique([action or UNLABELLED for action in model.actions], return_inverse=True)
    move_names, move_kind = numbered(actions.tolist(), kind[model.action], motion.first_choice)
    choice = owners(motion.first_outcome)
    moved = motion.target != owners(motion.first_choice)[choice]
    rewards = {name: reward[choice] for name, reward in model.rewards.items()}
    return World(
        places=tuple(zip(*(values.tolist() for values in model.variables.values()), strict=True)),
        motion=motion,
        move_names=move_names,
        move_kind=move_kind,
        aim=np.full(motion.choices, -1, np.int32),
        costs={"time": np.ones(len(choice)), "distance": moved.astype(np.float64)} | rewards,
        labels=model.labels,
    )
