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
from amarl.learning.lockstep import successes
from amarl.methods.solve import Solution, Status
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
    notes: tuple[str, ...]
    seed: int
    policy: Policy = field(repr=False, compare=False)
    folder: Path | None = None

    @classmethod
    def of(cls, problem: Problem, solution: Solution, seed: int) -> "Result":
        outcomes = [_without_nones(asdict(each)) for each in solution.performances]
        learning = asdict(solution.settings)
        learning |= {
            "steps_per_episode": solution.settings.steps,
            "steps": sum(int(each.episodes["length"].sum()) for each in solution.learners),
            "seconds": solution.seconds,
            "table_entries": solution.table_entries,
            "violating_episodes": sum(int((each.episodes["violations"] > 0).sum()) for each in solution.learners),
            "chosen_seed": solution.learners[solution.chosen].seed,
            "outcomes": [
                {"seed": each.seed} | outcome for each, outcome in zip(solution.learners, outcomes, strict=True)
            ],
        }
        policy = Policy(solution.learners[solution.chosen].controller, Chart.of(problem.world), problem.names)
        return cls(
            solution.status, solution.certificate, learning, outcomes[solution.chosen], solution.notes, seed, policy
        )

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
    text = json.dumps(result.as_json(), indent=2, ensure_ascii=False, allow_nan=False)
    (folder / "result.json").write_text(text + "\n", encoding="utf-8")


def _write_episodes(path: Path, problem: Problem, solution: Solution) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        names = "seed", "episode", "steps", "return", "length", "success", "violations", "shield_interventions"
        table.writerow([*names, *problem.world.costs])
        for learner in solution.learners:
            episodes = learner.episodes
            columns = (
                episodes["length"].cumsum(),
                episodes["reward"],
                episodes["length"],
                successes(episodes).astype(int),
                episodes["violations"],
                episodes["interventions"],
                *learner.costs.T,
            )
            rows = zip(*(column.tolist() for column in columns), strict=True)
            table.writerows((learner.seed, number, *row) for number, row in enumerate(rows))


def _without_nones(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
