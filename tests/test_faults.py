"""A full disk, a cap on memory, a cache that can't be written, and a crash in Storm."""

import errno
import os
import resource
import subprocess
import sys
import tempfile

import numpy as np
import pytest
from numba.core.caching import CacheImpl
from policies import mission

import amarl
from amarl import cli, storm
from amarl.compiled import cache, kernel
from amarl.mdp.model import Mdp
from amarl.storm import client

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it sets Linux's limits on a process")
SMALL = mission("a.b", [[1, 0]], "GF a & GF b", learn={"episodes": 20})
COUNTER = "mdp module m x:[0..300]; [] x<300 -> (x'=x+1); endmodule rewards true : 1; endrewards"


@pytest.fixture
def limit_storms_files():
    """Past the size that it is given, a write fails as on a full disk."""
    storm.version()
    pid, before = client._workers[os.getpid()].process.pid, resource.getrlimit(resource.RLIMIT_FSIZE)
    yield lambda size: resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, before[1]))
    resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


@on_linux
def test_a_model_that_storm_could_not_write_whole_is_an_error(tmp_path, limit_storms_files):
    model, path = storm.Model(Mdp.from_lists([[[(0, 1.0)]]])), tmp_path / "chain.drn"
    storm.write_model(model, path)
    for size in range(path.stat().st_size - 1, 0, -7):
        limit_storms_files(size)
        with pytest.raises(OSError, match="could not write all"):
            storm.write_model(model, path)


@on_linux
def test_a_run_whose_chain_is_cut_short_leaves_no_folder(tmp_path, limit_storms_files):
    with pytest.raises(amarl.InputError, match=r"can't be saved: .*chain.drn.* Make room"):
        amarl.run(SMALL, out=tmp_path / "run", progress=lambda stage, _: stage == "Saving" and limit_storms_files(50))
    assert list(tmp_path.iterdir()) == []


@on_linux
def test_a_full_temporary_folder_is_not_blamed_on_the_model(limit_storms_files):
    outcomes = set()
    for size in (10, *range(4096, 45_000, 2048)):
        limit_storms_files(size)
        try:
            outcomes.add(storm.read_program(COUNTER, {})[0].rewards["reward1"].sum())
        except amarl.InputError as error:
            outcomes.add("set TMPDIR" in str(error))
    assert outcomes == {True, 301}


def test_storm_needs_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(amarl.InputError, match="set TMPDIR"):
        client._Worker()


def test_a_storm_that_always_crashes_costs_the_verdict_but_not_the_policy(tmp_path, monkeypatch, caplog):
    def crash(*_, **__):
        raise amarl.CheckerError("Storm crashed (Segmentation fault).")

    with monkeypatch.context() as patch:
        patch.setattr(client, "call", crash)
        result = amarl.run(SMALL, out=tmp_path / "run")
    assert result.status == "unknown"
    assert all("crashed" in each.note for each in result.requirements.values())
    assert "saved without chain.drn" in caplog.text
    assert amarl.verify(tmp_path / "run").status == "holds"


@pytest.mark.parametrize(
    ("fault", "message"),
    [(MemoryError(), "not enough memory"), (OSError(errno.ENOSPC, "No space", "a"), "a: No space")],
)
def test_a_fault_of_the_system_is_no_traceback(monkeypatch, capsys, fault, message):
    def fail(folder):
        raise fault

    monkeypatch.setattr("amarl.pipeline.commands.verify", fail)
    assert cli.main(["verify", "run"]) == 2
    assert message in capsys.readouterr().err


def test_a_kernel_runs_where_no_cache_can_be_written(monkeypatch, caplog):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    cache._warn_once.cache_clear()
    assert kernel(lambda: 42)() == 42
    assert "NUMBA_CACHE_DIR" in caplog.text


def test_a_cache_entry_that_is_cut_short_is_a_miss(tmp_path):
    entries, key = cache._Entries(str(tmp_path), "kernel", cache.__file__), ((), "machine", None)
    entries.save(key, np.arange(9))
    (path,) = tmp_path.iterdir()
    assert entries.load(key) is not None
    path.write_bytes(path.read_bytes()[:-9])
    assert entries.load(key) is None


CAPPED = """
import resource
from amarl.errors import LimitError
from amarl.mdp.builder import build
from amarl.policy.tables import JointTables

def fill(out, outcomes):
    out.counts[1:] = outcomes, outcomes > len(out.target)

used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 10**9,) * 2)
models = [build(lambda out: fill(out, 10**6), "It", 7, (3, "u1")) for _ in range(4)]
tables = [JointTables.empty(15, 4, 1000, 5) for _ in range(8)]
try:
    build(lambda out: fill(out, 10**8), "It", 7, (3, "u1"))
except LimitError as error:
    print(error)
"""


@on_linux
def test_room_is_reserved_within_a_cap_on_address_space():
    process = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True)
    assert "ulimit -v" in process.stdout, process.stderr
