"""Decoders for each kind of state, motor command and reference that a bag can hold."""

from __future__ import annotations

from typing import Protocol, Sequence

import numpy as np

from legbridge.analysis.logs.samples import SENSORS
from legbridge.drivers.joint_state.readings import IMU, JOINT_STATE, JointStateReader
from legbridge.drivers.unitree import lowcmd, lowstate
from legbridge.drivers.unitree.crc import Checksum
from legbridge.drivers.unitree.reports import decode_sport_state
from legbridge.drivers.wire import cdr
from legbridge.errors import MalformedMessage
from legbridge.recording import format
from legbridge.robot import Robot
from legbridge.state import RobotState

ODOMETRY = "nav_msgs/Odometry"
POSE_PATHS = {
    ODOMETRY: ("pose", "pose"),
    "geometry_msgs/PoseWithCovarianceStamped": ("pose", "pose"),
    "geometry_msgs/PoseStamped": ("pose",),
    "geometry_msgs/TransformStamped": ("transform",),
}
"""The standard types that can be a reference, and where each keeps its pose."""

STATE = "unitree_go/LowState"
COMMAND = "unitree_go/LowCmd"
SPORT_STATE = "unitree_go/SportModeState"

_SENSORS = ("q", "dq", "tau", "quaternion", "gyro", "accel")
_TARGETS = ("q_target", "dq_target", "tau_target", "kp", "kd")
_TEMPERATURES = lowstate.LAYOUT.field("motor_state.temperature", each=12)


class StateSource(Protocol):
    problem: str
    """Why sound messages have given no state, if that is known."""

    def add(self, kind: str, data: bytes, arrival: float) -> bool:
        """Whether the message completes a state. It may raise `MalformedMessage`."""

    def take(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The states since the last call.

        Returns the steps of the robot's clock, s, and the fields of `Samples`.
        """


class CommandSource(Protocol):
    def checked(self, data: bytes) -> bytes:
        """The message, fit for `decode`, or `MalformedMessage`."""

    def decode(self, messages: Sequence[bytes]) -> dict[str, np.ndarray]:
        """Fields of `Samples`, with one row for each message."""


def state_source(kind: str, robot: Robot) -> StateSource:
    return _JointStates(robot) if kind == JOINT_STATE else LowStates()


def command_source(kind: str) -> CommandSource:
    return _MotorCommands() if kind == format.MOTOR_COMMAND else LowCommands()


class _JointStates:
    """Pairs JointState with Imu, as the ``joint_state`` driver does."""

    def __init__(self, robot: Robot) -> None:
        self.problem = ""
        self._reader = JointStateReader(robot)
        self._states: list[RobotState] = []
        self._last_stamp: float | None = None
        self._has_torques: bool | None = None

    def add(self, kind: str, data: bytes, arrival: float) -> bool:
        read = self._reader.on_imu if kind == IMU else self._reader.on_joint_state
        state = read(data, arrival)
        if state is not None:
            self._states.append(state)
        self.problem = self._reader.problem
        return state is not None

    def take(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        states = self._states
        self._states = []
        stamps = np.array([state.time for state in states])
        previous = stamps[0] if self._last_stamp is None else self._last_stamp
        self._last_stamp = stamps[-1]
        fields = {
            name: np.array([getattr(state, name) for state in states])
            for name in SENSORS
            if name != "tau"
        }
        tau = np.array([np.zeros(12) if one.tau is None else one.tau for one in states])
        if self._has_torques is None:
            self._has_torques = bool(np.nan_to_num(tau).any())
        if self._has_torques:
            fields["tau"] = tau
        return np.diff(stamps, prepend=previous), fields


class _MotorCommands:
    def checked(self, data: bytes) -> bytes:
        format.decode_motor_command(data)
        return data

    def decode(self, messages: Sequence[bytes]) -> dict[str, np.ndarray]:
        commands = [format.decode_motor_command(data) for data in messages]
        rows = [(one.q, one.dq, one.tau, one.kp, one.kd) for one in commands]
        return dict(zip(_TARGETS, np.reshape(rows, (-1, 5, 12)).swapaxes(0, 1)))


def decode_motion(kind: str, data: bytes) -> list[float]:
    """A reference's stamp, position, quaternion and velocity, end to end."""
    if kind == SPORT_STATE:
        return sport_motion(data)
    message = cdr.decode(kind, data)
    pose = message
    for name in POSE_PATHS[kind]:
        pose = pose[name]
    position, orientation = pose.values()
    stamp = message["header"]["stamp"]
    velocity = [0.0, 0.0, 0.0]
    if kind == ODOMETRY:
        velocity = list(message["twist"]["twist"]["linear"].values())
    return [
        stamp["sec"] + stamp["nanosec"] * 1e-9,
        *position.values(),
        *map(orientation.get, "wxyz"),
        *velocity,
    ]


def decode_velocity_command(kind: str, data: bytes) -> tuple[float, float, float]:
    """vx, vy and the yaw rate of a Twist or a TwistStamped."""
    message = cdr.decode(kind, data)
    twist = message.get("twist", message)
    return twist["linear"]["x"], twist["linear"]["y"], twist["angular"]["z"]


class LowStates:
    """Collects LowState messages. It is a `sources.StateSource`."""

    def __init__(self) -> None:
        self.problem = ""
        self._messages: list[bytes] = []
        self._last_tick: int | None = None

    def add(self, kind: str, data: bytes, arrival: float) -> bool:
        data = lowstate.LAYOUT.conform(data)
        _check_crc(lowstate.CHECKSUM, data)
        self._messages.append(data)
        return True

    def take(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        matrix = _matrix(self._messages, len(lowstate.LAYOUT.template))
        self._messages = []
        ticks = lowstate.TICK.read_rows(matrix)[:, 0].astype(np.int64)
        previous = ticks[0] if self._last_tick is None else self._last_tick
        self._last_tick = ticks[-1]
        # In 32 bits, the difference is right where the tick wraps.
        steps = np.diff(ticks, prepend=previous).astype(np.int32) / 1000
        sensors = lowstate.SENSORS.read_rows(matrix).astype(float)
        fields = dict(zip(_SENSORS, np.split(sensors, [12, 24, 36, 40, 43], axis=1)))
        fields["temperature"] = _TEMPERATURES.read_rows(matrix).astype(np.float32)
        return steps, fields


class LowCommands:
    """Decodes LowCmd messages. It is a `sources.CommandSource`."""

    def checked(self, data: bytes) -> bytes:
        data = lowcmd.LAYOUT.conform(data)
        _check_crc(lowcmd.CHECKSUM, data)
        return data

    def decode(self, messages: Sequence[bytes]) -> dict[str, np.ndarray]:
        matrix = _matrix(messages, len(lowcmd.LAYOUT.template))
        numbers = lowcmd.TARGETS.read_rows(matrix).astype(float)
        fields = dict(zip(_TARGETS, np.split(numbers, len(_TARGETS), axis=1)))
        is_stopped = lowcmd.MODES.read_rows(matrix) == 0
        for name in ("tau_target", "kp", "kd"):
            fields[name][is_stopped] = 0
        return fields


def sport_motion(data: bytes) -> list[float]:
    """A SportModeState's stamp, position, quaternion and velocity, end to end."""
    sport = decode_sport_state(data)
    return [sport.time, *sport.position, *sport.quaternion, *sport.velocity]


def _check_crc(checksum: Checksum, data: bytes) -> None:
    # Unitree's own simulator sets no CRC.
    if not checksum.matches(data) and not checksum.unset(data):
        raise MalformedMessage("its CRC is wrong")


def _matrix(messages: Sequence[bytes], size: int) -> np.ndarray:
    data = b"".join(message[:size] for message in messages)
    return np.frombuffer(data, np.uint8).reshape(-1, size)
