import io
import math

import numpy as np
import pytest
from PIL import Image

from amarl.errors import InputError, LimitError
from amarl.world import movingai_grid, read_graph, read_grid, read_map_yaml, read_occupancy

MOVINGAI = "type octile\nheight 2\nwidth 4\nmap\n.GS@\nOTW.\n"
GRAPH = "3 100 100 0.5 -1 2\n7 -4 0 2 3 E 10 3 E 14\n3 6 8 2 7 W 4 9 N 1\n9 6 8 0\n"
YAML = "image: a.png\nresolution: 5e-1\norigin: [1, 2, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.25\n"


def occupancy(image, text=YAML):
    if isinstance(image, Image.Image):
        image.save(saved := io.BytesIO(), "PNG")
        image = saved.getvalue()
    return read_occupancy(read_map_yaml(text), image)


def test_a_movingai_map_gives_its_height_first_and_may_fall_into_parts():
    assert read_grid(movingai_grid(MOVINGAI)).places == ((0, 0), (1, 0), (2, 0), (3, 1))


def test_a_graphs_costs_are_pixels_and_its_edges_are_kept_as_given():
    world = read_graph(GRAPH, speed=2)
    names = [world.move_names[kind] for kind in world.move_kind]
    assert world.places == (7, 3, 9, "(disabled)")
    assert names == ["to 3", "to 3 (2)", "wait", "to 7", "to 9", "wait", "wait", "wait"]
    assert world.costs["distance"].tolist() == [5, 7, 0, 2, 0.5, 0, 0, 0]
    assert world.costs["time"].tolist() == [2.5, 3.5, 0, 1, 0.25, 0, 0, 0]
    assert (world.timing.polylines[0].tolist(), world.timing.noise) == ([[-3, 2], [2, 6]], 0)


def test_an_old_graph_has_no_offsets():
    assert read_graph(GRAPH.replace(" -1 2", "")).timing.polylines[0].tolist() == [[-2, 0], [3, 4]]


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (movingai_grid, "", "ends before its first row"),
        (movingai_grid, MOVINGAI.replace("height 2\nwidth 4", "width 4\nheight 2"), "Line 2 is not 'height N'"),
        (movingai_grid, MOVINGAI.replace("OTW.", "OTW"), "Line 6 has 3 cells"),
        (movingai_grid, MOVINGAI.replace("G", "x"), "Line 5 has the cell 'x'"),
        (movingai_grid, MOVINGAI + "....", "3 rows, but its height is 2"),
        (movingai_grid, MOVINGAI.replace("4", "4000000"), "the limit is 2,000,000"),
        (read_graph, GRAPH[:-8], "ends before the id of vertex 3 of 3"),
        (read_graph, GRAPH + "1 1 1 0", "Line 5: more follows"),
        (read_graph, GRAPH.replace("9 N", "8 N"), "Line 3: the neighbour 8 is no vertex"),
        (read_graph, GRAPH.replace("\n9", "\n7"), "Line 4: an earlier vertex has the id 7"),
        (read_graph, GRAPH.replace("14", "nan"), "Line 2: the cost from 7 to 3 is 'nan'"),
        (read_graph, GRAPH.replace("0.5", "0,5"), "Line 1: the resolution is '0,5'"),
        (read_graph, "99999" + GRAPH, "the limit is 10,000"),
        (read_map_yaml, YAML.replace("2, 0]", "2, -nan]"), "origin's yaw is '-nan'"),
        (read_map_yaml, YAML.replace("negate: 0\n", ""), "no field 'negate'"),
        (read_map_yaml, YAML + "negate: 1", "Line 7 repeats the field 'negate'"),
        (read_map_yaml, YAML + "mode: binary", "mode is 'binary'"),
        (read_map_yaml, YAML.replace("0.25", "0.7"), "at most occupied_thresh"),
        (read_map_yaml, YAML.replace("]", ""), "is not valid YAML"),
        (read_map_yaml, "- a", "not a map's YAML file"),
        (occupancy, b"P5 4 4 255 abc", "cut short"),
        (occupancy, b"P2 1 1 255 0 ", "No pixel is free"),
    ],
    ids=lambda value: str(getattr(value, "__name__", value))[-24:],
)
def test_a_bad_file_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("side", [7000, 12000, 99999])
def test_a_huge_image_is_refused_by_its_header(side):
    with pytest.raises(LimitError, match="36,000,000"):
        occupancy(f"P5 {side} {side} 255 ".encode())


@pytest.mark.parametrize(
    ("text", "free"),
    [
        (YAML, [0, 0, 0, 1, 0, 1]),
        (YAML + "mode: scale", [0, 0, 0, 1, 0, 1]),
        (YAML + "mode: raw", [1, 0, 0, 0, 0, 0]),
        (YAML.replace("negate: 0", "negate: true"), [1, 1, 0, 0, 0, 0]),
    ],
    ids=["trinary", "scale", "raw", "negate"],
)
def test_only_free_shades_are_free_and_205_is_unknown(text, free):
    assert occupancy(b"P2 6 1 255 0 50 128 204 205 254 ", text).free.tolist() == [free]


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "I;16"])
def test_every_kind_of_image_reads_alike(mode):
    grey = np.array([[0, 205, 254]], np.uint8)
    image = Image.fromarray(grey.astype(np.uint16) * 257) if mode == "I;16" else Image.fromarray(grey).convert(mode)
    assert occupancy(image).free.tolist() == [[False, False, True]]


def test_transparent_pixels_are_unknown():
    assert occupancy(Image.fromarray(np.array([[[255, 255], [255, 9]]], np.uint8))).free.tolist() == [[True, False]]


def test_the_top_row_is_the_largest_y_and_the_origins_yaw_counts():
    turned = occupancy(b"P5 1 2 255 \xfe\x00", YAML.replace("2, 0]", f"2, {math.pi / 2}]"))
    assert turned.free.tolist() == [[False], [True]]
    assert turned.metres(np.array([0.5, 1.5])) == pytest.approx([0.25, 2.25])
    assert turned.pixels(np.array([0.25, 2.25])) == pytest.approx([0.5, 1.5])


def test_every_public_map_loads_or_is_refused_with_its_cause(corpus):
    sizes = [len(read_graph(file.read_text()).places) - 1 for file in corpus.rglob("*.graph")]
    assert sorted(sizes) == [12, 14, 18, 25, 25, 40, 163]
    assert 38_756 in [len(read_grid(movingai_grid(file.read_text())).places) for file in corpus.rglob("*.map")]
    refused = {}
    for file in corpus.rglob("*.yaml"):
        try:
            occupancy((file.parent / read_map_yaml(file.read_text()).image).read_bytes(), file.read_text())
        except (InputError, FileNotFoundError) as error:
            refused[file.stem] = type(error)
    assert refused == {"ctcv": FileNotFoundError, "depot_speed": InputError}
