"""The ground of the stairs task: flights, waves and stones."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from legbridge.robot import Robot
from legbridge.train.physics.engine import Physics
from legbridge.train.task.ground import BURIED, REACH, STONE, BatchedGround, Blocks
from legbridge.train.task.sampler import Sampler, assign
from legbridge.train.task_parameters import EpisodeParameters

_STEPS = (2, 10)  # fewest and most in a flight
_UP_SHARE = 0.65
_SKILL_STEP = 0.12
_STEERED_SHARE = 0.85  # of the commands; the others turn and back as on the flat
_STEERED_SPEED = (0.3, 1.0)  # m/s
_BACKWARD_SPEED = 0.8  # of that
_STEERING_GAIN = 2.0  # rad/s per rad
_STEERING_RATE = 0.8  # rad/s

_STONES = 3
_WAVELENGTH = (4.5, 9.0)  # in planks
_STEEPEST_WAVE = 0.35  # rad
_PLANK = 0.95  # of the deepest tread, so that the boxes meet even when they are tilted


class Flights(BatchedGround):
    """A flight rises along x from x = 0. Only the steps near the robot exist.

    Each robot always climbs or always descends, forwards or backwards. Its risers grow
    when it crosses a flight, and shrink when it does not. For waves, the same boxes are
    tilted into planks that run from knot to knot.
    """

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
        self._reach = REACH * robot.scale.length
        sizes = self.box_sizes(episode, robot)
        count = len(sizes) - _STONES
        tallest = [episode.stone] * _STONES
        self._stones = Blocks(physics, draw, robot, sizes[count:], tallest)
        self._position = physics.data("mocap_pos")[:, :count]
        self._orientation = physics.data("mocap_quat")[:, :count]
        self._half_length, _, self._half_height = sizes[0]
        self._nearby = draw.constant(range(count)) - count // 2
        self.climbs = draw.chance(_UP_SHARE)
        self.goes_backwards = draw.chance(episode.backward_share)
        self._facing = math.pi * (self.climbs == self.goes_backwards)
        self.skill = draw.uniform((0.5, 1.0))
        """The share of the highest riser that each robot is given."""
        self.has_waves = draw.zeros().bool()
        self.riser = draw.zeros(1)
        self.tread = draw.zeros(1) + episode.tread[0]
        self.steps = draw.zeros(1)
        self._amplitude = draw.zeros(1)
        self._phase_step = draw.zeros(1)
        self._steered = draw.zeros().bool()
        self._has_paused = draw.zeros().bool()
        self._speed = draw.zeros()
        self._bearing = draw.zeros()

    @staticmethod
    def box_sizes(episode: EpisodeParameters, robot: Robot) -> list[list[float]]:
        reach = REACH * robot.scale.length
        each_way = math.ceil(reach / episode.tread[0])
        height = max(episode.step, episode.step_down, 0.1)
        steps = [[0.51 * episode.tread[1], reach, 0.6 * height]] * (2 * each_way + 1)
        return steps + [Blocks.size(STONE, episode.stone, robot)] * _STONES

    def reset(self, mask: Tensor, level: Tensor, position: Tensor) -> Tensor:
        draw = self._draw
        change = torch.where(self.crossed(position), _SKILL_STEP, -_SKILL_STEP)
        was_tested = mask & self.has_flight & ~self._has_paused
        assign(self.skill, was_tested, (self.skill + change).clamp(0.2, 1))
        assign(self._has_paused, mask, False)
        self._stones.bury(mask)
        on_floor = super().reset(mask, level, position)

        is_rough = self.has_steps & draw.chance(self._episode.rough_share)
        assign(self.has_flight, mask, self.has_steps & ~is_rough)
        assign(self.has_waves, mask, is_rough & draw.chance(0.5))
        at_flight = self._draw_flight(mask, level)
        self._draw_waves(mask, level)
        on_floor[:, 2:3] = 2 * self._amplitude  # a crest is at the origin
        return torch.where(self.has_flight[:, None], at_flight, on_floor)

    def _draw_flight(self, mask: Tensor, level: Tensor) -> Tensor:
        """Returns where each robot would start before it."""
        draw = self._draw
        episode = self._episode
        highest = torch.where(self.climbs, episode.step, episode.step_down)
        riser = highest * self.skill * (0.2 + 0.8 * level) * draw.uniform((0.7, 1.0))
        assign(self.riser, mask, (riser * self.has_flight)[:, None])
        assign(self.tread, mask, draw.uniform(episode.tread, 1))
        assign(self.steps, mask, draw.uniform((_STEPS[0], _STEPS[1] + 1), 1).floor())
        approach = self._reach * draw.uniform((1.0, 2.4))
        x = torch.where(self.climbs, -approach, self._last_edge + approach)
        top = (self.riser * self.steps)[:, 0] * ~self.climbs
        return torch.stack([x, draw.zeros(), top, self._facing + draw.within(0.4)], -1)

    def _draw_waves(self, mask: Tensor, level: Tensor) -> None:
        draw = self._draw
        assign(self.tread, mask & self.has_waves, _PLANK * self._episode.tread[1])
        assign(self._phase_step, mask, 2 * math.pi / draw.uniform(_WAVELENGTH, 1))
        steepest = self._steepest.clamp(max=_STEEPEST_WAVE)
        slope = draw.uniform((0.3, 1.0)) * steepest * level * self.has_waves
        assign(self._amplitude, mask, slope[:, None] * self.tread / self._phase_step)

    def follow(self, position: Tensor, travel: Tensor, level: Tensor) -> None:
        has_stones = self.has_steps & ~(self.has_flight | self.has_waves)
        self._stones.follow(has_stones, position, travel, level)
        step = (position[:, :1] / self.tread).floor() + self._nearby
        top, rise = self._profile(step)
        # A step's box runs on under the next one, and a plank's is centred on it.
        along = torch.where(self.has_waves[:, None], self.tread / 2, self._half_length)
        slope = torch.atan2(rise, self.tread)
        middle = top + rise / 2
        depth = self._half_height
        self._position[:, :, 0] = step * self.tread + along + depth * slope.sin()
        self._position[:, :, 1] = position[:, 1:2]
        self._position[:, :, 2] = torch.where(
            middle > 0, middle - depth * slope.cos(), BURIED
        )
        self._orientation[:, :, 0] = (slope / 2).cos()
        self._orientation[:, :, 2] = -(slope / 2).sin()

    def steer(self, command: Tensor, renewed: Tensor, heading: Tensor) -> None:
        draw = self._draw
        episode = self._episode
        assign(self._steered, renewed, draw.chance(_STEERED_SHARE) & self.has_flight)
        speed = draw.uniform(_STEERED_SPEED)
        speed = torch.where(self.goes_backwards, -_BACKWARD_SPEED * speed, speed)
        goes = ~draw.chance(episode.stop_share)
        assign(self._speed, renewed, speed.clamp(*episode.vx) * goes)
        self._has_paused |= renewed & self._steered & ~goes
        askew = 0.5 * draw.within(1.0) ** 3  # rad; mostly straight
        assign(self._bearing, renewed, self._facing + askew)
        error = (self._bearing - heading + math.pi) % (2 * math.pi) - math.pi
        turn = (_STEERING_GAIN * error).clamp(-_STEERING_RATE, _STEERING_RATE)
        steered = [self._speed, draw.zeros(), turn * (self._speed != 0)]
        assign(command, self._steered, torch.stack(steered, -1))

    def height(self, points: Tensor) -> Tensor:
        steps = points[:, :, 0] / self.tread
        top, rise = self._profile(steps.floor())
        return top + rise * (steps % 1) + self._stones.height(points)

    def on_stairs(self, position: Tensor) -> Tensor:
        x = position[:, 0]
        is_near = (x > -self._reach) & (x < self._last_edge + self._reach)
        return (self.has_flight & is_near) | self.has_waves

    def crossed(self, position: Tensor) -> Tensor:
        x = position[:, 0]
        beyond = torch.where(self.climbs, x - self._last_edge, -x)
        return self.has_flight & (beyond > 2 * self._reach)

    @property
    def _last_edge(self) -> Tensor:
        return ((self.steps - 1) * self.tread)[:, 0]

    def _profile(self, step: Tensor) -> tuple[Tensor, Tensor]:
        """The height at which each of these steps begins, and its own rise, m.

        The first step of a flight is number 0.
        """
        flight = self.riser * torch.minimum((step + 1).clamp(min=0), self.steps)
        here = self._amplitude * (1 + (step * self._phase_step).cos())
        following = self._amplitude * (1 + ((step + 1) * self._phase_step).cos())
        return flight + here, following - here
