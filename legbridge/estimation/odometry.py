"""Integrate estimates into a pose in the odom frame of REP 105: level, and drifting."""

from __future__ import annotations

import math

import numpy as np

from legbridge.estimation.leg_filter import LONGEST_INTERVAL
from legbridge.robot import Robot
from legbridge.rotations import gravity_direction, heading
from legbridge.state import Estimate, RobotState

ERROR_DURATION = 0.5  # s, for which an error of velocity is assumed to persist
SCALE_ERROR = 0.02  # share of the displacement, as on recordings of a real Go2
HEADING_WALK = 0.003  # rad per root second; assumed, since no compass corrects it
TILT_STD = 0.02  # rad; real Go2s' accelerometers and quaternions disagree by this much
GYRO_STD = 0.015  # rad/s, as on a standing Go2
_STILL = (0.0, 0.0, 0.0)

# How far each may stray from where the rest began.
_JOINT_MOTION = 0.01  # rad
_TURN_RATE = 0.06  # rad/s; several times a gyro's noise and bias together
_ACCELERATION = 0.6  # m/s^2
_SURELY = 4  # standard deviations, beyond which the estimate shows motion
_SETTLING_TIME = 0.3  # s
_LEAST_REST = 1.0  # s from which a drift can be told
_DRIFT_MEMORY = 60.0  # s of rest

_LEVEL_PERIOD = 0.09  # s; no common gait is in step with it
_LEVEL_MEMORY = 0.4  # s
# In leg lengths.
_UNEVEN = 0.035  # between standing feet; an IMU's tilt error alone gives half of that
_STEP = 0.08


class Odometry:
    """The frame's origin is on the ground under the first state's base.

    Its x axis is along that state's heading. `update` is plain arithmetic, since it
    runs often, and arrays are built when they are asked for.
    """

    def __init__(self, robot: Robot | None = None) -> None:
        self._robot = Robot.load(robot)
        self.reset()

    def reset(self) -> None:
        """Start a new frame at the next state."""
        self.is_at_rest = False
        self._time: float | None = None
        self._position = _STILL
        self._velocity = _STILL
        self._std = _STILL
        self._quaternion = (1.0, 0.0, 0.0, 0.0)
        self._imu_heading = 0.0
        self._heading_offset = 0.0
        self._rest = _Rest()
        self._ground = _GroundLevel(self._robot)
        # The covariances of position and heading.
        self._xx = self._xy = self._yy = self._zz = 0.0
        self._x_yaw = self._y_yaw = self._yaw_yaw = 0.0

    def update(self, state: RobotState, estimate: Estimate) -> None:
        """Advance to `state`. One without a usable time or orientation is skipped."""
        quaternion = state.quaternion.tolist()
        norm = math.hypot(*quaternion)
        if not (0.5 < norm < 2 and math.isfinite(state.time)):
            return
        w, x, y, z = (part / norm for part in quaternion)
        # The turn about the vertical. Unlike the yaw, it holds on the robot's side too.
        imu_heading = 2 * math.atan2(z, w)
        if self._time is None:
            self._time = state.time
            self._imu_heading = imu_heading
            self._heading_offset = -heading(state.quaternion / norm)
            self._position = (0.0, 0.0, estimate.height)
        elapsed = max(state.time - self._time, 0.0)
        dt = min(elapsed, LONGEST_INTERVAL)
        self._time = state.time
        turn = math.remainder(imu_heading - self._imu_heading, 2 * math.pi)
        self._imu_heading = imu_heading
        if math.hypot(w, z) < 0.5:  # on its back that turn is undefined
            turn = 0.0

        self.is_at_rest = self._rest.update(state, estimate, turn, dt)
        drift = turn if self.is_at_rest else self._rest.heading_drift * dt
        self._heading_offset -= drift
        cos = math.cos(self._heading_offset / 2)
        sin = math.sin(self._heading_offset / 2)
        self._quaternion = (
            cos * w - sin * z,
            cos * x - sin * y,
            cos * y + sin * x,
            cos * z + sin * w,
        )
        sx, sy, sz = estimate.std.tolist()
        self._std = (sx, sy, sz)
        if self.is_at_rest:
            self._velocity = _STILL
        else:
            self._move(state, estimate, dt, elapsed)

    def _move(
        self, state: RobotState, estimate: Estimate, dt: float, elapsed: float
    ) -> None:
        w, x, y, z = self._quaternion
        vx, vy, vz = estimate.velocity.tolist()
        tx = 2 * (y * vz - z * vy)
        ty = 2 * (z * vx - x * vz)
        tz = 2 * (x * vy - y * vx)
        before = self._velocity
        self._velocity = (
            vx + w * tx + y * tz - z * ty,
            vy + w * ty + z * tx - x * tz,
            vz + w * tz + x * ty - y * tx,
        )
        dx, dy, dz = (dt * (old + new) / 2 for old, new in zip(before, self._velocity))
        px, py, pz = self._position
        dz += self._ground.correction(state, estimate, pz + dz)
        self._position = (px + dx, py + dy, pz + dz)

        # The motion during a silence is not guessed at, but counts as error.
        unseen = ((elapsed - dt) * math.hypot(*before)) ** 2
        sx, sy, sz = self._std
        planar = ERROR_DURATION * dt * (sx * sx + sy * sy) + unseen
        # An error of heading swings each step.
        self._xx += planar - 2 * dy * self._x_yaw + dy * dy * self._yaw_yaw
        self._yy += planar + 2 * dx * self._y_yaw + dx * dx * self._yaw_yaw
        self._xy += dx * self._x_yaw - dy * self._y_yaw - dx * dy * self._yaw_yaw
        self._zz += 2 * ERROR_DURATION * dt * sz * sz + unseen
        self._x_yaw -= dy * self._yaw_yaw
        self._y_yaw += dx * self._yaw_yaw
        self._yaw_yaw += HEADING_WALK**2 * elapsed

    @property
    def position(self) -> np.ndarray:
        """Of the base origin in the odom frame, m, shape (3,)."""
        return np.array(self._position)

    @property
    def quaternion(self) -> np.ndarray:
        """Base to odom, as w, x, y, z."""
        return np.array(self._quaternion)

    @property
    def pose_covariance(self) -> np.ndarray:
        """Of x, y, z, roll, pitch and yaw in the odom frame, shape (6, 6)."""
        scale = (SCALE_ERROR * math.hypot(*self._position)) ** 2
        tilt = TILT_STD**2
        matrix = _diagonal(
            self._xx + scale,
            self._yy + scale,
            self._zz + scale,
            tilt,
            tilt,
            self._yaw_yaw,
        )
        matrix[0, 1] = matrix[1, 0] = self._xy
        matrix[0, 5] = matrix[5, 0] = self._x_yaw
        matrix[1, 5] = matrix[5, 1] = self._y_yaw
        return matrix

    @property
    def twist_covariance(self) -> np.ndarray:
        """Of the last velocity and the gyro, in the base frame, shape (6, 6)."""
        x, y, z = self._std
        gyro = GYRO_STD**2
        return _diagonal(x * x, y * y, z * z, gyro, gyro, gyro)


def _diagonal(*values: float) -> np.ndarray:
    """np.diag, at a third of its cost."""
    matrix = np.zeros(36)
    matrix[::7] = values
    return matrix.reshape(6, 6)


class _Rest:
    """Still joints and a quiet IMU mean rest, whether the robot stands or lies."""

    def __init__(self) -> None:
        self.heading_drift = 0.0
        """rad/s."""
        self._since = math.inf
        self._q = np.full(12, math.inf)
        self._accel = [0.0, 0.0, 0.0]
        self._drifted = 0.0
        self._rested = 0.0

    def update(
        self, state: RobotState, estimate: Estimate, turn: float, dt: float
    ) -> bool:
        """Whether it is at rest. The IMU's heading has changed by `turn` in `dt`."""
        accel = state.accel.tolist()
        speed = math.hypot(*estimate.velocity.tolist())
        is_still = (
            speed < _SURELY * math.hypot(*estimate.std.tolist())
            and math.hypot(*state.gyro.tolist()) < _TURN_RATE
            and math.dist(accel, self._accel) < _ACCELERATION
            and np.abs(state.q - self._q).max() < _JOINT_MOTION
        )
        if not is_still:
            self._since = state.time
            self._q = state.q.copy()
            self._accel = accel
        if state.time - self._since < _SETTLING_TIME:
            return False
        kept = 1 - dt / _DRIFT_MEMORY
        self._drifted = kept * self._drifted + turn
        self._rested = kept * self._rested + dt
        if self._rested >= _LEAST_REST:
            self.heading_drift = self._drifted / self._rested
        return True


class _GroundLevel:
    """The ground is level while the standing feet are at one height."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._level = 0.0
        self._unevenness = 0.0
        self._checked_at = -math.inf

    def correction(self, state: RobotState, estimate: Estimate, height: float) -> float:
        """What to add to `height`, the base's in the odom frame, m."""
        if abs(state.time - self._checked_at) < _LEVEL_PERIOD:
            return 0.0
        standing = estimate.contacts > 0.5
        if np.count_nonzero(standing) < 2:
            return 0.0
        self._checked_at = state.time
        feet = self._robot.kinematics.feet(state.q)[standing]
        depths = (feet @ gravity_direction(state.quaternion)).tolist()
        length = self._robot.leg_length
        spread = (max(depths) - min(depths)) / length
        if not math.isfinite(spread):
            return 0.0
        self._unevenness += (spread - self._unevenness) * _LEVEL_PERIOD / _LEVEL_MEMORY
        error = self._level + estimate.height - height
        if self._unevenness > _UNEVEN or max(spread, abs(error) / length) > _STEP:
            self._level -= error
            return 0.0
        return error * _LEVEL_PERIOD / _LEVEL_MEMORY
