"""A Unitree's own controller, as far as a takeover and a hand-back meet it."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from legbridge.control.limits import GainParameters
from legbridge.control.postures import Postures, Trajectory
from legbridge.drivers.unitree import services
from legbridge.drivers.unitree.services import (
    Request,
    Response,
)
from legbridge.robot import Robot
from legbridge.sim.parameters import BuiltinParameters
from legbridge.state import MotorCommand

_STAND_UP_IDS = (1004, 1006)  # of the sport service
_SERVICE_NAMES = {"mcf": "mcf", "normal": "sport_mode", "old": "sport_mode"}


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
