"""The episode loop for worlds where the robots move together."""

from typing import Any, NamedTuple

import numpy as np

from amarl.arrays import Bools, Ints
from amarl.compiled import inline, kernel
from amarl.compiled.bits import bit, bits_below, pick_bit
from amarl.compiled.hints import of_length, rarely
from amarl.learning.simulator import COIN_BITS, Rewards, Simulator, roll
from amarl.policy.controller import NO_JUMP, Controller
from amarl.policy.team import Team

EPISODE = np.dtype(
    [
        ("rate", np.float32),
        ("exploration", np.float32),
        ("reward", np.float64),
        ("length", np.int64),
        ("rounds", np.int64),
        ("violations", np.int64),
        ("interventions", np.int64),
    ]
)
"""An episode's two settings, and then what happened in it."""


def successes(episodes: np.ndarray) -> Bools:
    """The episodes in which the team finished a round, and kept out of the automaton's sink."""
    return np.asarray((episodes["rounds"] > 0) & (episodes["violations"] == 0))


class Workspace(NamedTuple):
    """What one learner's loop writes to, apart from its tables."""

    random: Ints
    team: Team
    before: Team


@kernel
def run_episodes(
    controller: Controller,
    simulator: Simulator,
    rewards: Rewards,
    steps: int,
    discount: float,
    episodes: Any,
    costs: Any,
    workspace: Workspace,
) -> None:
    """Run and learn from each of `episodes`, and fill in its record and its row of `costs`."""
    for number in range(len(episodes)):
        _run_episode(
            controller, simulator, rewards, steps, np.float32(discount), episodes[number], costs[number], workspace
        )


@inline
def _run_episode(
    controller: Controller,
    simulator: Simulator,
    rewards: Rewards,
    steps: int,
    discount: np.float32,
    episode: Any,
    costs: Any,
    workspace: Workspace,
) -> None:
    aggregator, tables = controller.aggregator, controller.tables
    random, robots = workspace.random[0], len(simulator.start)
    team, before = of_length(workspace.team, robots), of_length(workspace.before, robots)
    explore_below, rate = np.int64(episode.exploration * (1 << COIN_BITS)), episode.rate
    for robot in range(len(team)):
        team[robot].place = simulator.start[robot]
    last_state = state = aggregator.target[aggregator.step(aggregator.initial, team, team)]
    reward, total, step, rounds, started = np.float32(0), 0.0, 0, 0, False
    while True:
        random = roll(random, team, explore_below, tables.is_central())
        # Choosing finds the best value of the new state, which is what the last step's update was waiting for.
        jump = controller.choose(state, team)
        if started:
            tables.learn(last_state, before, reward, team, discount, rate)
        if step == steps:
            break
        before, team, last_state, started = team, before, state, True
        if rarely(jump != NO_JUMP):
            for robot in range(len(team)):
                team[robot].place = before[robot].place
            state, reward = np.uint32(jump), np.float32(0)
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
        edge = aggregator.step(state, before, team)
        state = aggregator.target[edge]
        reward = reward + rewards.for_labels(before, team) + rewards.edge[edge]
        total += reward
        rounds += aggregator.completes[edge]
        step += 1
    workspace.random[0] = random
    episode.reward, episode.length, episode.rounds, episode.violations = total, step, rounds, aggregator.lost[state]


@inline
def _is_overruled(simulator: Simulator, turn: Any) -> bool:
    """Whether the shield masks the move that an exploring robot would have drawn without it."""
    moves = simulator.first_move[turn.place + 1] - simulator.first_move[turn.place]
    return not turn.allowed & bit(pick_bit(bits_below(moves), turn.dice))
