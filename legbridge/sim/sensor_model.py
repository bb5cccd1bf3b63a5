"""What encoders and an IMU make of the truth. Every simulation takes that from here.

A reading is one vector of q, dq, tau, the gyro and the accelerometer, end to end. The
formulas work on NumPy arrays and on torch tensors, whose leading axes are a batch.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from legbridge.arrays import Array, namespace
from legbridge.robot import Robot
from legbridge.rotations import quaternion_product, rotation_matrix

Q, DQ, TAU = slice(0, 12), slice(12, 24), slice(24, 36)
GYRO, ACCEL = slice(36, 39), slice(39, 42)
SIZE = 42
_FINE_STEP = 1e-3  # of torques and accelerations
_WALKING = 1.0  # rad/s; the mean joint speed from which a robot vibrates fully


def by_sensor(
    q: Array = 0, dq: Array = 0, tau: Array = 0, gyro: Array = 0, accel: Array = 0
) -> np.ndarray:
    """A reading's worth of values. One number serves all of its sensor's."""
    values = np.empty(SIZE)
    values[Q], values[DQ], values[TAU], values[GYRO], values[ACCEL] = (
        q,
        dq,
        tau,
        gyro,
        accel,
    )
    return values


def resolution(robot: Robot) -> np.ndarray:
    steps = (robot.q_resolution, robot.dq_resolution, _FINE_STEP, robot.gyro_resolution)
    return by_sensor(*steps, _FINE_STEP)


def standing_noise(robot: Robot) -> np.ndarray:
    """Standard deviations, as in public recordings of standing Go2s."""
    dq = (0.035, 0.035, 0.02) * 4
    return by_sensor(robot.q_resolution, dq, 0.07 * robot.scale.torque, 0.012, 0.065)


def vibration() -> np.ndarray:
    """What walking adds to those.

    With it, a simulated Go2 has as much noise above 25 Hz as recordings of real ones.
    """
    return by_sensor(dq=0.32, gyro=(0.08, 0.05, 0.03))


@dataclass
class SensorModel:
    bias: Array
    noise: Array
    """Standard deviations."""
    resolution: Array
    mount: Array | None = None
    """The quaternion from the IMU's true axes to those that it is taken to have."""
    vibration: Array = 0.0
    """What the standard deviations grow by as the legs move."""

    def read(self, exact: Array, normal: Array) -> Array:
        """`exact` as it is measured. `normal` is drawn from the standard normal."""
        xp = namespace(exact)
        if self.mount is not None:
            imu = xp.stack([exact[..., GYRO], exact[..., ACCEL]], -2)
            imu = imu @ rotation_matrix(self.mount)
            joints = exact[..., : GYRO.start]
            exact = xp.concatenate([joints, imu[..., 0, :], imu[..., 1, :]], -1)
        motion = (abs(exact[..., DQ]).mean(-1)[..., None] / _WALKING).clip(0, 1)
        measured = exact + self.bias + (self.noise + motion * self.vibration) * normal
        return (measured / self.resolution).round() * self.resolution

    def orientation(self, quaternion: Array) -> Array:
        """The base's true `quaternion`, as the IMU reports it."""
        if self.mount is None:
            return quaternion
        mount = namespace(quaternion).broadcast_to(self.mount, quaternion.shape)
        return quaternion_product(quaternion, mount)


def small_turn(angles: Array) -> Array:
    """The quaternion of small turns about x, y and z, rad, shape (..., 3)."""
    squares = (angles * angles).sum(-1)[..., None]
    return namespace(angles).concatenate([1 - squares / 8, angles / 2], -1)
