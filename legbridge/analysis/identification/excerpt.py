"""The parts of a recording that are replayed, with what it lacks filled in."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from legbridge.analysis.identification.gains import LONGEST_DELAY, GainFit, fit_gains
from legbridge.analysis.identification.selection import LONGEST_PERIOD, Selection
from legbridge.analysis.logs.layout import ReadOptions
from legbridge.analysis.logs.read import read
from legbridge.analysis.logs.samples import Samples
from legbridge.errors import InputError
from legbridge.robot import GRAVITY, Robot
from legbridge.robot.kinematics import ground_forces
from legbridge.rotations import rotation_matrix
from legbridge.sim.joints import twelve
from legbridge.sim.motor_law import torque_range

_FINE_PERIOD = 0.0055  # s, which is 200 Hz with jitter
# As shares of the robot's weight:
_BORNE = 0.35  # legs that swing in the air average far less
_SWINGING = 0.22  # about half of what a leg bears in a trot
_SMOOTHING = 0.02  # s
_CLEARANCE = 0.012  # m between a Go2's lowest foot and one that is free
_NEAR_STOP = 0.02  # rad
_LARGEST_GAIN = 1000.0  # on a Go2
_IMU_AT_REST = {
    "quaternion": (1.0, 0.0, 0.0, 0.0),
    "gyro": (0.0, 0.0, 0.0),
    "accel": (0.0, 0.0, GRAVITY),
}
_PER_JOINT = ("q", "dq", "tau", "kp", "kd", "drive")


@dataclass(frozen=True)
class RecordedSignals:
    """`Samples` with nothing missing. Without an IMU, the base is level and at rest."""

    time: np.ndarray
    q: np.ndarray
    dq: np.ndarray
    tau: np.ndarray
    quaternion: np.ndarray
    gyro: np.ndarray
    accel: np.ndarray
    kp: np.ndarray
    kd: np.ndarray
    drive: np.ndarray
    """The motors are asked for this torque less kp q and kd dq."""
    command_time: np.ndarray
    """From when the last three were asked for, s. That is before a row's own time."""


@dataclass(frozen=True)
class Excerpt:
    path: str
    robot: Robot
    duration: float
    """Of the whole recording, s."""
    signals: RecordedSignals
    """Blocks in which the robot moves under commands."""
    quiet: Samples
    """The calmest stretch of the whole recording, as it was read."""
    incidents: list[str]
    """A sentence on each fall and fault in the whole recording."""
    has_imu: bool
    lag: float
    """From a target to its torque, to the nearest sample, s; 0 without torques."""
    gains_fitted: bool
    """Whether kp and kd were read from the torques, for want of anything better."""

    @cached_property
    def period(self) -> float:
        return float(np.median(np.diff(self.signals.time)))

    @property
    def is_thinned(self) -> bool:
        """Whether it is too coarse to show when a target changed."""
        return self.period > _FINE_PERIOD

    @property
    def in_air(self) -> bool:
        """Whether something other than the legs carries the robot."""
        return bool(self._loads.sum(1).mean() < _BORNE)

    @cached_property
    def free_legs(self) -> np.ndarray:
        """Whether a leg touches neither the ground nor a stop, shape (samples, 4)."""
        robot = self.robot
        q = self.signals.q
        room = np.minimum(q - robot.q_min, robot.q_max - q)
        is_free = (room > _NEAR_STOP).reshape(-1, 4, 3).all(2)
        if self.in_air:
            return is_free
        heights = self.foot_heights
        clearance = heights - heights.min(1, keepdims=True)
        is_raised = clearance > _CLEARANCE * robot.scale.length
        is_standing = self._loads.sum(1, keepdims=True) > _BORNE
        return is_free & is_raised & is_standing & (self._loads < _SWINGING)

    @cached_property
    def foot_heights(self) -> np.ndarray:
        """Above the base origin, m, shape (samples, 4)."""
        return (self.robot.kinematics.feet(self.signals.q) * self._up).sum(2)

    def can_start(self, count: int, lead: float = LONGEST_DELAY) -> np.ndarray:
        """Per sample: no gap lies in the next `count`, or in `lead` seconds before."""
        is_gap = np.diff(self.signals.time) > LONGEST_PERIOD
        stretch = np.concatenate([[0], np.cumsum(is_gap)])
        before = int(np.ceil(lead / self.period))
        padded = np.concatenate([np.full(before, -1), stretch, np.full(count, -2)])
        rows = np.arange(len(stretch))
        return padded[rows] == padded[rows + before + count - 1]

    def with_legs(self, order: Sequence[int]) -> Excerpt:
        """As if leg i were the one that was read as leg `order[i]`."""
        joints = np.arange(12).reshape(4, 3)[list(order)].ravel()
        columns = {name: getattr(self.signals, name)[:, joints] for name in _PER_JOINT}
        signals = dataclasses.replace(self.signals, **columns)
        return dataclasses.replace(self, signals=signals)

    @cached_property
    def _up(self) -> np.ndarray:
        return rotation_matrix(self.signals.quaternion)[:, 2:]

    @cached_property
    def _loads(self) -> np.ndarray:
        """The share of the robot's weight that each foot bears."""
        robot = self.robot
        signals = self.signals
        # Swinging a leg takes nearly as much torque as standing on it, so roughly that
        # much is taken off first.
        acceleration = np.gradient(signals.dq, signals.time, axis=0)
        swing = robot.armature * acceleration + robot.viscous_friction * signals.dq
        width = max(1, round(_SMOOTHING / self.period))
        torque = uniform_filter1d(signals.tau - swing, width, axis=0)
        forces = ground_forces(robot.kinematics.legs(signals.q).jacobians, torque)
        return (forces * self._up).sum(2) / (robot.mass * GRAVITY)


def load_excerpt(
    path: str | Path,
    kp: Sequence[float] | None = None,
    kd: Sequence[float] | None = None,
    options: ReadOptions | None = None,
) -> Excerpt:
    """`kp` and `kd`, of 1, 3 or 12 values, are for a recording without gains."""
    options = options or ReadOptions()
    selection = Selection(read(path, options))
    if not selection.driven or selection.quiet is None:
        problem = (
            f"{path}: has no stretch at 50 Hz or more in which the joints move under "
            "recorded targets (motor commands, or the column q_target); record a few "
            "seconds of the robot walking, or swinging its legs in the air"
        )
        raise InputError(". ".join([problem, *selection.incidents[:1]]))
    samples = Samples.join(selection.driven)
    robot = options.robot or samples.robot
    assert samples.q_target is not None
    dq = samples.dq
    if dq is None:
        dq = np.gradient(samples.q, samples.time, axis=0)
    fit = None
    if samples.tau is not None:
        fit = fit_gains(samples.time, samples.q, dq, samples.tau, samples.q_target)
    stiffness = _gain("kp", kp, samples, fit, path)
    damping = _gain("kd", kd, samples, fit, path)
    has_imu = all(getattr(samples, name) is not None for name in _IMU_AT_REST)
    excerpt = Excerpt(
        path=str(path),
        robot=robot,
        duration=selection.duration,
        signals=_signals(samples, dq, stiffness, damping, has_imu),
        quiet=selection.quiet,
        incidents=selection.incidents,
        has_imu=has_imu,
        lag=fit.lag if fit else 0.0,
        gains_fitted=(not kp and samples.kp is None) or (not kd and samples.kd is None),
    )
    if not has_imu and not excerpt.in_air:
        raise InputError(
            f"{path}: the legs bear weight, so the IMU is needed too; add quaternion, "
            "gyro and accel. If they do not, check the robot, the gains and q_target"
        )
    return excerpt


def achievable(torque: np.ndarray, dq: np.ndarray, robot: Robot) -> np.ndarray:
    """What the motors give when they are asked for `torque` at the speeds `dq`."""
    limits = (robot.torque_limit, robot.full_torque_speed, robot.speed_limit)
    return np.clip(torque, *torque_range(dq, *limits))


def _gain(
    name: str,
    given: Sequence[float] | None,
    samples: Samples,
    fit: GainFit | None,
    path: str | Path,
) -> np.ndarray:
    """From the flag, or else the recording's column, or else its torques."""
    values = getattr(samples, name)
    if given is not None:
        most = _LARGEST_GAIN * max(samples.robot.scale.torque, 1)
        if len(given) not in (1, 3, 12) or not all(0 <= one <= most for one in given):
            raise InputError(
                f"--{name} takes 1, 3 (hip, thigh, calf) or 12 values from 0 to "
                f"{most:.0f}"
            )
        values = twelve(tuple(given))
    elif values is None and fit and fit.explains_torque:
        values = getattr(fit, name)
    elif values is None:
        raise InputError(
            f"{path}: does not say which gains the motors used; give them, as in "
            "--kp 20 --kd 1.5"
        )
    return np.broadcast_to(values, samples.q.shape)


def _signals(
    samples: Samples, dq: np.ndarray, kp: np.ndarray, kd: np.ndarray, has_imu: bool
) -> RecordedSignals:
    drive = kp * samples.q_target
    if samples.dq_target is not None:
        drive += np.nan_to_num(kd * samples.dq_target)
    if samples.tau_target is not None:
        drive += np.nan_to_num(samples.tau_target)
    tau = samples.tau
    if tau is None:
        tau = achievable(drive - kp * samples.q - kd * dq, dq, samples.robot)
    imu = {
        name: getattr(samples, name) if has_imu else np.tile(rest, (len(samples), 1))
        for name, rest in _IMU_AT_REST.items()
    }
    time = command_time = samples.time
    if samples.command_age is not None:
        # An older command was already in force in the row before.
        newest = np.diff(time, prepend=time[0]).clip(max=LONGEST_PERIOD)
        command_time = time - np.nan_to_num(samples.command_age).clip(0, 0.999 * newest)
    commands = {"kp": kp, "kd": kd, "drive": drive, "command_time": command_time}
    return RecordedSignals(time, samples.q, dq, tau, **commands, **imu)
