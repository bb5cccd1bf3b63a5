"""Notice that a fall is coming, while the fallback policy can still prevent it.

The limits lie just beyond what healthy walks show. Times and speeds are a Go2's.
`python -m benchmarks.fallback` measures both the catches and the false alarms.
"""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from legbridge.arrays import Array
from legbridge.control.alarms import Alarm, Reaction
from legbridge.control.ground import Ground
from legbridge.control.limits import clamp
from legbridge.control.schedule import Schedule
from legbridge.control.situation import Situation
from legbridge.robot import Robot
from legbridge.rotations import gravity_direction
from legbridge.state import MotorCommand, RobotState

_PERIOD = 0.01  # s
_NEARLY_LEVEL = 0.1  # rad of lean, below which the ground need not be fitted
_GROUND_PERIOD = 0.04  # s; the footholds change no faster

# Each pair is for gentle ground, and then for stairs or the time after a kick.
_TIPPING = (0.5, 0.7)  # rad of roll, after _LOOK_AHEAD
_PITCH_SHARE = 0.75  # pitch counts less, since a robot is longer than it is wide
_LOOK_AHEAD = 0.1  # s
_JOLT_TIME = 0.015  # s; a hard footfall jolts a trunk to 5 rad/s, but turns it little
_MOUNTING = 0.25  # rad, nose up; a first step does that before the feet show stairs
_SINKING = (0.33, 0.52)  # of the usual height
_KICK = 0.6  # m/s within _KICK_TIME; no gait changes its speed so fast
_KICK_TIME = 0.08  # s
_ROUGH_TIME = 0.5  # s; thrashing legs find warped ground too, but only for a moment
_CALMING_TIME = 1.5  # s

_USUAL_HEIGHT_TIME = 1.5  # s
_LOWEST = 0.36  # of the standing height
_SHAKING = 0.28  # of the peak torque; the RMS change within _SHAKE_TIME
_SHAKE_TIME = 0.02  # s
_SHAKING_TIME = 0.15  # s

# Means over _MEAN_TIME.
_LEANING = np.array([0.24, 0.14])  # rad of pitch and roll; many gaits hold the nose up
_ROCKING = 1.9  # rad/s
_CALM = 0.6  # rad/s; a gait that rocks less may lean twice as far, as into a turn
_MEAN_TIME = 1.0  # s
# Feedback that keeps cancelling the feed-forward shows a wrong model. Those two limits
# then shrink, since the controller has little left for a stumble.
_CANCELLED = 0.08  # of a motor's peak torque
_CANCELLED_TIME = 0.4  # s
_SHRUNK = 0.3


class FallGuard:
    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._schedule = Schedule(_PERIOD)
        self._ground_schedule = Schedule(_GROUND_PERIOD)
        self._ground = Ground()
        self._velocities: deque[np.ndarray] = deque(maxlen=round(_KICK_TIME / _PERIOD))
        self._torques: deque[np.ndarray] = deque(maxlen=round(_SHAKE_TIME / _PERIOD))
        self._time = math.inf
        self._dt = 0.0
        self._leniency = 0.0
        self._rates = np.zeros(3)
        self._usual_height = math.nan
        self._shaking = 0.0
        self._mean_lean = np.zeros(2)
        self._rocking = 0.0
        self._cancelled = np.zeros(12)

    def check(
        self, seen: Situation, motors: MotorCommand, is_posed: bool = False
    ) -> list[Alarm]:
        """Call for each state. `motors` is what the policy asks for.

        `is_posed` says that the operator may have asked it to crouch or to lean.
        """
        state = seen.state
        if not self._schedule.is_due(state.time):
            return []
        self._dt = clamp(state.time - self._time, 0.0, 3 * _PERIOD)
        self._dt /= self._robot.scale.time
        self._time = state.time
        up = -gravity_direction(state.quaternion)
        self._note_circumstances(seen, up)
        self._leniency = max(self._leniency, is_posed)
        problems = [self._check_tipping(state, up), self._check_shaking(state, motors)]
        if not is_posed:
            problems += [
                self._check_height(state, up),
                self._check_gait(state, up, motors),
            ]
        problem = next(filter(None, problems), "")
        return [Alarm("falling", Reaction.FALL_BACK, problem)] if problem else []

    def _note_circumstances(self, seen: Situation, up: np.ndarray) -> None:
        if up[2] > math.cos(_NEARLY_LEVEL):
            self._ground = Ground()
        elif self._ground_schedule.is_due(seen.state.time):
            self._ground = seen.footholds.ground()
        velocity = seen.estimate.velocity[:2] / self._robot.scale.speed
        self._velocities.append(velocity)
        is_kicked = math.dist(velocity, self._velocities[0]) > _KICK
        rate = -1 / _CALMING_TIME if self._ground.is_gentle else 1 / _ROUGH_TIME
        self._leniency = clamp(self._leniency + rate * self._dt + is_kicked, 0.0, 1.0)

    def _check_tipping(self, state: RobotState, up: np.ndarray) -> str:
        self._rates = self._followed(self._rates, state.gyro, _JOLT_TIME)
        roll_rate, pitch_rate, _ = self._rates * self._robot.scale.time
        pitch, roll = self._lean(up, _LOOK_AHEAD * np.array([-pitch_rate, roll_rate]))
        limit = _TIPPING[1] if pitch > _MOUNTING else self._limit(_TIPPING)
        is_tipping = math.hypot(_PITCH_SHARE * pitch, roll) > limit
        return "the trunk is tipping over" if is_tipping else ""

    def _check_height(self, state: RobotState, up: np.ndarray) -> str:
        """The lowest foot counts, since the others may be lifted or on a step."""
        robot = self._robot
        height = robot.lowest_foot_depth(state.q, -up)
        usual = height if math.isnan(self._usual_height) else self._usual_height
        self._usual_height = self._followed(usual, height, _USUAL_HEIGHT_TIME)
        lowest = (1 - self._limit(_SINKING)) * self._usual_height
        if height >= max(lowest, _LOWEST * robot.standing_height):
            return ""
        return f"the trunk has sunk to {height:.2f} m above the feet"

    def _check_shaking(self, state: RobotState, motors: MotorCommand) -> str:
        torque = motors.kp * (motors.q - state.q) + motors.tau
        shares = (torque / self._robot.torque_limit).clip(-1, 1)
        # Where states are sparse, the last one is already old enough.
        earlier = -1 if self._dt > 1.5 * _PERIOD else 0
        change = shares - (self._torques[earlier] if self._torques else shares)
        self._torques.append(shares)
        size = math.sqrt(change.dot(change) / len(change))
        self._shaking = self._followed(self._shaking, size, _SHAKING_TIME)
        if self._shaking <= _SHAKING:
            return ""
        return f"the torques shake by {100 * self._shaking:.0f} % of their peak"

    def _check_gait(
        self, state: RobotState, up: np.ndarray, motors: MotorCommand
    ) -> str:
        """For a robot that stays up, but limps or staggers."""
        robot = self._robot
        self._mean_lean = self._followed(self._mean_lean, self._lean(up), _MEAN_TIME)
        rate = math.hypot(state.gyro[0], state.gyro[1])
        self._rocking = self._followed(self._rocking, rate, _MEAN_TIME)
        feedback = motors.kp * (motors.q - state.q)
        against = (-feedback * np.sign(motors.tau)).clip(0, abs(motors.tau))
        shares = against / robot.torque_limit
        self._cancelled = self._followed(self._cancelled, shares, _CANCELLED_TIME)

        share, cause = 1.0, ""
        if self._cancelled.max() > _CANCELLED:
            joint = robot.joint_names[self._cancelled.argmax()]
            share, cause = _SHRUNK, f", and kp works against the tau of {joint}"
        rocking = self._rocking * robot.scale.time
        is_calm = rocking < _CALM and not cause
        if (abs(self._mean_lean) > (2.0 if is_calm else share) * _LEANING).any():
            degrees = math.degrees(math.hypot(*self._mean_lean))
            return f"the trunk keeps leaning by {degrees:.0f} degrees{cause}"
        if rocking > share * _ROCKING:
            return f"the trunk keeps rocking at {self._rocking:.1f} rad/s{cause}"
        return ""

    def _lean(self, up: np.ndarray, turn: np.ndarray | float = 0.0) -> np.ndarray:
        """How far the nose and the left side are too high after `turn`, rad.

        A healthy trunk is level, or parallel to the feet's plane, or in between.
        """
        lean = np.arcsin(up[:2].clip(-1, 1)) + turn
        slope = np.arctan(self._ground.gradient)
        return lean - lean.clip(np.minimum(slope, 0), np.maximum(slope, 0))

    def _limit(self, pair: tuple[float, float]) -> float:
        return pair[0] + self._leniency * (pair[1] - pair[0])

    def _followed(self, mean: Array, value: Array, time_constant: float) -> Array:
        return mean + (value - mean) * (self._dt / (time_constant + self._dt))
