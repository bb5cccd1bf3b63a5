"""The laws of `dynamics` for one recording, smoothed and kept where they hold."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.ndimage import (
    convolve1d,
    maximum_filter1d,
    minimum_filter1d,
    uniform_filter1d,
)

from legbridge.analysis.identification import dynamics
from legbridge.analysis.identification.dynamics import Dynamics, RigidBodies
from legbridge.analysis.identification.excerpt import Excerpt
from legbridge.robot import GRAVITY

# What differs between recordings of one robot. These follow the values of `dynamics`.
SHIFT = dynamics.SIZE
"""How much earlier the torque acts than it is recorded or commanded, s."""
_DRIVE_LAGS = slice(SHIFT + 1, SHIFT + 3)
_OFFSETS = slice(SHIFT + 3, SHIFT + 15)
_FORCE_BIAS = slice(SHIFT + 15, SHIFT + 17)
_INERTIA = slice(SHIFT + 17, SHIFT + 20)
_LEG_MASSES = SHIFT + 20
SIZE = SHIFT + 21
# Their standard deviations, all assumed, on a Go2:
_TORQUE_LAG = 0.003  # s
_COMMAND_LAG = 0.05  # s
_DRIVE_LAG = 0.0006  # s, of the angle and of the speed that a drive's own loop uses
_OFFSET = 0.1  # N m, as from a tilted stand or from friction that is higher one way
_ACCEL_BIAS = 0.3  # m/s^2
_TRUNK_INERTIA = 0.05  # kg m^2
# In public walks of two Go2s, swinging legs seem up to 30 % lighter than the model's.
# In a public sweep they do not.
_SWINGING_MASS = 0.12

# Times are a Go2's. Smoothing makes noisy accelerations usable, but must fit a swing.
_SWING_SMOOTHING = 0.07  # s
_TRUNK_SMOOTHING = 0.12  # s
_ROW_PERIOD = 0.01  # s; after smoothing, closer rows add nothing
_NUDGE = 0.001  # s
# Static friction can hold any torque, so joints at rest say little.
_MOVING = 0.2  # rad/s
_STICKING_TIME = 0.02  # s
_STEPPING = 0.5  # rad/s, the RMS of all joints
_STRIDE = 0.4  # s
_TRUNK = 12  # the channel of the first part of the trunk's wrench


class Rows(NamedTuple):
    """`terms` times the values should equal `asked`."""

    terms: np.ndarray
    asked: np.ndarray
    channel: np.ndarray
    """A joint's index, or from twelve on a part of the trunk's wrench."""

    @property
    def is_joint(self) -> np.ndarray:
        return self.channel < _TRUNK


class Equations:
    def __init__(self, bodies: RigidBodies, excerpt: Excerpt) -> None:
        self.excerpt = excerpt
        self._dynamics = Dynamics(bodies, excerpt.signals)
        stride = max(1, round(_ROW_PERIOD / excerpt.period))
        self.row_period = stride * excerpt.period
        is_kept = np.arange(len(excerpt.signals.time)) % stride == 0

        self._swing = self._window(_SWING_SMOOTHING)
        moment = round(_STICKING_TIME / excerpt.period) | 1
        speeds = maximum_filter1d(abs(excerpt.signals.dq), max(moment, 3), axis=0)
        is_free = excerpt.free_legs.repeat(3, 1) & (speeds > _MOVING)
        self._free = np.nonzero(
            self._throughout(is_free, self._swing) & is_kept[:, None]
        )
        self._trunk = self._window(_TRUNK_SMOOTHING)
        self._is_walking = self._walking() & is_kept

        self._terms = np.vstack([self._joint_terms(), self._trunk_terms()])
        self._terms[:, _DRIVE_LAGS] = self._drive_lag_terms()
        parts = np.tile(_TRUNK + np.arange(6), self._is_walking.sum())
        self._channel = np.append(self._free[1], parts)

    @property
    def walking_seconds(self) -> float:
        return float(self._is_walking.sum() * self.row_period)

    @property
    def free_seconds(self) -> float:
        """For the average joint."""
        return len(self._free[0]) / 12 * self.row_period

    @property
    def has_moved(self) -> np.ndarray:
        """Per joint, whether it has ever moved freely."""
        return np.isin(np.arange(12), self._free[1])

    def rows(self, shift: float) -> Rows:
        """They are linear in `SHIFT` only near `shift`."""
        asked = self._pick(self.excerpt.asked_torque(shift))
        slope = (self._pick(self.excerpt.asked_torque(shift + _NUDGE)) - asked) / _NUDGE
        self._terms[:, SHIFT] = -slope
        return Rows(self._terms, asked - slope * shift, self._channel)

    def own_spreads(self) -> np.ndarray:
        """The standard deviations of the values from `SHIFT` on, whose mean is 0."""
        robot = self.excerpt.robot
        scale = robot.scale
        spreads = np.empty(SIZE)
        spreads[SHIFT] = _TORQUE_LAG if self.excerpt.goes_by_torque else _COMMAND_LAG
        spreads[_DRIVE_LAGS] = _DRIVE_LAG
        spreads[_OFFSETS] = _OFFSET * scale.torque
        spreads[_FORCE_BIAS] = _ACCEL_BIAS * robot.mass
        spreads[_INERTIA] = _TRUNK_INERTIA * scale.mass * scale.length**2
        spreads[_LEG_MASSES] = _SWINGING_MASS * max(self.excerpt.rough_load, 1)
        return spreads[SHIFT:]

    def least_errors(self) -> np.ndarray:
        """Per channel: what no model can beat, N m or N."""
        robot = self.excerpt.robot
        force = 0.005 * robot.mass * GRAVITY
        torque = 0.02 * robot.scale.torque
        return np.repeat([torque, force, force * robot.leg_length / 2], [12, 3, 3])

    def _walking(self) -> np.ndarray:
        excerpt = self.excerpt
        time_scale = excerpt.robot.scale.time
        stride = max(1, round(_STRIDE * time_scale / excerpt.period))
        speed = uniform_filter1d(np.square(excerpt.signals.dq).mean(1), stride)
        is_stepping = speed > (_STEPPING / time_scale) ** 2
        return self._throughout(is_stepping & excerpt.is_on_feet, self._trunk)

    def _joint_terms(self) -> np.ndarray:
        own = self._smoothed(self._dynamics.joint_terms, self._swing)[self._free]
        rows, joints = np.arange(len(own)), self._free[1].astype(int)
        terms = np.zeros((len(own), SIZE))
        terms[:, dynamics.MODEL] = own[:, 0]
        terms[:, _LEG_MASSES] = own[:, 0] * (not self.excerpt.in_air)
        columns = dynamics.JOINT_VALUES.start + joints[:, None] + 12 * np.arange(3)
        terms[rows[:, None], columns] = own[:, 1:]
        terms[rows, _OFFSETS.start + joints] = 1
        return terms

    def _trunk_terms(self) -> np.ndarray:
        def kept(values: np.ndarray) -> np.ndarray:
            return self._smoothed(values, self._trunk)[self._is_walking]

        terms = np.zeros((self._is_walking.sum(), 6, SIZE))
        if len(terms):
            laws = self._dynamics
            terms[..., : dynamics.SIZE] = kept(laws.trunk_terms())
            terms[:, :2, _FORCE_BIAS] = np.eye(2)
            terms[:, 3:, _INERTIA] = kept(laws.spin_up)[..., None] * np.eye(3)
        return terms.reshape(-1, SIZE)

    def _drive_lag_terms(self) -> np.ndarray | float:
        """A recorded torque already shows these lags."""
        commands = self.excerpt.commands
        if commands is None or self.excerpt.goes_by_torque:
            return 0.0
        rates = (
            commands.kp * self.excerpt.signals.dq,
            commands.kd * self._dynamics.ddq,
        )
        return np.stack([self._pick(torque) for torque in rates], 1)

    def _pick(self, torques: np.ndarray) -> np.ndarray:
        """What `torques` add to each row."""
        wrench = self._smoothed(self._dynamics.wrench_of(torques), self._trunk)
        in_swing = self._smoothed(torques, self._swing)[self._free]
        return np.append(in_swing, wrench[self._is_walking])

    def _window(self, seconds: float) -> np.ndarray:
        seconds *= self.excerpt.robot.scale.time
        half = max(1, round(seconds / 2 / self.excerpt.period - 0.5))
        window = np.hanning(2 * half + 3)[1:-1]
        return window / window.sum()

    def _throughout(self, holds: np.ndarray, window: np.ndarray) -> np.ndarray:
        """Whether something holds in all of a window, and that has no gap near it."""
        reach = (len(window) // 2 + dynamics.REACH) * self.excerpt.period
        is_whole = self.excerpt.is_whole(reach, reach)
        return (minimum_filter1d(holds, len(window), axis=0).T & is_whole).T

    @staticmethod
    def _smoothed(values: np.ndarray, window: np.ndarray) -> np.ndarray:
        return convolve1d(values, window, axis=0, mode="nearest")
