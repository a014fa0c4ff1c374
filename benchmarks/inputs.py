"""Missions of each kind, drawn at random at any scale. `size` is 1 for a small one and 10 for ten times that."""

import random

import numpy as np
from PIL import Image
from scipy.spatial import Delaunay

from amarl import Mission


def _floor(cells, rng):
    """Rows of shelves with gaps in them, and the free cells in random order."""
    side = round(cells**0.5)
    rows = [
        ["#" if y % 3 == 1 and 0 < x < side - 1 and rng.random() < 0.7 else "." for x in range(side)]
        for y in range(side)
    ]
    free = [[x, y] for y, row in enumerate(rows) for x, cell in enumerate(row) if cell == "."]
    return "\n".join(map("".join, rows)), rng.sample(free, len(free))


def grid(size, robots=2, also="", **learn):
    text, free = _floor(64 * size, random.Random(size))
    labels = {name: [free.pop()] for name in "abcu"}
    require = {"patrol": {"ltl": "GF a & GF b & GF c & G !u" + also}}
    return Mission(
        world={"grid": text, "slip": 0.1}, team={"start": free[:robots]}, labels=labels, require=require, learn=learn
    )


def errands(size):
    text, free = _floor(100 * size, random.Random(size))
    labels = {name: [free.pop()] for name in ("a", "b", "c", "dock")}
    limit = {"cost": "distance", "per_robot": 4 * len(text.split()), "refill": "dock"}
    world, task = {"grid": text, "slip": 0.1}, {"visits": {"a": 1, "b": 1, "c": 2}}
    return Mission(world=world, team={"start": labels["dock"]}, labels=labels, task=task, require={"battery": limit})


def movingai(size, folder):
    text, free = _floor(4000 * size, random.Random(size))
    side = len(text.split())
    (folder / "floor.map").write_text(f"type octile\nheight {side}\nwidth {side}\nmap\n{text.replace('#', 'T')}\n")
    labels = {f"g{number}": [free.pop()] for number in range(10)}
    world = {"map": str(folder / "floor.map"), "slip": 0.05}
    return Mission(world=world, team={"start": free[:5]}, labels=labels, task={"patrol": list(labels)})


def _mesh(count):
    points = np.random.default_rng(count).random((count, 2)) * 100 * count**0.5
    first, neighbours = Delaunay(points).vertex_neighbor_vertices
    return points, np.split(neighbours, first[1:-1])


def graph(size, folder):
    points, neighbours = _mesh(50 * size)
    words = [len(points), 3000, 3000, 0.05, 0, 0]
    for vertex, (point, others) in enumerate(zip(points, neighbours, strict=True)):
        words += [vertex, *point.round(), len(others)]
        words += [word for other in others for word in (other, "N", 1 + round(np.hypot(*(point - points[other]))))]
    (folder / "floor.graph").write_text("\n".join(map(str, words)))
    return Mission(world={"map": str(folder / "floor.graph")}, team={"start": [0, 1, 2, 3]}, task={"patrol": "all"})


def routes(size):
    points, neighbours = _mesh(20 * size)
    ways = [
        {
            "between": [f"p{one}", f"p{other}"],
            "time": round(1 + np.hypot(*(points[one] - points[other]))),
            "risk": 0.001 * (one % 3),
        }
        for one, others in enumerate(neighbours)
        for other in others
        if one < other
    ]
    labels = {f"g{number}": [f"p{number}"] for number in range(2, 7)}
    require = {
        "done": {"pctl": 'P>=0.9 [ F "finished" ]'},
        "range": {"cost": "distance", "per_robot": 2000 * size**0.5},
    }
    task = {"visits": dict.fromkeys(labels, 1)}
    return Mission(world={"routes": ways}, team={"start": ["p0", "p1"]}, labels=labels, task=task, require=require)


def ros(size, folder):
    """Rooms of 5 m, with a door in the middle of each wall and a gauge in some."""
    rooms = round(4 * size**0.5)
    along = np.arange(100 * rooms) % 100
    wall = (along < 2)[:, None] & (abs(along - 50) > 12)
    Image.fromarray(np.where(wall | wall.T, 0, 254).astype(np.uint8)).save(folder / "floor.pgm")
    fields = "resolution: 0.05\norigin: [0, 0, 0]\nnegate: 0\nfree_thresh: 0.2\noccupied_thresh: 0.65\n"
    (folder / "floor.yaml").write_text(f"image: floor.pgm\n{fields}")
    spots = [
        [5 * (room // rooms) + 1.5, 5 * (room % rooms) + 3.5] for room in random.Random(size).sample(range(rooms**2), 9)
    ]
    labels = {f"g{number}": {"at": [spot], "dwell": 10} for number, spot in enumerate(spots[1:])}
    task, limit = {"visits": dict.fromkeys(labels, 1)}, {"cost": "distance", "per_robot": 20 * rooms, "refill": "dock"}
    world, team = {"map": str(folder / "floor.yaml")}, {"start": spots[:1] * 2}
    return Mission(world=world, team=team, labels=labels | {"dock": spots[:1]}, task=task, require={"battery": limit})


def prism(size, folder):
    (folder / "field.nm").write_text("""mdp
const int N;
module rover
  x : [0..N]; y : [0..N];
  [east] x<N -> 0.8 : (x'=x+1) + 0.2 : (y'=min(y+1, N));
  [north] y<N -> 0.7 : (y'=y+1) + 0.3 : (x'=min(x+1, N));
  [west] x>0 -> 0.9 : (x'=x-1) + 0.1 : (y'=max(y-1, 0));
  [south] y>0 -> 0.9 : (y'=y-1) + 0.1 : (x'=max(x-1, 0));
endmodule
label "goal" = x=N & y=N;
label "pit" = mod(x + 3*y, 7)=5 & x>1 & y>1 & x<N;
""")
    world = {"prism": str(folder / "field.nm"), "constants": {"N": round(30 * size**0.5)}}
    return Mission(world=world, require={"reach": {"pctl": 'Pmax=? [ !"pit" U "goal" ]'}})
