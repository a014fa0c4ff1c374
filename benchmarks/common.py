"""What the groups share."""

import os
import subprocess
import sys
import time
from pathlib import Path

import amarl
from amarl import examples

EXAMPLES = Path(examples.__file__).parent


def example(name, **settings):
    """An example mission. In a setting's name, two underscores stand for a dot."""
    dotted = {key.replace("__", "."): value for key, value in settings.items()}
    return amarl.read_mission(EXAMPLES / f"{name}.toml").with_settings(dotted)


def outside(variable):
    """A file or folder that is not part of the project, if the environment names it."""
    return Path(os.environ[variable]) if os.environ.get(variable) else None


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def command(*arguments, **environment):
    """The seconds and the peak megabytes of one `amarl` process."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, "-m", "amarl", *arguments], env=os.environ | environment, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in (0, 1), arguments
    return time.perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
