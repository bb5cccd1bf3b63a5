"""A robot under ros2_control, with two broadcasters and forward command controllers."""

from __future__ import annotations

import copy
import math
from typing import Sequence

import numpy as np

from legbridge.drivers.joint_state import commands
from legbridge.drivers.wire import cdr
from legbridge.drivers.wire.standard import ImuEncoder, JointStateEncoder
from legbridge.errors import MalformedMessage
from legbridge.robot import Robot
from legbridge.rotations import quaternion_product, rotation_matrix
from legbridge.sim.faults import FaultParameters
from legbridge.sim.firmware.interface import Drive, Firmware
from legbridge.sim.parameters import SimParameters
from legbridge.sim.plant import Plant
from legbridge.state import MotorCommand, RobotState
from legbridge.topics import JOY, Message

_BOOT_TIME = 1.0  # s; a stamp of zero would mean that there is none
_JOY_PERIOD = 0.05  # s, at which joy_node repeats itself
_JOY_BUTTONS = ("A", "B", "X", "Y", "L2", "R1", "Select", "Start")  # an Xbox pad's
_ARM = ("arm_shoulder_joint", "arm_elbow_joint")


class JointStateFirmware(Firmware):
    report_topics = (JOY,)

    def __init__(self, robot: Robot, parameters: SimParameters) -> None:
        own = parameters.joint_state
        self._topics = commands.command_topics(own)
        self.state_topics = commands.state_topics(own)
        self.command_topics = tuple(self._topics.values())
        self._interfaces = {topic.name: name for name, topic in self._topics.items()}
        self._order = commands.command_order(robot, own)
        self._to_motors = np.argsort(self._order)
        self._mount = robot.imu_quaternion
        self._to_imu = rotation_matrix(robot.imu_quaternion)
        # The broadcaster's order is its own, so a reader must go by the names.
        self._by_name = np.argsort(robot.joint_names)
        self._joints = JointStateEncoder(
            sorted(robot.joint_names), parameters.sensors.effort
        )
        self._imu = ImuEncoder("imu")
        self._state: RobotState | None = None
        self._joy_at = -math.inf
        arm = {"name": _ARM, "position": [0.0] * len(_ARM)}
        self._arm = cdr.encode(self.state_topics[0].kind, arm)
        self._has_arm = parameters.sensors.arm
        self.boot()

    def boot(self) -> None:
        self._values = {name: np.zeros(12) for name in commands.INTERFACES["gains"]}

    def hold(self, command: MotorCommand) -> None:
        if "kp" in self._topics:
            self._values.update(position=command.q, kp=command.kp, kd=command.kd)

    def decode_command(self, topic: str, data: bytes, faults: FaultParameters) -> Drive:
        given = commands.decode_values(data)
        if len(given) != 12 or not np.isfinite(given).all():
            raise MalformedMessage(f"{topic} needs twelve finite values")
        values = self._values
        if self._interfaces[topic] != faults.deaf_controller:
            values[self._interfaces[topic]] = given[self._to_motors]
        kp = values["kp"]
        kd = values["kd"]
        torque = values["effort"] + kp * values["position"] + kd * values["velocity"]
        return Drive(kp, kd, torque)

    def encode_command(self, command: MotorCommand) -> Sequence[Message]:
        values = {"position": command.q, "kp": command.kp, "kd": command.kd}
        if "kp" not in self._topics:
            state = self._state
            values = {"effort": command.torque(state.q, state.dq)} if state else {}
        return [
            (self._topics[name].name, commands.encode_values(one[self._order]))
            for name, one in values.items()
        ]

    def encode_state(
        self, state: RobotState, plant: Plant, faults: FaultParameters
    ) -> Sequence[Message]:
        self._state = state
        sent = copy.copy(state)
        for name in ("q", "dq", "tau"):
            setattr(sent, name, getattr(state, name)[self._by_name])
        if self._mount[0] != 1:
            sent.quaternion = quaternion_product(state.quaternion, self._mount)
            sent.gyro = state.gyro @ self._to_imu
            sent.accel = state.accel @ self._to_imu
        joints, imu = self.state_topics
        stamp = _BOOT_TIME + state.time
        messages = []
        if faults.silent_sensor != "joints":
            messages.append((joints.name, self._joints.encode(stamp, sent)))
        if self._has_arm:
            messages.append((joints.name, self._arm))
        if faults.silent_sensor != "imu":
            messages.append((imu.name, self._imu.encode(stamp, sent)))
        return messages

    def reports(
        self, now: float, plant: Plant, faults: FaultParameters
    ) -> Sequence[Message]:
        if faults.lost_remote or now - self._joy_at < _JOY_PERIOD - 1e-9:
            return ()
        self._joy_at = now
        held = self.buttons
        up = ("Up" in held) - ("Down" in held)
        left = ("Left" in held) - ("Right" in held)
        joy = {
            "header": {"frame_id": "simulated"},
            "axes": [0.0] * 6 + [left, up],
            "buttons": [name in held for name in _JOY_BUTTONS],
        }
        return [(JOY.name, cdr.encode(JOY.kind, joy))]
