import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from amarl import examples
from amarl.errors import InputError
from amarl.mission import Mission, resolve


@pytest.mark.parametrize(("name", "robots", "places"), [("delivery", 1, 22), ("surveillance", 3, 49), ("swap", 2, 8)])
def test_each_example_is_a_valid_mission(name, robots, places):
    assert name in examples.names()
    problem = resolve(Mission(**tomllib.loads(examples.text(name))))
    assert (len(problem.start), len(problem.world.places)) == (robots, places)


def test_the_manuals_example_is_a_valid_mission():
    manual = (Path(__file__).parents[2] / "docs/mission.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    assert resolve(Mission(**tomllib.loads(example))).names == ("ada", "bo")


def test_the_summary_is_the_first_comment():
    assert re.fullmatch(r"Two robots change ends .* never meet\.", examples.summary("swap"))


def test_an_unknown_example_names_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'surveillance'"):
        examples.text("surveilance")


def test_listing_examples_imports_nothing_heavy():
    code = "import sys, amarl.examples; assert not {'numpy', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
