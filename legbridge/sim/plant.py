"""The robot's body and motors in MuJoCo: the truth, which the bridge never sees."""

from __future__ import annotations

import math
from typing import Sequence

import mujoco
import numpy as np

from legbridge.robot import GRAVITY, LEGS, Robot
from legbridge.rotations import quaternion_product, tilt, turn_about
from legbridge.sim.motor_law import Servos, gear_play
from legbridge.sim.parameters import SimParameters
from legbridge.sim.robot_model import JOINTS
from legbridge.sim.scene import PREFIX, build_scene, terrain_of

_CREEP = 0.01  # rad/s, at which a trapped joint gives way to its motor's peak torque
# The harness is four straps at the hips, from a trolley that follows the robot.
_STRAP_STRETCH = 0.005  # m, under the robot's weight
_STRAP_DAMPING = 0.01  # s
_TROLLEY_DRAG = 1.0  # per second, for a robot that hangs free
_WINCH_SPEED = 0.2  # m/s


class Plant:
    """It starts at rest in `pose`, with its feet on the ground.

    Each `advance` takes one period of the state rate.
    """

    def __init__(
        self, robot: Robot, parameters: SimParameters, pose: np.ndarray
    ) -> None:
        self.period = period = 1 / parameters.state_rate
        self.robot = robot
        self.is_users_model = bool(parameters.model)
        self.terrain = terrain_of(robot, parameters)
        self._substeps = math.ceil(period / parameters.timestep - 1e-9)
        self.model = model = build_scene(robot, parameters, period / self._substeps)
        self.data = data = mujoco.MjData(model)
        joints = [model.joint(name) for name in JOINTS]
        self._q_index = np.array([joint.qposadr[0] for joint in joints])
        self._dq_index = np.array([joint.dofadr[0] for joint in joints])
        self._feet = [model.site(PREFIX + leg).id for leg in LEGS]
        self._leg_of_body = np.full(model.nbody, -1)
        for index, joint in enumerate(joints):
            self._leg_of_body[model.body_weldid == joint.bodyid[0]] = index // 3
        root = model.joint(model.body_jntadr[model.body_rootid[joints[0].bodyid[0]]])
        # Each access to an attribute of MuJoCo's costs as much as an array operation.
        self._qpos = data.qpos
        self._qvel = data.qvel
        self._force = data.actuator_force
        self._range = model.actuator_forcerange
        self._sensed = data.sensordata
        self._pose = data.qpos[root.qposadr[0] :][:7]
        self._twist = data.qvel[root.dofadr[0] :][:6]
        self._servos = Servos(
            data.ctrl, model.actuator_biasprm, model.actuator_forcerange
        )
        self._friction = model.dof_damping[self._dq_index]
        self._backlash = parameters.world.backlash
        self._damping = parameters.world.damping
        self._kp = self._kd = self._drive = np.zeros(12)
        self.harness = parameters.world.harness
        """The height at which the rope is to hold the base, m. A winch follows it."""
        self._rope = self.harness
        self._harness_wrench = data.xfrc_applied[root.bodyid[0]]
        self.play = np.zeros(12)
        """Each motor's angle less its link's, rad."""
        self.set_strength(np.full(12, parameters.world.motor_strength))
        self.place(pose)

    def place(self, pose: np.ndarray, roll: float = 0.0) -> None:
        """Put the robot at rest over the origin. A rolled one drops from just above."""
        robot = self.robot
        terrain = self.terrain
        height = robot.foot_radius - robot.kinematics.feet(pose)[:, 2].min()
        if roll:
            height = robot.standing_height
        height = max(height, self.harness)
        self._qvel[:] = 0
        self._earlier_dq = self.dq
        self._qpos[self._q_index] = pose
        self._pose[:3] = terrain.rotation @ [0, 0, height + terrain.height(np.zeros(2))]
        rolled = turn_about([1, 0, 0], roll)
        mujoco.mju_mulQuat(self._pose[3:], terrain.quaternion, rolled)
        mujoco.mj_forward(self.model, self.data)

    def turn(self, angle: float) -> None:
        """Turn the robot on the spot, about the vertical, rad."""
        turned = quaternion_product(turn_about([0, 0, 1], angle), self._pose[3:])
        self._pose[3:] = turned
        mujoco.mj_forward(self.model, self.data)

    def set_strength(self, strength: np.ndarray) -> None:
        """For each motor, the torque that it gives over the torque that it should."""
        self.strength = strength
        self.command(self._kp, self._kd, self._drive)

    def trap(self, joint: int | None) -> None:
        """Hold one joint still, and free all others."""
        friction = self._friction.copy()
        if joint is not None:
            friction[joint] = self.robot.torque_limit[joint] / _CREEP
            # The contact solver would take that damping of a moving joint for a blow.
            self.data.qvel[self._dq_index[joint]] = 0
        self.model.dof_damping[self._dq_index] = friction

    def command(self, kp: np.ndarray, kd: np.ndarray, drive: np.ndarray) -> None:
        """From now on the torque is `drive` - `kp` q - `kd` dq, within its limits."""
        self._kp = kp
        self._kd = kd
        self._drive = drive
        self._true_kd = self.strength * self._damping * kd
        self._servos.set_gains(self.strength * kp, self._true_kd)
        self._servos.drive(self.strength * drive)

    def advance(self) -> None:
        robot = self.robot
        self._earlier_dq = dq = self.dq
        limit = self.strength * robot.torque_limit
        self._servos.limit(dq, limit, robot.full_torque_speed, robot.speed_limit)
        if self._backlash:
            torque = self._drive - self._kp * self.q - self._kd * dq
            self.play = gear_play(self._backlash, torque, self._kp)
            self._servos.drive(self.strength * (self._drive - self._kp * self.play))
        if self._rope or self.harness:
            self._step_in_harness()
        else:
            mujoco.mj_step(self.model, self.data, self._substeps)

    def _step_in_harness(self) -> None:
        robot = self.robot
        floor = float(self.terrain.height(np.zeros(2)))
        stiffness = robot.mass * GRAVITY / 4 / _STRAP_STRETCH
        reach = _WINCH_SPEED * self.model.opt.timestep
        for _ in range(self._substeps):
            self._rope += np.clip(self.harness - self._rope, -reach, reach)
            rotation = self._rotation
            arms = robot.hip_positions @ rotation.T
            velocities = self._twist[:3] + np.cross(rotation @ self._twist[3:], arms)
            stretch = floor + self._rope - (self._pose[2] + arms[:, 2])
            pull = stiffness * (stretch - _STRAP_DAMPING * velocities[:, 2])
            pull = np.where((stretch > 0) & (self._rope > 0), pull.clip(0), 0.0)
            forces = -_TROLLEY_DRAG / GRAVITY * pull[:, None] * velocities
            forces[:, 2] = pull
            self._harness_wrench[:3] = forces.sum(0)
            self._harness_wrench[3:] = np.cross(arms, forces).sum(0)
            mujoco.mj_step(self.model, self.data)

    def push(self, kick: Sequence[float]) -> None:
        """Add `kick`, m/s in the base frame, to the base's velocity."""
        self._twist[:3] += self._rotation @ np.asarray(kick, float)

    @property
    def q(self) -> np.ndarray:
        return self._qpos[self._q_index]

    @property
    def dq(self) -> np.ndarray:
        return self._qvel[self._dq_index]

    @property
    def torque(self) -> np.ndarray:
        """N m, during the last step."""
        # MuJoCo reports kd times the speed before the step, but applies it to the speed
        # after, unless the motor is at its limit.
        change = (self.dq - self._earlier_dq) / self._substeps
        force = self._force
        is_free = (self._range[:, 0] < force) & (force < self._range[:, 1])
        return force - is_free * self._true_kd * change

    @property
    def position(self) -> np.ndarray:
        return self._pose[:3].copy()

    @property
    def quaternion(self) -> np.ndarray:
        return self._pose[3:].copy()

    @property
    def velocity(self) -> np.ndarray:
        """Of the base origin, in the base frame, m/s."""
        return self._twist[:3] @ self._rotation

    @property
    def angular_velocity(self) -> np.ndarray:
        """In the base frame, rad/s."""
        return self._twist[3:].copy()

    @property
    def specific_force(self) -> np.ndarray:
        """At the IMU, in the base frame, m/s^2."""
        return self._sensed[:3].copy()

    @property
    def foot_forces(self) -> np.ndarray:
        """Normal to the ground, N, shape (4,)."""
        return self._sensed[3:7].copy()

    @property
    def foot_positions(self) -> np.ndarray:
        """Of the feet's centres in the world, m, shape (4, 3)."""
        return self.data.site_xpos[self._feet]

    @property
    def foot_slip(self) -> np.ndarray:
        """The level speed of each foot's lowest point, m/s. A rolling foot has none."""
        twists = np.empty((4, 6))
        for site, twist in zip(self._feet, twists):
            mujoco.mj_objectVelocity(
                self.model, self.data, mujoco.mjtObj.mjOBJ_SITE, site, twist, 0
            )
        return np.hypot(
            twists[:, 3] - self.robot.foot_radius * twists[:, 1],
            twists[:, 4] + self.robot.foot_radius * twists[:, 0],
        )

    @property
    def legs_touch(self) -> bool:
        """Whether one leg touches another."""
        bodies = self.model.geom_bodyid[self.data.contact.geom]
        first, second = self._leg_of_body[bodies].T
        return bool(((first >= 0) & (second >= 0) & (first != second)).any())

    @property
    def height(self) -> float:
        """Of the base origin above the ground under it, m."""
        return float(self.terrain.clearance(self._pose[:3]))

    @property
    def tilt(self) -> float:
        """Of the base from the vertical, rad."""
        return tilt(self._pose[3:])

    @property
    def fallen(self) -> bool:
        """Also true of a robot that lies down on purpose."""
        # On stairs, the ground under the base may be a step above the rear feet.
        under_feet = self.terrain.height(self.foot_positions @ self.terrain.rotation)
        height = (self._pose[:3] @ self.terrain.rotation)[2] - under_feet.min()
        return bool(self.robot.is_fallen(height, math.cos(self.tilt)))

    @property
    def _rotation(self) -> np.ndarray:
        matrix = np.empty(9)
        mujoco.mju_quat2Mat(matrix, self._pose[3:])
        return matrix.reshape(3, 3)
