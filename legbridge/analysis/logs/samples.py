"""What every recording is read as: arrays with one row per state.

Units are SI, and joints are in motor order.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np

from legbridge.analysis.logs.layout import TableLayout
from legbridge.analysis.logs.rows import Rows
from legbridge.errors import InputError
from legbridge.recording.format import Metadata
from legbridge.robot import Robot
from legbridge.state import RobotState

CHUNK = 2048
"""Rows that a reader yields at a time."""
SENSORS = {
    "q": "q",
    "dq": "dq",
    "tau": "tau_est",
    "quaternion": "quat_wxyz",
    "gyro": "gyro",
    "accel": "accel",
}
"""The arrays of a `RobotState`, each with its name in a table."""
HOW_TO_MAP = (
    "Say what a table calls each key of docs/recordings.md, as in --columns 'q=m*_q' "
    "--columns rpy=imu_r,imu_p,imu_y"
)
_LATCHED = "damping until reset"


@dataclass(eq=False)
class Reference(Rows):
    """An outside account of the base's motion. What it does not report is None."""

    source: str
    """The topic or column."""
    frame: str
    """``base`` if `velocity` is the base origin's in the base frame, or ``unknown``."""
    time: np.ndarray
    """s, increasing, on the clock of the `Samples`, but late by the source's delay."""
    velocity: np.ndarray | None = None
    position: np.ndarray | None = None
    quaternion: np.ndarray | None = None


@dataclass(eq=False)
class PolicySteps(Rows):
    """What the policies saw and did, with one row for each step."""

    time: np.ndarray
    policy: np.ndarray
    """The name of the policy that made the step."""
    command: np.ndarray
    """vx, vy and the yaw rate, after the limits."""
    action: np.ndarray
    """The network's raw output, in the policy's own joint order."""
    observation: np.ndarray
    """Where policies differ in size, the shorter rows end in NaN."""

    @classmethod
    def join(cls, parts: Sequence[PolicySteps]) -> PolicySteps:
        width = max(part.observation.shape[1] for part in parts)
        widened = [
            replace(part, observation=padded(part.observation, width)) for part in parts
        ]
        return super().join(widened)


def padded(values: np.ndarray, width: int) -> np.ndarray:
    """`values` with NaN added to its last axis, up to `width`."""
    missing = width - values.shape[-1]
    if not missing:
        return values
    filling = np.full((*values.shape[:-1], missing), np.nan, values.dtype)
    return np.concatenate([values, filling], axis=-1)


class RecordedEvent(NamedTuple):
    """A line of the bridge's log."""

    time: float
    """s, on the clock of the `Samples`."""
    name: str
    """Of a guard or a limit, or a subject such as ``mode`` or ``operator``."""
    message: str

    @property
    def is_fault(self) -> bool:
        """Whether damping latched here, other than at an ordinary exit."""
        return self.message.startswith(_LATCHED) and self.name != "shutdown"


@dataclass(eq=False)
class Samples(Rows):
    """States, and the commands in force at each. What the recording lacks is None.

    The states are finite. The commands are NaN where there was none.
    """

    path: str
    time: np.ndarray
    """s since the first state. It can repeat, but never decreases."""
    q: np.ndarray
    dq: np.ndarray | None = None
    tau: np.ndarray | None = None
    quaternion: np.ndarray | None = None
    gyro: np.ndarray | None = None
    accel: np.ndarray | None = None
    q_target: np.ndarray | None = None
    dq_target: np.ndarray | None = None
    tau_target: np.ndarray | None = None
    kp: np.ndarray | None = None
    kd: np.ndarray | None = None
    command: np.ndarray | None = None
    """vx, vy and the yaw rate that were asked for, before any limit."""
    temperature: np.ndarray | None = None
    """Of each motor, deg C."""
    arrival: np.ndarray | None = None
    """When a bag received the state, s since the first one."""
    command_age: np.ndarray | None = None
    """How long before the state's arrival the last motor command was sent, s."""
    reference: Reference | None = None
    steps: PolicySteps | None = None
    events: tuple[RecordedEvent, ...] = ()
    metadata: tuple[Metadata, ...] = ()
    """The records of a bridge's recording, in order. Other recordings have none."""
    robot: Robot = field(default_factory=Robot.load)
    layout: TableLayout = field(default_factory=TableLayout)

    def __getitem__(self, rows: Any) -> Samples:
        """The given rows, with the reference, steps and events that lie among them."""
        part = self.take(rows)
        start = part.time.min(initial=np.inf)
        end = part.time.max(initial=-np.inf)
        if self.reference is not None:
            part.reference = self.reference.between(start, end)
        if self.steps is not None:
            part.steps = self.steps.between(start, end)
        part.events = tuple(one for one in self.events if start <= one.time <= end)
        return part

    @classmethod
    def join(cls, parts: Sequence[Samples]) -> Samples:
        whole = super().join(parts)
        references = [part.reference for part in parts if part.reference is not None]
        whole.reference = Reference.join(references) if references else None
        steps = [part.steps for part in parts if part.steps is not None]
        whole.steps = PolicySteps.join(steps) if steps else None
        whole.events = tuple(event for part in parts for event in part.events)
        return whole

    @property
    def missing_sensors(self) -> list[str]:
        """The columns that an estimator needs, and that the recording lacks."""
        needed = {name: key for name, key in SENSORS.items() if name != "tau"}
        return [key for name, key in needed.items() if getattr(self, name) is None]

    def sensors(self) -> tuple[Any, ...]:
        """The arrays of `SENSORS`, of which only the torques can be None."""
        if self.missing_sensors:
            raise InputError(
                f"{self.path}: has no {', '.join(self.missing_sensors)}; the estimator "
                "needs the joints' angles and speeds, and the whole IMU. " + HOW_TO_MAP
            )
        return tuple(getattr(self, name) for name in SENSORS)

    def states(self) -> Iterator[RobotState]:
        absent = [None] * len(self)
        columns = [absent if rows is None else rows for rows in self.sensors()]
        return (RobotState(*row) for row in zip(self.time.tolist(), *columns))
