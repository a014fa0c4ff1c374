"""Whole commands, from start to exit, and the deployed policy."""

import tempfile
from statistics import median

import amarl
from benchmarks import inputs
from benchmarks.common import EXAMPLES, command, timed


def step_time(policy, places):
    """The mean over one run of 10,000 steps."""
    memory, seconds = policy.start(), 0
    policy.step(memory, places)  # loads the compiled code
    for _ in range(10_000):
        took, (moves, memory) = timed(policy.step, memory, places)
        places, seconds = (
            [move.to if move else place for move, place in zip(moves, places, strict=True)],
            seconds + took,
        )
    return f"{seconds * 100:.0f} µs"


def rows():
    yield "`amarl --help`", f"{median(command('--help')[0] for _ in range(5)):.2f} s"
    with tempfile.TemporaryDirectory() as folder:

        def run(name, *settings):
            arguments = "run", EXAMPLES / "surveillance.toml", "--out", f"{folder}/{name}", *settings
            return "{:.1f} s, {:.0f} MB".format(*command(*arguments, NUMBA_CACHE_DIR=f"{folder}/cache"))

        yield "`amarl run surveillance.toml`, compiling", run("first")
        yield "the same, compiled", run("second")
        run("joint-first", "--set", "learn.method=joint")
        yield "the same by the joint method", run("joint", "--set", "learn.method=joint")
        yield "`amarl verify`", f"{command('verify', f'{folder}/second', NUMBA_CACHE_DIR=f'{folder}/cache')[0]:.1f} s"
        policy = amarl.load_policy(f"{folder}/second")
        for seeds in (10, 100):
            arguments = "--seeds", str(seeds), "--set", "learn.method=distributed", "--out", f"{folder}/sweep-{seeds}"
            seconds = command("sweep", EXAMPLES / "surveillance.toml", *arguments, NUMBA_CACHE_DIR=f"{folder}/cache")[0]
            yield f"`amarl sweep`, {seeds} seeds of the distributed method", f"{seconds:.1f} s"
    yield "`policy.step`, three robots", step_time(policy, [(0, 6)] * 3)
    large = inputs.grid(10, robots=3)
    yield "the same on 640 cells, where the team is split", step_time(amarl.run(large).policy, large.team.start)
