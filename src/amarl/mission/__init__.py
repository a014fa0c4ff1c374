"""The mission file as a validated value, and the problem that it poses."""

from amarl.mission.problem import HoaRequirement, LtlRequirement, Problem, Requirement, resolve
from amarl.mission.schema import Learn, Mission
from amarl.mission.settings import parse_setting
from amarl.mission.storage import read_mission, save_mission

__all__ = [
    "HoaRequirement",
    "Learn",
    "LtlRequirement",
    "Mission",
    "Problem",
    "Requirement",
    "parse_setting",
    "read_mission",
    "resolve",
    "save_mission",
]
