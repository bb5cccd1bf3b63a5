"""What a pilot knows and decides. A pilot is a script or a keyboard."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from legbridge.control.limits import Velocity
from legbridge.control.modes import Action, Mode, Reply

ODOMETRY_TIMEOUT = 0.5  # s


class Pose(NamedTuple):
    """In the odom frame: m, and rad."""

    x: float
    y: float
    heading: float


class PilotInput(NamedTuple):
    now: float
    mode: Mode | None
    """The bridge's, or None before it has been heard."""
    pose: Pose | None
    """None unless odometry has come within `ODOMETRY_TIMEOUT`."""
    reply: Reply | None = None
    """To an action, if it has come since the last tick."""


class PilotOutput(NamedTuple):
    velocity: Velocity | None = None
    """For ``cmd_vel``. None leaves that to others."""
    action: Action | None = None
    note: str = ""
    """A line for the user."""
    finished: bool = False


class DriveFailure(Exception):
    """The robot did not do as it was told. The message is for the user."""


class Pilot(Protocol):
    began_walk: bool
    """Whether the robot walks only for this pilot, and so should stand when it ends."""

    def tick(self, seen: PilotInput) -> PilotOutput:
        """Call about 50 times a second."""
