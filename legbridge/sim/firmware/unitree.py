"""A Go2 or a B2 as it appears on DDS."""

from __future__ import annotations

import json
import math
from typing import Any, Sequence

import numpy as np

from legbridge.control.limits import GainParameters
from legbridge.control.postures import Postures, Trajectory
from legbridge.drivers.unitree import services, topics
from legbridge.drivers.unitree.lowcmd import decode_lowcmd, encode_lowcmd
from legbridge.drivers.unitree.lowstate import Remote, Report, encode_lowstate
from legbridge.drivers.unitree.reports import SportState, encode_sport_state
from legbridge.drivers.unitree.services import (
    Request,
    Response,
    decode_request,
    encode_response,
)
from legbridge.errors import InputError, MalformedMessage
from legbridge.robot import Robot
from legbridge.sim.faults import FaultParameters
from legbridge.sim.firmware.interface import Drive, Firmware
from legbridge.sim.parameters import BuiltinParameters, SimParameters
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

_STAND_UP_IDS = (1004, 1006)  # of the sport service
_SERVICE_NAMES = {"mcf": "mcf", "normal": "sport_mode", "old": "sport_mode"}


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


class BuiltinController:
    """It stands, lies down and answers its services."""

    def __init__(self, robot: Robot, parameters: BuiltinParameters) -> None:
        self._robot = robot
        self._parameters = parameters
        self.active = parameters.start in ("lying", "standing")
        # A real Go2's lowcmd shows kp 40 and kd 1, which are these shares of our own.
        own = robot.gains
        gains = GainParameters(
            stand_kp=own.stand_kp * 2 / 3,
            stand_kd=own.stand_kd / 3,
            damping_kd=own.damping_kd / 3,
        )
        self._postures = Postures(robot, gains=gains)
        self._limp = self._postures.damping
        first = self._limp
        if parameters.start == "standing":
            first = self._postures.hold(robot.standing_pose)
        self._trajectory = Trajectory(0.0, first)

    def boot(self) -> None:
        self.active = True
        self._trajectory = Trajectory(0.0, self._limp)

    def command(self, now: float) -> MotorCommand | None:
        return self._trajectory.at(now) if self.active else None

    def answer(
        self, service: str, request: Request, now: float, q: np.ndarray
    ) -> Response | None:
        """None if no such service is running."""
        if (service == "motion_switcher" and self._parameters.firmware == "old") or (
            service == "sport" and not self.active
        ):
            return None
        try:
            arguments = dict(json.loads(request.parameter or "{}"))
        except (ValueError, TypeError):
            return Response(request.id, request.api_id, services.BAD_PARAMETER)
        if service == "sport":
            code = self._sport(request.api_id, now, q)
            data = None
        elif service == "motion_switcher":
            code, data = self._motion_switcher(request.api_id, arguments)
        else:
            code, data = self._robot_state(request.api_id, arguments)
        return Response(
            request.id, request.api_id, code, "" if data is None else json.dumps(data)
        )

    def _sport(self, api_id: int, now: float, q: np.ndarray) -> int:
        present = self._trajectory.at(now)
        first = present if present.kp.any() else self._postures.at_rest(q)
        if api_id in _STAND_UP_IDS:
            stages = self._postures.rise(first.q, self._robot.standing_pose)
            self._trajectory = Trajectory(now, first, stages)
        elif api_id == services.STAND_DOWN.api_id:
            self._trajectory = Trajectory(now, first, self._postures.lower(first.q))
        elif api_id == services.DAMP.api_id:
            self._trajectory = Trajectory(now, self._limp)
        else:
            return services.NOT_IMPLEMENTED
        return 0

    def _motion_switcher(
        self, api_id: int, arguments: dict[str, Any]
    ) -> tuple[int, Any]:
        name = self._parameters.firmware
        if api_id == services.CHECK_MODE.api_id:
            return 0, {"form": "0", "name": name if self.active else ""}
        if api_id == services.SELECT_MODE.api_id:
            if arguments.get("name") != name:
                return services.UNKNOWN_MODE, None
            self._switch(True)
            return 0, None
        if api_id == services.RELEASE_MODE.api_id:
            return 0 if self._switch(False) else services.RELEASE_FAILED, None
        return services.NOT_IMPLEMENTED, None

    def _robot_state(self, api_id: int, arguments: dict[str, Any]) -> tuple[int, Any]:
        name = _SERVICE_NAMES[self._parameters.firmware]
        if api_id == services.LIST_SERVICES.api_id:
            return 0, [{"name": name, "status": int(not self.active), "protect": 0}]
        if api_id == services.SWITCH_SERVICE.api_id:
            if arguments.get("name") != name or not self._switch(
                bool(arguments.get("switch"))
            ):
                return services.SWITCH_FAILED, None
            return 0, {"name": name, "status": int(not self.active)}
        return services.NOT_IMPLEMENTED, None

    def _switch(self, on: bool) -> bool:
        if self._parameters.refuse_release and not on:
            return False
        if on and not self.active:
            self._trajectory = Trajectory(0.0, self._limp)
        self.active = on
        return True
