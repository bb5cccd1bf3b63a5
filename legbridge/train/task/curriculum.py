"""Raise speed, pushes and terrain only as fast as the policy copes with them."""

from __future__ import annotations

from typing import Mapping, Sequence

import torch
from torch import Tensor

from legbridge.robot import Robot
from legbridge.train.task.commands import Pushes
from legbridge.train.task.ground import BatchedGround
from legbridge.train.task.rewards import Transition
from legbridge.train.task.truth import Truth

LEVELS = ("speed", "push", "terrain", "effort")
"""``effort`` phases in the costs that would otherwise make a beginner stand still."""
STATISTICS = (
    "steps",
    "falls",
    "diverged",
    "plain_steps",
    "plain_error",
    "plain_power",
    "pushes",
    "push_falls",
    "terrain_steps",
    "terrain_error",
    "episodes",
    "successes",
)
"""Sums that the environment keeps. Plain episodes have no steps and no hard pushes."""
_COPING_ERROR = 0.25  # m/s, mean, with exploration noise and jumping commands
_COPING_FALLS = 0.4  # per hard push

_STANDING_TILT = 0.9  # cosine; with the next, what counts as having got up
_STANDING_HEIGHT = 0.7  # of the robot's standing height


def summarise(totals: Mapping[str, float]) -> dict[str, float]:
    """Means from the sums in `STATISTICS`."""

    def ratio(top: str, bottom: str) -> float:
        return totals[top] / max(totals[bottom], 1.0)

    return {
        "tracking_error": ratio("plain_error", "plain_steps"),
        "power": ratio("plain_power", "plain_steps"),
        "terrain_error": ratio("terrain_error", "terrain_steps"),
        "falls_per_push": ratio("push_falls", "pushes"),
        "falls_per_1000_steps": 1000 * ratio("falls", "steps"),
        "success": ratio("successes", "episodes"),
    }


def raised(
    levels: Mapping[str, float], summary: Mapping[str, float], rise: float
) -> dict[str, float]:
    """Each level, `rise` higher if the policy copes with it, within 0 to 1.

    Pushes also ease off again: one that always topples the robot teaches nothing.
    """
    tracks = summary["tracking_error"] < _COPING_ERROR
    changes = {
        "speed": rise * tracks,
        "effort": rise * tracks,
        "push": rise if summary["falls_per_push"] < _COPING_FALLS else -rise,
        "terrain": rise * (summary["terrain_error"] < _COPING_ERROR),
    }
    return {name: min(max(levels[name] + changes[name], 0.0), 1.0) for name in LEVELS}


class Tally:
    """Keeps `STATISTICS` and each reward's sum, without asking the host."""

    def __init__(
        self,
        task: str,
        robot: Robot,
        ground: BatchedGround,
        pushes: Pushes,
        qpos: Tensor,
        rewards: Sequence[str],
    ) -> None:
        self.names = STATISTICS + tuple(f"reward/{name}" for name in rewards)
        self.totals = torch.zeros(len(self.names), device=qpos.device)
        self._task = task
        self._robot = robot
        self._ground = ground
        self._pushes = pushes
        self._qpos = qpos

    def count(
        self,
        transition: Transition,
        terms: Tensor,
        fell: Tensor,
        ended: Tensor,
        diverged: Tensor,
        hard_push: Tensor,
    ) -> None:
        truth = transition.truth
        on_terrain = self._ground.has_steps & ~fell
        plain = ~(self._ground.has_steps | self._pushes.hard | fell)
        error = (truth.velocity[:, :2] - transition.command[:, :2]).norm(dim=-1)
        judged, succeeded = self._outcomes(truth, fell)
        values = {
            "steps": torch.ones_like(error),
            "falls": fell,
            "diverged": diverged,
            "plain_steps": plain,
            "plain_error": torch.where(plain, error, 0.0),
            "plain_power": torch.where(plain, transition.power, 0.0),
            "pushes": hard_push,
            "push_falls": fell & self._pushes.hard,
            "terrain_steps": on_terrain,
            "terrain_error": torch.where(on_terrain, error, 0.0),
            "episodes": ended & judged,
            "successes": ended & judged & succeeded,
        }
        statistics = torch.stack([values[name].float() for name in STATISTICS], -1)
        self.totals += torch.cat([statistics, terms], -1).sum(0)

    def _outcomes(self, truth: Truth, fell: Tensor) -> tuple[Tensor, Tensor]:
        """Which episodes count towards the task's success, and which would have it."""
        if self._task == "stairs":
            return self._ground.has_flight, self._ground.crossed(self._qpos)
        everyone = torch.ones_like(fell)
        if self._task == "trot":
            return everyone, ~fell
        risen = truth.height > _STANDING_HEIGHT * self._robot.standing_height
        return everyone, risen & (truth.floor_normal[:, 2] > _STANDING_TILT)
