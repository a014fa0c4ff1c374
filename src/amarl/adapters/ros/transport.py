"""What the executor needs of a navigation stack."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from amarl.errors import AmarlError

FRAME = "map"
GLANCE = 0.02
"""The most seconds that a transport waits for news."""


class RobotError(AmarlError):
    """A robot, or ROS itself, failed or did not answer."""


class Pose(NamedTuple):
    x: float
    y: float
    yaw: float


class Seen(NamedTuple):
    """A robot's position, from its goal's feedback."""

    robot: int
    x: float
    y: float
    frame: str


class Ended(NamedTuple):
    robot: int
    failure: str | None = None
    """What became of the goal, such as "was aborted", unless it was reached."""


class Transport(Protocol):
    spacing: float
    """The most metres between two poses of a goal. Infinite for a stack that halts at each."""

    def now(self) -> float:
        """Seconds on the robots' clock, which may be a simulator's."""

    def send(self, robot: int, poses: Sequence[Pose]) -> None:
        """Start a robot that has no goal through the poses. One `Ended` follows."""

    def news(self) -> Seen | Ended | None:
        """The oldest that has not been told, if there is any within a glance."""

    def cancel(self) -> None:
        """Ask every robot to give up its goal. Each that does so is `Ended`."""

    def close(self) -> None: ...
