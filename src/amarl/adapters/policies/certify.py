"""`amarl.certify`: the certificate of any policy."""

import os
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from random import Random
from typing import Any, cast

from amarl import storm
from amarl.adapters.policies.estimates import estimate
from amarl.adapters.policies.guest import Guest, Stepping
from amarl.adapters.policies.orders import qualified
from amarl.adapters.policies.own import is_at_home
from amarl.adapters.policies.runs import simulate
from amarl.adapters.policies.unfolding import NotPure, unfold
from amarl.adapters.policies.walk import Lockstep, Timed, Walk
from amarl.certificate.certify import Certifier, assumptions
from amarl.certificate.questions import Examiner
from amarl.certificate.verdicts import Certificate
from amarl.errors import InputError, LimitError
from amarl.mission import Mission, Problem, read_mission, resolve
from amarl.policy.deployed import Policy

_PURE = "The policy is a pure function. It was asked everything at least twice, and its answers agreed."
_INDEPENDENT = "The policy carries nothing from one run to the next, so the simulated runs are independent."


def certify(
    mission: Mission | str | os.PathLike[str],
    policy: Stepping | Callable[..., Any],
    *,
    max_states: int = 200_000,
    runs: int = 1000,
    steps: int = 500,
    seed: int = 0,
) -> Certificate:
    """Model-check a policy that has `start` and `step`, or is a function of `parallel_env`'s observations.

    If it is random, or its model has more than `max_states`, the verdicts are statistical: from `runs` simulated runs
    of at most `steps`, drawn with the `seed`.
    """
    for name, number, least in ("max_states", max_states, 1), ("runs", runs, 1), ("steps", steps, 1), ("seed", seed, 0):
        if not isinstance(number, Integral) or number < least:
            raise InputError(f"`{name}` must be a whole number from {least} up, not {number!r}.")
    problem = resolve(mission if isinstance(mission, Mission) else read_mission(mission))
    storm.warm_up()
    if type(policy) is Policy and is_at_home(policy, problem):
        return Certifier(problem).certify(policy.components)
    walk = (Timed if problem.world.timing else Lockstep)(_guest(problem, policy))
    try:
        return _model_checked(walk, max_states)
    except (LimitError, NotPure) as reason:
        return _estimated(walk, str(reason), runs, steps, Random(int(seed)))


def _guest(problem: Problem, policy: object) -> Guest:
    if hasattr(policy, "start") and hasattr(policy, "step"):
        return Guest(problem, cast(Stepping, policy))
    raise InputError(
        f"A policy has `start` and `step`, or is a function of the observations, and {policy!r} is neither. "
        "For a run folder, use `amarl.load_policy`."
    )


def _model_checked(walk: Walk, max_states: int) -> Certificate:
    unfolded = unfold(walk, max_states)
    certificate = Certifier(walk.problem).judge([1.0], [Examiner(unfolded.model)])
    certificate = replace(certificate, assumptions=(*certificate.assumptions, _PURE))
    return qualified(certificate, unfolded) if walk.world.timing else certificate


def _estimated(walk: Walk, reason: str, runs: int, steps: int, dice: Random) -> Certificate:
    sample = [simulate(walk, steps, dice) for _ in range(runs)]
    verdicts = {each.name: estimate(each, sample) for each in walk.problem.requirements}
    noted = {name: replace(each, note=f"{reason} {each.note}") for name, each in verdicts.items()}
    return Certificate(noted, (*assumptions(walk.problem), _INDEPENDENT), "simulation", {})
