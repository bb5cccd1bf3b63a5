"""Each robot's own ground, at almost the cost of a flat floor.

This is the batched form of `legbridge.sim.terrain`. A slope is the floor under tilted
gravity. Steps, stones and stairs are a few boxes that are moved into the robot's way.
Positions are in the floor's frame.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

from legbridge.robot import GRAVITY, Robot
from legbridge.sim.terrain import highest_top
from legbridge.train.parameters import TrainParameters
from legbridge.train.physics.engine import Physics
from legbridge.train.task.sampler import Sampler, assign
from legbridge.train.task_parameters import EpisodeParameters

BURIED = -10.0
"""The height of a box that is not in use, m."""

_PLATFORM = (0.5, 0.6)  # m; half its length and width, for a Go2
_STONE = (0.15, 0.3)
_FOOT_REACH = (
    0.5  # m; no foot of a Go2 is further from its base, so no block lands on one
)

_REACH = 0.5  # m; no part of a Go2 is further ahead of its base, or behind it
_STEPS = (2, 10)  # fewest and most in a flight
_UP_SHARE = 0.65
_SKILL_STEP = 0.12
_STEERED_SHARE = 0.85  # of the commands; the others stop, turn and back as on the flat
_STEERED_SPEED = (0.3, 1.0)  # m/s
_STEERING_GAIN = 2.0  # rad/s per rad
_STEERING_RATE = 0.8  # rad/s


class BatchedGround:
    """A floor that may slope. Subclasses put boxes on it."""

    def __init__(
        self, physics: Physics, draw: Sampler, episode: EpisodeParameters, robot: Robot
    ) -> None:
        self._draw = draw
        self._episode = episode
        self._gravity = physics.model("gravity")
        self._step_share = 0.0
        self.down = draw.zeros(3)
        """The direction of gravity."""
        self.lean = draw.zeros(4)
        """The quaternion from the floor's frame to a level one."""
        self.has_steps = draw.zeros().bool()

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
        slope = draw.uniform((0.3, 1.0)) * self._episode.slope * level * sloping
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
        """Which robots at `position` are on a flight, or within a stride of one."""
        return torch.zeros_like(self.has_steps)

    def crossed(self, position: Tensor) -> Tensor:
        """Which robots at `position` have left behind all that their ground holds."""
        return torch.zeros_like(self.has_steps)


class Blocks(BatchedGround):
    """For the trot: two platforms and two stones, which keep turning up ahead."""

    def __init__(
        self, physics: Physics, draw: Sampler, episode: EpisodeParameters, robot: Robot
    ) -> None:
        super().__init__(physics, draw, episode, robot)
        self._step_share = episode.step_share
        self._position = physics.data("mocap_pos")
        self._orientation = physics.data("mocap_quat")
        self._sizes = draw.constant(self.box_sizes(episode, robot))
        self._distance = (
            self._sizes[:, :2].norm(dim=-1) + _FOOT_REACH * robot.scale.length
        )
        self._tallest = episode.step * draw.constant([1.0, 1.0, 0.5, 0.5])
        self._yaw = draw.zeros(4)

    @staticmethod
    def box_sizes(episode: EpisodeParameters, robot: Robot) -> list[list[float]]:
        scale = robot.scale.length
        depth = max(0.15 * scale, episode.step / 2)
        shapes = (_PLATFORM, _PLATFORM, _STONE, _STONE)
        return [[scale * length, scale * width, depth] for length, width in shapes]

    def reset(self, mask: Tensor, level: Tensor, position: Tensor) -> Tensor:
        assign(self._position, mask, BURIED)
        return super().reset(mask, level, position)

    def follow(self, position: Tensor, travel: Tensor, level: Tensor) -> None:
        draw = self._draw
        away = (self._position[:, :, :2] - position[:, None, :2]).norm(dim=-1)
        left_behind = (away > self._distance + 0.4) & self.has_steps[:, None]
        bearing = travel[:, None] + draw.within(0.5, 4)
        distance = self._distance + draw.uniform((0, 0.3), 4)
        x = position[:, :1] + distance * bearing.cos()
        y = position[:, 1:2] + distance * bearing.sin()
        top = draw.uniform((0.4, 1.0), 4) * self._tallest * level
        centre = torch.stack([x, y, top - self._sizes[:, 2]], -1)
        assign(self._position, left_behind, centre)
        assign(self._yaw, left_behind, bearing + draw.within(0.5, 4))
        self._orientation[:, :, 0] = (self._yaw / 2).cos()
        self._orientation[:, :, 3] = (self._yaw / 2).sin()

    def height(self, points: Tensor) -> Tensor:
        # As (block, point, robot): a CPU is five times as fast with the long axis last.
        x, y = points.permute(2, 1, 0)[:2].contiguous()
        centres = self._position.permute(2, 1, 0).contiguous()[:, :, None]
        yaws = self._yaw.T.contiguous()[:, None]
        return highest_top(x, y, centres, self._sizes.T[:, :, None, None], yaws).T


class Flights(BatchedGround):
    """A flight rises along x from x = 0. Only the steps near the robot exist.

    Each robot always climbs or always descends. Its risers grow when it crosses a
    flight, and shrink when it does not.
    """

    def __init__(
        self, physics: Physics, draw: Sampler, episode: EpisodeParameters, robot: Robot
    ) -> None:
        super().__init__(physics, draw, episode, robot)
        self._step_share = episode.step_share
        self._reach = _REACH * robot.scale.length
        self._position = physics.data("mocap_pos")
        sizes = self.box_sizes(episode, robot)
        self._half_length, _, self._half_height = sizes[0]
        self._nearby = draw.constant(range(len(sizes))) - len(sizes) // 2
        self.climbs = draw.chance(_UP_SHARE)
        self.skill = draw.uniform((0.5, 1.0))
        """The share of the highest riser that each robot is given."""
        self.riser = draw.zeros(1)
        self.tread = draw.zeros(1) + episode.tread[0]
        self.steps = draw.zeros(1)
        self._steered = draw.zeros().bool()
        self._speed = draw.zeros()
        self._bearing = draw.zeros()

    @staticmethod
    def box_sizes(episode: EpisodeParameters, robot: Robot) -> list[list[float]]:
        reach = _REACH * robot.scale.length
        each_way = math.ceil(reach / episode.tread[0])
        height = max(episode.step, episode.step_down, 0.1)
        return [[0.51 * episode.tread[1], reach, 0.6 * height]] * (2 * each_way + 1)

    def reset(self, mask: Tensor, level: Tensor, position: Tensor) -> Tensor:
        draw = self._draw
        episode = self._episode
        change = torch.where(self.crossed(position), _SKILL_STEP, -_SKILL_STEP)
        assign(self.skill, mask & self.has_steps, (self.skill + change).clamp(0.2, 1))
        on_floor = super().reset(mask, level, position)

        highest = torch.where(self.climbs, episode.step, episode.step_down)
        riser = highest * self.skill * (0.2 + 0.8 * level) * draw.uniform((0.7, 1.0))
        assign(self.riser, mask, (riser * self.has_steps)[:, None])
        assign(self.tread, mask, draw.uniform(episode.tread, 1))
        assign(self.steps, mask, draw.uniform((_STEPS[0], _STEPS[1] + 1), 1).floor())

        approach = self._reach * draw.uniform((1.0, 2.4))
        x = torch.where(self.climbs, -approach, self._last_edge + approach)
        top = (self.riser * self.steps)[:, 0] * ~self.climbs
        heading = math.pi * ~self.climbs + draw.within(0.4)
        at_flight = torch.stack([x, draw.zeros(), top, heading], -1)
        return torch.where(self.has_steps[:, None], at_flight, on_floor)

    def follow(self, position: Tensor, travel: Tensor, level: Tensor) -> None:
        step = (position[:, :1] / self.tread).floor() + self._nearby
        top = self._top(step)
        self._position[:, :, 0] = step * self.tread + self._half_length
        self._position[:, :, 1] = position[:, 1:2]
        self._position[:, :, 2] = torch.where(top > 0, top - self._half_height, BURIED)

    def steer(self, command: Tensor, renewed: Tensor, heading: Tensor) -> None:
        draw = self._draw
        assign(self._steered, renewed, draw.chance(_STEERED_SHARE) & self.has_steps)
        speed = draw.uniform(_STEERED_SPEED).clamp(max=self._episode.vx[1])
        assign(self._speed, renewed, speed)
        askew = 0.5 * draw.within(1.0) ** 3  # rad; mostly straight
        assign(self._bearing, renewed, math.pi * ~self.climbs + askew)
        error = (self._bearing - heading + math.pi) % (2 * math.pi) - math.pi
        turn = (_STEERING_GAIN * error).clamp(-_STEERING_RATE, _STEERING_RATE)
        steered = torch.stack([self._speed, draw.zeros(), turn], -1)
        assign(command, self._steered, steered)

    def height(self, points: Tensor) -> Tensor:
        return self._top((points[:, :, 0] / self.tread).floor())

    def on_stairs(self, position: Tensor) -> Tensor:
        x = position[:, 0]
        return self.has_steps & (x > -self._reach) & (x < self._last_edge + self._reach)

    def crossed(self, position: Tensor) -> Tensor:
        x = position[:, 0]
        beyond = torch.where(self.climbs, x - self._last_edge, -x)
        return self.has_steps & (beyond > 2 * self._reach)

    @property
    def _last_edge(self) -> Tensor:
        return ((self.steps - 1) * self.tread)[:, 0]

    def _top(self, step: Tensor) -> Tensor:
        """The height of the steps with these numbers. The first step is number 0."""
        return self.riser * torch.minimum((step + 1).clamp(min=0), self.steps)


def kind_of_ground(settings: TrainParameters) -> type[BatchedGround]:
    if settings.task == "get-up" or not settings.episode.step_share:
        return BatchedGround
    return Flights if settings.task == "stairs" else Blocks
