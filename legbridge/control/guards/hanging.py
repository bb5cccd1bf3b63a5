"""Tell whether a robot hangs, for controllers that must not run on the ground."""

from __future__ import annotations

import numpy as np

from legbridge.control.alarms import Alarm, Reaction
from legbridge.control.schedule import Schedule
from legbridge.control.situation import Situation
from legbridge.robot import GRAVITY, Robot
from legbridge.robot.kinematics import ground_forces
from legbridge.state import MotorCommand, RobotState, reported_torque

MUST_HANG = "is for a hanging robot, and the legs bear load; raise the harness"
# Of the robot's weight, on one foot. A free leg shows its own weight, as a pull.
_LOAD = 0.03
_PERIOD = 0.02  # s
_AVERAGING_TIME = 0.5  # s; swinging a leg takes force too, but to both sides


def _loads(robot: Robot, state: RobotState, command: MotorCommand) -> np.ndarray:
    """How hard each leg pushes away from the trunk, as a share of the weight."""
    torque = reported_torque(state)
    if torque is None:
        torque = command.torque(state.q, state.dq)
    forces = ground_forces(robot.kinematics.legs(state.q).jacobians, torque)
    return forces[:, 2] / (robot.mass * GRAVITY)


def bears_load(robot: Robot, state: RobotState, command: MotorCommand) -> bool:
    """For a robot that is still."""
    return bool(_loads(robot, state, command).max() > _LOAD)


class HangingGuard:
    """Notices feet that come to bear load while the legs move."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._schedule = Schedule(_PERIOD)
        self._mean_load = 0.0

    def check(self, seen: Situation, command: MotorCommand) -> list[Alarm]:
        if not self._schedule.is_due(seen.state.time):
            return []
        load = _loads(self._robot, seen.state, command).sum()
        self._mean_load += (load - self._mean_load) * _PERIOD / _AVERAGING_TIME
        if self._mean_load <= 4 * _LOAD:
            return []
        problem = f"the controller {MUST_HANG}"
        return [Alarm("not_hanging", Reaction.HOLD, problem, blames_policy=True)]
