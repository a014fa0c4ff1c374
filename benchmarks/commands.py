"""Whole commands, from start to exit, and the deployed policy."""

import tempfile
import timeit
from statistics import median

import amarl
from benchmarks.common import EXAMPLES, command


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
    seconds = min(timeit.repeat(lambda: policy.step(policy.start(), [(0, 6)] * 3), number=10_000, repeat=3))
    yield "`policy.step`, three robots", f"{seconds * 100:.0f} µs"
