"""Parsing and translating formulas."""

from amarl.logic import parse_ltl, translate
from benchmarks.common import outside, timed


def seconds(text):
    return timed(lambda: translate(parse_ltl(text)))[0]


def rows():
    for goals in (160, 1000):
        text = " & ".join(f"GF g{number}" for number in range(goals)) + " & G !u"
        yield f"{goals} `GF` goals and `G !u`", f"{seconds(text):.2f} s"
    if corpus := outside("AMARL_CORPUS"):
        files = [path for path in (corpus / "formulas").glob("*/*.ltl") if path.parent.name != "prism_syntax"]
        times = sorted(seconds(line) for path in files for line in path.read_text("utf-8").splitlines() if line.strip())
        yield f"{len(times)} corpus formulas", f"95% in {times[len(times) * 95 // 100]:.3f} s, all in {times[-1]:.2f} s"
