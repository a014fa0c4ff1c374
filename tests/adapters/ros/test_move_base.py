"""`amarl deploy` against a real ROS 1 master and real action servers, on loopback."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    not all(
        Path("/usr/lib/python3/dist-packages", name).is_dir() for name in ("actionlib", "rosmaster", "move_base_msgs")
    ),
    reason="Debian's ROS 1 packages are not installed",
)


@pytest.fixture
def environment(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        master = f"http://127.0.0.1:{free.getsockname()[1]}"
    others = {name: value for name, value in os.environ.items() if not name.startswith("ROS_")}
    return others | {"ROS_MASTER_URI": master, "ROS_IP": "127.0.0.1", "ROS_HOME": str(tmp_path), "ROS_VERSION": "1"}


@pytest.fixture
def start(environment, tmp_path):
    started = []

    def start(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen([sys.executable, *arguments], env=environment, cwd=tmp_path, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def robots(start):
    process = start(Path(__file__).with_name("ros1_robots.py"))
    assert "ready\n" in process.stdout
    return process


def heard_by(robots):
    robots.kill()
    return robots.stdout.read().splitlines()


def finish(process):
    printed = process.communicate(timeout=120)[0]
    assert "Traceback" not in printed
    return process.returncode, printed


def test_the_robots_get_their_goals_and_finish(start, robots, short_run, tmp_path):
    status, printed = finish(start("-m", "amarl", "deploy", short_run))
    assert status == 0, printed
    assert sorted(heard_by(robots)) == ["robot_0 map 0 4 1.00", "robot_0 map 0 4 1.57", "robot_1 map 4 4 1.57"]
    assert '"finished"' in (tmp_path / "deployments/run/log.jsonl").read_text()


def test_an_aborted_goal_stops_the_other_robot(start, robots, short_run):
    status, printed = finish(start("-m", "amarl", "deploy", short_run, "--namespaces", "aborts", "slow"))
    assert status == 1 and "was aborted (no plan)" in printed and "The robots stay where they are" in printed
    assert "slow cancelled" in heard_by(robots)


def test_ctrl_c_cancels_every_goal_and_names_a_robot_that_does_not_answer(start, robots, short_run):
    deploy = start("-m", "amarl", "deploy", short_run, "--namespaces", "silent", "slow", "--patience", "3")
    assert all(" map " in robots.stdout.readline() for _ in range(2))
    deploy.send_signal(signal.SIGINT)
    status, printed = finish(deploy)
    assert status == 130 and "ada did not confirm it" in printed
    assert heard_by(robots) == ["slow cancelled"]


def test_a_missing_action_server_is_named(start, robots):
    connect = "from amarl.adapters.ros.move_base import MoveBase; MoveBase(['/nobody'], 0.5)"
    assert "No action server answers at /nobody/move_base" in start("-c", connect).communicate(timeout=60)[0]


def test_a_missing_master_is_named(start):
    connect = "from amarl.adapters.ros.move_base import MoveBase; MoveBase(['/robot_0'], 0.2)"
    assert "No ROS master answers at http://127.0.0.1" in start("-c", connect).communicate(timeout=60)[0]
