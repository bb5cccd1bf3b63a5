"""The poses in which episodes begin."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from legbridge.robot import Robot
from legbridge.rotations import quaternion_from_angles
from legbridge.train.physics.engine import Physics
from legbridge.train.task.motors import Motors
from legbridge.train.task.sampler import Sampler

_CLEARANCE = 0.012  # m between a Go2's feet and the floor
_DROP_HEIGHT = 1.4  # standing heights
_SETTLING_TIME = 1.0  # s
_SWEPT_SHARE = 0.45


class StandingStarts:
    def __init__(self, draw: Sampler, robot: Robot) -> None:
        self._draw = draw
        self._pose = draw.constant(robot.standing_pose)
        self._height = robot.standing_height + _CLEARANCE * robot.scale.length

    def draw(self, place: Tensor) -> Tensor:
        """Each robot's ``qpos`` at its `place`: x, y, ground height and heading."""
        draw = self._draw
        x, y, ground, heading = place.T
        position = torch.stack([x, y, ground + self._height], -1)
        roll, pitch = draw.within(0.03, 2).T
        orientation = quaternion_from_angles(roll, pitch, heading)
        return torch.cat([position, orientation, self._pose + draw.within(0.1, 12)], -1)


class FallenStarts:
    """Every robot is dropped once, limp and any way up. Episodes begin as one lay."""

    def __init__(
        self,
        draw: Sampler,
        robot: Robot,
        physics: Physics,
        motors: Motors,
        period: float,
    ) -> None:
        self._draw = draw
        low = draw.constant(robot.q_min)
        high = draw.constant(robot.q_max)
        usual = draw.constant((robot.standing_pose + robot.folded_pose) / 2)
        spread = draw.uniform((0.2, 0.8), 1)
        # Most land on the back, from where there is most to learn.
        roll = math.pi * (1 + draw.within(1.0) * draw.uniform((0.5, 1.0)))
        pose = usual + spread * draw.normal(1.0, 12)
        # A kick sweeps the feet aside. The robot then lies on its lower legs.
        is_swept = draw.chance(_SWEPT_SHARE)
        side = draw.within(1.0).sign()
        leftward = robot.kinematics.legs(robot.standing_pose).jacobians[:, 1, 0]
        swept = draw.constant(robot.standing_pose) + draw.within(0.25, 12)
        swing = side[:, None] * draw.uniform((0.0, 0.9), 2).repeat(1, 2)
        swept[:, ::3] += swing * draw.constant(np.sign(leftward))
        pose = torch.where(is_swept[:, None], swept, pose)
        roll = torch.where(is_swept, side * draw.uniform((0.3, 0.8)), roll)

        qpos = physics.data("qpos")
        qpos[:, 2] = torch.where(is_swept, 1.0, _DROP_HEIGHT) * robot.standing_height
        qpos[:, 3:7] = quaternion_from_angles(
            roll, draw.within(0.4) * ~is_swept, draw.zeros()
        )
        qpos[:, 7:] = pose.clamp(low, high)
        for _ in range(round(_SETTLING_TIME / period)):
            motors.go_limp(qpos[:, 7:])
            physics.step()
        self._poses = qpos.clone()
        self._poses[:, :2] = 0

    def draw(self, place: Tensor) -> Tensor:
        """As `StandingStarts.draw`, but always at the origin of a bare floor."""
        count = len(self._poses)
        chosen = self._draw.uniform((0, count)).long().clamp(max=count - 1)
        return self._poses.index_select(0, chosen)
