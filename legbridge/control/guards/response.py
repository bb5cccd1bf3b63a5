"""Notice deaf motors on a robot that stays still although it is asked to move.

Under a small command, a policy may not step. Its targets then change by less than the
torques' noise and bias, so `MotorGuards` sees nothing. A regression of the torques on
the targets' ripple averages out the noise, and drops the bias.
"""

from __future__ import annotations

from collections import deque

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from legbridge.control.alarms import Alarm, Reaction
from legbridge.control.guards.motors import not_following
from legbridge.state import MotorCommand, RobotState, reported_torque

_STILL_SPEED = 0.5  # rad/s
_DELAYS = 6  # of 0 to 5 checks, by which a torque may lag behind its command
_FEWEST_SAMPLES = 8
_MOST_SAMPLES = 20
_LEAST_RESPONSE = 0.25  # the share of the ripple that shows in the torques
_STANDARD_ERRORS = 4.0  # by which the response must fall short of a whole one
# The signs are faint, so they must not drop the robot. On level ground, the change to
# the standing pose lets `MotorGuards` confirm them.
_NO_RESPONSE = not_following(
    "the motors seem to ignore their commands; check what carries them", Reaction.STAND
)


class ResponseGuard:
    """Call it about 50 times a second, and no less often than the command changes."""

    def __init__(self) -> None:
        # The drive that was asked for, and the one that explains the torque, N m.
        self._drives: deque[tuple[np.ndarray, np.ndarray]] = deque(
            maxlen=_MOST_SAMPLES + _DELAYS - 1
        )

    def forget(self) -> None:
        self._drives.clear()

    def check(self, state: RobotState, command: MotorCommand) -> list[Alarm]:
        """`command` is the last that was sent."""
        torque = reported_torque(state)
        if torque is None or max(map(abs, state.dq.tolist())) > _STILL_SPEED:
            self.forget()
            return []
        shown = torque + command.kp * state.q + command.kd * state.dq
        self._drives.append((command.drive(), shown))
        samples = len(self._drives) - _DELAYS + 1
        if samples < _FEWEST_SAMPLES:
            return []
        windows = sliding_window_view(np.array(self._drives), samples, axis=0)
        ripples = windows - windows.mean(-1, keepdims=True)
        return [_NO_RESPONSE] if _is_ignored(ripples[:, 0], ripples[-1, 1]) else []


def _is_ignored(asked: np.ndarray, shown: np.ndarray) -> bool:
    """`asked` has shape (delays, 12, samples), and `shown` (12, samples)."""
    joint_powers = (asked * asked).sum(-1)
    power = joint_powers.sum(-1)
    # The response and its standard error are both times `power`, which may be zero.
    response = (asked * shown).sum((1, 2))
    error = np.sqrt(joint_powers @ shown.var(-1, ddof=1))
    is_small = response < _LEAST_RESPONSE * power
    is_sure = response + _STANDARD_ERRORS * error < power
    return bool((is_small & is_sure).all())
