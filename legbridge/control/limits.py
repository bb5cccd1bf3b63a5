"""Keep what is asked of the policy, and of the motors, within bounds at all times."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import AbstractSet, NamedTuple, Sequence, Tuple

import numpy as np

from legbridge.control.alarms import Alarm, note
from legbridge.parameters import FROM_ROBOT_FILE, parameter
from legbridge.robot import Robot
from legbridge.state import MotorCommand, RobotState

Velocity = Tuple[float, float, float]
"""vx and vy in m/s and the yaw rate in rad/s, in the base frame."""
STILL: Velocity = (0.0, 0.0, 0.0)

_TUNING_RATE = 0.5  # per second, at which a scale or a margin follows its parameter
_RELIEVED_TORQUE = 0.3  # share of the peak; a Go2 stands on less
_BRAKING_TIME = 0.02  # s before a stop, from which no feed-forward pushes towards it
_ROUNDING = 1e-6  # rad; keeps a target at its limit inside it as float32
_JOINT_LIMIT = note("joint_limit", "a joint target is held within the joint's range")
_TORQUE_LIMIT = note("torque_limit", "a joint's torque is held within limits.torque")


@dataclass(frozen=True)
class GainParameters:
    kp_scale: float = parameter(
        1.0,
        "Scales all stiffness. With a low value the robot sags, and with a high one it "
        "can shake.",
        "",
        0.5,
        1.5,
        live=True,
    )
    kd_scale: float = parameter(
        1.0,
        "Scales kd, except in damping. With a high value the motors buzz.",
        "",
        0.5,
        2.0,
        live=True,
    )
    stand_kp: float = parameter(
        FROM_ROBOT_FILE,
        "Stiffness while standing up, standing and lying down; -1 for the robot's own. "
        "With too little the robot cannot rise.",
        "N m/rad",
        FROM_ROBOT_FILE,
        shares=(1 / 3, 5 / 3),
    )
    stand_kd: float = parameter(
        FROM_ROBOT_FILE,
        "The kd that goes with stand_kp; -1 for the robot's own. With too little the "
        "robot sways, and with too much its motors buzz.",
        "N m s/rad",
        FROM_ROBOT_FILE,
        shares=(1 / 6, 2.0),
    )
    damping_kd: float = parameter(
        FROM_ROBOT_FILE,
        "The kd of damping; -1 for the robot's own. With less, the robot drops faster.",
        "N m s/rad",
        FROM_ROBOT_FILE,
        shares=(1 / 6, 8 / 3),
    )


@dataclass(frozen=True)
class LimitParameters:
    torque: float = parameter(
        0.95,
        "Share of each motor's peak torque that a command may ask for. With too little "
        "the robot cannot catch itself.",
        "",
        0.2,
        1.0,
        live=True,
    )
    joint_margin: float = parameter(
        0.0,
        "Keeps targets this far inside the joints' range. A wide margin shortens the "
        "stride, and keeps the legs from folding.",
        "rad",
        0.0,
        0.3,
        live=True,
    )
    velocity: tuple[float, ...] = parameter(
        (FROM_ROBOT_FILE,) * 3,
        "Caps on vx, vy and yaw rate, on top of the policy's trained range; -1 for the "
        "robot's own. A cap of 0 locks its axis.",
        "m/s, rad/s",
        FROM_ROBOT_FILE,
        20.0,
        lengths=(3,),
        live=True,
    )
    acceleration: float = parameter(
        3.0,
        "How fast the commanded speed may change. A low value also lengthens every "
        "stop, and a high one makes the robot lurch.",
        "m/s^2",
        0.1,
        100.0,
        live=True,
    )
    yaw_acceleration: float = parameter(
        6.0,
        "How fast the commanded yaw rate may change. A low value makes turns late.",
        "rad/s^2",
        0.1,
        200.0,
        live=True,
    )


@dataclass(frozen=True)
class FilterParameters:
    action: float = parameter(
        0.0,
        "Time constant of a low-pass on the policy's targets. It acts like delay, so a "
        "high value makes the robot stumble.",
        "s",
        0.0,
        0.05,
        live=True,
    )
    velocity: float = parameter(
        0.0,
        "Time constant of a low-pass on the velocity that the policy sees. With a high "
        "value the robot is slow to catch a push.",
        "s",
        0.0,
        0.2,
        live=True,
    )


def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def allowed_velocity(
    wanted: Velocity, trained: Sequence[Sequence[float]], caps: Sequence[float]
) -> Velocity:
    """`wanted` within the `trained` ranges and the `caps`. Zero is always allowed."""
    vx, vy, wz = (
        clamp(value, clamp(low, -cap, 0.0), clamp(high, 0.0, cap))
        for value, (low, high), cap in zip(wanted, trained, caps)
    )
    return vx, vy, wz


def accelerated(
    present: Velocity, goal: Velocity, limits: LimitParameters, dt: float
) -> Velocity:
    """`present` moved towards `goal` as far as the limits allow in `dt`."""
    dx, dy, dw = (new - old for new, old in zip(goal, present))
    distance = math.hypot(dx, dy)
    reach = limits.acceleration * dt
    share_left = 1 - reach / distance if distance > reach else 0.0
    yaw_reach = limits.yaw_acceleration * dt
    yaw_left = dw - clamp(dw, -yaw_reach, yaw_reach)
    return goal[0] - share_left * dx, goal[1] - share_left * dy, goal[2] - yaw_left


class _Tuning(NamedTuple):
    kp_scale: float
    kd_scale: float
    torque: float
    joint_margin: float


class Limited(NamedTuple):
    command: MotorCommand
    notes: Sequence[Alarm] = ()
    """One for each limit that has acted."""


class MotorLimits:
    """Scales the gains, then bounds the targets and the whole torque.

    It lives for as long as the motors are stiff, and so does the relief of a joint.
    """

    def __init__(
        self, robot: Robot, gains: GainParameters, limits: LimitParameters
    ) -> None:
        self._robot = robot
        self._torque_caps = np.ones(12)
        self._torque_share = 1.0
        self._time = math.inf
        self.set_parameters(gains, limits)
        self._use(self._wanted)

    def set_parameters(self, gains: GainParameters, limits: LimitParameters) -> None:
        """The new values come in gradually."""
        self._wanted = _Tuning(
            gains.kp_scale, gains.kd_scale, limits.torque, limits.joint_margin
        )

    def relieve(self, joints: AbstractSet[int]) -> None:
        """Hold `joints` to a torque that their motors can keep up."""
        self._torque_caps[list(joints)] = _RELIEVED_TORQUE
        self._use(self._tuning)

    def apply(
        self, now: float, command: MotorCommand, state: RobotState, torque_share: float
    ) -> Limited:
        """`command` within all limits, and within a share of each peak torque.

        While no limit acts, the same `command` gives the same object, so a driver can
        keep its bytes.
        """
        if self._tuning != self._wanted or torque_share != self._torque_share:
            self._torque_share = torque_share
            self._approach_wanted(clamp(now - self._time, 0.0, 0.02))
        self._time = now
        notes = self._bound(command) if command is not self._given else ()
        if self._has_feed_forward:
            return self._with_feed_forward(state, notes)
        # Just after the loop's sleep, this loop costs a third of what NumPy does.
        measured = zip(state.q.tolist(), state.dq.tolist())
        for (target, kp, kd, limit), (q, dq) in zip(self._joints, measured):
            if not -limit <= kp * (target - q) - kd * dq <= limit:
                weakened = self._weakened(self._bounded, state)
                return Limited(weakened, (*notes, _TORQUE_LIMIT))
        return Limited(self._bounded, notes) if notes else self._unlimited

    def _approach_wanted(self, dt: float) -> None:
        step = _TUNING_RATE * dt
        pairs = zip(self._tuning, self._wanted)
        self._use(_Tuning(*(clamp(new, old - step, old + step) for old, new in pairs)))

    def _use(self, tuning: _Tuning) -> None:
        robot = self._robot
        self._tuning = tuning
        share = min(tuning.torque, self._torque_share)
        self._torque = robot.torque_limit * np.minimum(self._torque_caps, share)
        self._low = robot.q_min + (tuning.joint_margin + _ROUNDING)
        self._high = robot.q_max - (tuning.joint_margin + _ROUNDING)
        self._given: MotorCommand | None = None

    def _bound(self, command: MotorCommand) -> Sequence[Alarm]:
        q = _clip(command.q, self._low, self._high)
        kp = command.kp * self._tuning.kp_scale
        kd = command.kd * self._tuning.kd_scale
        self._given = command
        self._bounded = bounded = MotorCommand(q, kp, kd)
        targets = q.tolist()
        notes = [] if targets == command.q.tolist() else [_JOINT_LIMIT]
        self._has_feed_forward = any(command.dq.tolist()) or any(command.tau.tolist())
        if self._has_feed_forward:
            speed_limit = self._robot.speed_limit
            bounded.dq = _clip(command.dq, -speed_limit, speed_limit)
            bounded.tau = command.tau
        self._unlimited = Limited(bounded)
        self._joints = list(
            zip(targets, kp.tolist(), kd.tolist(), self._torque.tolist())
        )
        return notes

    def _with_feed_forward(self, state: RobotState, notes: Sequence[Alarm]) -> Limited:
        """No target keeps a feed-forward torque from ramming a joint into its stop."""
        command = self._bounded
        ahead = state.q + _BRAKING_TIME * state.dq
        outwards = np.sign(ahead - _clip(ahead, self._low, self._high))
        is_ramming = outwards * (command.tau + command.kd * command.dq) > 0
        if is_ramming.any():
            dq, tau = command.dq * ~is_ramming, command.tau * ~is_ramming
            command = replace(command, dq=dq, tau=tau)
            notes = (*notes, _JOINT_LIMIT)
        torques = (command.torque(state.q, state.dq), command.tau)
        if (np.abs(torques) > self._torque).any():
            return Limited(self._weakened(command, state), (*notes, _TORQUE_LIMIT))
        return Limited(command, notes)

    def _weakened(self, command: MotorCommand, state: RobotState) -> MotorCommand:
        """Lower the feed-forward, then move the targets, and at last lower it all."""

        def excess(command: MotorCommand) -> np.ndarray:
            torque = command.torque(state.q, state.dq)
            return torque - _clip(torque, -self._torque, self._torque)

        if self._has_feed_forward:
            tau = _clip(command.tau, -self._torque, self._torque)
            lower = tau - excess(replace(command, tau=tau))
            lower = _clip(lower, np.minimum(tau, 0), np.maximum(tau, 0))
            command = replace(command, tau=lower)
        shift = excess(command) * (command.kp > 0) / np.maximum(command.kp, 1e-3)
        q = _clip(command.q - shift, self._low, self._high)
        torque = replace(command, q=q).torque(state.q, state.dq)
        share = self._torque / np.maximum(np.abs(torque), self._torque)
        kp, kd, tau = command.kp * share, command.kd * share, command.tau * share
        return MotorCommand(q, kp, kd, command.dq, tau)


def _clip(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    # np.clip takes several times as long on twelve values.
    return np.minimum(np.maximum(values, low), high)
