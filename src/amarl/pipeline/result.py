"""How a run ended, as a value and as files."""

import csv
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from amarl import storm
from amarl.certificate.verdicts import Certificate, Verdict
from amarl.learning.learner import successes
from amarl.methods.solution import Solution, Status, TradeOff
from amarl.mission import Problem, save_mission
from amarl.pipeline.folder import FORMAT
from amarl.policy.deployed import Chart, Policy
from amarl.policy.storage import write_policy


@dataclass(frozen=True)
class Result:
    status: Status
    certificate: Certificate
    learning: Mapping[str, Any]
    performance: Mapping[str, Any]
    trade_offs: tuple[TradeOff, ...]
    notes: tuple[str, ...]
    seed: int
    policy: Policy = field(repr=False, compare=False)
    folder: Path | None = None

    @classmethod
    def of(cls, problem: Problem, solution: Solution, seed: int) -> "Result":
        learning = _without_nones(asdict(solution.settings))
        learning |= {
            "steps_per_episode": solution.settings.steps,
            "steps": sum(int(each.episodes["length"].sum()) for each in solution.learners),
            "seconds": solution.seconds,
            "table_entries": solution.table_entries,
            "violating_episodes": sum(int((each.episodes["violations"] > 0).sum()) for each in solution.learners),
        }
        policy = Policy(tuple(solution.components), Chart.of(problem.world), problem.names)
        findings = solution.performance, tuple(solution.trade_offs), solution.notes
        return cls(solution.status, solution.certificate, learning | dict(solution.learning), *findings, seed, policy)

    @property
    def requirements(self) -> Mapping[str, Verdict]:
        return self.certificate.requirements

    def as_json(self) -> dict[str, Any]:
        """The content of `result.json`."""
        return {
            "format": FORMAT,
            "status": self.status,
            "notes": self.notes,
            "requirements": {
                name: {"value": None} | _without_nones(asdict(each)) for name, each in self.requirements.items()
            },
            "assumptions": self.certificate.assumptions,
            "checker": self.certificate.checker,
            "learning": self.learning,
            "performance": self.performance,
            "trade_offs": [asdict(each) for each in self.trade_offs],
            "mixture": [each.chance for each in self.policy.components],
            "seed": self.seed,
            "version": version("amarl"),
        }


def write_run(folder: Path, problem: Problem, solution: Solution, result: Result) -> None:
    save_mission(problem.mission, folder)
    write_policy(result.policy, folder)
    _write_episodes(folder / "episodes.csv", problem, solution)
    for name, checked in result.certificate.checked.items():
        storm.write_model(checked.model, folder / f"{name}.drn")
        (folder / f"{name}.props").write_text("".join(f"{query};\n" for query in checked.queries))
    for name, text in solution.files.items():
        (folder / name).write_text(text, encoding="utf-8")
    text = json.dumps(result.as_json(), indent=2, ensure_ascii=False, allow_nan=False)
    (folder / "result.json").write_text(text + "\n", encoding="utf-8")


def _write_episodes(path: Path, problem: Problem, solution: Solution) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        names = "seed", "episode", "steps", "return", "length", "success", "violations", "shield_interventions"
        payers = problem.names if problem.world.timing and len(problem.names) > 1 else ()
        costs = [*problem.world.costs, *(f"{cost} of {robot}" for robot in payers for cost in problem.world.costs)]
        # A spreadsheet would take a heading such as "=1+1" for a formula.
        table.writerow([*names, *(f"'{name}" if name[0] in "=+-@" else name for name in costs)])
        for learner in solution.learners:
            episodes = learner.episodes
            columns = (
                episodes["length"].cumsum(),
                episodes["reward"],
                episodes["length"],
                successes(episodes).astype(int),
                episodes["violations"],
                episodes["interventions"],
                *learner.costs.sum(axis=1).round(9).T,
                *(column for robot in range(len(payers)) for column in learner.costs[:, robot].round(9).T),
            )
            rows = zip(*(column.tolist() for column in columns), strict=True)
            table.writerows((learner.seed, number, *row) for number, row in enumerate(rows))


def _without_nones(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
