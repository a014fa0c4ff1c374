"""`amarl deploy` through rclpy and Fast DDS, on loopback. `make ros2` sets up their environment."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

import amarl

HERE = Path(__file__).parent
ROS2 = HERE.parents[2] / ".venv/ros2"

pytestmark = pytest.mark.skipif(not (ROS2 / ".ready").exists(), reason="`make ros2` has not been run")


@pytest.fixture
def deploy(short_run, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ROS_", "FAST"))} | {
        "PYTHONPATH": os.pathsep.join([str(Path(amarl.__file__).parents[1]), sysconfig.get_path("purelib")]),
        "FASTDDS_DEFAULT_PROFILES_FILE": str(HERE / "loopback.xml"),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",  # which leaves discovery to that file
        "ROS_DOMAIN_ID": str(1 + os.getpid() % 100),
        "ROS_HOME": str(tmp_path),
    }

    def deploy(shape, *options):
        command = [ROS2 / "bin/python", HERE / "ros2_robots.py", shape, "deploy", short_run, *options]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert "Traceback" not in done.stderr
        return done.returncode, done.stdout + done.stderr

    return deploy


def test_the_robots_get_their_routes_and_finish(deploy):
    status, printed = deploy("list")
    assert status == 0, printed
    for goal in ("ada map 0,1 0,2 0,3 0,4 1.57", "ada map 0,4 1.00", "bo map 4,1 4,2 4,3 4,4 1.57"):
        assert printed.count(goal) == 1, printed


@pytest.mark.parametrize(
    ("first", "status", "message"),
    [("aborts", 1, "was aborted (error 308 no valid path)"), ("interrupts", 130, "interrupts cancelled")],
)
def test_a_fault_stops_the_other_robot(deploy, first, status, message):
    found, printed = deploy("goals", "--namespaces", first, "slow")
    assert found == status and message in printed
    assert "slow cancelled" in printed and "The robots stay where they are" in printed
