"""The episode loop for worlds where the robots move together."""

from typing import Any, NamedTuple

import numpy as np

from amarl.arrays import Floats, Ints
from amarl.compiled import inline, kernel
from amarl.compiled.bits import bit, bits_below, pick_bit
from amarl.compiled.hints import of_length, rarely
from amarl.learning.learner import Learner, Schedule, apart
from amarl.learning.simulator import COIN_BITS, Rewards, Simulator, roll
from amarl.policy.agent import Agent
from amarl.policy.team import DONE, NO_JUMP, TURN, Team


class Workspace(NamedTuple):
    """What one learner's loop writes to, apart from its tables."""

    random: Ints
    team: Team
    before: Team
    counts: Floats


class LockstepLearner(Learner):
    def __init__(self, agent: Agent, simulator: Simulator, rewards: Rewards, schedule: Schedule, seed: int) -> None:
        super().__init__(schedule, seed, 1, simulator)
        self.agent, self.simulator, self.rewards = agent, simulator, rewards
        robots = len(simulator.start)
        self._workspace = Workspace(self.random, apart(robots, TURN), apart(robots, TURN), self.counts)

    def _run(self, episodes: np.ndarray, costs: np.ndarray, peaks: np.ndarray) -> None:
        steps, discount = self.schedule.steps, float(self.schedule.discount)
        _run_episodes(
            self.agent, self.simulator, self.rewards, steps, discount, episodes, costs, peaks, self._workspace
        )
        self.agent.check_room()


@kernel
def _run_episodes(
    agent: Agent,
    simulator: Simulator,
    rewards: Rewards,
    steps: int,
    discount: float,
    episodes: Any,
    costs: Any,
    peaks: Any,
    workspace: Workspace,
) -> None:
    """Run and learn from each of `episodes`, and fill in its record and its rows of `costs` and `peaks`."""
    for number in range(len(episodes)):
        simulator.meters.restart(workspace.counts)
        episode, spent = episodes[number], costs[number, 0]
        _run_episode(agent, simulator, rewards, steps, np.float32(discount), episode, spent, peaks[number], workspace)


@inline
def _run_episode(
    agent: Agent,
    simulator: Simulator,
    rewards: Rewards,
    steps: int,
    discount: np.float32,
    episode: Any,
    costs: Any,
    peaks: Any,
    workspace: Workspace,
) -> None:
    random, robots = workspace.random[0], len(simulator.start)
    team, before = of_length(workspace.team, robots), of_length(workspace.before, robots)
    explore_below, rate = np.int64(episode.exploration * (1 << COIN_BITS)), episode.rate
    for robot in range(len(team)):
        team[robot].place = simulator.start[robot]
    last_state = state = agent.state_after(agent.enter(team))
    reward, total, step, rounds, started = np.float32(0), 0.0, 0, 0, False
    fading, last_round = np.float32(1), 0
    while True:
        random = roll(random, team, explore_below, agent.is_central())
        # Choosing finds the best value of the new state, which is what the last step's update was waiting for.
        jump = agent.choose(state, team)
        if started:
            agent.learn(last_state, before, reward, team, discount * fading, rate)
        if step == steps or jump == DONE:
            break
        before, team, last_state, started = team, before, state, True
        if rarely(jump != NO_JUMP):
            for robot in range(len(team)):
                team[robot].place = before[robot].place
            team[0].ledger = before[0].ledger
            state, reward, fading = np.uint32(jump), np.float32(0), np.float32(1)
            continue
        reward = np.float32(0)
        for robot in range(len(team)):
            turn = before[robot]
            turn.outcome = outcome = simulator.draw(
                turn.place, turn.move, before[0 if simulator.one_coin else robot].dice
            )
            team[robot].place = simulator.target[outcome]
            reward += rewards.outcome[outcome]
            if rarely(turn.explores):
                episode.interventions += _is_overruled(simulator, turn)
        for cost in range(len(simulator.costs)):
            spent = simulator.costs[cost][before[0].outcome]
            for robot in range(1, len(team)):
                spent += simulator.costs[cost][before[robot].outcome]
            costs[cost] += spent
        if rarely(len(peaks)):
            for robot in range(len(team)):
                simulator.meters.add_move(workspace.counts, peaks, robot, before[robot].outcome)
            simulator.meters.refill(workspace.counts, team)
        edge = agent.advance(state, before, team)
        state = agent.state_after(edge)
        reward = reward + rewards.for_labels(before, team) + rewards.edge[edge]
        total += reward
        fading, step = rewards.fading[edge], step + 1
        rounds += agent.ends_round(edge)
        last_round = step if agent.ends_round(edge) else last_round
    workspace.random[0], episode.last_round = random, last_round
    episode.reward, episode.length, episode.violations = total, step, agent.is_lost(state)
    episode.rounds = rounds + (jump == DONE and not agent.is_lost(state))


@inline
def _is_overruled(simulator: Simulator, turn: Any) -> bool:
    """Whether the shield masks the move that an exploring robot would have drawn without it."""
    moves = simulator.first_move[turn.place + 1] - simulator.first_move[turn.place]
    return not turn.allowed & bit(pick_bit(bits_below(moves), turn.dice))
