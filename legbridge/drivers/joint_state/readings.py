"""Join sensor_msgs/JointState and Imu into states, by joint name and by stamp."""

from __future__ import annotations

import math
from collections import deque
from typing import Any, Callable, NamedTuple

import numpy as np

from legbridge.drivers.wire import cdr
from legbridge.drivers.wire.cdr import Field
from legbridge.drivers.wire.standard import read_stamp
from legbridge.errors import MalformedMessage
from legbridge.robot import Robot
from legbridge.rotations import quaternion_product, rotation_matrix
from legbridge.state import RobotState

JOINT_STATE = "sensor_msgs/JointState"
IMU = "sensor_msgs/Imu"
_LONGEST_MISMATCH = 0.05  # s between the stamps of the joints and of the IMU
_SAME_INSTANT = 0.0005  # s
_AFTER_STAMP = 12  # bytes
_MOST_SHAPES = 16  # one for each publisher on a topic
_IMU_PATHS = (
    *(f"orientation.{axis}" for axis in "wxyz"),
    *(f"angular_velocity.{axis}" for axis in "xyz"),
    *(f"linear_acceleration.{axis}" for axis in "xyz"),
)


class Stamped(NamedTuple):
    time: float
    values: np.ndarray


class _Shape(NamedTuple):
    """Messages of one size, with the same names and frame."""

    size: int
    text: bytes
    """All between the stamp and the first number."""
    field: Field | None
    """Our numbers, unless such messages are not for us."""


class _Decoder:
    """Reads float64 numbers from messages whose names and frame seldom change.

    `choose` gives the numbers' offsets from a decoded message and its layout, or None
    if the message is not for us. A full decoding costs twenty times as much.
    """

    def __init__(
        self, kind: str, choose: Callable[[dict, dict], list[int] | None]
    ) -> None:
        self._kind = kind
        self._choose = choose
        self._shapes: deque[_Shape] = deque(maxlen=_MOST_SHAPES)

    def is_for_others(self, data: bytes) -> bool:
        try:
            return self._shape_of(self._little_endian(data)).field is None
        except MalformedMessage:
            return False

    def decode(self, data: bytes, arrival: float) -> Stamped | None:
        data = self._little_endian(data)
        field = self._shape_of(data).field
        if field is None:
            return None
        # Some drivers leave the stamp at zero.
        time = read_stamp(data, len(cdr.HEADER)) or arrival
        return Stamped(time, np.array(field.read(data), float))

    def _little_endian(self, data: bytes) -> bytes:
        if data[:2] == cdr.HEADER[:2]:
            return data
        return cdr.encode(self._kind, cdr.decode(self._kind, data))

    def _shape_of(self, data: bytes) -> _Shape:
        for shape in self._shapes:
            end = _AFTER_STAMP + len(shape.text)
            if len(data) == shape.size and data[_AFTER_STAMP:end] == shape.text:
                return shape
        message = cdr.decode(self._kind, data)
        writer = cdr.Writer(self._kind, message)
        offsets = self._choose(message, writer.offsets)
        floats = [path for path, code in writer.codes.items() if code == "d"]
        starts = [offset for path in floats for offset in writer.offsets[path]]
        text = bytes(data[_AFTER_STAMP : min(starts, default=len(data))])
        field = None if offsets is None else Field("d", offsets)
        self._shapes.append(_Shape(len(data), text, field))
        return self._shapes[-1]


class JointStateReader:
    """Each message gives the state that it completes, stamped with the joints' time.

    With `turn_imu`, the IMU reads along its own axes, as the robot's file gives
    them, and are turned into the base's.
    """

    def __init__(self, robot: Robot, turn_imu: bool = True) -> None:
        self.problem = "no JointState has arrived"
        """Why no state comes, in words."""
        self.joints: Stamped | None = None
        """The newest angles, speeds and any efforts, even if the IMU is silent."""
        self._robot = robot
        self._joint_decoder = _Decoder(JOINT_STATE, self._joint_offsets)
        self._imu_decoder = _Decoder(IMU, _imu_offsets)
        self._is_turned = turn_imu and abs(robot.imu_quaternion[0]) != 1
        self._to_base = rotation_matrix(robot.imu_quaternion).T
        self._unmount = robot.imu_quaternion * [1, -1, -1, -1]
        self._waiting: Stamped | None = None
        self._imu: Stamped | None = None
        self._joints_time = math.nan

    def is_for_others(self, data: bytes) -> bool:
        """Whether a JointState has none of the legs' joints, as an arm's has."""
        return self._joint_decoder.is_for_others(data)

    def on_joint_state(self, data: bytes, arrival: float = 0.0) -> RobotState | None:
        joints = self._joint_decoder.decode(data, arrival)
        if joints is None:
            return None
        imu = self._imu
        # An IMU that had the last joints' stamp is about to come with this one.
        keeps_pace = imu and abs(imu.time - self._joints_time) < _SAME_INSTANT
        is_overdue = self._waiting is not None
        self._joints_time = joints.time
        self._waiting = self.joints = joints
        return None if keeps_pace and not is_overdue else self._completed()

    def on_imu(self, data: bytes, arrival: float = 0.0) -> RobotState | None:
        self._imu = self._imu_decoder.decode(data, arrival)
        return self._completed()

    def _completed(self) -> RobotState | None:
        joints = self._waiting
        imu = self._imu
        if joints is None:
            return None
        if imu is None:
            self.problem = "no Imu has arrived"
            return None
        if abs(joints.time - imu.time) > _LONGEST_MISMATCH:
            self.problem = (
                f"the newest Imu is stamped {abs(joints.time - imu.time):.2f} s from "
                "the JointState; both must keep coming, on one clock"
            )
            return None
        self._waiting = None
        self.problem = ""
        return self._state(joints, imu.values)

    def _state(self, joints: Stamped, imu: np.ndarray) -> RobotState:
        quaternion = imu[:4]
        gyro = imu[4:7]
        accel = imu[7:]
        if self._is_turned:
            quaternion = quaternion_product(quaternion, self._unmount)
            gyro = gyro @ self._to_base
            accel = accel @ self._to_base
        efforts = joints.values[24:]
        # joint_state_broadcaster gives NaN for an interface that the hardware lacks.
        has_efforts = len(efforts) and not all(map(math.isnan, efforts.tolist()))
        return RobotState.unchecked(
            time=joints.time,
            q=joints.values[:12],
            dq=joints.values[12:24],
            tau=efforts if has_efforts else None,
            quaternion=quaternion,
            gyro=gyro,
            accel=accel,
        )

    def _joint_offsets(
        self, message: dict[str, Any], offsets: dict[str, list[int]]
    ) -> list[int] | None:
        robot = self._robot
        names = message["name"]
        places = {robot.joint_index(name): place for place, name in enumerate(names)}
        missing = [name for i, name in enumerate(robot.joint_names) if i not in places]
        if len(missing) == 12:  # such as an arm's, on the same topic
            if self.joints is None:
                self.problem = (
                    f"the JointState has {', '.join(names[:3]):.100}, which are not "
                    f"joints of the robot {robot.name}"
                )
            return None
        if missing:
            raise MalformedMessage(f"the JointState lacks the joint {missing[0]}")
        fields = ["position", "velocity"] + ["effort"] * bool(message["effort"])
        for field in fields:
            if len(message[field]) != len(names):
                raise MalformedMessage(
                    f"the JointState has {len(message[field])} values of {field} for "
                    f"{len(names)} joints"
                )
        return [
            offsets[field][places[joint]] for field in fields for joint in range(12)
        ]


def _imu_offsets(message: dict[str, Any], offsets: dict[str, list[int]]) -> list[int]:
    if message["orientation_covariance"][0] == -1:
        raise MalformedMessage(
            "the Imu has no orientation; pass it through a filter such as "
            "imu_filter_madgwick"
        )
    return [offsets[path][0] for path in _IMU_PATHS]
