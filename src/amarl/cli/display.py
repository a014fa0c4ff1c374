"""Verdicts and progress on a terminal. Markup is off, so that users' text stays text."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    from amarl.certificate.verdicts import Certificate, Counterexample, Verdict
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
    show_certificate(result.certificate, result.status, result.notes)
    learning, performance = result.learning, result.performance
    _say(
        f"Learned by {learning['method']}: {learning['steps']:,} steps in {learning['seconds']:.2f} s, "
        f"{learning['violating_episodes']:,} violating episodes."
    )
    own = performance.get("mission_reward_per_step")
    _say(
        f"Reward per step: {performance['reward_per_step']:.4f}"
        + ("." if own is None else f"; by [reward], {own:.4f}.")
    )
    _say(f"Saved in {result.folder}")


def show_certificate(certificate: Certificate, status: str, notes: tuple[str, ...] = ()) -> None:
    columns = "Requirement", "Read as", "Needs", "Verdict", "Value", "Evidence"
    table = Table(
        *(Column(name, overflow="fold", no_wrap=name not in columns[:2]) for name in columns),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        padding=(0, 0, 0, 1),
    )
    for name, each in certificate.requirements.items():
        verdict = Text(each.verdict, _COLOURS[each.verdict])
        table.add_row(
            Text(_printable(name)),
            Text(_printable(each.statement)),
            each.bound,
            verdict,
            _number(each.value),
            each.evidence,
        )
    Console().print(table)
    for name, each in certificate.requirements.items():
        _explain(name, each, certificate.checker)
    for note in notes:
        _say(note)
    for assumption in certificate.assumptions:
        _say(f"Assumes: {assumption}", "dim")
    _say(f"Status: {status}", _COLOURS[status])


def _explain(name: str, each: Verdict, checker: str) -> None:
    if each.evidence == "model-checked" and each.value is not None and each.verdict != "unknown":
        outcome = "holds with" if each.verdict == "holds" else "fails: it is met with"
        _say(f"{name} {outcome} probability {_number(each.value)}, checked by {checker}.")
    if each.note:
        _say(f"{name}: {each.note}")
    if each.counterexample:
        _show_run(each.counterexample)


def _show_run(run: Counterexample) -> None:
    _say(f"A run that breaks {run.breaks}:")
    lines = [
        f"{step:6}  {' '.join(map(str, moment.places))}  {', '.join(moment.labels)}".rstrip()
        for step, moment in enumerate(run.prefix + run.loop)
    ]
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
