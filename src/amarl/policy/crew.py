"""A lockstep team whose robots each follow a policy of their own."""

from typing import NamedTuple

from amarl.arrays import Ints
from amarl.policy.agent import Agent


class Crew(NamedTuple):
    agents: tuple[Agent, ...]
    """Each sees only its own robot."""
    shares: Ints
    """[robot, goal]: the visits of the mission's task that each is to make."""
