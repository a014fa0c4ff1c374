"""Running a mission, and verifying a run."""

import os
from dataclasses import replace
from pathlib import Path

from amarl import storm
from amarl.certificate.certify import Certifier
from amarl.certificate.fit import was_made_for
from amarl.certificate.verdicts import Certificate
from amarl.errors import InputError, check_counts
from amarl.methods.result import Result
from amarl.methods.solution import Progress
from amarl.methods.solve import solve
from amarl.mission import Mission, Problem, read_mission, resolve
from amarl.pipeline.files import save_run
from amarl.pipeline.folder import MISSION, check_folder, check_writable
from amarl.policy.deployed import Policy
from amarl.policy.storage import read_policy


def run(
    mission: Mission | str | os.PathLike[str],
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    progress: Progress = lambda stage, share: None,
) -> Result:
    """Learn a policy for a mission and certify it. If `out` names a new folder, save the run there."""
    check_counts(0, seed=seed)
    problem = resolve(mission)
    if out is not None:
        check_writable(Path(out))
    storm.warm_up()
    solution = solve(problem, int(seed), progress)
    result = Result.of(problem, solution, int(seed))
    if out is None:
        return result
    progress("Saving", 0)
    return replace(result, folder=save_run(Path(out), problem, solution, result))


def verify(folder: str | os.PathLike[str]) -> Certificate:
    """Certify a saved policy again, from its run folder alone. What the folder claims of it plays no part."""
    problem, policy = _open_run(Path(folder))
    return Certifier(problem).certify(policy.components)


def _open_run(folder: Path) -> tuple[Problem, Policy]:
    checked = check_folder(folder)
    storm.warm_up()
    mission = read_mission(folder / MISSION)
    if strays := sorted(mission.inputs().keys() - checked):
        raise InputError(
            f"{folder / MISSION} reads {strays[0]!r}, which is not a file of the run. Restore the folder, or run again."
        )
    problem, policy = resolve(mission), read_policy(folder)
    if not was_made_for(policy, problem):
        raise InputError(f"The policy in {folder} is not for the world and team of its mission. Run the mission again.")
    return problem, policy
