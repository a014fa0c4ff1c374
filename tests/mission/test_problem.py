import numpy as np
import pytest

from amarl.errors import InputError
from amarl.mission import Mission, resolve


def test_robots_get_places_and_default_names(tables):
    del tables["team"]["names"]
    problem = resolve(Mission(**tables))
    assert (problem.names, problem.start, problem.reward) == (("r0", "r1"), (4, 8), {})


def test_every_kind_of_label(tables):
    labels = {
        "bo_home": {"at": "all_home", "robots": ["bo"], "count": "all"},
        "all_home": {"at": "dock", "count": "all"},
        "dock": [[0, 1], [4, 1]],
        "aisle": {"polygon": [[2, 0], [3, 0], [3, 1], [2, 1]], "count": 2},
        "ada_a": {"at": "a", "robots": ["ada"]},
    }
    found = resolve(Mission(**tables, labels=labels)).labels
    assert {name: (np.flatnonzero(it.places).tolist(), it.robots, it.count) for name, it in found.items()} == {
        "a": ([0], (0, 1), 1),
        "b": ([3], (0, 1), 1),
        "bo_home": ([4, 8], (1,), 1),
        "all_home": ([4, 8], (0, 1), 2),
        "dock": ([4, 8], (0, 1), 1),
        "aisle": ([2, 6, 7], (0, 1), 2),
        "ada_a": ([0], (0,), 1),
    }


def test_a_chain_of_labels_may_be_long(tables):
    labels = {f"l{link}": {"at": f"l{link + 1}"} for link in range(2000)} | {"l2000": {"at": "b"}}
    assert np.flatnonzero(resolve(Mission(**tables, labels=labels)).labels["l0"].places).tolist() == [3]


def test_formulas_and_rewards_may_name_collision(tables):
    tables["require"]["apart"] = {"ltl": "G !collision", "at_least": "best"}
    problem = resolve(Mission(**tables, reward={"a": 10, "collision": -5, "distance": -1}))
    assert [(it.name, set(it.formula.propositions), it.bound.threshold) for it in problem.requirements] == [
        ("patrol", {"a", "b"}, 1),
        ("apart", {"collision"}, "best"),
    ]
    assert problem.reward == {"a": 10, "collision": -5, "distance": -1}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"world.grid": "a.b\n.."}, "world.grid: Row 1"),
        ({"team.start": [[0, 0], [3, 0]]}, r"team.start\[1\]: \[3, 0\] is a wall"),
        ({"team.start": [[-1, 0], [0, 0]]}, r"team.start\[0\]: \[-1, 0\] is off the grid"),
        ({"labels.dock": [[1, 4]]}, r"labels.dock: \[1, 4\] is off the grid.* between \[0, 0\] and \[4, 1\]"),
        ({"labels.a": [[1, 1]]}, "labels.a: The grid already has this letter"),
        ({"labels.collision": [[1, 1]]}, "labels.collision: This label is built in"),
        ({"labels.dock": [[1, 1]], "labels.home.at": "dokc"}, "labels.home.at: .* Did you mean 'dock'"),
        ({"labels.home.at": "collision"}, "labels.home.at: No label with places"),
        ({"labels.x.at": "y", "labels.y.at": "x"}, "circle: x -> y -> x"),
        ({"labels.x.at": "x"}, "circle: x -> x"),
        ({"labels.x.polygon": [[2.5, 0], [3.5, 0], [3, 0.5]]}, "labels.x: The polygon covers no place"),
        ({"labels.x": {"at": "a", "robots": ["adda"]}}, "labels.x: No robot is named 'adda'. Did you mean 'ada'"),
        ({"labels.x": {"at": "a", "robots": ["bo"], "count": 2}}, "labels.x: A count of 2 could never hold"),
        ({"require.patrol.ltl": "G !colision"}, "require.patrol.ltl: .*Did you mean 'collision'"),
        ({"reward.distanse": -1}, "reward.distanse: .* Did you mean 'distance'"),
        ({"labels.time": [[1, 1]], "reward.time": 1}, "reward.time: This is both a label and a cost"),
    ],
)
def test_what_does_not_fit_the_world_is_refused(tables, settings, message):
    mission = Mission(**tables).with_settings(settings)
    with pytest.raises(InputError, match=f"(?s){message}"):
        resolve(mission)


def test_a_label_that_no_place_carries_is_refused(tables):
    for label in ([], {"polygon": [[20, 20], [21, 20], [21, 21]]}):
        with pytest.raises(InputError, match=r"labels\.unsafe"):
            resolve(Mission(**tables, labels={"unsafe": label}))
