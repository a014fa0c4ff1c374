"""Train sb3-contrib's MaskablePPO on the plant, inside the budget shield, and certify the network.

pip install ".[pettingzoo]" sb3-contrib
python examples/maskable_ppo.py
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import gymnasium
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv

import amarl
from amarl import examples

PLANT = Path(examples.__file__).with_name("plant.toml")


class Logbook(gymnasium.Wrapper):
    """Notes how each episode ended, and the battery that each robot used."""

    def __init__(self, episodes):
        super().__init__(amarl.gymnasium_env(PLANT))
        self.episodes = episodes

    def reset(self, **options):
        self.battery = Counter()
        return super().reset(**options)

    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        self.battery.update({robot: costs["battery"] for robot, costs in info["costs_by_robot"].items()})
        if terminated or truncated:
            self.episodes.append((info["ending"], list(self.battery.values())))
        return observation, reward, terminated, truncated, info


def trial(choose, runs=300):
    episodes = []
    env = Logbook(episodes)
    for seed in range(runs):
        (observation, info), ended = env.reset(seed=seed), False
        while not ended:
            observation, _, terminated, truncated, info = env.step(choose(observation, info["action_mask"]))
            ended = terminated or truncated
    return episodes


def report(name, episodes):
    finished = [sum(battery) for ending, battery in episodes if ending == "finished"]
    print(
        f"{name}: {len(episodes)} episodes, {len(finished) / len(episodes):.1%} finished on {np.mean(finished):.1f} "
        f"of battery; {sum(ending == 'violated' for ending, _ in episodes)} broke a limit; "
        f"the most that one robot used was {max(max(battery) for _, battery in episodes):g}"
    )


def main():
    parser = argparse.ArgumentParser(description="Train MaskablePPO on the plant.")
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    random = np.random.default_rng(arguments.seed)
    report("Random", trial(lambda _, mask: random.choice(np.flatnonzero(mask))))

    training = []
    envs = DummyVecEnv([lambda: Logbook(training)] * 16)
    model = MaskablePPO(
        "MlpPolicy", envs, learning_rate=2e-3, n_steps=128, batch_size=256, n_epochs=6, gamma=0.97, seed=arguments.seed
    )
    started = time.perf_counter()
    model.learn(arguments.steps)
    print(f"Trained for {model.num_timesteps:,} steps in {time.perf_counter() - started:.0f} s")
    report("Training", training)
    report("Learned", trial(lambda seen, mask: model.predict(seen, action_masks=mask, deterministic=True)[0]))

    def team(observations):
        return {
            robot: int(model.predict(seen["observation"], action_masks=seen["action_mask"], deterministic=True)[0])
            for robot, seen in observations.items()
        }

    for name, each in amarl.certify(PLANT, team).requirements.items():
        print(f"{name}: {each.verdict}, {each.value:g} ({each.evidence})")


if __name__ == "__main__":
    main()
