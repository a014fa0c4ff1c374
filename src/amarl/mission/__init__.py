"""The mission file as a validated value, and the problem that it poses."""

from amarl.mission.problem import Problem, resolve
from amarl.mission.requirements import (
    ENDED,
    FINISHED,
    Bound,
    CostLimit,
    ExpectedCost,
    Goal,
    HoaRequirement,
    LtlRequirement,
    Patrol,
    Probability,
    Requirement,
    Task,
)
from amarl.mission.schema import Learn, Mission
from amarl.mission.settings import parse_setting
from amarl.mission.storage import read_mission, save_mission

__all__ = [
    "ENDED",
    "FINISHED",
    "Bound",
    "CostLimit",
    "ExpectedCost",
    "Goal",
    "HoaRequirement",
    "Learn",
    "LtlRequirement",
    "Mission",
    "Patrol",
    "Probability",
    "Problem",
    "Requirement",
    "Task",
    "parse_setting",
    "read_mission",
    "resolve",
    "save_mission",
]
