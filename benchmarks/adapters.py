"""The PettingZoo environment, stepped from Python on one core."""

import random

import amarl
from amarl import examples
from benchmarks.common import example, timed


def play(env, plans):
    env.reset(seed=0)
    for actions in plans:
        env.step(actions)
        if not env.agents:
            env.reset()


def rows():
    for name in examples.names():
        env, draw = amarl.parallel_env(example(name)), random.Random(0).randrange
        steps = 5000 if env.game.problem.world.timing else 100_000
        plans = [{agent: draw(env.game.actions) for agent in env.possible_agents} for _ in range(steps)]
        play(env, plans[:10])  # compiles
        seconds = min(timed(play, env, plans)[0] for _ in range(3))
        yield f"`parallel_env` on {name}, random actions, masked ones included", f"{steps / seconds:,.0f} steps/s"
