"""When periodic work is due, and when a motor command is published."""

from __future__ import annotations

import math

_SLACK = 0.0009  # s; just under a robot's 1 ms tick, so that jitter skips no turn


class Schedule:
    """Picks one of uneven times in each period. It never catches up after a gap."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._due = -math.inf

    def is_due(self, time: float) -> bool:
        if time < self._due - _SLACK:
            return False
        is_on_time = time - self._due < self._period / 2
        self._due = (self._due if is_on_time else time) + self._period
        return True


class Pacer:
    """States are answered at once, as far as the rate allows, and gaps are filled."""

    def __init__(self, rate: float) -> None:
        self._period = 1 / rate
        self._due = -math.inf
        self.deadline = -math.inf
        """When the last command is to be repeated, if no state comes first."""

    def is_due(self, now: float, answers_state: bool, is_urgent: bool) -> bool:
        period = self._period
        if is_urgent or (answers_state and now >= self._due - 1.5 * period):
            self._due = min(max(self._due, now - period) + period, now + 2.5 * period)
            # The slack keeps a repeat from going just before a state that is on time.
            self.deadline = now + (1.5 * period if period >= 0.002 else period)
        elif now >= self.deadline:
            self.deadline = max(self.deadline + period, now + period / 2)
        else:
            return False
        return True
