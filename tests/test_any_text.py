"""Whatever a parser is given, nothing but a result or an InputError comes out."""

import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amarl.errors import InputError
from amarl.logic import parse_ltl, read_hoa
from amarl.logic.pctl import Vocabulary, parse_pctl
from amarl.world import movingai_grid, read_graph, read_grid, read_map_yaml

LTL = 'G(a -> F "Goal") & GFb | (a U X !b) xor []<>1'
PCTL = 'multi(P>=1-0.5/2 [ !"a" U<=3 b ], R{"time"}min=? [ C<=10 ], Tmin=? [ F a ])'
HOA = """HOA: v1 States: 2 Start: 0 AP: 2 "a" "b" Alias: @x 0 | !1 Acceptance: 2 Inf(0) & Fin(!1)
--BODY-- State: 0 {1} [@x] 1 {0} [!0 & 1] 0 /* a comment */ State: 1 0 1 0 {0 1} 1 --END--"""
GRAPH = "3 100 100 0.5 -1 2\n7 -4 0 2 3 E 10 3 E 14\n3 6 8 2 7 W 4 9 N 1\n9 6 8 0\n"
MAP = "type octile\nheight 2\nwidth 4\nmap\n.GS@\nOTW.\n"
YAML = "image: a.png\nresolution: 0.5\norigin: [1, 2, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.25\n"
READERS = {
    "ltl": (parse_ltl, LTL),
    "ltl with labels": (lambda text: parse_ltl(text, ["a", "b", "Goal", "G"]), LTL),
    "pctl": (lambda text: parse_pctl(text, Vocabulary(["a", "b"])), PCTL),
    "hoa": (read_hoa, HOA),
    "graph": (read_graph, GRAPH),
    "map": (lambda text: read_grid(movingai_grid(text)), MAP),
    "yaml": (read_map_yaml, YAML),
}
AWKWARD = ["", "0", "-1", "1e999", "nan", "9" * 5000, "²", "٣", "\0", "\\", '"', "\u0305", "\u2028", "(" * 500]


def edits_of(sample):
    """The sample, with a few of its tokens replaced by others of its own, or by awkward ones."""
    tokens = re.findall(r"\w+\s*|\W\s*", sample)
    edits = st.dictionaries(st.integers(0, len(tokens) - 1), st.sampled_from(AWKWARD + tokens), min_size=1, max_size=3)
    return edits.map(lambda new: "".join(new.get(at, token) for at, token in enumerate(tokens)))


@pytest.mark.parametrize(("read", "sample"), READERS.values(), ids=READERS)
def test_an_edited_text_is_read_or_refused(read, sample):
    @settings(max_examples=100, derandomize=True, database=None, deadline=None)
    @given(edits_of(sample))
    def check(text):
        with suppress(InputError):
            read(text)

    read(sample)
    check()
