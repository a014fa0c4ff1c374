"""The command line. Each command imports what it needs when it runs, which keeps `--help` quick."""

import argparse
import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from amarl import examples
from amarl.errors import AmarlError, InputError, check_counts
from amarl.version import VERSION

HOLDS, DOES_NOT_HOLD, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    try:
        status = int(options.pop("command")(**options))
        sys.stdout.flush()
        return status
    except AmarlError as error:
        print(f"amarl: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else DOES_NOT_HOLD
    except MemoryError:
        print(
            "amarl: There is not enough memory. Make the world, the team or the formula smaller, "
            "use fewer seeds, or allow more memory.",
            file=sys.stderr,
        )
        return BAD_INPUT
    except OSError as error:
        _report_system_fault(error)
        return BAD_INPUT
    except KeyboardInterrupt as interrupt:
        print("amarl: interrupted.", *getattr(interrupt, "__notes__", ()), file=sys.stderr)
        return INTERRUPTED


def _report_system_fault(error: OSError) -> None:
    if not isinstance(error, BrokenPipeError):  # as after `| head`, which is nobody's fault
        where = f"{error.filename}: " if error.filename else ""
        print(f"amarl: {where}{error.strerror or error}. Check the disk's room and permissions.", file=sys.stderr)
    try:
        sys.stdout.flush()
    except OSError:  # which Python would report again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="amarl",
        description="Learn a policy for a robot team, with a model checker's proof that it meets the mission.",
        epilog="Exit status: 0 if every requirement holds, 1 if not, 2 for bad input.",
    )
    parser.add_argument("--version", action="version", version=f"amarl {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(command: object, name: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        added.set_defaults(command=command)
        return added

    run = add(_run, "run")
    _add_mission(run)
    run.add_argument("--out", type=Path, metavar="DIR", help="a new folder for the run (default: under runs/)")
    run.add_argument("--seed", type=int, default=0, metavar="N", help="fixes the whole run (default: 0)")
    _add_sweep_options(add(_sweep, "sweep"))
    add(_verify, "verify").add_argument("folder", type=Path, metavar="DIR", help="a run folder")
    _add_deploy_options(add(_deploy, "deploy"))
    add(_automaton, "automaton").add_argument("formula", metavar="FORMULA", help="LTL, e.g. 'GF a & G !u'")
    add(_example, "example").add_argument("name", nargs="?", metavar="NAME", help="the example to write")
    return parser


def _add_mission(command: argparse.ArgumentParser) -> None:
    option = command.add_argument
    option("mission", type=Path, metavar="MISSION", help="a mission file")
    option("--set", action="append", default=[], dest="settings", metavar="KEY=VALUE", help="e.g. learn.method=joint")


def _add_sweep_options(sweep: argparse.ArgumentParser) -> None:
    _add_mission(sweep)
    option = sweep.add_argument
    option("--seeds", type=_count, required=True, metavar="N", help="run the seeds 0 to N - 1 for each setting")
    option("--out", type=Path, metavar="DIR", help="a new folder, or a sweep's to resume (default: under sweeps/)")
    option("--vary", action="append", default=[], metavar="KEY=A,B", help="e.g. world.slip=0,0.1,0.2")
    option("--scheduler", metavar="ADDRESS", help="of a Dask cluster (default: this machine's cores)")


def _add_deploy_options(deploy: argparse.ArgumentParser) -> None:
    option = deploy.add_argument
    option("folder", type=Path, metavar="DIR", help="a run folder")
    mode = deploy.add_mutually_exclusive_group().add_argument
    mode("--dry-run", action="store_true", help="print the goals and write the keep-out mask, without ROS")
    mode("--learn", type=_count, metavar="EPISODES", help="learn on a simulator, and save a new run")
    option("--out", type=Path, metavar="DIR", help="a new folder for the run of --learn (default: under runs/)")
    option("--log", type=Path, metavar="DIR", help="a new folder for the log and mask (default: under deployments/)")
    option("--laps", type=_count, metavar="N", help="end a patrol after N laps (default: never; 1 in a dry run)")
    option("--seed", type=int, default=0, metavar="N", help="draws a mixture's component, and seeds --learn")
    option("--ros", type=int, choices=(1, 2), help="1 for move_base, 2 for Nav2 (default: $ROS_VERSION, or 2)")
    option("--namespaces", nargs="+", metavar="NAME", help="one a robot (default: its name; in ROS 1, robot_0, ...)")
    option("--sim-time", action="store_true", help="in ROS 2, read the time from /clock")
    option("--tolerance", type=float, default=0.5, metavar="METRES", help="from a robot to its route (default: 0.5)")
    option("--patience", type=float, default=5.0, metavar="SECONDS", help="to wait for any answer (default: 5)")


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def _run(mission: Path, out: Path | None, seed: int, settings: list[str]) -> int:
    """learn and certify a policy, and save the run"""
    from amarl.cli.display import progress_bar, show_result
    from amarl.mission import parse_setting, read_mission

    changed = read_mission(mission).with_settings(dict(map(parse_setting, settings)))
    with progress_bar() as progress:
        from amarl.pipeline.commands import run
        from amarl.pipeline.folder import free_name

        result = run(changed, seed, out or free_name(Path("runs", mission.stem)), progress)
    show_result(result)
    return HOLDS if result.status == "holds" else DOES_NOT_HOLD


def _sweep(
    mission: Path, settings: list[str], seeds: int, out: Path | None, vary: list[str], scheduler: str | None
) -> int:
    """run many seeds and settings, and compare them"""
    from amarl.cli.display import progress_bar, show_sweep
    from amarl.mission import parse_setting, parse_variations, read_mission
    from amarl.sweeps.sweep import sweep

    os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")  # or it adds tracebacks to our messages
    changed = read_mission(mission).with_settings(dict(map(parse_setting, settings)))
    with progress_bar() as progress:
        done = sweep(changed, seeds, out, parse_variations(vary), scheduler, progress)
    show_sweep(done)
    return HOLDS if all(row["status"] == "holds" for row in done.rows) else DOES_NOT_HOLD


def _verify(folder: Path) -> int:
    """certify a saved policy again"""
    from amarl.cli.display import show_certificate
    from amarl.pipeline.commands import verify

    certificate = verify(folder)
    show_certificate(certificate, certificate.status)
    return HOLDS if certificate.status == "holds" else DOES_NOT_HOLD


def _deploy(
    folder: Path,
    dry_run: bool,
    learn: int | None,
    out: Path | None,
    log: Path | None,
    laps: int | None,
    seed: int,
    **link: Any,
) -> int:
    """drive robots over ROS with a saved policy"""
    from amarl.adapters.ros import episodes
    from amarl.adapters.ros.deploy import Deployment, Link
    from amarl.cli.display import show_result
    from amarl.pipeline.folder import free_name

    if out and not learn:
        raise InputError("--out is for the run that --learn makes. For the log's folder, give --log.")
    check_counts(0, seed=seed)
    robots, name = Link(**link), folder.resolve().name or "run"
    deployment = Deployment(folder, log or free_name(Path("deployments", name)), partial(print, flush=True), dry_run)
    if not learn:
        deployment.run(None if dry_run else robots, seed, laps)
        return HOLDS
    result = episodes.learn(deployment, robots, learn, seed, out or free_name(Path("runs", name)))
    show_result(result)
    return HOLDS if result.status == "holds" else DOES_NOT_HOLD


def _automaton(formula: str) -> int:
    """print a formula's automaton as HOA"""
    from amarl.logic import parse_ltl, translate, write_hoa

    parsed = parse_ltl(formula)
    print(write_hoa(translate(parsed), str(parsed)).rstrip())
    return HOLDS


def _example(name: str | None) -> int:
    """list the example missions, or write one as NAME.toml, with its map"""
    if name is None:
        print("\n".join(f"{each:14}{examples.summary(each)}" for each in examples.names()))
        return HOLDS
    files = examples.files(name)
    try:
        new = [Path(file) for file in files if not (Path(file).is_file() and Path(file).read_bytes() == files[file])]
        if taken := next((path for path in new if path.exists()), None):
            raise InputError(f"{taken} can't be written: File exists. Move it, or use another folder.")
        for path in new:
            with path.open("xb") as file:
                file.write(files[path.name])
    except OSError as error:
        cause = f"{error.filename or name} can't be written: {error.strerror}"
        raise InputError(f"{cause}. Move it, or use another folder.") from None
    print(f"Wrote {', '.join(files)}. Try: amarl run {name}.toml")
    return HOLDS
