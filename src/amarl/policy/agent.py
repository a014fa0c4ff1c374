"""What steers a team in lockstep. Both kinds have the same methods, so one loop trains, unfolds and deploys either."""

from typing import Any

import numpy as np

from amarl.compiled import inline
from amarl.policy.controller import Controller
from amarl.policy.supervisor import Supervisor
from amarl.policy.team import DONE, IDLE, Team

Agent = Controller | Supervisor


@inline
def settle(agent: Agent, edge: Any, team: Team) -> np.uint32:
    """Follow an edge, then the team's jumps, which take no step. Leaves the moves in `team`, and returns the state."""
    state = answer = np.int64(agent.state_after(edge))
    while answer >= 0:
        state = answer
        answer = np.int64(agent.choose(np.uint32(state), team))
    if answer == DONE:
        for robot in range(len(team)):
            team[robot].move = IDLE
    return np.uint32(state)
