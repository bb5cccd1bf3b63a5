"""The laws of motion of a recorded robot, which are linear in all that is fitted.

A leg in the air needs all of its motors' torque for itself. What a leg on the ground
has left over tells the ground's force, and those forces carry the trunk. Identification
and the search for a faulty joint both rest on these two laws.
"""

from __future__ import annotations

from typing import Protocol

import mujoco
import numpy as np
from scipy.ndimage import uniform_filter1d

from legbridge.analysis.identification.commands import interpolated
from legbridge.robot import Robot
from legbridge.robot.kinematics import ground_forces
from legbridge.rotations import rotation_matrix
from legbridge.sim.body import payload_box
from legbridge.sim.robot_model import JOINTS

# The values, by their place in a vector. The laws give the torque that the motors must
# be asked for, so each value is divided by the motors' strength.
MODEL = 0
"""This multiplies the model's own masses, and so is one over the strength."""
JOINT_VALUES = slice(1, 37)
"""Twelve each of armature, viscous friction and dry friction."""
PAYLOAD = 37
CENTRE_SHIFT = slice(38, 41)
SIZE = 41

_SLIDING = 0.1  # rad/s, at which dry friction has nearly its full size
# MuJoCo's dry friction turns this long before the joint does, and the twin runs there.
_FRICTION_LEAD = 0.0095  # s; half the default solref times the default solimp
_SPEED_SMOOTHING = 0.01  # s, so that noise does not decide the friction's sign
REACH = 5
"""The rows on each side that go into a derivative. A recorder's stamps jitter more than
a robot's clock, so they are evened out over those."""


class RecordedMotion(Protocol):
    time: np.ndarray
    q: np.ndarray
    dq: np.ndarray
    quaternion: np.ndarray
    gyro: np.ndarray
    accel: np.ndarray


class RigidBodies:
    """The masses of a model from `load_spec`."""

    def __init__(self, spec: mujoco.MjSpec, robot: Robot) -> None:
        self.robot = robot
        self._model = model = spec.compile()
        model.opt.gravity[:] = 0
        joints = [model.joint(name) for name in JOINTS]
        base = model.body(model.body_rootid[joints[0].bodyid[0]])
        self._angles = [joint.qposadr[0] for joint in joints]
        dofs = [joint.dofadr[0] for joint in joints]
        self._dofs = [*range(base.dofadr[0], base.dofadr[0] + 6), *dofs]
        self._orientation = model.jnt_qposadr[base.jntadr[0]] + 3
        self.mass = float(base.subtreemass[0])
        self.trunk_mass = float(base.mass[0])
        values = (model.dof_armature, model.dof_damping, model.dof_frictionloss)
        self.joint_values = np.array(values)[:, dofs]
        """Its own armature, viscous friction and dry friction, shape (3, 12)."""

    def needed_forces(
        self, q: np.ndarray, speeds: np.ndarray, accelerations: np.ndarray
    ) -> np.ndarray:
        """Per row: the force and the moment at the base origin, and twelve torques.

        `speeds` and `accelerations` have those 18 columns too, along the base's axes.
        The base's acceleration is its specific force, which stands in for gravity.
        """
        model = self._model
        data = mujoco.MjData(model)
        states = [np.tile(model.qpos0, (len(q), 1)), *np.zeros((2, len(q), model.nv))]
        states[0][:, self._orientation : self._orientation + 4] = (1, 0, 0, 0)
        states[0][:, self._angles] = q
        states[1][:, self._dofs] = speeds
        states[2][:, self._dofs] = accelerations
        qpos, qvel, qacc = data.qpos, data.qvel, data.qacc
        forces = np.empty((len(q), model.nv))
        for qpos[:], qvel[:], qacc[:], result in zip(*states, forces):
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            mujoco.mj_comVel(model, data)
            mujoco.mj_rne(model, data, True, result)
        return forces[:, self._dofs]


class Dynamics:
    """Arrays have a row for each state. A wrench is a force and its moment."""

    def __init__(self, bodies: RigidBodies, motion: RecordedMotion) -> None:
        robot = bodies.robot
        self._bodies = bodies
        self._periods = uniform_filter1d(np.gradient(motion.time), 2 * REACH - 1)
        q, dq = motion.q.astype(float), motion.dq.astype(float)
        self._spin = motion.gyro.astype(float)
        self.spin_up = self.rate(self._spin)
        self._accel = motion.accel - self._turning(robot.imu_position)
        self.ddq = self.rate(dq)

        speeds = np.hstack([np.zeros_like(self._spin), self._spin, dq])
        accelerations = np.hstack([self._accel, self.spin_up, self.ddq])
        needed = bodies.needed_forces(q, speeds, accelerations)
        self._trunk_needs = needed[:, :6]
        width = max(1, round(_SPEED_SMOOTHING / np.median(self._periods)) | 1)
        speeds = uniform_filter1d(dq, width, axis=0)
        soon = interpolated(motion.time + _FRICTION_LEAD, motion.time, speeds)
        sliding = np.tanh(soon / _SLIDING)
        self.joint_terms = np.stack([needed[:, 6:], self.ddq, dq, sliding], -1)
        """What `MODEL` and a joint's own three values multiply, shape (rows, 12, 4)."""

        legs = robot.kinematics.legs(q)
        to_sole = -robot.foot_radius * rotation_matrix(motion.quaternion)[:, None, 2]
        jacobians = legs.jacobians + np.cross(legs.axes, to_sole[..., None], axis=-2)
        by_part = [
            ground_forces(jacobians, np.broadcast_to(is_part, q.shape))
            for is_part in np.tile(np.eye(3), 4)
        ]
        forces = np.stack(by_part, 2)
        moments = np.cross((legs.feet + to_sole)[:, :, None], forces)
        self._per_torque = np.concatenate([forces, moments], -1).reshape(-1, 12, 6)

    def rate(self, values: np.ndarray) -> np.ndarray:
        """The derivative by time, of fourth order so that it also suits 50 Hz."""
        padded = np.concatenate(
            [values[:1], values[:1], values, values[-1:], values[-1:]]
        )
        change = 8 * (padded[3:-1] - padded[1:-3]) - (padded[4:] - padded[:-4])
        change[[0, 1, -2, -1]] = 12 * np.gradient(values, axis=0)[[0, 1, -2, -1]]
        return (change.T / (12 * self._periods.clip(1e-4))).T

    def own_torques(self, values: np.ndarray) -> np.ndarray:
        """What the legs need for themselves, N m."""
        factors = np.vstack(
            [np.full(12, values[MODEL]), values[JOINT_VALUES].reshape(3, 12)]
        )
        return np.einsum("rjk,kj->rj", self.joint_terms, factors)

    def wrench_of(self, torques: np.ndarray) -> np.ndarray:
        """That of the ground, if the legs press on it with `torques`."""
        return np.einsum("rj,rjw->rw", torques, self._per_torque)

    def trunk_terms(self) -> np.ndarray:
        """These times the values give `wrench_of` the motors' whole torques.

        The shape is (rows, 6, SIZE).
        """
        terms = np.empty((len(self.ddq), 6, SIZE))
        terms[..., MODEL] = self._trunk_needs + self.wrench_of(self.joint_terms[..., 0])
        own = np.einsum("rjk,rjw->rwkj", self.joint_terms[..., 1:], self._per_torque)
        terms[..., JOINT_VALUES] = own.reshape(-1, 6, 36)
        box = payload_box(self._bodies.robot, 1.0)
        force = self._accel + self._turning(np.array(box.centre))
        moment = np.cross(box.centre, force) + self.spin_up @ box.tensor
        terms[..., PAYLOAD] = np.hstack([force, moment])
        shifts = [
            np.hstack([self._turning(axis), np.cross(axis, self._accel)])
            for axis in np.eye(3)
        ]
        terms[..., CENTRE_SHIFT] = self._bodies.trunk_mass * np.stack(shifts, -1)
        return terms

    def _turning(self, point: np.ndarray) -> np.ndarray:
        """The acceleration of a point of the trunk, less that of the base origin."""
        spin = self._spin
        return np.cross(self.spin_up, point) + np.cross(spin, np.cross(spin, point))
