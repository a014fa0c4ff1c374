"""Reads a grid drawn in text: "." is free, "#" is a wall, and a letter is a free cell with that label."""

import re
import string
from typing import Literal, TypeAlias

import numpy as np

from amarl.arrays import Bools, Ints
from amarl.errors import InputError, LimitError
from amarl.mdp.model import Mdp
from amarl.world.model import World
from amarl.world.text import lines_of

SlipTo: TypeAlias = Literal["stay", "sideways"]
Step: TypeAlias = tuple[int, int]

MAX_CELLS = 2_000_000
_NO_SPACES = str.maketrans("", "", string.whitespace)
STAY: Step = (0, 0)
STEPS: dict[str, Step] = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0), "wait": STAY}


def read_grid(
    text: str, *, slip: float = 0.0, slip_to: SlipTo = "stay", slip_together: bool = False, can_wait: bool = True
) -> World:
    """The world whose places are the free cells, row by row, as (x, y) from the top left."""
    cells = _cells(text)
    free = cells != ord("#")
    marks = cells[free]
    if not marks.size:
        raise InputError('Every cell is a wall. Draw free cells with ".".')
    steps = {name: step for name, step in STEPS.items() if can_wait or step != STAY}
    reached = _neighbours(free)
    motion = _motion(reached, [_outcomes(step, slip, slip_to) for step in steps.values()])
    moved = motion.target.reshape(motion.states, -1) != reached[STAY][:, None]
    ys, xs = np.nonzero(free)
    return World(
        places=tuple(zip(xs.tolist(), ys.tolist(), strict=True)),
        motion=motion,
        move_names=tuple(steps),
        move_kind=np.tile(np.arange(len(steps), dtype=np.uint32), motion.states),
        aim=np.stack([reached[step] for step in steps.values()], axis=1).ravel().astype(np.int32),
        costs={"time": np.ones(moved.size), "distance": moved.ravel().astype(np.float64)},
        labels={chr(mark): marks == mark for mark in np.unique(marks).tolist() if mark != ord(".")},
        one_coin=slip_together,
    )


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise LimitError(f"The grid has {cells:,} cells, and the limit is {MAX_CELLS:,}. Use larger cells.")


def _cells(text: str) -> Ints:
    """The grid's character codes, indexed by [y, x]."""
    check_size(len(text.translate(_NO_SPACES)))
    rows = [row for _, row in lines_of(text)]
    if not rows:
        raise InputError('The grid is empty. Draw it with "." for a free cell and "#" for a wall.')
    for y, row in enumerate(rows):
        if stray := re.search(r"[^.#A-Za-z]", row):
            raise InputError(
                f"The cell at [{stray.start()}, {y}] is {stray[0]!r}. "
                'Use "." for a free cell, "#" for a wall, or a letter (a-z, A-Z) for a label.'
            )
        if len(row) != len(rows[0]):
            raise InputError(
                f"Row {y} (counting from 0) has {len(row)} cells, but row 0 has {len(rows[0])}. "
                'Make the rows equally long, filling with "#".'
            )
    return np.frombuffer("".join(rows).encode("ascii"), np.uint8).reshape(len(rows), -1)


def _neighbours(free: Bools) -> dict[Step, Ints]:
    """For each step, where it leads from each place. Walls and the grid's edge lead back to the place itself."""
    ys, xs = np.nonzero(np.pad(free, 1))
    here = np.arange(len(xs))
    place_at = np.full(np.add(free.shape, 2), -1)
    place_at[ys, xs] = here
    beside = {(dx, dy): place_at[ys + dy, xs + dx] for dx, dy in STEPS.values()}
    return {step: np.where(there < 0, here, there).astype(np.uint32) for step, there in beside.items()}


def _outcomes(step: Step, slip: float, slip_to: SlipTo) -> list[tuple[Step, float]]:
    """The steps that may really be taken, with their chances.

    Equal steps are not merged: every move, waiting too, must have the same chances for a team to share one coin.
    """
    dx, dy = step
    own_left, own_right = (dy, -dx), (-dy, dx)  # y points down
    slips = [STAY] if slip_to == "stay" else [own_left, own_right]
    outcomes = [(step, 1 - slip), *((taken, slip / len(slips)) for taken in slips)]
    return [(taken, chance) for taken, chance in outcomes if chance > 0]


def _motion(reached: dict[Step, Ints], moves: list[list[tuple[Step, float]]]) -> Mdp:
    """The same moves at every place."""
    places = len(reached[STAY])
    outcomes = [outcome for move in moves for outcome in move]
    return Mdp(
        first_choice=np.arange(0, places * len(moves) + 1, len(moves), dtype=np.uint32),
        first_outcome=np.arange(0, places * len(outcomes) + 1, len(moves[0]), dtype=np.uint32),
        target=np.stack([reached[step] for step, _ in outcomes], axis=1).ravel(),
        chance=np.tile(np.array([chance for _, chance in outcomes], np.float64), places),
    )
