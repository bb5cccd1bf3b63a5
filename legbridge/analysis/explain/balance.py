"""What must add up while a robot walks, whatever its controller.

The ground's forces, as the torques tell them, balance the weight and the acceleration
that the IMU feels. Their moments balance too, and two feet on the ground keep their
places. A wrong sensor or a weak motor breaks these laws, each in its own way.
"""

from __future__ import annotations

import functools
from functools import cached_property
from typing import Iterator, NamedTuple

import mujoco
import numpy as np
from scipy.ndimage import uniform_filter1d

from legbridge.analysis.explain.overview import Overview
from legbridge.robot import GRAVITY, Robot
from legbridge.robot.kinematics import ground_forces
from legbridge.rotations import rotation_matrix
from legbridge.sim.robot_model import build_spec

# What each law is usually off by on a healthy robot, which weighs them alike.
_FORCE_ERROR = 0.06  # of the weight
_MOMENT_ERROR = 0.025  # of the weight times the leg's length
_SLIP_ERROR = 0.04  # m/s, on a Go2
_HEIGHT_ERROR = 0.03  # of the leg's length
_SMOOTHING = 5  # rows
_FRICTION_SPEED = 0.3  # rad/s, at which dry friction has nearly its full size
_NUDGE = 0.02  # rad

FORCE = slice(0, 3)
MOMENT = slice(3, 6)
SLIP = slice(6, 9)
HEIGHT = 9
LAWS = 10
WRENCH = slice(0, 6)
STANCE = slice(6, 10)


class Effects(NamedTuple):
    """What one unit of each fault adds to the imbalance, shape (faults, rows, LAWS)."""

    encoders: np.ndarray
    """Per rad that a joint reads too high."""
    motors: np.ndarray
    """Per share of a joint's reported torque that it does not give."""
    imu: np.ndarray
    """Per rad that the IMU is turned about the base's x, and about its y."""


class Balance:
    """The laws over a short stretch, in units of their usual errors."""

    def __init__(self, run: Overview) -> None:
        self._run = run
        robot = run.robot
        self._weight = robot.mass * GRAVITY
        self._time = run.time
        self._q = run.q.astype(float)
        self._rotation = rotation_matrix(run.quaternion.astype(float))
        self._legs = robot.kinematics.legs(self._q)
        self._tau = np.zeros_like(self._q)
        depth = -self._legs.feet[..., 2]
        support = depth - np.median(depth, axis=0)
        self._needed = np.zeros((len(run), 18))
        if run.tau is not None:
            self._needed = self._needed_forces()
            self._tau = run.tau - self._joint_losses() - self._needed[:, 6:]
        self._forces = ground_forces(self._legs.jacobians, self._tau)
        if run.tau is not None:
            support = self._forces[..., 2]
        pairs = np.sort(np.argsort(-support, axis=1)[:, :2], axis=1)
        # Per row and leg: +1 and -1 for the two feet that keep bearing the most.
        self._pair = np.zeros((len(run), 4))
        np.put_along_axis(self._pair, pairs, [1.0, -1.0], axis=1)
        is_same = (pairs[1:] == pairs[:-1]).all(axis=1)
        self._pair[~(np.append(False, is_same) & np.append(is_same, False))] = 0

    def _needed_forces(self) -> np.ndarray:
        run = self._run
        speeds = np.hstack([np.zeros_like(run.gyro), run.gyro, run.dq])
        accelerations = self._rate(speeds)
        imu = run.robot.imu_position
        accelerations[:, :3] = (
            run.accel
            - np.cross(accelerations[:, 3:6], imu)
            - np.cross(run.gyro, np.cross(run.gyro, imu))
        )
        return needed_forces(run.robot, self._q, speeds, accelerations)

    def _joint_losses(self) -> np.ndarray:
        robot = self._run.robot
        dq = self._run.dq
        return (
            robot.armature * self._rate(dq)
            + robot.viscous_friction * dq
            + robot.dry_friction * np.tanh(dq / _FRICTION_SPEED)
        )

    def _rate(self, values: np.ndarray) -> np.ndarray:
        periods = np.gradient(self._time).clip(1e-3)
        return (np.gradient(values, axis=0).T / periods).T

    @cached_property
    def imbalance(self) -> np.ndarray:
        """Shape (rows, LAWS)."""
        legs = self._by_leg(self._legs.feet, self._forces).sum(axis=1)
        needed = self._wrench(self._needed[:, :3], self._needed[:, 3:6])
        return self._smoothed(legs - needed)

    def _inertial_force(self) -> np.ndarray:
        return self._run.robot.mass * self._run.accel

    def effects(self) -> Effects:
        legs = self._legs
        nominal = self._by_leg(legs.feet, self._forces)
        encoders = np.empty((4, 3, len(self._q), LAWS))
        motors = np.empty_like(encoders)
        reported = self._tau if self._run.tau is None else self._run.tau
        # Each leg has its own share, so one step serves the same joint of all four.
        for part, is_part in enumerate(np.tile(np.eye(3), 4)):
            moved = self._run.robot.kinematics.legs(self._q - _NUDGE * is_part)
            forces = ground_forces(moved.jacobians, self._tau)
            change = (nominal - self._by_leg(moved.feet, forces)) / _NUDGE
            encoders[:, part] = change.swapaxes(0, 1)
            motors[:, part] = self._torque_effect(reported * is_part).swapaxes(0, 1)
        imu = np.array([self._imu_effect(axis) for axis in np.eye(3)[:2]])
        each = (one.reshape(-1, len(self._q), LAWS) for one in (encoders, motors, imu))
        return Effects(*map(self._smoothed, each))

    def _imu_effect(self, axis: np.ndarray) -> np.ndarray:
        feet = np.cross(axis, self._legs.feet)
        wrench = self._wrench(force=np.cross(axis, self._inertial_force()))
        return wrench + self._stance(feet).sum(axis=1)

    @cached_property
    def unknowns(self) -> np.ndarray:
        """The effects of what differs among healthy runs: the load and the ground."""
        force = self._inertial_force()
        spin_up = self._rate(self._run.gyro)
        effects = [self._wrench(force=force)]
        for axis in np.eye(3):
            effects.append(self._wrench(moment=np.cross(axis, force)))
            effects.append(self._wrench(moment=axis * spin_up))
        apart = np.einsum("nl,nij,nlj->ni", self._pair, self._rotation, self._legs.feet)
        for level in apart.T[:2]:
            effects.append(np.outer(level, np.eye(LAWS)[HEIGHT]))
        return self._smoothed(np.array([*effects, *self._leg_unknowns()]))

    def _leg_unknowns(self) -> Iterator[np.ndarray]:
        """What all four legs share: inertia, friction, and feet that give and roll."""
        legs = self._legs
        dq = self._run.dq
        acceleration = self._rate(self._rate(legs.feet))
        for axis in np.eye(3):
            forces = axis * acceleration
            yield self._wrench(forces, np.cross(legs.feet, forces)).sum(axis=1)
        for loss in (dq, np.tanh(dq / _FRICTION_SPEED)):
            yield self._torque_effect(loss).sum(axis=1)
        yield self._stance(self._forces * [0, 0, 1]).sum(axis=1)
        spin = (legs.axes @ dq.reshape(-1, 4, 3, 1))[..., 0]
        rolling = np.zeros((len(dq), LAWS))
        rolling[:, SLIP] = np.einsum(
            "nl,nli->ni", self._pair, np.cross(spin, [0, 0, 1])
        )
        yield rolling

    def _torque_effect(self, torques: np.ndarray) -> np.ndarray:
        forces = ground_forces(self._legs.jacobians, torques)
        return self._wrench(forces, np.cross(self._legs.feet, forces))

    def ground_tilt(self) -> np.ndarray:
        """The IMU's turn about x and y that would make the ground level, rad."""
        height = self._stance(self._legs.feet).sum(axis=1)[:, HEIGHT]
        effects = [self._imu_effect(axis)[:, HEIGHT] for axis in np.eye(3)[:2]]
        return np.linalg.lstsq(np.transpose(effects), height, rcond=0.05)[0]

    def _by_leg(self, feet: np.ndarray, forces: np.ndarray) -> np.ndarray:
        return self._wrench(forces, np.cross(feet, forces)) + self._stance(feet)

    def _wrench(
        self, force: np.ndarray | float = 0.0, moment: np.ndarray | float = 0.0
    ) -> np.ndarray:
        result = np.zeros((*np.shape(force + moment)[:-1], LAWS))
        if self._run.tau is not None:
            lever = self._run.robot.leg_length
            result[..., FORCE] = force / (_FORCE_ERROR * self._weight)
            result[..., MOMENT] = moment / (_MOMENT_ERROR * self._weight * lever)
        return result

    def _stance(self, feet: np.ndarray) -> np.ndarray:
        robot = self._run.robot
        in_world = feet @ self._rotation.swapaxes(1, 2)
        slip = self._rate(in_world) @ self._rotation
        result = np.zeros((*feet.shape[:-1], LAWS))
        result[..., SLIP] = slip / (_SLIP_ERROR * robot.scale.speed)
        result[..., HEIGHT] = in_world[..., 2] / (_HEIGHT_ERROR * robot.leg_length)
        return result * self._pair[..., None]

    @staticmethod
    def _smoothed(values: np.ndarray) -> np.ndarray:
        return uniform_filter1d(values, _SMOOTHING, axis=-2, mode="nearest")


@functools.lru_cache(maxsize=1)
def _weightless(robot: Robot) -> mujoco.MjModel:
    model = build_spec(robot).compile()
    model.opt.gravity[:] = 0
    return model


def needed_forces(
    robot: Robot, q: np.ndarray, speeds: np.ndarray, accelerations: np.ndarray
) -> np.ndarray:
    """Per row: the force and the moment at the base origin, and twelve torques.

    `speeds` and `accelerations` have those 18 columns too, along the base's axes. The
    base's acceleration is its specific force, which stands in for gravity. The motors'
    own inertia and friction are left out.
    """
    model = _weightless(robot)
    data = mujoco.MjData(model)
    angles = data.qpos[7:]
    qvel = data.qvel
    qacc = data.qacc
    forces = np.empty((len(q), model.nv))
    for row, result in enumerate(forces):
        angles[:] = q[row]
        qvel[:] = speeds[row]
        qacc[:] = accelerations[row]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, True, result)
    return forces
