"""A Go2 or a B2 as it appears on DDS."""

from __future__ import annotations

import math
from typing import Sequence

import numpy as np

from legbridge.drivers.unitree import topics
from legbridge.drivers.unitree.lowcmd import decode_lowcmd, encode_lowcmd
from legbridge.drivers.unitree.lowstate import Remote, Report, encode_lowstate
from legbridge.drivers.unitree.reports import SportState, encode_sport_state
from legbridge.drivers.unitree.services import (
    decode_request,
    encode_response,
)
from legbridge.errors import InputError, MalformedMessage
from legbridge.robot import Robot
from legbridge.sim.faults import FaultParameters
from legbridge.sim.firmware.builtin import BuiltinController
from legbridge.sim.firmware.interface import Drive, Firmware
from legbridge.sim.parameters import SimParameters
from legbridge.sim.plant import Plant
from legbridge.state import MotorCommand, RobotState
from legbridge.topics import Message

_REPORT_PERIOD = 0.02  # s
_SPORT_PERIOD = 0.004  # s
# A foot sensor's counts in the air and per newton, as on one trotting Go2.
_FOOT_OFFSET = 17
_FOOT_SCALE = 0.7
# A Go2 shows its nominal 29.5 V at 63 %, and 31.8 V when it is full.
_NOMINAL_CHARGE = 63
_VOLTAGE_SHARE = 0.0021  # per percent
_SERVICE_OF = {topic.name: service for service, topic in topics.REQUESTS.items()}


class UnitreeFirmware(Firmware):
    state_topics = (topics.LOWSTATE,)
    command_topics = (topics.LOWCMD,)
    report_topics = (topics.SPORT_STATE,)
    request_topics = tuple(topics.REQUESTS.values())
    response_topics = tuple(topics.RESPONSES.values())

    def __init__(self, robot: Robot, parameters: SimParameters) -> None:
        if robot.motor_mode is None:
            raise InputError(
                f"the robot {robot.name} has no motor_mode, so it cannot speak "
                "Unitree's protocol; set driver to joint_state"
            )
        self.builtin = BuiltinController(robot, parameters.builtin)
        self._motor_mode = robot.motor_mode
        self._nominal_voltage = robot.limits.nominal_voltage or 0.0
        self._reported_at = -math.inf
        self._sport_at = -math.inf

    def decode_command(self, topic: str, data: bytes, faults: FaultParameters) -> Drive:
        command = decode_lowcmd(data)
        if not command.crc_ok:
            raise MalformedMessage("a LowCmd has a wrong CRC")
        with np.errstate(invalid="ignore"):
            torque = command.tau + command.kp * command.q + command.kd * command.dq
            is_on = command.mode == self._motor_mode
            return Drive(command.kp * is_on, command.kd * is_on, torque * is_on)

    def encode_command(self, command: MotorCommand) -> Sequence[Message]:
        return [(topics.LOWCMD.name, encode_lowcmd(command, self._motor_mode))]

    def encode_state(
        self, state: RobotState, plant: Plant, faults: FaultParameters
    ) -> Sequence[Message]:
        if abs(state.time - self._reported_at) >= _REPORT_PERIOD:
            self._reported_at = state.time
            self._report = self._examine(plant, faults)
        tick = round(state.time * 1000)
        remote = None if faults.lost_remote else Remote(self.buttons)
        data = encode_lowstate(state, tick, self._report, remote)
        return [(topics.LOWSTATE.name, data)]

    def damaged(self, data: bytes) -> bytes:
        return data[:-1] + bytes([data[-1] ^ 1])

    def builtin_command(self, now: float) -> MotorCommand | None:
        return self.builtin.command(now)

    def reports(
        self, now: float, plant: Plant, faults: FaultParameters
    ) -> Sequence[Message]:
        if not self.builtin.active or now - self._sport_at < _SPORT_PERIOD - 1e-9:
            return ()
        self._sport_at = now
        state = SportState(
            time=now,
            position=plant.position,
            velocity=plant.velocity,
            quaternion=plant.quaternion,
            yaw_speed=plant.angular_velocity[2],
            body_height=plant.height,
        )
        return [(topics.SPORT_STATE.name, encode_sport_state(state))]

    def answer(
        self, topic: str, data: bytes, now: float, plant: Plant
    ) -> Sequence[Message]:
        service = _SERVICE_OF[topic]
        response = self.builtin.answer(service, decode_request(data), now, plant.q)
        if response is None:
            return ()
        return [(topics.RESPONSES[service].name, encode_response(response))]

    def boot(self) -> None:
        self.builtin.boot()

    def _examine(self, plant: Plant, faults: FaultParameters) -> Report:
        counts = _FOOT_OFFSET + (_FOOT_SCALE * plant.foot_forces).clip(0, 4000)
        excess = _VOLTAGE_SHARE * (faults.battery - _NOMINAL_CHARGE)
        return Report(
            motor_mode=(self._motor_mode,) * 12,
            motor_temperature=(faults.motor_temperature,) * 12,
            motor_faults=(faults.motor_fault,) + (0,) * 11,
            foot_force=tuple(map(int, counts.tolist())),
            battery=faults.battery,
            voltage=self._nominal_voltage * (1 + excess),
        )
