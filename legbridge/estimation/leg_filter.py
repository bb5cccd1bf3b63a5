"""The classical estimator: a baseline, and the learned estimator's fallback."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

import numpy as np

from legbridge.robot import GRAVITY, Robot
from legbridge.robot.kinematics import ground_forces
from legbridge.rotations import rotation_matrix
from legbridge.state import Estimate, RobotState

LONGEST_INTERVAL = 0.1  # s; after a longer silence, the motion since is unknown
TIME_CONSTANT = 0.09  # s, of the pull towards the feet
STANCE_FORCE = 30.0  # N, that a Go2's foot must bear to count
STANCE_HEIGHT = 0.015  # m, that a Go2's foot may be above the lowest one
SUPPORTED_STD = 0.1  # m/s, the usual error with feet on the ground
LOST_STD = 1.0  # m/s, the most that the filter admits to
ACCEL_ERROR = 0.5  # m/s^2, at which the error grows with no foot on the ground
LARGEST_READING = 1e4  # in any of a state's units; beyond every sensor's range


class _Stance(NamedTuple):
    """What the legs say by themselves, with one row for each state."""

    velocities: np.ndarray
    """The base's velocity if a foot rolls without slipping, m/s, shape (n, 4, 3)."""
    weights: np.ndarray
    """Shape (n, 4). A row sums to one, or to zero if no foot stands."""
    height: np.ndarray
    """Of the base origin above the ground under the lowest foot, m."""


class LegFilter:
    """A complementary filter: it integrates the IMU, and pulls towards the feet.

    The feet that count are the lowest ones, each by the load that it bears. Without
    torques, each counts by how low it is.
    """

    def __init__(self, robot: Robot | None = None) -> None:
        self.robot = Robot.load(robot)
        self.reset()

    def reset(self, start: Estimate | None = None) -> None:
        """Forget all earlier states, and go on from `start` or from rest."""
        at_rest = Estimate(np.zeros(3), np.full(3, SUPPORTED_STD), np.zeros(4), 0.0)
        self._estimate = start or at_rest
        self._time: float | None = None
        self._accel: Sequence[float] = ()

    def update(self, state: RobotState) -> Estimate:
        """The estimate after `state`. An absurd state leaves the velocity as it was."""
        return self.run(
            np.array([state.time], float),
            state.q[None],
            state.dq[None],
            None if state.tau is None else state.tau[None],
            state.quaternion[None],
            state.gyro[None],
            state.accel[None],
        )[0]

    def run(
        self,
        time: np.ndarray,
        q: np.ndarray,
        dq: np.ndarray,
        tau: np.ndarray | None,
        quaternion: np.ndarray,
        gyro: np.ndarray,
        accel: np.ndarray,
    ) -> list[Estimate]:
        """`update` for many states, one in each row, at a twentieth of the cost."""
        readings = [q, dq, quaternion, gyro, accel] + ([] if tau is None else [tau])
        valid = np.abs(np.hstack(readings)).max(axis=1) < LARGEST_READING
        valid &= quaternion.any(axis=1) & np.isfinite(time)
        down = _down(quaternion[valid])
        torques = None if tau is None else tau[valid]
        stance = _stance(self.robot, q[valid], dq[valid], torques, gyro[valid], down)
        seen = (stance.weights[..., None] * stance.velocities).sum(axis=1)
        contacts = (stance.weights > 0).astype(float)
        imu = np.column_stack([time, accel, gyro])[valid]
        rows = zip(
            np.hstack([imu, GRAVITY * down]).tolist(),
            seen.tolist(),
            contacts,
            stance.height.tolist(),
        )
        return [self._advance(*next(rows)) if ok else self._lost() for ok in valid]

    def _lost(self) -> Estimate:
        last = self._estimate
        std = np.full(3, LOST_STD)
        return Estimate(last.velocity.copy(), std, np.zeros(4), last.height)

    def _advance(
        self, imu: list[float], seen: list[float], contacts: np.ndarray, height: float
    ) -> Estimate:
        """One step, in plain arithmetic: NumPy would take ten times as long."""
        time, ax, ay, az, wx, wy, wz, gx, gy, gz = imu
        elapsed = 0.0 if self._time is None else time - self._time
        dt = min(max(elapsed, 0.0), LONGEST_INTERVAL)
        last_ax, last_ay, last_az = self._accel or (ax, ay, az)
        self._time = time
        self._accel = (ax, ay, az)

        vx, vy, vz = self._estimate.velocity.tolist()
        velocity = [
            vx + dt * ((ax + last_ax) / 2 + gx - wy * vz + wz * vy),
            vy + dt * ((ay + last_ay) / 2 + gy - wz * vx + wx * vz),
            vz + dt * ((az + last_az) / 2 + gz - wx * vy + wy * vx),
        ]
        std = self._estimate.std.tolist()
        std = [min(one + dt * ACCEL_ERROR, LOST_STD) for one in std]
        if any(contacts.tolist()):
            pull = -math.expm1(-dt / TIME_CONSTANT)
            velocity = [one + pull * (goal - one) for one, goal in zip(velocity, seen)]
            std = [one + pull * (SUPPORTED_STD - one) for one in std]
        self._estimate = Estimate(np.array(velocity), np.array(std), contacts, height)
        return self._estimate


def _down(quaternion: np.ndarray) -> np.ndarray:
    unit = quaternion / np.linalg.norm(quaternion, axis=1, keepdims=True)
    return -rotation_matrix(unit)[:, 2]


def _stance(
    robot: Robot,
    q: np.ndarray,
    dq: np.ndarray,
    tau: np.ndarray | None,
    gyro: np.ndarray,
    down: np.ndarray,
) -> _Stance:
    legs = robot.kinematics.legs(q)
    speeds = dq.reshape(-1, 4, 3, 1)
    spin = gyro[:, None] + (legs.axes @ speeds)[..., 0]
    velocities = (
        -(legs.jacobians @ speeds)[..., 0]
        - np.cross(gyro[:, None], legs.feet)
        - np.cross(spin, robot.foot_radius * down[:, None])
    )

    depth = (legs.feet * down[:, None]).sum(axis=2)
    lowest = depth.max(axis=1, keepdims=True)
    weights = np.maximum(depth - lowest + STANCE_HEIGHT * robot.scale.length, 0)
    if tau is not None:
        load = ground_forces(legs.jacobians, tau)[..., 2]
        weights = np.maximum(load - STANCE_FORCE * robot.scale.force, 0) * (weights > 0)
    total = weights.sum(axis=1, keepdims=True)
    weights = weights / np.where(total > 0, total, 1)
    return _Stance(velocities, weights, lowest[:, 0] + robot.foot_radius)
