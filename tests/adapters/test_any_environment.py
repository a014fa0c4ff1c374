"""Formulas on public environments: FrozenLake, Pendulum and rock-paper-scissors."""

import random

import gymnasium
import numpy as np
import pytest
from formulas import Lasso, random_formula, satisfies
from gymnasium.utils.env_checker import check_env
from pettingzoo.classic.rps import rps
from pettingzoo.test import parallel_api_test

import amarl
from amarl.adapters.monitor import Monitor
from amarl.logic import translate

LEFT, DOWN, RIGHT, UP, JUMP = range(5)
ROCK, PAPER, SCISSORS = range(3)
HOLES, GOAL = (5, 7, 11, 12), 15


def on_the_lake(cell, info):
    return {"hole": cell in HOLES, "goal": cell == GOAL, "top": cell < 4, "start": cell == 0}


def lake(formula, slippery=False, limit=300, **options):
    env = gymnasium.make("FrozenLake-v1", is_slippery=slippery, max_episode_steps=limit)
    return amarl.with_ltl(env, formula, on_the_lake, **options)


def play(env, *actions):
    env.reset(seed=0)
    return [env.step(action) for action in actions]


def in_the_game(observations, infos):
    """Each player observes the other's last move, or 3 before the first."""
    second, first = int(observations["player_0"]), int(observations["player_1"])
    return {"first": (first - second) % 3 == 1, "second": (second - first) % 3 == 1, "rock": ROCK in (first, second)}


def game(formula):
    return amarl.with_ltl(rps.parallel_env(max_cycles=12), formula, in_the_game)


def chance_of_the_goal(env, policy):
    """Exactly, from the lake's own table. Until a run ends, the automaton stays where it starts."""
    seen, _ = env.reset()
    chain = np.zeros((16, 16))
    for cell, moves in env.unwrapped.P.items():
        for chance, target, *_ in moves[policy(seen | {"observation": cell})]:
            chain[cell, target] += chance
    return np.linalg.matrix_power(chain, 1 << 20)[0, GOAL]


def test_the_best_policy_is_learned_on_the_slippery_lake():
    env = lake("!hole U goal", slippery=True)
    policy = amarl.learn_ltl(env, episodes=2000, trials=100)
    assert chance_of_the_goal(env, policy) == pytest.approx(14 / 17)


def test_two_players_learn_to_take_turns_at_winning_and_to_give_up_rock():
    env = game("GF first & GF second & FG !rock")
    policy, (seen, _), letters = amarl.learn_ltl(env, episodes=400, trials=3), env.reset(), []
    while env.agents:
        seen = env.step(policy(seen))[0]
        letters.append(in_the_game({player: each["observation"] for player, each in seen.items()}, {}))
    assert {name for letter in letters[-6:] for name, holds in letter.items() if holds} == {"first", "second"}


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_the_wrappers_pass_their_libraries_own_checks():
    check_env(lake("FG top", slippery=True), skip_render_check=True)
    parallel_api_test(game("GF first & FG !rock"), num_cycles=50)


@pytest.mark.parametrize(
    ("formula", "reward"),
    [("FG hole", 1), ("GF hole", 1), ("GF top", 0), ("G !goal", 1), ("F goal", 0), ("X X X hole", 1)],
)
def test_the_last_letter_repeats_after_termination(formula, reward):
    *_, (_, earned, terminated, truncated, info) = play(lake(formula), RIGHT, DOWN)
    assert (earned, terminated, truncated, info["discount"]) == (reward, True, False, 0)


def test_a_repeated_letter_is_judged_as_the_semantics_say():
    rng = random.Random(0)
    for _ in range(100):
        formula = random_formula(rng, 6)
        monitor = Monitor(translate(formula))
        word = [rng.getrandbits(8) for _ in range(3)]
        letters = [frozenset(name for bit, name in enumerate(monitor.propositions) if each >> bit & 1) for each in word]
        assert monitor.decide([(word, True)]) == [satisfies(Lasso(letters, 2), formula)]


def test_truncation_decides_nothing():
    _, (_, reward, terminated, truncated, info) = play(lake("GF start", limit=2, prize=0.2, loss=0.5), RIGHT, LEFT)
    assert (reward, terminated, truncated, info["discount"]) == (0.2, False, True, 0.4)


def test_the_word_starts_with_the_first_observation():
    assert [play(lake(formula), RIGHT)[0][4]["event"] for formula in ("start", "X start")] == ["won", "lost"]


def test_a_jump_takes_no_step_and_a_masked_one_is_replaced():
    jumped, masked = play(lake("FG top", limit=1), JUMP, JUMP)
    assert (jumped[1:4], jumped[4]["discount"], jumped[0]["action_mask"][JUMP]) == ((0, False, False), 1, 0)
    assert (masked[3], masked[4]["replaced"]) == (True, True)


def test_a_jump_takes_every_vote():
    env = game("FG !rock")
    split, united = play(env, {"player_0": 3, "player_1": PAPER}, {"player_0": 3, "player_1": 3})
    assert [(info["event"], info["replaced"]) for info in split[4].values()] == [("step", True), ("step", False)]
    assert united[4]["player_0"]["event"] == "jump"


def test_a_lottery_pays_a_round_its_prize_on_average():
    env, rewards = lake("GF start", prize=0.25, lottery=True), []
    for seed in range(1000):
        env.reset(seed=seed)
        rewards.append(env.step(LEFT)[1])
    assert (set(rewards), np.mean(rewards)) == ({0, 1}, pytest.approx(0.25, abs=0.05))


def test_continuous_spaces_are_wrapped_but_not_put_in_a_table():
    env = amarl.with_ltl(gymnasium.make("Pendulum-v1"), "FG any", lambda seen, info: ["any"])
    torque = np.zeros(1, np.float32)
    assert [step[4]["event"] for step in play(env, (torque, 0), (torque, 1), (torque, 0))] == ["step", "jump", "round"]
    with pytest.raises(amarl.InputError, match="discrete"):
        amarl.learn_ltl(env)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: amarl.with_ltl(rps.env(), "F a", in_the_game), "aec_to_parallel"),
        (lambda: amarl.with_ltl(gymnasium.make("FrozenLake-v1"), "F a", lambda *_: "a").reset(), "names that hold"),
        (lambda: lake("F goal", prize=1), "between 0 and 1"),
        (lambda: lake("F goal").step(0), "reset"),
        (lambda: play(lake("F goal"), 7), "not an action"),
        (lambda: amarl.learn_ltl(gymnasium.make("FrozenLake-v1")), "with_ltl"),
    ],
)
def test_bad_input_gets_a_clear_error(attempt, message):
    with pytest.raises(amarl.InputError, match=message):
        attempt()


def test_a_misspelt_hazard_is_not_taken_for_one_that_never_holds():
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    with pytest.raises(amarl.InputError, match="Did you mean 'hole'"):
        amarl.with_ltl(lake, "G !hoel", lambda cell, info: {"hole": cell == 5}).reset()
    env = amarl.with_ltl(
        lake, "!hoel U goal", lambda cell, info: {"hole"} if cell == 5 else {"goal"} if cell == 2 else ()
    )
    with pytest.warns(UserWarning, match="'hoel' never held"):
        policy = amarl.learn_ltl(env)
    assert policy.acceptance == 1
    assert policy.steps < 20_000  # it stopped early
