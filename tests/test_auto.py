"""The default method: its shields, and what it ships."""

import pytest
from policies import QUICK, learner_for, mission, walk

import amarl
from amarl.policy.shield import JointShield, OwnShield

RECKLESS = {"episodes": 200, "steps": 200, "exploration_decay": 0}
ADA = {"ada_a": {"at": "a", "robots": ["r0"]}, "crowd": {"at": "a", "count": 2}}


@pytest.mark.parametrize("method", ["auto", "distributed", "joint"])
@pytest.mark.parametrize(
    ("ltl", "world", "kind"),
    [
        ("GF a & G !u", {"slip": 0.2}, OwnShield),
        ("GF a & G !u", {"slip": 0.2, "slip_to": "sideways"}, OwnShield),
        ("GF b & G !ada_a", {"slip": 0.2}, OwnShield),
        ("GF a & G !collision", {"slip": 0.2}, JointShield),
        ("GF a & G !collision & G !u", {"slip": 0.2, "slip_together": True, "can_wait": False}, JointShield),
        ("GF b & G !crowd & G !(a & b)", {"slip": 0.2}, JointShield),
        ("(!a U b) & GF a & G (u -> X !u)", {}, JointShield),
        ("FG a & G !collision", {}, JointShield),
    ],
)
def test_a_random_learner_breaks_nothing_inside_the_shield(method, ltl, world, kind):
    def violations(shield):
        learn = RECKLESS | {"method": method, "shield": shield}
        learner = learner_for(
            mission("....a\n..u..\n.....\nb...a", [[0, 0], [1, 0]], ltl, labels=ADA, learn=learn, **world)
        )
        learner.run(200)
        assert not shield or isinstance(learner.agent.shield, kind)
        assert (learner.episodes["interventions"].sum() > 0) == shield
        return learner.episodes["violations"].sum()

    assert violations(shield=True) == 0
    assert violations(shield=False) > 50


def test_the_shield_keeps_out_of_a_dead_end():
    # From the middle of the lower row every move may slip into `u`, and this robot can't wait.
    world = mission(
        "a...\n....\nu..u\n#uu#", [[0, 0]], "GF a & G !u", slip=0.2, slip_to="sideways", can_wait=False, learn=RECKLESS
    )
    learner = learner_for(world)
    learner.run(200)
    assert learner.episodes["violations"].sum() == 0


def test_the_best_certified_seed_is_shipped():
    result = amarl.run(mission("a...\n.u..\n...b", [[0, 0], [0, 0]], "GF a & GF b & G !u", slip=0.1))
    outcomes = result.learning["outcomes"]
    assert (result.status, len(outcomes), result.learning["violating_episodes"]) == ("holds", 8, 0)
    assert result.performance["reward_per_step"] == max(
        each["reward_per_step"] for each in outcomes if each["accepted"]
    )


def test_a_reward_does_not_buy_off_a_requirement():
    result = amarl.run(mission("a...b", [[2, 0]], "GF a & GF b", reward={"a": 10, "distance": -1}))
    assert result.status == "holds"
    assert {((0, 0),), ((4, 0),)} <= set(walk(result.policy, [(2, 0)], 100)[50:])


def test_a_reward_is_maximised_inside_the_requirements():
    result = amarl.run(mission("a.u.b", [[1, 0]], "G !u", reward={"a": 1, "b": 100}))
    assert (result.status, result.performance["mission_reward_per_step"]) == ("holds", 1)


def test_a_mission_that_no_policy_can_meet_is_infeasible():
    result = amarl.run(mission("uuu\nu.a\nuuu", [[1, 1]], "!u U a", slip=0.2, slip_to="sideways"))
    assert (result.status, result.requirements["goal"].best) == ("infeasible", pytest.approx(0.8))
    assert "'goal'" in result.notes[0]
    assert "0.8" in result.notes[1]


@pytest.mark.parametrize(("at_least", "status"), [(0.75, "holds"), ("best", "holds"), (0.85, "infeasible")])
def test_a_needed_risk_is_not_masked(at_least, status):
    result = amarl.run(mission("uuu\nu.a\nuuu", [[1, 1]], "!u U a", at_least=at_least, slip=0.2, slip_to="sideways"))
    assert (result.status, result.requirements["goal"].value) == (status, pytest.approx(0.8))


def test_requirements_in_conflict_are_named():
    require = {"visit": {"ltl": "GF a"}, "avoid": {"ltl": "G !u"}}
    result = amarl.run(amarl.Mission(world={"grid": ".ua"}, team={"start": [[0, 0]]}, require=require, learn=QUICK))
    assert result.status == "infeasible"
    assert "'visit', 'avoid' together" in result.notes[0]
