"""Time states by the robot's own clock, and measure how late they arrive."""

from __future__ import annotations

import math

# The robot's clock may trail ours by this much, s. Healthy arrival gaps reach 14 ms.
_LONGEST_TRAIL = 0.02
_CLOCK_DRIFT = 5e-4  # s per s by which healthy clocks can part, as when NTP slews ours


class _PaceCheck:
    """Compares the robot's clock with ours over windows of `window` seconds."""

    def __init__(self, window: float, tolerance: float) -> None:
        self.has_kept_time = False
        self._window = window
        self._tolerance = tolerance
        self._window_start = -math.inf
        self._counted = 0.0

    def count(self, step: float, now: float) -> None:
        self._counted += step
        elapsed = now - self._window_start
        if elapsed >= self._window:
            self.has_kept_time |= abs(self._counted / elapsed - 1) < self._tolerance
            self._window_start = now
            self._counted = 0.0


class LagMeter:
    """How much later than at its best a state arrives. A constant lag goes unseen."""

    def __init__(self) -> None:
        self._pace = _PaceCheck(window=0.5, tolerance=0.01)
        self._lag = 0.0
        self._measured_at = math.inf

    def measure(self, step: float, now: float) -> float:
        """The lag, s, of a state that is `step` seconds newer than the one before.

        It is 0 until the robot's clock has been seen to keep time.
        """
        elapsed = max(now - self._measured_at, 0.0)
        self._measured_at = now
        if step < 0:
            self._lag = 0.0
        elif self._pace.has_kept_time:
            self._lag = max(self._lag + elapsed * (1 - _CLOCK_DRIFT) - step, 0.0)
        self._pace.count(step, now)
        return self._lag


class RobotClock:
    """The robot's clock has none of the link's jitter, and follows a slow simulator.

    Its unit may not be what we assume, so our own clock pulls it along until it has
    been seen to keep time.
    """

    def __init__(self) -> None:
        self._pace = _PaceCheck(window=0.25, tolerance=0.15)
        self._time = -math.inf

    def advance(self, step: float, now: float) -> float:
        """The time of a state that is `step` seconds newer than the one before.

        It is never later than `now`.
        """
        step = max(step, 0.0)
        self._pace.count(step, now)
        if not step:
            self._pace.has_kept_time = False
        time = self._time + step
        if not self._pace.has_kept_time:
            time = max(time, now - _LONGEST_TRAIL)
        self._time = min(time, now)
        return self._time


class Liveness:
    """Tells a robot whose clock runs from one whose last state is being repeated."""

    def __init__(self) -> None:
        self._has_clock = False

    def is_alive(self, step: float) -> bool:
        """The robot's clock must advance by a `step`, if it ever has."""
        self._has_clock = self._has_clock or bool(step)
        return bool(step) or not self._has_clock
