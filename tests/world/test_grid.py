import numpy as np
import pytest

from amarl.errors import InputError, LimitError
from amarl.world import Label, read_grid

OPEN = "...\n...\n..."


def move_of(world, place, name):
    return int(world.motion.first_choice[world.index[place]]) + world.move_names.index(name)


def outcomes(world, place, name):
    """Each outcome of a move, as (target, chance, distance)."""
    move = move_of(world, place, name)
    motion, distance = world.motion, world.costs["distance"]
    return [
        (world.places[motion.target[outcome]], motion.chance[outcome], distance[outcome])
        for outcome in range(motion.first_outcome[move], motion.first_outcome[move + 1])
    ]


def test_places_are_the_free_cells_row_by_row():
    world = read_grid("a#.\n.aB")
    assert world.places == ((0, 0), (2, 0), (0, 1), (1, 1), (2, 1))
    assert {name: np.flatnonzero(places).tolist() for name, places in world.labels.items()} == {"a": [0, 3], "B": [4]}


@pytest.mark.parametrize(("name", "aim"), [("up", (1, 0)), ("down", (1, 2)), ("left", (0, 1)), ("right", (2, 1))])
def test_a_move_reaches_its_aim_or_slips_and_stays(name, aim):
    world = read_grid(OPEN, slip=0.25)
    assert outcomes(world, (1, 1), name) == [(aim, 0.75, 1), ((1, 1), 0.25, 0)]
    assert world.places[world.aim[move_of(world, (1, 1), name)]] == aim


@pytest.mark.parametrize(
    ("name", "aim", "left", "right"),
    [
        ("up", (1, 0), (0, 1), (2, 1)),
        ("down", (1, 2), (2, 1), (0, 1)),
        ("left", (0, 1), (1, 2), (1, 0)),
        ("right", (2, 1), (1, 0), (1, 2)),
    ],
)
def test_a_sideways_slip_goes_to_the_robots_own_left_then_right(name, aim, left, right):
    world = read_grid(OPEN, slip=0.5, slip_to="sideways")
    assert outcomes(world, (1, 1), name) == [(aim, 0.5, 1), (left, 0.25, 1), (right, 0.25, 1)]


def test_walls_and_the_edge_stop_moves_and_slips():
    world = read_grid(".#\n..", slip=0.5, slip_to="sideways")
    assert outcomes(world, (0, 0), "right") == [((0, 0), 0.5, 0), ((0, 0), 0.25, 0), ((0, 1), 0.25, 1)]
    assert world.aim[move_of(world, (0, 0), "right")] == 0


def test_waiting_has_the_same_chances_so_that_a_team_can_share_a_coin():
    world = read_grid(OPEN, slip=0.5, slip_to="sideways", slip_together=True)
    assert world.one_coin
    assert outcomes(world, (1, 1), "wait") == [((1, 1), 0.5, 0), ((1, 1), 0.25, 0), ((1, 1), 0.25, 0)]


def test_outcomes_that_cannot_happen_are_left_out():
    assert outcomes(read_grid(".."), (0, 0), "right") == [((1, 0), 1, 1)]
    assert outcomes(read_grid("..", slip=1), (0, 0), "right") == [((0, 0), 1, 0)]


def test_every_place_has_every_move_and_each_takes_one_step():
    assert read_grid("..").move_names == ("up", "down", "left", "right", "wait")
    world = read_grid("..", slip=0.1, can_wait=False)
    assert world.motion.first_choice.tolist() == [0, 4, 8]
    assert world.move_kind.tolist() == [0, 1, 2, 3, 0, 1, 2, 3]
    assert world.costs["time"].tolist() == [1] * 16


def test_indents_and_blank_lines_mean_nothing():
    assert read_grid("\r\n    .# \r\n\r\n\t#.\r\n  ").places == ((0, 0), (1, 1))


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (" \n", "empty"),
        ("##", "Every cell is a wall"),
        ("...\n..", r"Row 1 .* has 2 cells, but row 0 has 3"),
        ("...\n..7", r"\[2, 1\] is '7'"),
        (". .", r"\[1, 0\] is ' '"),
        (".é", r"\[1, 0\] is 'é'"),
    ],
)
def test_a_bad_grid_is_refused(grid, message):
    with pytest.raises(InputError, match=message):
        read_grid(grid)


def test_the_number_of_cells_is_limited():
    with pytest.raises(LimitError, match="2,002,000 cells"):
        read_grid(("." * 2000 + "\n") * 1001)


@pytest.mark.parametrize(
    ("robots", "count", "expected"),
    [((0, 1, 2), 1, [0, 1, 1, 1]), ((0, 1, 2), 2, [0, 0, 1, 1]), ((0, 2), 2, [0, 0, 0, 1]), ((1,), 1, [0, 0, 1, 0])],
)
def test_a_label_counts_its_own_robots(robots, count, expected):
    label = Label(np.array([False, True, True]), robots, count)
    assert label.holds(np.array([[0, 0, 0], [1, 0, 0], [2, 2, 0], [1, 0, 2]])).tolist() == expected
