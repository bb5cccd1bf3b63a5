"""Notice joints that do not follow their commands, or that push without moving."""

from __future__ import annotations

import math

import numpy as np

from legbridge.control.alarms import Alarm, Reaction
from legbridge.control.guard_parameters import GuardParameters
from legbridge.control.modes import FIXED_POSE, ON_POLICY, Mode
from legbridge.robot import GRAVITY, Robot
from legbridge.robot.kinematics import ground_forces
from legbridge.state import MotorCommand, RobotState, reported_torque

_STALL_SPEED = 2.0  # rad/s, below which a joint that pushes hard is getting nowhere
_STALL_TIME_CONSTANT = 1.5  # s
_REMEMBERED = 48  # commands, one from each check
_CONFIRMATION_TIME = 0.035  # s, which takes three checks
# The torques' misfit to a command, as the length of twelve shares of the peak torque.
_NOISE_MISFIT = 0.04
_BETTER_FIT = 0.4  # the share of the newer commands' misfit that an older one must beat
_CLEAR_CHANGE = 0.25  # of the torque that is asked for, which a live motor must show
_SLOW_LEG = 2.5  # rad/s
# Shares of the robot's weight. Healthy gaits on stairs pull with up to 0.1 for as long.
_HARDEST_PULL = 0.16
_HARDEST_SWING = 0.6  # a leg that is moving fast needs some for itself
_HARDEST_PUSH = 2.2


def not_following(problem: str, reaction: Reaction = Reaction.DAMP) -> Alarm:
    return Alarm("not_following", reaction, problem)


def _has_frozen_leg(state: RobotState, before: RobotState) -> bool:
    """Its motors only seem deaf, and `frozen_sensor` gives the true reason."""
    is_repeated = ((state.q == before.q) & (state.dq == before.dq)).reshape(4, 3)
    return bool((is_repeated.all(1) & state.dq.reshape(4, 3).any(1)).any())


class MotorGuards:
    """It lives for as long as the motors are stiff. Call it about 50 times a second.

    `sends_torques` says that the motors get a torque, and no gains or targets.
    """

    def __init__(self, robot: Robot, sends_torques: bool) -> None:
        self.stalled: set[int] = set()
        """The joints that have been found trapped."""
        self._robot = robot
        self._stall_load = np.zeros(12)
        self._checked_at = math.inf
        self._state: RobotState | None = None
        torque_check = _HeldTorqueCheck if sends_torques else _TorqueCheck
        self._by_torque = torque_check(robot)
        self._by_force = _ForceCheck(robot)

    def check(
        self,
        now: float,
        state: RobotState,
        lag: float,
        command: MotorCommand,
        mode: Mode,
        parameters: GuardParameters,
    ) -> list[Alarm]:
        """`command` is the last that was sent, and `state` is `lag` seconds late."""
        # A link may hold commands up for as long as it may hold up states.
        sent_before = now - lag - (parameters.state_timeout - _CONFIRMATION_TIME)
        torque = reported_torque(state)
        if torque is not None:
            is_deaf = self._by_torque.is_deaf(now, state, torque, command, sent_before)
        else:
            torque = command.torque(state.q, state.dq)
            is_deaf = self._by_force.is_deaf(now, state, torque, mode, sent_before)
        alarms = self._check_stall(now, state.dq, torque, parameters.max_stall_torque)
        before, self._state = self._state, state
        if is_deaf and not (before and _has_frozen_leg(state, before)):
            problem = "the motors do not follow their commands; check what carries them"
            alarms.append(not_following(problem))
        return alarms

    def _check_stall(
        self, now: float, dq: np.ndarray, torque: np.ndarray, limit: float
    ) -> list[Alarm]:
        """A trapped leg heats its motor with the square of the torque."""
        dt = min(max(now - self._checked_at, 0.0), 0.1)
        self._checked_at = now
        load = np.minimum((torque / self._robot.torque_limit) ** 2, 1.0)
        load *= np.abs(dq) < _STALL_SPEED
        self._stall_load += (load - self._stall_load) * (dt / _STALL_TIME_CONSTANT)
        if max(self._stall_load.tolist()) <= limit**2:
            return []
        self.stalled.update(np.flatnonzero(self._stall_load > limit**2).tolist())
        name = self._robot.joint_names[int(self._stall_load.argmax())]
        problem = f"{name} pushes hard without moving; free the leg"
        return [Alarm("stalled_joint", Reaction.LIE_DOWN, problem)]


class _TorqueCheck:
    """Motors are deaf if one old command explains their torques, and no recent one.

    Comparing commands with each other needs no knowledge of the link's delay, and
    forgives motors whose real gains are some way off.
    """

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._times = np.full(_REMEMBERED, math.nan)
        self._laws = np.zeros((3, _REMEMBERED, 12))  # drive, kp and kd of each command
        self._weights = robot.torque_limit**-2
        self._count = 0
        self._suspect = 0
        self._suspected_since = math.inf

    def is_deaf(
        self,
        now: float,
        state: RobotState,
        torque: np.ndarray,
        command: MotorCommand,
        sent_before: float,
    ) -> bool:
        row = self._count % _REMEMBERED
        self._count += 1
        self._times[row] = now
        self._laws[:, row] = command.drive(), command.kp, command.kd
        drive, kp, kd = self._laws
        # A fast motor cannot give all that it is asked for.
        is_slow = np.abs(state.dq) < self._robot.full_torque_speed
        errors = drive - kp * state.q - kd * state.dq - torque
        misfits = np.sqrt((errors * errors) @ (is_slow * self._weights))
        recent = misfits[self._times >= sent_before].min()
        if self._suspected_since == math.inf and recent >= _NOISE_MISFIT:
            old = np.where(self._times < sent_before, misfits, math.inf)
            self._suspect = int(old.argmin())
        if recent < _NOISE_MISFIT or not (
            self._times[self._suspect] < sent_before
            and misfits[self._suspect] < _BETTER_FIT * recent
        ):
            self._suspected_since = math.inf
            return False
        self._suspected_since = min(self._suspected_since, now)
        return now - self._suspected_since >= _CONFIRMATION_TIME


class _HeldTorqueCheck:
    """Motors that get torques are deaf if theirs stay while others are asked for."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._held = np.zeros((2, 12))  # shares of the peak: measured, and asked for
        self._ignored_since = math.inf

    def is_deaf(
        self,
        now: float,
        state: RobotState,
        torque: np.ndarray,
        command: MotorCommand,
        sent_before: float,
    ) -> bool:
        robot = self._robot
        torques = [torque, command.torque(state.q, state.dq)]
        shares = np.array(torques) / robot.torque_limit
        is_slow = np.abs(state.dq) < robot.full_torque_speed
        measured, asked = np.linalg.norm((shares - self._held) * is_slow, axis=1)
        if measured >= _NOISE_MISFIT:
            self._held = shares
            self._ignored_since = math.inf
        elif asked > _CLEAR_CHANGE:
            self._ignored_since = min(self._ignored_since, now)
        return self._ignored_since < sent_before


class _ForceCheck:
    """Without torques, motors are deaf if their command asks for the impossible.

    A foot cannot pull at the ground, and legs cannot push with much more than the
    robot's weight, without something moving. Each leg is timed by itself, since a
    healthy gait pulls one after another off the ground.
    """

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._impossible_since = np.full(4, math.inf)

    def is_deaf(
        self,
        now: float,
        state: RobotState,
        torque: np.ndarray,
        mode: Mode,
        sent_before: float,
    ) -> bool:
        robot = self._robot
        forces = ground_forces(robot.kinematics.legs(state.q).jacobians, torque)
        is_slow = np.abs(state.dq).reshape(4, 3).max(1) < _SLOW_LEG
        pushes = forces[:, 2] / (robot.mass * GRAVITY)
        is_impossible = pushes < -np.where(is_slow, _HARDEST_PULL, _HARDEST_SWING)
        # A robot that is down may lie on its own legs, and a policy may jam its head.
        is_down = robot.has_no_leg_extended if mode in ON_POLICY else robot.is_lying
        if mode is Mode.GETTING_UP or is_down(state.q):
            is_impossible[:] = False
        if mode in FIXED_POSE and pushes @ is_slow > _HARDEST_PUSH:
            is_impossible[:] = True
        since = np.minimum(self._impossible_since, now)
        self._impossible_since = np.where(is_impossible, since, math.inf)
        return bool(self._impossible_since.min() < sent_before)
