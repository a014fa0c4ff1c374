"""A team that learns, and several of them side by side."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from threading import Event

import numba
import numpy as np

from amarl.learning.lockstep import EPISODE, Workspace, run_episodes
from amarl.learning.simulator import Rewards, Simulator
from amarl.policy.controller import Controller
from amarl.policy.team import TURN

_STEPS_AT_ONCE = 500_000  # between two looks at Ctrl-C


@dataclass(frozen=True)
class Schedule:
    """Episode e, from 0, has the learning rate learning_rate / (1 + e)^learning_rate_decay, and explores likewise."""

    episodes: int
    steps: int
    discount: float
    learning_rate: float
    learning_rate_decay: float
    exploration: float
    exploration_decay: float


class Learner:
    """It owns its tables and its random numbers, so its seed fixes all that it does, on whichever thread."""

    def __init__(
        self, controller: Controller, simulator: Simulator, rewards: Rewards, schedule: Schedule, seed: int
    ) -> None:
        self.controller, self.simulator, self.rewards, self.schedule, self.seed = (
            controller,
            simulator,
            rewards,
            schedule,
            seed,
        )
        ordinal = np.arange(1.0, schedule.episodes + 1)
        self.episodes = np.zeros(schedule.episodes, EPISODE)
        self.episodes["rate"] = schedule.learning_rate * ordinal**-schedule.learning_rate_decay
        self.episodes["exploration"] = schedule.exploration * ordinal**-schedule.exploration_decay
        self.costs = np.zeros((schedule.episodes, len(simulator.costs)))
        self.done = 0
        robots = len(simulator.start)
        random = np.random.SeedSequence(seed).generate_state(1, np.uint64)
        self._workspace = Workspace(random, _apart(robots, TURN), _apart(robots, TURN))

    def run(self, episodes: int) -> None:
        """Learn for some more episodes."""
        span = slice(self.done, min(self.done + episodes, self.schedule.episodes))
        steps, discount = self.schedule.steps, float(self.schedule.discount)
        run_episodes(
            self.controller,
            self.simulator,
            self.rewards,
            steps,
            discount,
            self.episodes[span],
            self.costs[span],
            self._workspace,
        )
        self.controller.tables.check_room()
        self.done = span.stop


def train(learners: Sequence[Learner], report: Callable[[float], None] = lambda _: None) -> float:
    """Run learners to their ends on all cores, reporting the share done. Returns the seconds taken, compiling aside."""
    stopped = Event()

    def finish(learner: Learner) -> None:
        while learner.done < learner.schedule.episodes and not stopped.is_set():
            learner.run(1 + _STEPS_AT_ONCE // learner.schedule.steps)

    learners[0].run(0)
    started = time.perf_counter()
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:
        try:
            pending = {pool.submit(finish, learner) for learner in learners}
            while pending:
                finished, pending = wait(pending, timeout=0.1)
                for future in finished:
                    future.result()
                report(sum(learner.done / learner.schedule.episodes for learner in learners) / len(learners))
        finally:
            stopped.set()
    return time.perf_counter() - started


def _apart(size: int, dtype: np.typing.DTypeLike) -> np.ndarray:
    """Zeros that share no cache line with what another thread writes."""
    return np.zeros(size + 32, dtype)[16:-16]
