"""Check a recording against physics, before anything is concluded from it.

Each sensor is compared with another that must agree with it. Only gross contradictions
count, such as a wrong unit or order, so a recording of a faulty robot still passes.
"""

from __future__ import annotations

from typing import Callable

import numpy as np

from legbridge.analysis.logs import imu_checks, joint_checks
from legbridge.analysis.logs.leg_order import check_leg_order
from legbridge.analysis.logs.samples import Samples
from legbridge.errors import InputError

_ENOUGH_TIME = 20.0  # s of motion
_MOST_ROWS = 10_000
_MOVING = 0.1  # rad that some joint travels within a part

# A check may assume that those before it have passed.
_CHECKS = (
    joint_checks.check_angles,
    joint_checks.check_speeds,
    joint_checks.check_targets,
    imu_checks.check_sizes,
    imu_checks.check_orientation,
    imu_checks.check_side_up,
    check_leg_order,
)


def contradiction(samples: Samples) -> str | None:
    """The first contradiction, in words that name the column and the remedy."""
    problems = (check(samples) for check in _CHECKS)
    with np.errstate(all="ignore"):  # absurd values are what is being looked for
        return next(filter(None, problems), None)


class PhysicsCheck:
    """Judges a stream by the first parts in which the robot moves, or else its last."""

    def __init__(self, on_contradiction: Callable[[str], None] | None = None) -> None:
        self._on_contradiction = on_contradiction
        self._moving: list[Samples] = []
        self._still: list[Samples] = []
        self._is_done = False

    def add(self, samples: Samples) -> None:
        if self._is_done:
            return
        if np.ptp(samples.q, axis=0).max() < _MOVING:
            self._still = [samples]
            return
        self._moving.append(samples)
        seconds = sum(np.ptp(part.time) for part in self._moving)
        if seconds >= _ENOUGH_TIME or sum(map(len, self._moving)) >= _MOST_ROWS:
            self.finish()

    def finish(self) -> None:
        parts = self._moving or self._still
        self._moving = []
        self._still = []
        self._is_done = True
        problem = contradiction(Samples.join(parts)) if parts else None
        if problem is None:
            return
        if self._on_contradiction is None or not parts[0].metadata:
            raise InputError(problem)
        self._on_contradiction(problem)
