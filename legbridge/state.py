"""What the robot reports, what is estimated from it, and what it is told.

Units are SI, and joints are in motor order.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from legbridge.errors import InputError

_SHAPES = {
    "q": (12,),
    "dq": (12,),
    "tau": (12,),
    "quaternion": (4,),
    "gyro": (3,),
    "accel": (3,),
}


@dataclass
class RobotState:
    """One sample of the joints and the IMU. The guards see to non-finite values."""

    time: float
    """s, on any clock that does not run backwards."""
    q: np.ndarray
    """Joint angles, rad, shape (12,): FR, FL, RR, RL, each hip, thigh, calf."""
    dq: np.ndarray
    """Joint speeds, rad/s, shape (12,)."""
    tau: np.ndarray | None
    """Motor torques, N m, shape (12,), or None if the robot reports none."""
    quaternion: np.ndarray
    """Base to world, as w, x, y, z."""
    gyro: np.ndarray
    """Angular velocity in the base frame, rad/s, shape (3,)."""
    accel: np.ndarray
    """Specific force in the base frame, m/s^2, shape (3,): +g on z when at rest."""

    def __post_init__(self) -> None:
        for name, shape in _SHAPES.items():
            if name == "tau" and self.tau is None:
                continue
            try:
                value = np.asarray(getattr(self, name), dtype=float)
            except (TypeError, ValueError):
                raise InputError(
                    f"RobotState.{name} must hold {shape[0]} numbers"
                ) from None
            if value.shape != shape:
                raise InputError(
                    f"RobotState.{name} must have shape {shape}, not {value.shape}"
                )
            setattr(self, name, value)

    @classmethod
    def unchecked(cls, **fields: Any) -> RobotState:
        """For drivers, whose shapes are fixed. The checks would double their cost."""
        state = cls.__new__(cls)
        state.__dict__ = fields
        return state


def reported_torque(state: RobotState) -> np.ndarray | None:
    """None also for the zeros that some simulators report in place of torques."""
    return state.tau if state.tau is not None and state.tau.any() else None


@dataclass
class Estimate:
    """What an estimator makes of the states so far."""

    velocity: np.ndarray
    """Of the base origin, in the base frame, m/s, shape (3,)."""
    std: np.ndarray
    """Standard deviation of each component of `velocity`, m/s, shape (3,)."""
    contacts: np.ndarray
    """Probability that each foot bears load, shape (4,)."""
    height: float
    """Of the base origin above the feet's ground, m."""
    fallback: bool = False
    """True while the classical filter stands in for the learned estimator."""


@dataclass
class MotorCommand:
    """Each motor gives kp (q - measured q) + kd (dq - measured dq) + tau.

    All have shape (12,).
    """

    q: np.ndarray
    """rad."""
    kp: np.ndarray
    """N m / rad."""
    kd: np.ndarray
    """N m s / rad."""
    dq: np.ndarray = field(default_factory=partial(np.zeros, 12))
    """rad/s."""
    tau: np.ndarray = field(default_factory=partial(np.zeros, 12))
    """The feed-forward torque, N m."""

    @property
    def is_damping(self) -> bool:
        """Whether it can only take energy out of the joints."""
        return not (self.kp.any() or self.dq.any() or self.tau.any())

    def drive(self) -> np.ndarray:
        """The part of the torque that does not depend on the joints' state, N m."""
        return self.kp * self.q + self.kd * self.dq + self.tau

    def torque(self, q: np.ndarray, dq: np.ndarray) -> np.ndarray:
        """What it asks of motors with these angles and speeds, N m."""
        return self.kp * (self.q - q) + self.kd * (self.dq - dq) + self.tau


class RemoteInput(NamedTuple):
    """The operator's input on a remote whose signal travels with the robot's state."""

    buttons: frozenset[str]
    sticks: tuple[float, float, float]
    """Forwards, left and turn left, each from -1 to 1."""


class Reading(NamedTuple):
    """What a driver makes of one state message. The guards have not seen it yet."""

    state: RobotState
    is_fresh: bool = True
    """False if the message only repeats a frozen clock or frozen sensors."""
    lag: float = 0.0
    """How much later than at its best the state has arrived, s."""
    robot_restarted: bool = False
    remote: RemoteInput | None = None


class Health(NamedTuple):
    """What a robot reports about itself. None stands for what it does not report."""

    motor_temperature: tuple[float, ...] | None = None
    """Of each joint's motor, deg C."""
    battery: float | None = None
    """State of charge, percent."""
    voltage: float | None = None
    drives_on: tuple[bool, ...] | None = None
    motor_faults: tuple[int, ...] | None = None
    """Each motor's fault bits."""
    lost_packets: tuple[int, ...] | None = None
    """How many packets each motor has lost since it was switched on."""
    link_fault: str = ""
    """In words, a fault of the link between the main board and all motors."""


class PolicyStep(NamedTuple):
    """What a policy saw and did in one step."""

    time: float
    """The time of the state that it saw, s."""
    policy: str
    """The policy's name."""
    observation: np.ndarray
    action: np.ndarray
    """The network's output in the policy's own joint order, or a controller's q."""
    command: tuple[float, float, float]
    """vx and vy in m/s and the yaw rate in rad/s, after the limits."""


class ElevationMap(NamedTuple):
    """The ground's height on a level grid."""

    frame: str
    heights: np.ndarray
    """[x, y], m. A hole is NaN."""
    origin: tuple[float, float]
    """The centre of the cell [0, 0], m."""
    resolution: float
    """The width of a cell, m."""
