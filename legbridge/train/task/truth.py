"""The robots' true state, which the rewards and the critic see, and the policy not."""

from __future__ import annotations

from dataclasses import dataclass, replace

import mujoco
import numpy as np
import torch
from torch import Tensor

from legbridge.robot import GRAVITY, LEGS, Robot
from legbridge.rotations import heading, quaternion_product, rotation_matrix
from legbridge.train.physics.engine import Physics
from legbridge.train.task.ground import BatchedGround
from legbridge.train.task.sampler import Sampler

_LOADED = 3.0  # N on a Go2's foot
_LOOK_AHEAD = 0.25  # s
_NOSE_MARGIN = 0.06  # m on a Go2
_ACCEL_RANGE = 16 * GRAVITY  # assumed


@dataclass
class Truth:
    """One row per robot. Vectors are in the base frame; feet are in leg order."""

    rotation: Tensor
    """Base to floor frame, shape (robots, 3, 3)."""
    quaternion: Tensor
    """Base to a level frame."""
    velocity: Tensor
    gyro: Tensor
    gravity: Tensor
    """The unit vector that points down."""
    floor_normal: Tensor
    q: Tensor
    dq: Tensor
    heading: Tensor
    """About the floor's normal, rad."""
    height: Tensor
    """Of the base above the mean of the ground under the feet, m."""
    ground: Tensor
    """Height under each foot, relative to that mean, m."""
    ground_ahead: Tensor
    """How much higher it is a little further along the commanded direction, m."""
    nose_height: Tensor
    """Of the trunk's lower front end above the ground just ahead of it, m."""
    feet: Tensor
    """Their x and y in the floor's frame, m, shape (robots, 4, 2)."""
    foot_height: Tensor
    """Of each sole above the ground under it, m."""
    contact: Tensor
    """1 for a loaded foot, otherwise 0."""
    limb_contacts: Tensor
    """How many thighs and calves touch the ground or another leg."""


class TruthReader:
    """Reads the engine's arrays, on each robot's own ground."""

    def __init__(
        self,
        physics: Physics,
        model: mujoco.MjModel,
        draw: Sampler,
        robot: Robot,
        ground: BatchedGround,
    ) -> None:
        self._robot = robot
        self._ground = ground
        self._qpos = physics.data("qpos")
        self._qvel = physics.data("qvel")
        self._sensed = physics.data("sensordata")
        self._geoms = physics.data("geom_xpos")
        self._feet = draw.constant([model.geom(leg).id for leg in LEGS])
        self._nose = draw.constant(_nose(robot))

    def read(self, command: Tensor) -> Truth:
        qpos = self._qpos
        rotation = rotation_matrix(qpos[:, 3:7])
        feet = self._geoms.index_select(1, self._feet)
        travel = command[:, None, :2] @ rotation[:, :, :2].mT
        nose = (qpos[:, :3] + rotation @ self._nose)[:, None]
        points = torch.cat([feet, feet + _LOOK_AHEAD * travel, nose], 1)
        heights = self._ground.height(points)
        under_feet, ahead, under_nose = heights.split(4, -1)
        mean_ground = under_feet.mean(-1)
        soles = feet[:, :, 2] - self._robot.foot_radius
        return Truth(
            rotation=rotation,
            quaternion=quaternion_product(self._ground.lean, qpos[:, 3:7]),
            velocity=in_base_frame(self._qvel[:, :3], rotation),
            gyro=self._qvel[:, 3:6],
            gravity=in_base_frame(self._ground.down, rotation),
            floor_normal=rotation[:, 2],
            q=qpos[:, 7:],
            dq=self._qvel[:, 6:],
            heading=torch.atan2(rotation[:, 1, 0], rotation[:, 0, 0]),
            height=qpos[:, 2] - mean_ground,
            ground=under_feet - mean_ground[:, None],
            ground_ahead=ahead - under_feet,
            nose_height=nose[:, 0, 2] - under_nose[:, 0],
            feet=feet[:, :, :2],
            foot_height=(soles - under_feet).clamp(min=0),
            contact=(self._sensed[:, 3:7] > _LOADED * self._robot.scale.force).float(),
            limb_contacts=self._sensed[:, 7:].clamp(max=1).sum(-1),
        )

    def brought_up_to_date(self, truth: Truth, fresh: Tensor) -> Truth:
        """`truth` after pushes and restarts. The feet of `fresh` robots are unknown."""
        rotation = rotation_matrix(self._qpos[:, 3:7])
        under_base = self._ground.height(self._qpos[:, None, :2])[:, 0]
        feet = {
            name: getattr(truth, name).masked_fill(fresh[:, None], 0.0)
            for name in ("ground", "ground_ahead", "foot_height", "contact")
        }
        return replace(
            truth,
            velocity=in_base_frame(self._qvel[:, :3], rotation),
            gravity=in_base_frame(self._ground.down, rotation),
            floor_normal=rotation[:, 2],
            height=torch.where(fresh, self._qpos[:, 2] - under_base, truth.height),
            **feet,
        )

    def scan(self, points: Tensor) -> Tensor:
        """The base's height above the ground at `points`, ahead and to the left, m."""
        yaw = heading(self._qpos[:, 3:7])[:, None]
        ahead, left = points.T
        x = self._qpos[:, :1] + yaw.cos() * ahead - yaw.sin() * left
        y = self._qpos[:, 1:2] + yaw.sin() * ahead + yaw.cos() * left
        return self._qpos[:, 2:3] - self._ground.height(torch.stack([x, y], -1))

    def specific_force(self) -> Tensor:
        return self._sensed[:, :3].clamp(-_ACCEL_RANGE, _ACCEL_RANGE)


def in_base_frame(vectors: Tensor, rotation: Tensor) -> Tensor:
    """`vectors` are in the floor's frame, shape (robots, 3)."""
    return (vectors[:, None] @ rotation)[:, 0]


def _nose(robot: Robot) -> np.ndarray:
    """A point a little ahead of the trunk and its head, level with their underside."""
    reach = np.array([1, 0, -1])
    corners = [robot.trunk_centre + reach * robot.trunk_size / 2]
    for shape in robot.details:
        if shape.link == "base":
            corners += [shape.start + reach * shape.radius]
            corners += [shape.end + reach * shape.radius]
    front = np.max(corners, 0)[0] + _NOSE_MARGIN * robot.scale.length
    return np.array([front, 0, np.min(corners, 0)[2]])
