"""The rules for a task in a timed world. A step is one robot's choice, made when it arrives at nominal speed."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np

from amarl.adapters.parallel.game import STILL, Actions, Ending, Game, State, Step, View, code, no_shield, permitted
from amarl.arrays import Floats, Ints
from amarl.certificate.performance import PROGRESS_REWARD
from amarl.compiled import kernel
from amarl.errors import LimitError
from amarl.learning.events import Scene, Shield
from amarl.learning.patrol import scene_of
from amarl.methods.fleet import divide_task
from amarl.methods.settings import RILEY, settings_for
from amarl.methods.timed import synthesise
from amarl.mission import Problem
from amarl.policy.reserve import Books, Fence, Roads
from amarl.synthesis.timed.choice import roads_of
from amarl.synthesis.timed.gauges import OBJECTIVE, Terms, terms_of


class Moment(NamedTuple):
    """The memory beside the places, which are where the robots are bound for."""

    component: int
    arrivals: tuple[float, ...]
    """[robot]. Infinite once it rests."""
    books: tuple[bytes, ...]
    actor: int
    allowed: int
    """The actor's moves, as bits. None are left at the end."""


class TimedGame(Game):
    def __init__(
        self, problem: Problem, terms: Terms, scene: Scene, chances: Sequence[float], shields: Sequence[Shield]
    ) -> None:
        super().__init__(problem)
        self.scene, self.shields, self.actions = scene, shields, self.moves + 1
        self.roads, self._is_move = self.scene.roads, terms.is_move
        gauges, price = self.roads.gauges, self.roads.gauges.cost[:, OBJECTIVE]
        self._price = price / (price[terms.usable].mean() if price[terms.usable].any() else 1.0)
        budgets = np.vstack([getattr(each, "budget", gauges.team) for each in shields])
        limits = np.minimum(gauges.per_robot, budgets.max(axis=0))
        self._limited = np.flatnonzero(np.isfinite(limits) & (limits > 0))
        self._limits, self._patience = limits[self._limited], getattr(shields[0], "first_patience", 0)
        self.starts = [(chance, self._start(component)) for component, chance in enumerate(chances)]

    @classmethod
    def shielded(cls, problem: Problem) -> "TimedGame":
        terms, patience = terms_of(problem), settings_for(problem.learn, RILEY).patience or 0
        if terms.unheeded:
            raise no_shield(
                f"In a timed world it only keeps robots out of places, and {terms.unheeded[0]!r} asks more."
            )
        try:
            options, conflict = synthesise(problem)
        except LimitError:
            _, _, scene, course, is_sound = divide_task(problem, terms, 0, patience)
            if is_sound:
                return cls(problem, terms, scene, [1.0], [course])
        else:
            if not conflict and (mixture := options.best()):
                scene = scene_of(problem, roads_of(problem, terms))
                return cls(problem, terms, scene, mixture.chances.tolist(), options.reserves(mixture, patience))
        raise no_shield("No policy was found that meets its requirements.")

    @classmethod
    def unshielded(cls, problem: Problem) -> "TimedGame":
        terms = terms_of(problem)
        fence = Fence(np.tile(terms.is_move, (len(problem.start), 1)))
        return cls(problem, terms, scene_of(problem, roads_of(problem, terms)), [1.0], [fence])

    def actor(self, state: State) -> int:
        return int(state[1].actor)

    def views(self, state: State) -> Sequence[View]:
        overview, moment, idle = self.overview(state), state[1], 1 << self.moves
        return [View(overview, self.mask((robot == moment.actor and moment.allowed) or idle)) for robot in self.robots]

    def overview(self, state: State) -> Floats:
        """The actor comes first, so that one network serves every robot."""
        places, moment = state
        books, order = self._opened(moment.books), [*self.robots[moment.actor :], *self.robots[: moment.actor]]
        now = moment.arrivals[moment.actor] if moment.allowed else 0.0
        parts: list[Any] = [
            code(moment.actor, len(order)),
            *(self.place_code(places[robot]) for robot in order),
            [(moment.arrivals[robot] - now) / (2 * self.scene.duration.max() or 1) for robot in order],
            (books.spent[order][:, self._limited] / self._limits).ravel(),
            books.need / np.maximum(self.scene.visits, 1),
            books.patience / max(self._patience, 1),
            code(moment.component, len(self.shields)),
        ]
        return np.asarray(np.concatenate(parts).clip(0, 1), np.float32)

    def grant(self, state: State, actions: Actions) -> Actions:
        self.check(actions)
        moment, granted = state[1], [self.moves] * len(actions)
        granted[moment.actor] = permitted(actions[moment.actor], moment.allowed or 1 << self.moves)
        return tuple(granted)

    def outcomes(self, state: State, granted: Actions) -> Iterator[tuple[float, Step]]:
        (places, moment), motion = state, self.problem.world.motion
        robot, books, arrivals = moment.actor, self._opened(moment.books), list(moment.arrivals)
        move, outcomes = int(motion.first_choice[places[robot]]) + granted[robot], [STILL] * len(places)
        if not moment.allowed or not self._is_move[move]:
            arrivals[robot] = inf
            state, ending = self._next_choice(moment.component, places, arrivals, books)
            yield 1.0, Step(state, 0.0, outcomes, ending)
            return
        needed, price = int(books.need.sum()), float(self._price[move])
        holds = _depart(self.shields[moment.component], self.roads, books, robot, places[robot], move)
        visits = needed - int(books.need.sum())
        arrivals[robot] += float(self.scene.duration[move])
        bound_for = (*places[:robot], int(self.roads.aim[move]), *places[robot + 1 :])
        state, ending = self._next_choice(moment.component, bound_for, arrivals, books)
        for outcome in range(first := motion.first_outcome[move], motion.first_outcome[move + 1]):
            outcomes = [outcome if each == robot else STILL for each in self.robots]
            step = Step(state, PROGRESS_REWARD * visits - price, outcomes, ending)
            if outcome != first:
                step = step._replace(reward=-price, ending="failed")
            if not (holds and self.roads.usable[move]):
                step = step._replace(reward=-price, ending="violated")
            yield float(motion.chance[outcome]), step

    def _start(self, component: int) -> State:
        robots = len(self.robots)
        spent, weight, reserved = np.zeros((3, robots, len(self.roads.gauges.team)))
        plans, patience = np.zeros(robots, np.int64), np.zeros(1, np.int64)
        self._blank = books = Books(self.scene.visits.astype(np.int64), spent, weight + 1, plans, reserved, patience)
        _reset(self.shields[component], self.roads, books, self.scene.starts)
        return self._next_choice(component, self.problem.start, [0.0] * robots, books)[0]

    def _next_choice(
        self, component: int, places: tuple[int, ...], arrivals: list[float], books: Books
    ) -> tuple[State, Ending | None]:
        """Run on to the first robot that arrives with a move open to it. One that has none rests."""
        actor = allowed = 0
        while not allowed and min(arrivals) < inf:
            actor = arrivals.index(min(arrivals))
            allowed = _offer(self.shields[component], self.roads, books, actor, places[actor])
            is_move = self._is_move[self.roads.first_move[places[actor]] :]
            if not any(allowed >> rank & 1 and is_move[rank] for rank in range(self.moves)):
                arrivals[actor], allowed = inf, 0
        state = places, Moment(component, tuple(arrivals), tuple(each.tobytes() for each in books), actor, allowed)
        if allowed:
            return state, None
        return state, "finished" if books.is_all_booked() and self.roads.may_end[list(places)].all() else "failed"

    def _opened(self, books: tuple[bytes, ...]) -> Books:
        pairs = zip(books, self._blank, strict=True)
        return Books(*(np.ndarray(like.shape, like.dtype, bytearray(saved)) for saved, like in pairs))


@kernel
def _reset(shield: Shield, roads: Roads, books: Books, starts: Ints) -> None:
    shield.reset(roads, books, starts)


@kernel
def _offer(shield: Shield, roads: Roads, books: Books, robot: int, place: int) -> Any:
    return shield.offer(roads, books, robot, np.uint32(place))[0]


@kernel
def _depart(shield: Shield, roads: Roads, books: Books, robot: int, place: int, move: int) -> bool:
    shield.grant(roads, books, robot, np.uint32(place), move)
    return books.book(roads, robot, move)
