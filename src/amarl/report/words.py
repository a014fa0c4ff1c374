"""A run's outcome in sentences, which the terminal and the report share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from amarl.certificate.verdicts import Moment
    from amarl.methods.result import Result

_MOST_ROBOTS = 8


def number(value: float | None) -> str:
    """A probability just under 1 must not look like 1."""
    if value is None:
        return "-"
    return f"1 - {1 - value:.1e}" if 1 - 1e-6 < value < 1 else f"{value:.6g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def told(robots: Sequence[str], moment: Moment) -> str:
    """Where the robots are, and the labels that hold."""
    where = [
        f"{name} bound for {moment.heading[robot]}" if place is None else f"{name} at {place}"
        for robot, (name, place) in enumerate(zip(robots[:_MOST_ROBOTS], moment.places, strict=False))
    ]
    if len(robots) > _MOST_ROBOTS:
        where.append(f"and {len(robots) - _MOST_ROBOTS} more")
    return ", ".join(where) + (f": {', '.join(moment.labels)}" if moment.labels else "")


def performance(result: Result) -> Iterator[str]:
    """How well the shipped policy does."""
    figures = result.performance
    if "reward_per_step" in figures:
        own = figures.get("mission_reward_per_step")
        yield (
            f"Reward per step{', by simulation' if figures.get('estimated') else ''}: {figures['reward_per_step']:.4f}"
            + ("." if own is None else f"; by [reward], {own:.4f}.")
        )
    if "central_optimum" in figures:
        yield f"A controller that sees all robots could earn {figures['central_optimum']:.4f}."
    if figures.get("worst_interval") is not None:
        worst, mean = figures["worst_interval"], figures["mean_interval"]
        yield f"By {result.learning['strategy']}, a goal waits {worst:g} s at worst, and {mean:g} s on average."
    if laps := [lap for lap in figures.get("lap_by_robot", {}).values() if lap]:
        yield f"Each robot has its own goals. The longest lap takes {max(laps):g} steps on average."
    if "costs" in figures:
        costs = ", ".join(f"{name} {total:g}" for name, total in figures["costs"].items() if total)
        yield f"A run takes {figures['duration']:g} s. The team's totals: {costs or 'none'}."


def provenance(result: Result) -> Iterator[str]:
    """How the shipped policy came about."""
    learning = result.learning
    if learning["seeds"]:
        violating = counted(learning["violating_episodes"], "violating episode")
        yield f"Learned by {learning['method']}: {learning['steps']:,} steps, {violating}."
    if any((repaired := learning.get("repaired", {})).values()):
        yield f"Repaired: {repaired['rows']:,} table rows and {repaired['situations']:,} joint situations."
    if learning.get("shipped") == "reference" and learning["seeds"]:
        yield "No learned policy beat the reference policy, so that is shipped."
    if len(chances := [f"{each.chance:.4g}" for each in result.policy.components]) > 1:
        yield f"The policy is a mixture: at the start it draws a component, with the chances {', '.join(chances)}."
