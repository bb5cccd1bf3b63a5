"""The controller `sweep`: it moves a hanging robot's legs, for identification."""

from __future__ import annotations

import math

import numpy as np

from legbridge.robot import Robot
from legbridge.state import Estimate, MotorCommand, RobotState

_DURATION = 20.0  # s
_FREQUENCIES = (0.3, 4.0)  # Hz, at the start and at the end
_FADE_TIME = 1.0  # s
_AMPLITUDES = (0.12, 0.3, 0.3)  # rad; with more at the hips, left and right would meet
_RANGE_SHARE = 0.5  # of the way to the nearer stop, since a joint can overshoot
_SPEED_SHARE = 0.4  # of a motor's top speed
# Diagonal legs move together and against the other two, so the trunk hardly swings.
_PHASES = np.add.outer([0, math.pi, math.pi, 0], [0.0, 2.0, 4.0]).ravel()


class Sweep:
    """Each joint swings about the standing pose, ever faster, and then holds it."""

    period = 0.01
    hangs = True

    def __init__(self, robot: Robot) -> None:
        self._pose = pose = robot.standing_pose
        room = np.minimum(pose - robot.q_min, robot.q_max - pose)
        self._amplitudes = np.minimum(np.tile(_AMPLITUDES, 4), _RANGE_SHARE * room)
        self._speeds = _SPEED_SHARE * robot.speed_limit
        self._kp = np.full(12, robot.gains.policy_kp)
        # Twice a policy's kd keeps a free leg from ringing.
        self._kd = np.full(12, 2 * robot.gains.policy_kd)
        self._start = 0.0

    def reset(self, state: RobotState) -> None:
        self._start = state.time

    def step(
        self, state: RobotState, estimate: Estimate, command: np.ndarray
    ) -> MotorCommand:
        time = min(state.time - self._start, _DURATION)
        first, last = _FREQUENCIES
        frequency = first + (last - first) * min(time / (_DURATION - _FADE_TIME), 1.0)
        rising = min(time, _DURATION - _FADE_TIME)
        cycles = (first + frequency) / 2 * rising + last * (time - rising)
        fade = min(time, _DURATION - time, _FADE_TIME) / _FADE_TIME
        amplitudes = np.minimum(self._amplitudes, self._speeds / (math.tau * frequency))
        swing = fade * amplitudes * np.sin(math.tau * cycles + _PHASES)
        return MotorCommand(self._pose + swing, self._kp, self._kd)
