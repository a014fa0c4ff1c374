"""The process that Storm runs in. No other process imports stormpy."""

import signal
import sys
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import stormpy
import stormpy.info
from stormpy import datastructures, models

from amarl.arrays import owners
from amarl.errors import CheckerError
from amarl.mdp.model import Mdp
from amarl.storm.explorer import explore  # noqa: F401  (the client calls it by name)
from amarl.storm.model import PRECISION, Answer, Model


def check(model: Model, queries: Sequence[str]) -> list[Answer]:
    built = _build(model)
    return [_answer(built, query) for query in queries]


def write_model(model: Model, path: Path) -> None:
    """DRN forgets a label that no state carries, so one more state, which nothing leads to, carries those."""
    mdp = model.mdp
    padded = Mdp(
        *(
            np.append(each, last)
            for each, last in zip(mdp, (mdp.choices + 1, len(mdp.target) + 1, mdp.states, 1), strict=True)
        )
    )
    labels = {name: np.append(states, not states.any()) for name, states in model.labels.items()}
    rewards = {name: np.append(reward, 0) for name, reward in model.rewards.items()}
    stormpy.io.export_to_drn(_build(Model(padded, labels, rewards)), path)


def version() -> str:
    return str(stormpy.info.storm_version())


def _answer(built: Any, query: str) -> Answer:
    environment = stormpy.environments.sound()
    for solver in (environment.solver().native(), environment.solver().min_max()):
        solver.precision = stormpy.Rational(PRECISION)
        solver.relative_termination_criterion = query.startswith("P")  # which keeps the digits of a small probability
    formula = stormpy.parse_property(query)
    found = stormpy.model_checking(built, formula, only_initial_states=True, environment=environment)[0]
    value = float(found)
    if isinstance(found, bool):
        return Answer(value, value, value)
    # For LTL, Storm solves to the precision asked for but passes no bounds on.
    margin = PRECISION if value else 0  # it finds the states of value 0 on the graph
    lower = value - margin if found.lower is None else float(found.lower)
    upper = value + margin if found.upper is None else float(found.upper)
    return Answer(value, lower, upper)


def _build(model: Model) -> Any:
    mdp = model.mdp
    labelling = models.StateLabeling(mdp.states)
    for name, states in {**model.labels, "init": np.arange(mdp.states) == 0}.items():
        labelling.add_label(name)
        labelling.set_states(name, datastructures.BitVector(mdp.states, np.flatnonzero(states).tolist()))
    rewards = {
        name: models.SparseRewardModel[float](optional_state_action_reward_vector=reward.tolist())
        for name, reward in model.rewards.items()
    }
    parts = models.SparseModelComponents[float](_matrix(mdp.merged()), labelling, rewards)
    return (models.SparseDtmc if mdp.choices == mdp.states else models.SparseMdp)[float](parts)


def _matrix(mdp: Mdp) -> Any:
    groups = mdp.first_choice[:-1].tolist() if mdp.choices > mdp.states else []
    builder = datastructures.SparseMatrixBuilder[float](
        mdp.choices, mdp.states, len(mdp.target), has_custom_row_grouping=bool(groups), row_groups=len(groups)
    )
    builder.add_next_values(owners(mdp.first_outcome).tolist(), mdp.target.tolist(), mdp.chance.tolist(), groups)
    return builder.build()


def serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the client decides what Ctrl-C means
    signal.signal(signal.SIGALRM, signal.SIG_DFL)  # ends the process even inside C++, and even if the client is gone
    while True:
        try:
            function, arguments, seconds = connection.recv()
        except EOFError:
            return
        signal.alarm(seconds)
        try:
            reply = globals()[function](*arguments)
        except Exception as error:
            reply = CheckerError(f"Storm failed: {error}")
        signal.alarm(0)
        connection.send(reply)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
