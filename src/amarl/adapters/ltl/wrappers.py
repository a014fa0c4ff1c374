"""The wrappers, one for each interface."""

from collections.abc import Mapping
from typing import Any

import gymnasium
from pettingzoo import AECEnv, ParallelEnv

from amarl.adapters.ltl.referee import Labelling, Referee
from amarl.adapters.ltl.seat import Seat
from amarl.errors import InputError

ByAgent = dict[Any, Any]


def wrapped(env: Any, referee: Referee, label: Labelling) -> "LtlEnv | LtlParallelEnv":
    if isinstance(env, gymnasium.Env):
        return LtlEnv(env, referee, label)
    if isinstance(env, ParallelEnv):
        return LtlParallelEnv(env, referee, label)
    hint = " Convert it with pettingzoo.utils.aec_to_parallel." if isinstance(env, AECEnv) else ""
    raise InputError(f"{env!r} is neither a gymnasium.Env nor a pettingzoo.ParallelEnv.{hint}")


class LtlEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], referee: Referee, label: Labelling) -> None:
        super().__init__(env)
        self.referee, self._label = referee, label
        self.seat = Seat(referee, env.observation_space, env.action_space)
        self.observation_space, self.action_space = self.seat.observations, self.seat.actions

    @property
    def spec(self) -> None:  # type: ignore[override]
        """A labelling function can't be made again from a specification."""
        return None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.referee.begin(self._label(observation, info), seed)
        self.seat.see(observation, info)
        return self.seat.observe(), _without_mask(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.referee.check_playing()
        own, jump = self.seat.split(action)
        if jump is not None and jump < len(self.referee.jumps):
            reward, _, news = self.referee.report(self.referee.jump(jump), False)
            return self.seat.observe(), reward, False, False, news | {"own_reward": 0.0}
        observation, own_reward, terminated, truncated, info = self.env.step(own)
        event = self.referee.read(self._label(observation, info), terminated, truncated)
        reward, is_over, news = self.referee.report(event, jump is not None)
        self.seat.see(observation, info)
        info = _without_mask(info) | news | {"own_reward": own_reward}
        return self.seat.observe(), reward, is_over, bool(truncated) and not is_over, info

    def action_masks(self) -> Any:
        """As sb3-contrib asks for them."""
        return self.seat.observe()["action_mask"].astype(bool)


class LtlParallelEnv(ParallelEnv):  # type: ignore[misc]
    """All agents share the automaton and its reward. A jump takes every agent's vote (Terashima et al. 2024)."""

    def __init__(self, env: ParallelEnv, referee: Referee, label: Labelling) -> None:
        self.env, self.referee, self._label = env, referee, label
        self.metadata, self.render_mode = getattr(env, "metadata", {}), getattr(env, "render_mode", None)
        self.possible_agents, self.agents = list(env.possible_agents), list[Any]()
        self.seats = {
            agent: Seat(referee, env.observation_space(agent), env.action_space(agent))
            for agent in self.possible_agents
        }

    def observation_space(self, agent: Any) -> gymnasium.Space[Any]:
        return self.seats[agent].observations

    def action_space(self, agent: Any) -> gymnasium.Space[Any]:
        return self.seats[agent].actions

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        observations, infos = self.env.reset(seed=seed, options=options)
        self.referee.begin(self._label(observations, infos), seed)
        self.agents = list(self.env.agents)
        return self._observe(observations, infos), {each: _without_mask(infos.get(each, {})) for each in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        self.referee.check_playing()
        if missing := [agent for agent in self.agents if agent not in actions]:
            raise InputError(f"There is no action for {missing[0]!r}. Give one for each of `agents`.")
        asked = {agent: self.seats[agent].split(actions[agent]) for agent in self.agents}
        jump, *others = {jump for _, jump in asked.values()}
        if jump is not None and not others and jump < len(self.referee.jumps):
            return self._jump(jump)
        observations, own, terminated, truncated, infos = self.env.step({each: asked[each][0] for each in asked})
        has_ended = not self.env.agents
        is_terminated = has_ended and all(terminated.values())
        event = self.referee.read(self._label(observations, infos), is_terminated, has_ended)
        reward, is_over, news = self.referee.report(event, False)
        self.agents = [] if is_over else list(self.env.agents)
        voters, seen = {each for each in asked if asked[each][1] is not None}, self._observe(observations, infos)
        return (
            seen,
            dict.fromkeys(seen, reward),
            {each: is_over or bool(terminated[each]) for each in seen},
            {each: not is_over and bool(truncated[each]) for each in seen},
            {
                each: _without_mask(infos.get(each, {})) | news | {"replaced": each in voters, "own_reward": own[each]}
                for each in seen
            },
        )

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def _jump(self, number: int) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        reward, _, news = self.referee.report(self.referee.jump(number), False)
        return (
            {agent: self.seats[agent].observe() for agent in self.agents},
            dict.fromkeys(self.agents, reward),
            dict.fromkeys(self.agents, False),
            dict.fromkeys(self.agents, False),
            {agent: news | {"own_reward": 0.0} for agent in self.agents},
        )

    def _observe(self, observations: ByAgent, infos: ByAgent) -> ByAgent:
        agents = [agent for agent in observations if agent in self.seats]
        for agent in agents:
            self.seats[agent].see(observations[agent], infos.get(agent, {}))
        return {agent: self.seats[agent].observe() for agent in agents}


def _without_mask(info: Mapping[str, Any]) -> dict[str, Any]:
    """The environment's own mask has no entries for jumps. It is part of the observation's."""
    return {key: value for key, value in info.items() if key != "action_mask"}
