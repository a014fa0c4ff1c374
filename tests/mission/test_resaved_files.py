"""Every kind of file gives the same world, however it was saved."""

import pytest

from amarl.errors import InputError
from amarl.mission import Mission, resolve

FILES = {
    "a.MAP": "type octile\nheight 2\nwidth 3\nmap\n.@.\n..T\n",
    "a.graph": "2 9 9 0.5 0 0\n0 0 0 1 1 E 8\n1 8 0 1 0 W 6\n",
    "a.yml": "image: a.pgm\nresolution: 1\norigin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.25\n",
    "a.pgm": "P2\n# two rooms\n3 2\n255\n0 0 205\n254 254 254\n",
    "a.nm": "// ça\nmodule m\nx : [0..1];\n[] x=0 -> (x'=1);\nendmodule\n",
}
RESAVINGS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "trailing spaces": lambda text: text.replace("\n", " \t\n") if text[:6] != "image:" else text.replace("\n", " \n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "indented": lambda text: "  " + text.replace("\n", "\n  "),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("resave", RESAVINGS.values(), ids=RESAVINGS)
@pytest.mark.parametrize(
    ("name", "start", "places", "distance"),
    [
        ("a.MAP", [[0, 0]], ((0, 0), (2, 0), (0, 1), (1, 1)), 4),
        ("a.graph", [0], (0, 1, "(disabled)"), 7),
        ("a.yml", [[0.5, 0.5], [2.5, 0.5]], ((0.5, 0.5), (2.5, 0.5), "(disabled)"), 4),
        ("a.nm", None, ((0,), (1,)), 1),
    ],
    ids=["MovingAI", "graph", "ROS", "PRISM"],
)
def test_a_world_as_people_save_it(tmp_path, resave, name, start, places, distance):
    for file, text in FILES.items():
        (tmp_path / file).write_bytes(resave(text).encode())
    path = str(tmp_path / name)
    tables = {"world": {"map": path}, "team": {"start": start}} if start else {"world": {"prism": path}}
    world = resolve(Mission(**tables, require={"r": {"ltl": "G true"}})).world
    assert (world.places, world.costs["distance"].sum()) == (places, distance)


def test_a_missing_picture_matters_to_a_ros_map_but_not_to_the_graph_beside_it(tmp_path):
    for file in ("a.graph", "a.yml"):
        (tmp_path / file).write_text(FILES[file])
    tables = {"team": {"start": [0]}, "task": {"patrol": "all"}}
    assert resolve(Mission(world={"map": str(tmp_path / "a.graph")}, **tables)).world.places[:2] == (0, 1)
    with pytest.raises(InputError, match=r"image: a.pgm: There is no file"):
        resolve(Mission(world={"map": str(tmp_path / "a.yml")}, **tables).with_settings({"team.start": [[1, 1]]}))
