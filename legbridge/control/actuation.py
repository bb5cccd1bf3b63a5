"""From what a mode asks for to the messages that the motors get."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple, Sequence

import numpy as np

from legbridge.control.activities import Activity
from legbridge.control.alarms import Alarm
from legbridge.control.driver import DAMPING_LAG, RELEASE_TIME, Driver
from legbridge.control.guards.motors import MotorGuards
from legbridge.control.guards.response import ResponseGuard
from legbridge.control.limits import Limited, MotorLimits
from legbridge.control.modes import Mode
from legbridge.control.parameters import BridgeParameters
from legbridge.control.schedule import Pacer, Schedule
from legbridge.control.situation import Situation
from legbridge.robot import Robot
from legbridge.state import MotorCommand
from legbridge.topics import Message

_MOTOR_CHECK_PERIOD = 0.02  # s
_IDLE_PERIOD = 0.02  # s
_LONGEST_LAG = 0.04  # s; gains that suited a longer one would not carry the robot


def _suited_to_lag(
    command: MotorCommand, lag: float, damping_kd: float
) -> MotorCommand:
    """Gains with which a PD law over states that are `lag` s old does not shake.

    A late kd term drives a light joint, and a late kp term acts as a kd of -kp lag.
    That may use up half of the kd. With none left, a standing robot rocks over.
    """
    if lag < DAMPING_LAG / 2:
        return command
    lag = min(lag, _LONGEST_LAG)
    largest_kd = damping_kd * DAMPING_LAG / lag
    kp = np.minimum(command.kp, largest_kd / (2 * lag))
    return replace(command, kp=kp, kd=np.minimum(command.kd, largest_kd))


def _expects_steps(activity: Activity) -> bool:
    """Whether a policy is asked to move, and each of its commands meets a check."""
    gait = activity.gait
    if gait is None or activity.mode is not Mode.WALKING:
        return False
    return any(gait.command) and gait.policy.period >= _MOTOR_CHECK_PERIOD


class StiffMotors:
    """The limits and the guards of motors that get more than damping.

    It is dropped when they no longer do, and with it all that it has learned.
    """

    def __init__(
        self, robot: Robot, parameters: BridgeParameters, driver: Driver
    ) -> None:
        self._limits = MotorLimits(robot, parameters.gains, parameters.limits)
        self._guards = MotorGuards(robot, driver.sends_torques)
        self._response = ResponseGuard()
        self._schedule = Schedule(_MOTOR_CHECK_PERIOD)
        self._parameters = parameters
        self._last: MotorCommand | None = None
        self._sends_torques = driver.sends_torques
        self._lag = 0.0

    def check(self, seen: Situation, lag: float, activity: Activity) -> list[Alarm]:
        """Call for each new state, while the motors are ours."""
        self._lag = lag
        if self._last is None or not self._schedule.is_due(seen.now):
            return []
        guards = seen.parameters.guards
        mode = activity.mode
        alarms = self._guards.check(seen.now, seen.state, lag, self._last, mode, guards)
        if alarms:
            self._limits.relieve(self._guards.stalled)
        if _expects_steps(activity):
            alarms += self._response.check(seen.state, self._last)
        else:
            self._response.forget()
        return alarms

    def limit(
        self, command: MotorCommand, seen: Situation, torque_share: float
    ) -> Limited:
        parameters = seen.parameters
        if parameters is not self._parameters:
            self._parameters = parameters
            self._limits.set_parameters(parameters.gains, parameters.limits)
        if self._sends_torques:
            damping_kd = parameters.gains.damping_kd
            command = _suited_to_lag(command, self._lag, damping_kd)
        limited = self._limits.apply(seen.now, command, seen.state, torque_share)
        self._last = limited.command
        return limited


class Sent(NamedTuple):
    messages: Sequence[Message] = ()
    motors: MotorCommand | None = None
    """The command that they carry, if they carry one."""


class CommandWriter:
    """Paces the commands, and leaves no torque on when the motors are given up."""

    def __init__(self, driver: Driver, rate: float) -> None:
        self.count = 0
        self.deadline = -math.inf
        """When it must be called again, if no state comes first."""
        self._driver = driver
        self._pacer = Pacer(rate)
        self._written_for: Activity | None = None
        self._written_at = -math.inf

    def write(
        self, seen: Situation, activity: Activity, motors: MotorCommand, is_news: bool
    ) -> Sent:
        """`is_news` sends a command at once, as a change of the mode does too."""
        now = seen.now
        if not activity.has_control:
            self.deadline = now + _IDLE_PERIOD
            return Sent(self.release(now))
        is_urgent = is_news or activity is not self._written_for
        self._written_for = activity
        self._written_at = now
        is_due = self._pacer.is_due(now, seen.is_new, is_urgent)
        self.deadline = self._pacer.deadline
        if not is_due:
            return Sent()
        self.count += 1
        if activity.nudge:
            return Sent(self._driver.encode_nudge(activity.nudge))
        return Sent(self._driver.encode(motors, now), motors)

    def release(self, now: float) -> Sequence[Message]:
        """Only a writer whose own command is the last may take it back."""
        has_just_written = now - self._written_at < RELEASE_TIME
        return self._driver.encode_release() if has_just_written else ()
