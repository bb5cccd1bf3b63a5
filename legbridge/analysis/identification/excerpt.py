"""The parts of a recording that are fitted, with what it lacks filled in."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from legbridge.analysis.identification.commands import (
    LONGEST_DELAY,
    Commands,
    Response,
    fit_gains,
    interpolated,
)
from legbridge.analysis.identification.selection import LONGEST_PERIOD, Selection
from legbridge.analysis.logs.layout import ReadOptions
from legbridge.analysis.logs.read import read
from legbridge.analysis.logs.samples import Samples
from legbridge.errors import InputError
from legbridge.robot import GRAVITY, Robot
from legbridge.robot.kinematics import ground_forces
from legbridge.rotations import rotation_matrix
from legbridge.sim.joints import twelve

_FINE_PERIOD = 0.0055  # s, which is 200 Hz with jitter
# As shares of the robot's weight:
_BORNE = 0.35  # legs that swing in the air average far less
_SWINGING = 0.22  # about half of what a leg bears in a trot
_SMOOTHING = 0.02  # s
_BEARING_TIME = 1.0  # s
_MOSTLY = 0.8  # of the time
_UPRIGHT = 0.8  # the cosine of the tilt
_CLEARANCE = 0.012  # m between a Go2's lowest foot and one that is free
_NEAR_STOP = 0.02  # rad
_LARGEST_GAIN = 1000.0  # on a Go2
_LEAST_SHARE = 0.2  # of the commanded torque; below it, other commands were in force
_IMU_AT_REST = {
    "quaternion": (1.0, 0.0, 0.0, 0.0),
    "gyro": (0.0, 0.0, 0.0),
    "accel": (0.0, 0.0, GRAVITY),
}
_PER_JOINT = ("q", "dq", "tau", "kp", "kd", "q_target", "dq_target", "tau_target")


@dataclass
class RecordedSignals:
    """With nothing missing. Without an IMU, the base is level and at rest."""

    time: np.ndarray
    q: np.ndarray
    dq: np.ndarray
    tau: np.ndarray
    quaternion: np.ndarray
    gyro: np.ndarray
    accel: np.ndarray


@dataclass(frozen=True)
class Excerpt:
    path: str
    robot: Robot
    duration: float
    """Of the whole recording, s."""
    samples: Samples
    """Blocks in which the robot moves. They have joint speeds."""
    quiet: Samples
    """The calmest stretch of the whole recording, as it was read."""
    incidents: list[str]
    """A sentence on each fall and fault in the whole recording."""
    gains_fitted: bool
    """Whether kp and kd were read from the torques, for want of anything better."""
    is_on_back: bool = False
    """For a recording without an IMU."""

    @cached_property
    def period(self) -> float:
        return float(np.median(np.diff(self.samples.time)))

    @property
    def is_thinned(self) -> bool:
        """Whether it is too coarse to show when a target changed."""
        return self.period > _FINE_PERIOD

    @property
    def has_imu(self) -> bool:
        return all(getattr(self.samples, name) is not None for name in _IMU_AT_REST)

    @cached_property
    def commands(self) -> Commands | None:
        return None if self.samples.kp is None else Commands(self.samples)

    @cached_property
    def response(self) -> Response:
        if self.commands and self.samples.tau is not None:
            response = self.commands.response(self.samples.tau)
            if response.share > _LEAST_SHARE:
                return response
        return Response(lag=0.0, share=1.0, misfit=1.0)

    @property
    def goes_by_torque(self) -> bool:
        """Thinned torques miss the peak after each change of target."""
        has_torques = self.samples.tau is not None
        return has_torques and not (self.is_thinned and self.commands)

    def asked_torque(self, shift: float) -> np.ndarray:
        """What the motors were asked for, had it acted `shift` seconds earlier, N m."""
        if self.commands and not self.goes_by_torque:
            return self.commands.mean_torque(self.response.lag - shift)
        time = self.signals.time
        return interpolated(time + shift, time, self.signals.tau) / self.response.share

    @cached_property
    def signals(self) -> RecordedSignals:
        samples = self.samples
        tau = samples.tau
        if tau is None and self.commands:
            tau = self.commands.torque()
        assert samples.dq is not None and tau is not None
        imu = {name: getattr(samples, name) for name in _IMU_AT_REST}
        if self.has_imu:
            imu["accel"] = _without_vertical_bias(imu["accel"], imu["quaternion"])
        else:
            rows = (len(samples), 1)
            imu = {name: np.tile(rest, rows) for name, rest in _IMU_AT_REST.items()}
            imu["accel"] *= -1 if self.is_on_back else 1
        return RecordedSignals(samples.time, samples.q, samples.dq, tau, **imu)

    @cached_property
    def in_air(self) -> bool:
        """Whether something other than the legs carries the robot."""
        return bool(np.mean(~self._is_borne) > _MOSTLY)

    @property
    def rough_load(self) -> float:
        """The weight that the torques seem to bear, over the robot's."""
        return float(np.median(self._loads.sum(1)))

    @cached_property
    def is_on_feet(self) -> np.ndarray:
        """Per row: only the feet touch anything, and no joint is at a stop."""
        limits = self.robot.limits
        is_upright = self._up[:, 0, 2] > np.cos(limits.fallen_tilt / 2)
        is_raised = -self.foot_heights.min(1) > limits.lying_depth
        is_standing = is_upright & is_raised & self._is_borne & (not self.in_air)
        return is_standing & self._is_clear_of_stops.all(1)

    @cached_property
    def free_legs(self) -> np.ndarray:
        """Whether a leg touches neither the ground nor a stop, shape (samples, 4)."""
        if self.in_air:
            return self._is_clear_of_stops & ~self._is_borne[:, None]
        heights = self.foot_heights
        clearance = heights - heights.min(1, keepdims=True)
        is_raised = clearance > _CLEARANCE * self.robot.scale.length
        is_standing = self.is_on_feet & (self._loads.sum(1) > _BORNE)
        return is_raised & is_standing[:, None] & (self._loads < _SWINGING)

    @cached_property
    def foot_heights(self) -> np.ndarray:
        """Above the base origin, m, shape (samples, 4)."""
        return (self.robot.kinematics.feet(self.signals.q) * self._up).sum(2)

    def is_whole(self, before: float, after: float) -> np.ndarray:
        """Per row: no gap lies within so many seconds, or the longest delay before."""
        time = self.samples.time
        stretch = np.cumsum(np.diff(time, prepend=-np.inf) > LONGEST_PERIOD)
        first = time[np.searchsorted(stretch, stretch)]
        last = time[np.searchsorted(stretch, stretch, "right") - 1]
        return (time - first >= max(before, LONGEST_DELAY)) & (last - time >= after)

    def with_legs(self, order: Sequence[int]) -> Excerpt:
        """As if leg i were the one that was read as leg `order[i]`."""
        joints = np.arange(12).reshape(4, 3)[list(order)].ravel()
        columns = {name: getattr(self.samples, name) for name in _PER_JOINT}
        moved = {k: rows[:, joints] for k, rows in columns.items() if rows is not None}
        return dataclasses.replace(
            self, samples=dataclasses.replace(self.samples, **moved)
        )

    def turned_over(self) -> Excerpt:
        return dataclasses.replace(self, is_on_back=True)

    @cached_property
    def _up(self) -> np.ndarray:
        return rotation_matrix(self.signals.quaternion)[:, 2:]

    @cached_property
    def _is_clear_of_stops(self) -> np.ndarray:
        q = self.signals.q
        room = np.minimum(q - self.robot.q_min, self.robot.q_max - q)
        return (room > _NEAR_STOP).reshape(-1, 4, 3).all(2)

    @cached_property
    def _is_borne(self) -> np.ndarray:
        width = round(_BEARING_TIME / self.period)
        return uniform_filter1d(self._loads.sum(1), width) > _BORNE

    @cached_property
    def _loads(self) -> np.ndarray:
        """The share of the robot's weight that each foot bears."""
        robot = self.robot
        signals = self.signals
        # Swinging a leg takes nearly as much torque as standing on it, so roughly that
        # much is taken off first.
        acceleration = np.gradient(signals.dq, axis=0) / self.period
        swing = robot.armature * acceleration + robot.viscous_friction * signals.dq
        width = max(1, round(_SMOOTHING / self.period))
        torque = uniform_filter1d(signals.tau - swing, width, axis=0)
        forces = ground_forces(robot.kinematics.legs(signals.q).jacobians, torque)
        return (forces * self._up).sum(2) / (robot.mass * GRAVITY)


def _without_vertical_bias(accel: np.ndarray, quaternion: np.ndarray) -> np.ndarray:
    """A bias would pass for weight. Over a walk, the mean upward force is gravity's."""
    up = rotation_matrix(quaternion)[:, 2]
    excess = (accel * up).sum(1) - GRAVITY
    is_upright = up[:, 2] > _UPRIGHT  # the blows of a fall are beyond a sensor's range
    return accel - up * (excess[is_upright].mean() if is_upright.any() else 0.0)


def load_excerpt(
    path: str | Path,
    kp: Sequence[float] | None = None,
    kd: Sequence[float] | None = None,
    options: ReadOptions | None = None,
) -> Excerpt:
    """It has commands. `kp` and `kd`, of 1, 3 or 12 values, replace recorded gains."""
    options = options or ReadOptions()
    selection = Selection()
    for part in read(path, options):
        selection.add(part)
    excerpt = excerpt_of(selection, path, kp, kd, options.robot)
    if excerpt is None or excerpt.samples.q_target is None:
        problem = (
            f"{path}: has no stretch at 50 Hz or more in which the joints move under "
            "recorded targets (motor commands, or the column q_target); record a few "
            "seconds of the robot walking, or swinging its legs in the air"
        )
        raise InputError(". ".join([problem, *selection.incidents[:1]]))
    if excerpt.commands is None:
        raise InputError(
            f"{path}: does not say which gains the motors used; give them, as in "
            "--kp 20 --kd 1.5"
        )
    if not excerpt.has_imu and not excerpt.in_air:
        raise InputError(
            f"{path}: the legs bear weight, so the IMU is needed too; add quaternion, "
            "gyro and accel. If they do not, check the robot, the gains and q_target"
        )
    return excerpt


def excerpt_of(
    selection: Selection,
    path: str | Path,
    kp: Sequence[float] | None = None,
    kd: Sequence[float] | None = None,
    robot: Robot | None = None,
) -> Excerpt | None:
    """None if the joints never move under known targets or torques."""
    blocks = selection.finish()
    if not blocks or selection.quiet is None:
        return None
    samples = Samples.join(blocks)
    samples.robot = robot or samples.robot
    if samples.dq is None:
        samples.dq = np.gradient(samples.q, samples.time, axis=0)
    gains_fitted = _fill_in_gains(samples, {"kp": kp, "kd": kd})
    return Excerpt(
        path=str(path),
        robot=samples.robot,
        duration=selection.duration,
        samples=samples,
        quiet=selection.quiet,
        incidents=selection.incidents,
        gains_fitted=gains_fitted,
    )


def _fill_in_gains(samples: Samples, given: dict[str, Sequence[float] | None]) -> bool:
    """From the flags, or else the columns, or else the torques, which it then says.

    Unless both gains are then known, neither is kept.
    """
    gains = {
        name: _checked(name, values, samples.robot)
        if values
        else getattr(samples, name)
        for name, values in given.items()
    }
    missing = [name for name, values in gains.items() if values is None]
    samples.kp = samples.kd = None
    if samples.q_target is None:
        return False
    if missing:
        fit = None if samples.tau is None else fit_gains(samples)
        if fit is None or not fit.explains_torque:
            return False
        gains.update({name: getattr(fit, name) for name in missing})
    samples.kp, samples.kd = (np.broadcast_to(gains[k], samples.q.shape) for k in given)
    return bool(missing)


def _checked(name: str, gain: Sequence[float], robot: Robot) -> np.ndarray:
    most = _LARGEST_GAIN * max(robot.scale.torque, 1)
    if len(gain) not in (1, 3, 12) or not all(0 <= one <= most for one in gain):
        raise InputError(
            f"--{name} takes 1, 3 (hip, thigh, calf) or 12 values from 0 to {most:.0f}"
        )
    return twelve(tuple(gain))
