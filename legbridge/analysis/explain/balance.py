"""What must add up while a robot walks, whatever its controller.

The ground's forces, as the torques tell them, balance the weight and the acceleration
that the IMU feels. Their moments balance too, and two feet on the ground keep their
places. A wrong sensor or a weak motor breaks these laws, each in its own way.
"""

from __future__ import annotations

from functools import cached_property
from typing import Iterator, NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from legbridge.analysis.explain.overview import Overview
from legbridge.analysis.identification import dynamics
from legbridge.analysis.identification.dynamics import Dynamics, RigidBodies
from legbridge.robot import GRAVITY
from legbridge.robot.kinematics import ground_forces
from legbridge.rotations import rotation_matrix

# What each law is usually off by on a healthy robot, which weighs them alike.
_FORCE_ERROR = 0.06  # of the weight
_MOMENT_ERROR = 0.025  # of the weight times the leg's length
_SLIP_ERROR = 0.04  # m/s, on a Go2
_HEIGHT_ERROR = 0.03  # of the leg's length
_SMOOTHING = 5  # rows
_NUDGE = 0.02  # rad

FORCE = slice(0, 3)
MOMENT = slice(3, 6)
SLIP = slice(6, 9)
HEIGHT = 9
LAWS = 10
WRENCH = slice(0, 6)
STANCE = slice(6, 10)


class HealthyRobot(NamedTuple):
    """The twin from which a single joint's fault departs."""

    bodies: RigidBodies
    values: np.ndarray
    """As `dynamics` orders them."""
    reported_share: float
    """The torque that a motor reports, over the one that it is asked for."""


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

    def __init__(self, run: Overview, healthy: HealthyRobot) -> None:
        self._run = run
        robot = run.robot
        self._weight = robot.mass * GRAVITY
        self._q = run.q.astype(float)
        self._rotation = rotation_matrix(run.quaternion.astype(float))
        self._legs = robot.kinematics.legs(self._q)
        self._laws = Dynamics(healthy.bodies, run)
        self._trunk_terms = self._laws.trunk_terms()
        strength = 1 / healthy.values[dynamics.MODEL]
        self._values = strength * healthy.values
        self._given = self._tau = np.zeros_like(self._q)
        if run.tau is not None:
            self._given = strength * run.tau / healthy.reported_share
            self._tau = self._given - self._laws.own_torques(self._values)
        self._forces = ground_forces(self._legs.jacobians, self._tau)
        depth = -self._legs.feet[..., 2]
        support = depth - np.median(depth, axis=0)
        if run.tau is not None:
            support = self._forces[..., 2]
        pairs = np.sort(np.argsort(-support, axis=1)[:, :2], axis=1)
        # Per row and leg: +1 and -1 for the two feet that keep bearing the most.
        self._pair = np.zeros((len(run), 4))
        np.put_along_axis(self._pair, pairs, [1.0, -1.0], axis=1)
        is_same = (pairs[1:] == pairs[:-1]).all(axis=1)
        self._pair[~(np.append(False, is_same) & np.append(is_same, False))] = 0

    @cached_property
    def imbalance(self) -> np.ndarray:
        """Shape (rows, LAWS)."""
        wrench = self._laws.wrench_of(self._given) - self._trunk_terms @ self._values
        stance = self._stance(self._legs.feet).sum(axis=1)
        return self._smoothed(self._wrench(*np.hsplit(wrench, 2)) + stance)

    def _inertial_force(self) -> np.ndarray:
        return self._run.robot.mass * self._run.accel

    def effects(self) -> Effects:
        legs = self._legs
        nominal = self._by_leg(legs.feet, self._forces)
        encoders = np.empty((4, 3, len(self._q), LAWS))
        # Each leg has its own share, so one step serves the same joint of all four.
        for part, is_part in enumerate(np.tile(np.eye(3), 4)):
            moved = self._run.robot.kinematics.legs(self._q - _NUDGE * is_part)
            forces = ground_forces(moved.jacobians, self._tau)
            change = (nominal - self._by_leg(moved.feet, forces)) / _NUDGE
            encoders[:, part] = change.swapaxes(0, 1)
        wrenches = (self._laws.wrench_of(self._given * one) for one in np.eye(12))
        motors = np.array([self._wrench(*np.hsplit(one, 2)) for one in wrenches])
        imu = np.array([self._imu_effect(axis) for axis in np.eye(3)[:2]])
        each = (one.reshape(-1, len(self._q), LAWS) for one in (encoders, motors, imu))
        return Effects(*map(self._smoothed, each))

    def _imu_effect(self, axis: np.ndarray) -> np.ndarray:
        feet = np.cross(axis, self._legs.feet)
        wrench = self._wrench(force=np.cross(axis, self._inertial_force()))
        return wrench + self._stance(feet).sum(axis=1)

    @cached_property
    def unknowns(self) -> np.ndarray:
        """The effects of what may differ from the twin in a healthy robot."""
        wrenches = (self._wrench(*np.hsplit(one, 2)) for one in self._body_unknowns())
        return self._smoothed(np.array([*wrenches, *self._ground_unknowns()]))

    def _body_unknowns(self) -> Iterator[np.ndarray]:
        """The twin's own values, but alike on all legs. A fault has biased them."""
        terms = np.moveaxis(self._trunk_terms, 2, 0)
        yield from (terms[dynamics.MODEL], *terms[dynamics.PAYLOAD :])
        yield from terms[dynamics.JOINT_VALUES].reshape(3, 12, -1, 6).sum(axis=1)
        spin_up = self._laws.spin_up
        for axis in np.eye(3):
            yield np.hstack([np.zeros_like(spin_up), axis * spin_up])

    def _ground_unknowns(self) -> Iterator[np.ndarray]:
        """A slope, and feet that give and roll."""
        legs = self._legs
        apart = np.einsum("nl,nij,nlj->ni", self._pair, self._rotation, legs.feet)
        for level in apart.T[:2]:
            yield np.outer(level, np.eye(LAWS)[HEIGHT])
        yield self._stance(self._forces * [0, 0, 1]).sum(axis=1)
        spin = (legs.axes @ self._run.dq.reshape(-1, 4, 3, 1))[..., 0]
        rolling = np.zeros((len(spin), LAWS))
        rolling[:, SLIP] = np.einsum(
            "nl,nli->ni", self._pair, np.cross(spin, [0, 0, 1])
        )
        yield rolling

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
        slip = self._laws.rate(in_world) @ self._rotation
        result = np.zeros((*feet.shape[:-1], LAWS))
        result[..., SLIP] = slip / (_SLIP_ERROR * robot.scale.speed)
        result[..., HEIGHT] = in_world[..., 2] / (_HEIGHT_ERROR * robot.leg_length)
        return result * self._pair[..., None]

    @staticmethod
    def _smoothed(values: np.ndarray) -> np.ndarray:
        return uniform_filter1d(values, _SMOOTHING, axis=-2, mode="nearest")
