"""What each robot is asked to do, and the pushes that it must recover from."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from legbridge.train.task.sampler import Sampler, assign
from legbridge.train.task_parameters import EpisodeParameters

_EASY_SPEED = 1.0  # m/s; the curriculum starts here; pushes and steps are met below it

_SLIGHT_PUSH = 0.4  # m/s
_RECOVERY_RATE = 2.0  # m/s of push that a robot gets one second to recover from
_RETRY_SIZE = 0.9  # of the push that ended the episode before
_STUMBLE_TIME = (0.06, 0.26)  # s
_STUMBLE_OFFSET = 0.6  # rad; the standard deviation of the wrong targets
_STUMBLE_PUSH = 0.25  # of a hard push


class Commands:
    def __init__(
        self, draw: Sampler, episode: EpisodeParameters, period: float
    ) -> None:
        self._draw = draw
        self._episode = episode
        self._period = period
        self._time_left = draw.zeros()
        self.command = draw.zeros(3)

    def reset(self, mask: Tensor) -> None:
        assign(self._time_left, mask, 0.0)

    def advance(self, level: Tensor, pushed: Tensor, uneven: Tensor) -> Tensor:
        """Draw the commands that are due, and return where. `level` scales top speed.

        Robots that are `pushed` or on `uneven` ground keep to easy speeds.
        """
        draw = self._draw
        episode = self._episode
        self._time_left -= self._period
        due = self._time_left <= 0
        # Most driving is slow and along one axis at a time, so most commands are too.
        fast = draw.chance(0.55) & ~(uneven | pushed)
        low, high = (_eased(speed, level * fast) for speed in episode.vx)
        forward_bias = torch.where(fast | uneven, 0.5, 1.0)
        vx = low + (high - low) * draw.uniform((0.0, 1.0)) ** forward_bias
        room = (_EASY_SPEED / vx.abs()).clamp(max=1)  # no hard turns at a run
        vy = draw.within(episode.vy) * room * draw.chance(0.55)
        wz = draw.within(episode.wz) * room * draw.chance(0.55)
        command = torch.stack([vx * draw.chance(0.85), vy, wz], -1)
        assign(self.command, due, command * ~draw.chance(episode.stop_share, 1))
        assign(self._time_left, due, draw.uniform(episode.hold))
        return due


def _eased(speed: float, level: Tensor) -> Tensor:
    """`speed` at level 1, and at most the easy speed at level 0."""
    easy = min(max(speed, -_EASY_SPEED), _EASY_SPEED)
    return easy + (speed - easy) * level


class Pushes:
    """A push that topples a robot comes again in its next episode.

    It is then a little weaker, from the same side and at the same gait phase. Most
    pushes are easy or hopeless. Repeating finds the few between, which teach most.

    Some hard pushes are stumbles: for a moment the motors get wrong targets, as from a
    controller that has gone wrong. That leaves the states which a fallback must catch.
    """

    def __init__(
        self,
        draw: Sampler,
        episode: EpisodeParameters,
        period: float,
        gait_period: float,
    ) -> None:
        self._draw = draw
        self._episode = episode
        self._period = period
        self._gait_period = gait_period
        self.hard = draw.zeros().bool()
        """Whether this episode has hard pushes."""
        self.recovery = draw.zeros()
        """Time left to recover from the last push, s."""
        self._time_left = draw.zeros()
        self._retrying = draw.zeros().bool()
        self._last_size = draw.zeros()
        self._last_angle = draw.zeros()
        self._last_time = draw.zeros()
        self._stumble_left = draw.zeros()
        self._wrong_offset = draw.zeros(12)

    def reset(self, mask: Tensor, allowed: Tensor, time: Tensor) -> None:
        """Hard pushes come only where `allowed`. `time` is each gait's clock, s."""
        share = self._episode.push_share / max(1 - self._episode.step_share, 1e-6)
        assign(self._retrying, mask, self.hard & (self.recovery > 0) & allowed)
        assign(self.hard, mask, (self._draw.chance(share) & allowed) | self._retrying)
        assign(self.recovery, mask, 0.0)
        assign(self._stumble_left, mask, 0.0)
        wait = self._draw.uniform(self._episode.push_interval)
        to_same_phase = (self._last_time - time - wait) % self._gait_period
        assign(self._time_left, mask, wait + self._retrying * to_same_phase)

    def advance(
        self, level: Tensor, heading: Tensor, time: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each robot's change of planar velocity at this step, and where it is hard."""
        draw = self._draw
        episode = self._episode
        self._time_left -= self._period
        due = self._time_left <= 0
        assign(self._time_left, due, draw.uniform(episode.push_interval))
        hard = episode.push * (0.25 + 0.75 * level) * draw.uniform((0.3, 1.0))
        hard = torch.where(self._retrying, _RETRY_SIZE * self._last_size, hard)
        slight = draw.uniform((0.0, min(_SLIGHT_PUSH, episode.push)))
        size = torch.where(self.hard, hard, slight) * due
        recovery = torch.maximum(self.recovery - self._period, size / _RECOVERY_RATE)
        self.recovery.copy_(recovery)
        angle = torch.where(self._retrying, self._last_angle, draw.within(math.pi))
        assign(self._last_size, due, size)
        assign(self._last_angle, due, angle)
        assign(self._last_time, due, time)
        stumbles = due & self.hard & ~self._retrying
        stumbles &= draw.chance(episode.stumble_share)
        self._stumble_left -= self._period
        assign(self._stumble_left, stumbles, draw.uniform(_STUMBLE_TIME))
        assign(self._wrong_offset, stumbles, level * draw.normal(_STUMBLE_OFFSET, 12))
        size = torch.where(stumbles, _STUMBLE_PUSH * size, size)
        self._retrying &= ~due
        # Sideways pushes topple a narrow body, so the bearings crowd to the sides.
        bearing = heading + angle + 0.4 * (2 * angle).sin()
        direction = torch.stack([bearing.cos(), bearing.sin()], -1)
        return size[:, None] * direction, due & self.hard

    def spoil(self, target: Tensor, pose: Tensor) -> Tensor:
        """The joints' `target`, or in a stumble a wrong one around `pose`."""
        is_stumbling = self._stumble_left[:, None] > 0
        return torch.where(is_stumbling, pose + self._wrong_offset, target)
