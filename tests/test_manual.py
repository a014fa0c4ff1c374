"""Runs the examples of each page of the manual, in order, in one folder."""

import re
import shlex
from pathlib import Path

import pytest

from amarl.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = re.compile(r"```(toml|sh|python)\n(.*?)```", re.DOTALL)


def commands(block):
    """Those of amarl, with their exit statuses. A command that needs robots, a cluster or minutes is marked as text."""
    for line in block.splitlines():
        if line.startswith("amarl "):
            yield shlex.split(line, comments=True)[1:], int("# exits with 1" in line)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCKS.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in BLOCKS.findall(page.read_text("utf-8")):
        if language == "python":
            exec(block, names)
        elif language == "sh":
            for arguments, status in commands(block):
                assert main(arguments) == status
        elif saved := re.match(r"# (\w+\.toml)\n", block):
            Path(saved[1]).write_text(block, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
