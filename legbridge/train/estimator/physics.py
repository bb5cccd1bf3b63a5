"""What physics says about two successive samples. Nothing here has a memory, so training runs it on all at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from legbridge.core.estimator import SAMPLE_FIELDS
from legbridge.core.kinematics import joint_axes, leg_kinematics
from legbridge.core.robot import GO2, GRAVITY, LEFT
from legbridge.core.rotations import rotation_matrix
from legbridge.train.estimator.algebra import Bilinear, Constants, Trigonometric

MIRROR = np.stack([np.ones(4), LEFT, np.ones(4)], axis=1)
"""Makes a vector at any leg look as it would at a left one, so that one network serves all four."""
TRACE_SIZE = 9 + 9 * 3 + 1
"""What a sample leaves for the next: its rotation, its feet, forces and acceleration, and a one."""
CUES, DOUBTS = 29, 3
LOAD_CUE = 2
_SINGULAR = 1e-7  # m^6; a standing leg's squared determinant is 2e-4
_COMPLIANCE = 1e-4  # m/N, the order of a foot's give


class Evidence(NamedTuple):
    """Shapes follow the batch axis. Vectors are in the base frame, and velocities are the IMU's."""

    dt: Tensor
    """s, (1, 1)."""
    log_dt: Tensor
    """Relative to 10 ms, (1, 1)."""
    turn: Tensor
    """(3, 3): a row vector in the last sample's base frame, times this, is in the present one."""
    acceleration: Tensor
    """Without gravity, the mean of the two samples, m/s^2, (1, 3)."""
    acceleration_step: Tensor
    """From the last sample to this one, m/s^2, (1, 3)."""
    seen: Tensor
    """The velocity if a foot has rolled without slip or give since the last sample, m/s, (4, 3)."""
    doubts: Tensor
    """The directions in which `seen` may be wrong: stale, not rolling, or giving under load. m/s, (4, 3 DOUBTS)."""
    cues: Tensor
    """What the network may judge each foot by, mirrored and scaled to about one, (4, CUES)."""
    lever: Tensor
    """The IMU's velocity less the base origin's, m/s, (1, 3)."""
    lowest: Tensor
    """The depth of the lowest foot's sole below the base origin, m, (1, 1)."""
    lift: Tensor
    """Of each foot above the lowest, m, (4, 1)."""


class Instant(NamedTuple):
    """What one sample says by itself."""

    dt: Tensor
    gyro: Tensor
    down: Tensor
    rotation: Tensor
    vectors: Tensor
    """The feet from the IMU, their forces and the acceleration, (9, 3)."""
    feet: Tensor
    seen: Tensor
    rolling: Tensor


class Physics(Constants):
    """Leg odometry and strapdown inertia.

    `robot_error` is what calibration finds of one robot's geometry and give: a linear map from a foot's velocity
    and doubts to the error of that velocity. Training in simulation leaves it at zero.
    """

    def __init__(self) -> None:
        super().__init__()
        self.geometry = Trigonometric(_geometry)
        self.rotation = Bilinear(_rotation, 4, 4)
        self.foot_motion = Bilinear(_foot_motion, 21, 3)
        self.cofactors = Bilinear(_cofactors, 9, 9)
        self.solve = Bilinear(_solve, 9, 12)
        self.cross = Bilinear(np.cross, 3, 3)
        self.robot_error = nn.Parameter(torch.zeros(3 + 3 * DOUBTS, 3), requires_grad=False)
        vector, spin = MIRROR, MIRROR * LEFT[:, None]
        cue_scales = [
            *(vector / 60, vector / 0.3, vector / 0.3, vector / 0.1, vector / 0.1),  # force, foot, doubts
            *(np.full((4, 1), 1 / 0.03), np.full((4, 1), 1 / 100)),  # lift, all feet's load
            *(vector / 5, vector / 5, spin / 2, vector * 2),  # acceleration, its step, gyro, down
        ]
        self.keep(
            cue_scales=np.concatenate(cue_scales, axis=1),
            lever_arm=np.cross(np.eye(3), GO2.imu_position),
            imu_position=GO2.imu_position,
            each_leg=np.ones((4, 1)),
        )

    def instant(self, sample: Tensor) -> Instant:
        """`sample` has shape (n, size), and holds `SAMPLE_FIELDS`."""
        n = len(sample)
        dt, q, dq, tau, quaternion, gyro, accel = sample[:, None].split(list(SAMPLE_FIELDS.values()), -1)
        rotation, length = self.rotation(quaternion, quaternion).split([9, 1], -1)
        rotation = (rotation / length).reshape(n, 3, 3)
        down = -rotation[:, 2:]
        geometry = self.geometry(q.reshape(n, 12))
        feet, jacobians, _ = geometry.split([3, 9, 9], -1)
        foot_speed, foot_spin = self.foot_motion(geometry, dq.reshape(n, 4, 3)).split(3, -1)
        rolling = self.cross(foot_spin + gyro, down) * -GO2.foot_radius
        torques = torch.cat([tau.reshape(n, 4, 3), jacobians], -1)
        force, determinant = self.solve(self.cofactors(jacobians, jacobians), torques).split([3, 1], -1)
        force = force * (determinant / (determinant * determinant + _SINGULAR))
        vectors = torch.cat([feet, force, accel + GRAVITY * down], 1)
        return Instant(dt, gyro, down, rotation, vectors, feet, self.cross(feet, gyro) - foot_speed, rolling)

    @staticmethod
    def trace(now: Instant) -> Tensor:
        """Shape (n, TRACE_SIZE). All zeros stand for no sample."""
        return torch.cat([now.rotation.flatten(1), now.vectors.flatten(1), torch.ones_like(now.dt[:, 0])], -1)

    def evidence(self, now: Instant, trace: Tensor) -> Evidence:
        """Compare a sample with the `trace` of the one before.

        Differences of angles say exactly how far the base went, at any rate, where sampled speeds are aliased.
        """
        n = len(trace)
        rotation, vectors, known = trace[:, None].split([9, 27, 1], -1)
        turn = rotation.reshape(n, 3, 3).transpose(1, 2) @ now.rotation
        change = (now.vectors - vectors.reshape(n, 9, 3) @ turn) * known
        foot_rate, force_rate, _ = (change / now.dt).split([4, 4, 1], 1)
        _, force, acceleration = now.vectors.split([4, 4, 1], 1)
        step = change[:, 8:]
        staleness = (now.seen + foot_rate) * known
        seen = now.seen - staleness + now.rolling
        doubts = torch.cat([staleness, now.rolling, force_rate * _COMPLIANCE], -1)
        seen = seen + torch.cat([seen, doubts], -1) @ self.robot_error

        depth = (now.feet + self.imu_position) @ now.down.transpose(1, 2)
        lowest = depth.amax(1, keepdim=True)
        lift = lowest - depth
        shared = torch.cat([force.sum(1, keepdim=True)[..., 2:], acceleration, step, now.gyro, now.down], -1)
        cues = torch.cat([force, now.feet, doubts, lift, shared * self.each_leg], -1) * self.cue_scales
        return Evidence(
            dt=now.dt,
            log_dt=torch.log(now.dt * 100),
            turn=turn,
            acceleration=acceleration - 0.5 * step,
            acceleration_step=step,
            seen=seen,
            doubts=doubts,
            cues=torch.tanh(cues * 0.4) * 2.5,
            lever=now.gyro @ self.lever_arm,
            lowest=lowest + GO2.foot_radius,
            lift=lift,
        )


def _geometry(q: np.ndarray) -> np.ndarray:
    feet, jacobians = leg_kinematics(q)
    matrices = [matrix.reshape(-1, 4, 9) for matrix in (jacobians, joint_axes(q))]
    return np.concatenate([feet - GO2.imu_position, *matrices], -1)


def _rotation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For a = b, a quaternion's rotation matrix times its squared length, and that squared length."""
    mixed = (rotation_matrix(a + b) - rotation_matrix(a - b)) / 4
    return np.append(mixed + (a @ b) * np.eye(3), a @ b)


def _foot_motion(geometry: np.ndarray, dq: np.ndarray) -> np.ndarray:
    """A foot's velocity and angular velocity relative to the base."""
    return geometry[3:].reshape(6, 3) @ dq


def _cofactors(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For a = b, a matrix's inverse transpose times its determinant."""
    return np.cross(np.roll(a.reshape(3, 3), -1, 0), np.roll(b.reshape(3, 3), -2, 0))


def _solve(cofactors: np.ndarray, torques_and_jacobian: np.ndarray) -> np.ndarray:
    """The ground's force times the Jacobian's determinant, and that determinant."""
    torques, first_row = torques_and_jacobian[:3], torques_and_jacobian[3:6]
    return np.append(-cofactors.reshape(3, 3) @ torques, cofactors[:3] @ first_row)
