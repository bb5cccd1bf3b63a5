"""Each robot's own ground, at almost the cost of a flat floor.

This is the batched form of `legbridge.sim.terrain`. A slope is the floor under tilted
gravity. Steps and stones are a few boxes that are moved into the robot's way. Positions
are in the floor's frame.
"""

from __future__ import annotations

import math
from typing import Sequence

import torch
from torch import Tensor

from legbridge.robot import GRAVITY, Robot
from legbridge.sim.terrain import highest_top
from legbridge.train.physics.engine import Physics
from legbridge.train.task.sampler import Sampler, assign
from legbridge.train.task_parameters import EpisodeParameters

BURIED = -10.0
"""The height of a box that is not in use, m."""
REACH = 0.5
"""No part of a Go2 is further from its base, m."""
STONE = (0.15, 0.3)
"""Half its length and width, for a Go2, m."""
_PLATFORM = (0.5, 0.6)
_SLOPE_GRIP = 0.6  # the share of the feet's friction that standing on a slope may use


class BatchedGround:
    """A floor that may slope. Subclasses put boxes on it.

    `friction` is that of each robot's feet.
    """

    def __init__(
        self,
        physics: Physics,
        draw: Sampler,
        episode: EpisodeParameters,
        robot: Robot,
        friction: Tensor,
    ) -> None:
        self._draw = draw
        self._episode = episode
        self._gravity = physics.model("gravity")
        self._step_share = 0.0
        self._steepest = (_SLOPE_GRIP * friction).atan().clamp(max=episode.slope)
        self.down = draw.zeros(3)
        """The direction of gravity."""
        self.lean = draw.zeros(4)
        """The quaternion from the floor's frame to a level one."""
        self.has_steps = draw.zeros().bool()
        """Whether there are boxes in this episode."""
        self.has_flight = draw.zeros().bool()

    @staticmethod
    def box_sizes(episode: EpisodeParameters, robot: Robot) -> list[list[float]]:
        """Half the length, width and height of each box that the scene needs, m."""
        return []

    def reset(self, mask: Tensor, level: Tensor, position: Tensor) -> Tensor:
        """Draw new ground for the robots in `mask`, whose episodes ended at `position`.

        `level`, from 0 to 1, scales every height and slope. Returns where each robot
        starts: x, y, the ground's height and the heading.
        """
        draw = self._draw
        kind = draw.uniform((0.0, 1.0))
        has_steps = kind > 1 - self._step_share
        sloping = (kind < self._episode.slope_share) & ~has_steps
        slope = draw.uniform((0.3, 1.0)) * self._steepest * level * sloping
        bearing = draw.within(math.pi)
        downhill = torch.stack([bearing.cos(), bearing.sin()], -1)
        axis = torch.stack([-bearing.sin(), bearing.cos(), draw.zeros()], -1)
        slope = slope[:, None]
        down = torch.cat([slope.sin() * downhill, -slope.cos()], -1)
        lean = torch.cat([(slope / 2).cos(), (slope / 2).sin() * axis], -1)
        assign(self.down, mask, down)
        assign(self.lean, mask, lean)
        assign(self.has_steps, mask, has_steps)
        self._gravity.copy_(GRAVITY * self.down)
        return torch.cat([draw.zeros(3), draw.within(math.pi, 1)], -1)

    def follow(self, position: Tensor, travel: Tensor, level: Tensor) -> None:
        """Move the boxes with robots at `position` that head along `travel`, rad."""

    def steer(self, command: Tensor, renewed: Tensor, heading: Tensor) -> None:
        """Change the commands, in place, as an operator would on this ground."""

    def height(self, points: Tensor) -> Tensor:
        """Of the ground under `points`: shape (robots, n, 2 or 3) to (robots, n), m."""
        return torch.zeros_like(points[:, :, 0])

    def on_stairs(self, position: Tensor) -> Tensor:
        """Which robots at `position` are on waves, or on or beside a flight."""
        return torch.zeros_like(self.has_steps)

    def crossed(self, position: Tensor) -> Tensor:
        """Which robots at `position` have left behind all that their ground holds."""
        return torch.zeros_like(self.has_steps)


class Blocks:
    """The scene's last boxes, of these `sizes`, which keep turning up ahead.

    `tallest` is the greatest height of each, m.
    """

    def __init__(
        self,
        physics: Physics,
        draw: Sampler,
        robot: Robot,
        sizes: Sequence[Sequence[float]],
        tallest: Sequence[float],
    ) -> None:
        self._draw = draw
        self._count = len(sizes)
        self._position = physics.data("mocap_pos")[:, -self._count :]
        self._orientation = physics.data("mocap_quat")[:, -self._count :]
        self._sizes = draw.constant(sizes)
        # From this far away, no block lands on a foot.
        self._distance = self._sizes[:, :2].norm(dim=-1) + REACH * robot.scale.length
        self._tallest = draw.constant(tallest)
        self._yaw = draw.zeros(self._count)

    @staticmethod
    def size(shape: tuple[float, float], tallest: float, robot: Robot) -> list[float]:
        scale = robot.scale.length
        return [scale * shape[0], scale * shape[1], max(0.15 * scale, tallest / 2)]

    def bury(self, mask: Tensor) -> None:
        assign(self._position, mask, BURIED)

    def follow(
        self, mask: Tensor, position: Tensor, travel: Tensor, level: Tensor
    ) -> None:
        """As `BatchedGround.follow`, for the robots in `mask`."""
        draw, count = self._draw, self._count
        away = (self._position[:, :, :2] - position[:, None, :2]).norm(dim=-1)
        left_behind = (away > self._distance + 0.4) & mask[:, None]
        bearing = travel[:, None] + draw.within(0.5, count)
        distance = self._distance + draw.uniform((0, 0.3), count)
        x = position[:, :1] + distance * bearing.cos()
        y = position[:, 1:2] + distance * bearing.sin()
        top = draw.uniform((0.4, 1.0), count) * self._tallest * level
        centre = torch.stack([x, y, top - self._sizes[:, 2]], -1)
        assign(self._position, left_behind, centre)
        assign(self._yaw, left_behind, bearing + draw.within(0.5, count))
        self._orientation[:, :, 0] = (self._yaw / 2).cos()
        self._orientation[:, :, 3] = (self._yaw / 2).sin()

    def height(self, points: Tensor) -> Tensor:
        # As (block, point, robot): a CPU is five times as fast with the long axis last.
        x, y = points.permute(2, 1, 0)[:2].contiguous()
        centres = self._position.permute(2, 1, 0).contiguous()[:, :, None]
        yaws = self._yaw.T.contiguous()[:, None]
        return highest_top(x, y, centres, self._sizes.T[:, :, None, None], yaws).T


class StepsAndStones(BatchedGround):
    """The trot's ground, with two platforms and two stones."""

    def __init__(
        self,
        physics: Physics,
        draw: Sampler,
        episode: EpisodeParameters,
        robot: Robot,
        friction: Tensor,
    ) -> None:
        super().__init__(physics, draw, episode, robot, friction)
        self._step_share = episode.step_share
        tallest = [share * episode.step for share in (1.0, 1.0, 0.5, 0.5)]
        sizes = self.box_sizes(episode, robot)
        self._blocks = Blocks(physics, draw, robot, sizes, tallest)

    @staticmethod
    def box_sizes(episode: EpisodeParameters, robot: Robot) -> list[list[float]]:
        shapes = (_PLATFORM, _PLATFORM, STONE, STONE)
        return [Blocks.size(shape, episode.step, robot) for shape in shapes]

    def reset(self, mask: Tensor, level: Tensor, position: Tensor) -> Tensor:
        self._blocks.bury(mask)
        return super().reset(mask, level, position)

    def follow(self, position: Tensor, travel: Tensor, level: Tensor) -> None:
        self._blocks.follow(self.has_steps, position, travel, level)

    def height(self, points: Tensor) -> Tensor:
        return self._blocks.height(points)
