"""The time between two states, also when their stamps only tell when they arrived.

Over Wi-Fi, states come in bursts. Some drivers' stamps even jitter backwards. The
joints are a clock of their own: the change of their angles, over their speeds.
"""

from __future__ import annotations

import math

import numpy as np

from legbridge.estimation.leg_filter import LONGEST_INTERVAL
from legbridge.state import RobotState

_LONGEST_DELAY = 0.5  # s; a longer silence is not a burst being held up
_STEADY = 0.25  # share by which an interval may differ from the one before
_AGREEMENT = 0.4  # share by which the stamps may differ from the joints
_TICK = 0.001  # s; stamps may be rounded to this
_STILL = 4.0  # (rad/s)^2, summed; slower joints tell less than the mean rate does
_UNEXPLAINED = 0.06  # rad; a step that is further from its speeds has lost states in it
_DISTRUST_TIME = 1.0  # s
_MEAN_LENGTH = 200  # states


class Intervals:
    """Believes the stamps while they are steady, or while the joints agree."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._time = math.nan
        self._elapsed = math.nan
        self._mean = 0.0
        self._count = 0
        self._distrust = 0.0
        self._q = np.zeros(12)
        self._dq = np.zeros(12)

    def measure(self, state: RobotState) -> float:
        """Since the state before, s. It is 0 for a repeat, and NaN after a break."""
        elapsed = state.time - self._time
        interval = math.nan
        if -LONGEST_INTERVAL < elapsed < _LONGEST_DELAY:
            if elapsed == 0 and state.q.tobytes() == self._q.tobytes():
                return 0.0
            interval = self._interval(state, elapsed)
        self._time = state.time
        self._elapsed = elapsed
        # Copies, since a caller may fill the same arrays again.
        self._q = state.q.copy()
        self._dq = state.dq.copy()
        return interval if 0 <= interval <= LONGEST_INTERVAL else math.nan

    def _interval(self, state: RobotState, elapsed: float) -> float:
        self._count += 1
        self._mean += (elapsed - self._mean) / min(self._count, _MEAN_LENGTH)
        is_steady = abs(elapsed - self._elapsed) < _STEADY * elapsed
        if is_steady and self._distrust <= 0:
            return elapsed

        step = state.q - self._q
        speed = (state.dq + self._dq) / 2
        usual = min(max(self._mean, _TICK), LONGEST_INTERVAL)
        by_joints = (step @ speed + _STILL * usual) / (speed @ speed + _STILL)
        unexplained = step - by_joints * speed
        if elapsed > 2 * usual and not unexplained @ unexplained < _UNEXPLAINED**2:
            return elapsed
        if abs(elapsed - by_joints) > _AGREEMENT * by_joints + _TICK or elapsed <= 0:
            self._distrust = _DISTRUST_TIME
        interval = max(float(by_joints), _TICK / 10) if self._distrust > 0 else elapsed
        self._distrust -= interval
        return interval
