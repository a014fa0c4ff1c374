"""Verdicts and progress on a terminal. Markup is off, so that users' text stays text."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    from amarl.certificate.verdicts import Certificate, Counterexample, Verdict
    from amarl.methods.solution import TradeOff
    from amarl.pipeline.result import Result

_COLOURS = {"holds": "bold green", "fails": "bold red", "infeasible": "bold red", "unknown": "bold yellow"}
_MOST_MOMENTS = 24


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A bar on standard error, or one line for each stage if that is not a terminal."""
    console = Console(stderr=True)
    columns = progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Starting", total=1)

        def report(stage: str, share: float) -> None:
            if not console.is_terminal and stage != bar.tasks[0].description:
                console.print(f"{stage}...")
            bar.update(task, description=stage, completed=min(share, 0.999))

        yield report


def show_result(result: Result) -> None:
    if result.trade_offs:
        _show_trade_offs(result.trade_offs)
    show_certificate(result.certificate, result.status, result.notes)
    learning, performance = result.learning, result.performance
    if learning["seeds"]:
        steps, violating = learning["steps"], learning["violating_episodes"]
        _say(
            f"Learned by {learning['method']}: {steps:,} steps in {learning['seconds']:.2f} s, "
            f"{violating:,} violating episodes."
        )
    if any((repaired := learning.get("repaired", {})).values()):
        _say(f"Repaired: {repaired['rows']:,} table rows and {repaired['situations']:,} joint situations.")
    if learning.get("shipped") == "reference" and learning["seeds"]:
        _say("No learned policy beat the reference policy, so that is shipped.")
    if len(chances := [f"{each.chance:.4g}" for each in result.policy.components]) > 1:
        _say(f"The policy is a mixture: at the start it draws a component, with the chances {', '.join(chances)}.")
    if "reward_per_step" in performance:
        own = performance.get("mission_reward_per_step")
        _say(
            f"Reward per step: {performance['reward_per_step']:.4f}"
            + ("." if own is None else f"; by [reward], {own:.4f}.")
        )
    if performance.get("worst_interval") is not None:
        worst, mean = performance["worst_interval"], performance["mean_interval"]
        _say(f"By {learning['strategy']}, a goal waits {worst:g} s at worst, and {mean:g} s on average.")
    if laps := [lap for lap in performance.get("lap_by_robot", {}).values() if lap]:
        _say(f"Each robot has its own goals. The longest lap takes {max(laps):g} steps on average.")
    if "central_optimum" in performance:
        _say(f"A controller that sees all robots could earn {performance['central_optimum']:.4f}.")
    if "costs" in performance:
        costs = ", ".join(f"{name} {total:g}" for name, total in performance["costs"].items() if total)
        _say(f"A run takes {performance['duration']:g} s. The team's totals: {costs or 'none'}.")
    _say(f"Saved in {result.folder}")


def show_certificate(certificate: Certificate, status: str, notes: tuple[str, ...] = ()) -> None:
    rows = [
        (name, each.statement, each.bound, each.verdict, _number(each.value), each.evidence)
        for name, each in certificate.requirements.items()
    ]
    _show_table(("Requirement", "Read as", "Needs", "Verdict", "Value", "Evidence"), rows, ("Read as", "Needs"))
    for name, each in certificate.requirements.items():
        _explain(name, each, certificate.checker)
    for note in notes:
        _say(note)
    for assumption in certificate.assumptions:
        _say(f"Assumes: {assumption}", "dim")
    _say(f"Status: {status}", _COLOURS[status])


def _show_trade_offs(points: Sequence[TradeOff]) -> None:
    _say("Trade-offs: each reference policy, checked by Storm. Choose one with --set learn.point=N.")
    rows = [
        (
            str(each.point),
            *map(_number, (each.risk, each.abstract_cost, each.cost)),
            each.status,
            "chosen" * each.chosen,
        )
        for each in points
    ]
    cost = points[0].minimised
    _show_table(("Point", "Risk", f"Team's {cost}, abstract", "in detail", "Status", ""), rows)


def _show_table(headings: Sequence[str], rows: Sequence[Sequence[str]], wrapped: Sequence[str] = ()) -> None:
    columns = (Column(Text(_printable(name)), overflow="fold", no_wrap=name not in wrapped) for name in headings)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1))
    for row in rows:
        table.add_row(*(Text(_printable(cell), _COLOURS.get(cell, "")) for cell in row))
    Console().print(table)


def _explain(name: str, each: Verdict, checker: str) -> None:
    if each.evidence == "model-checked" and each.value is not None and each.verdict != "unknown":
        kind = "probability" if each.is_probability else "the value"
        outcome = "holds with" if each.verdict == "holds" else "fails, with"
        _say(f"{name} {outcome} {kind} {_number(each.value)}, checked by {checker}.")
    if each.note:
        _say(f"{name}: {each.note}")
    if each.counterexample:
        _show_run(each.counterexample)


def _show_run(run: Counterexample) -> None:
    _say(f"A run that breaks {run.breaks}:")
    lines = []
    for step, moment in enumerate(run.prefix + run.loop):
        places = " ".join("..." if place is None else str(place) for place in moment.places)
        lines.append(f"{step:6}  {places}  {', '.join(moment.labels)}".rstrip())
    if len(lines) > _MOST_MOMENTS:
        lines[_MOST_MOMENTS // 2 : -_MOST_MOMENTS // 2] = ["        ... (result.json has every step)"]
    for line in lines:
        _say(line)
    if run.loop:
        _say(f"        and on from step {len(run.prefix)}, for ever.")


def _number(value: float | None) -> str:
    """A probability just under 1 must not look like 1."""
    if value is None:
        return "-"
    return f"1 - {1 - value:.1e}" if 1 - 1e-6 < value < 1 else f"{value:.6g}"


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def _say(text: str, style: str = "") -> None:
    Console(soft_wrap=True).print(Text(_printable(text), style))
