"""Fit the 37 values of a replay to the swinging legs, and find their covariance.

A loaded leg says nothing about its joints, since an unknown ground force explains any
torque. So all legs count when the robot hangs, and those in swing when it walks.
"""

from __future__ import annotations

import functools

import mujoco
import numpy as np
from scipy.optimize import least_squares

from legbridge.analysis.identification.excerpt import Excerpt
from legbridge.analysis.identification.gains import LONGEST_DELAY
from legbridge.analysis.identification.replay import CommandReplay
from legbridge.analysis.identification.selection import MOVING
from legbridge.parameters import declarations
from legbridge.sim.joints import PER_JOINT, JointParameters

_WINDOW_IN_AIR = 1.0  # s
_WINDOW_IN_SWING = 0.16  # s
_SHORTEST_SWING = 0.06  # s
_AFTER_LIFT = 0.015  # s; waiting a little lets the other leg of a pair lift too
_SETTLING = 0.1  # s in which an error of a long window's starting speed dies away
_SCORED_PERIOD = 0.02  # s; closer samples add nothing to a motion this slow
_MOST_WINDOWS = 80
_OUTLIER = 2.0  # times the usual error, beyond which a window's weight falls

# The fit works in multiples of each value's typical size, and so do these.
_PRIOR = 2.0  # wide enough to act only where the recording says nothing
_STEP = 0.02  # coarse enough to step over the corners of dry friction
_LEAST_ARMATURE = 0.04
# The second round weighs the windows by what the first could not explain.
_EVALUATIONS = (3, 10)
# Legs on a carried base do not affect each other, so one replay gives a column of the
# Jacobian for each leg. The delay is common to all four.
_GROUPS = (
    *np.arange(36).reshape(3, 4, 3).swapaxes(1, 2).reshape(9, 4),
    np.full(4, 36),
)


def find_windows(excerpt: Excerpt) -> np.ndarray:
    """Rows at which some leg's free motion begins. Their motions do not overlap."""
    count = _window_length(excerpt)
    can_start = excerpt.can_start(count)
    shortest = round(_SHORTEST_SWING / excerpt.period)
    wait = round(_AFTER_LIFT / excerpt.period)
    starts = []
    row = 0
    while row + wait < len(can_start):
        stays_free = np.cumprod(excerpt.free_legs[row : row + wait + count], 0)
        length = stays_free.sum(0).max() - wait
        if can_start[row + wait] and length >= shortest:
            starts.append(row + wait)
            row += length
        else:
            row += 1
    kept = np.linspace(0, len(starts) - 1, min(len(starts), _MOST_WINDOWS))
    return np.array(starts, int)[kept.astype(int)]


class SwingErrors:
    """Replayed less recorded angles, rad, shape (windows, samples, 12).

    They are zero for a joint at rest and after its leg has touched something. The
    `values` of a replay are twelve armatures, viscous and dry frictions, and the delay.
    """

    def __init__(
        self, spec: mujoco.MjSpec, excerpt: Excerpt, starts: np.ndarray
    ) -> None:
        self.replay = CommandReplay(spec, excerpt, starts, _window_length(excerpt))
        self._resolution = excerpt.robot.q_resolution.max()
        stride = max(1, round(_SCORED_PERIOD / excerpt.period))
        first = round(_SETTLING / excerpt.period) if excerpt.in_air else stride
        self._scored = np.s_[:, first::stride]
        angles = excerpt.signals.q[self.replay.rows]
        self._recorded = angles[self._scored]
        stays_free = np.cumprod(excerpt.free_legs[self.replay.rows], 1).repeat(3, 2)
        # At rest, only noise would be fitted.
        is_moving = np.ptp(self._recorded, axis=1, keepdims=True) > MOVING
        self.mask = stays_free[self._scored] * is_moving
        self.seconds = float(self.mask.sum() / 12 * stride * excerpt.period)
        """Of free motion, per joint."""
        self.motion = self._rms((self._recorded - angles[:, :1]) * self.mask)
        """The RMS error of a model in which nothing moves, rad."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        replayed = self.replay.run(values[:-1].reshape(3, 12), values[-1])["q"]
        return (replayed[self._scored] - self._recorded) * self.mask

    def rms(self, values: np.ndarray) -> float:
        return self._rms(self(values))

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Less each joint's mean, which comes from a tilted stand or an offset."""
        errors = self(values)
        means = errors.sum((0, 1)) / np.maximum(self.mask.sum((0, 1)), 1)
        return errors - self.mask * means

    def spread(self, errors: np.ndarray) -> np.ndarray:
        """What to divide `errors` by.

        It is their usual size, or more in a window that a touch or a late command
        has spoilt.
        """
        counts = self.mask.sum(1, keepdims=True)
        sizes = np.sqrt(np.square(errors).sum(1, keepdims=True) / np.maximum(counts, 1))
        usual = np.median(sizes[counts > 0]) + self._resolution
        return np.maximum(sizes / _OUTLIER, usual)

    def _rms(self, errors: np.ndarray) -> float:
        return float(np.sqrt(np.square(errors).sum() / max(self.mask.sum(), 1)))


def _window_length(excerpt: Excerpt) -> int:
    if excerpt.in_air:
        return round(_WINDOW_IN_AIR / excerpt.period)
    return round(_WINDOW_IN_SWING * excerpt.robot.scale.time / excerpt.period)


def fit_values(
    errors: SwingErrors, guess: np.ndarray, typical: np.ndarray, earliest: float
) -> tuple[np.ndarray, np.ndarray]:
    """The best values and their covariance. `earliest` is the least delay, s."""
    declared = declarations(JointParameters)
    highest = np.repeat([declared[name].high for name in PER_JOINT], 12)
    high = np.append(highest, LONGEST_DELAY) / typical
    low = np.append(np.repeat([_LEAST_ARMATURE, 0, 0], 12), earliest / typical[-1])
    prior = np.clip(guess / typical, low, high)
    size = errors.mask.size
    rows = np.arange(size)
    leg_of_row = rows % 12 // 3

    @functools.lru_cache(1)
    def centred(*x: float) -> np.ndarray:
        return errors.centred(np.array(x) * typical)

    def residuals(x: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return np.concatenate([(centred(*x) / spread).ravel(), (x - prior) / _PRIOR])

    def jacobian(x: np.ndarray, spread: np.ndarray) -> np.ndarray:
        here = residuals(x, spread)[:size]
        columns = np.zeros((size, len(x)))
        for group in _GROUPS:
            moved = x.copy()
            moved[group] += _STEP
            change = residuals(moved, spread)[:size] - here
            columns[rows, group[leg_of_row]] = change / _STEP
        return np.vstack([columns, np.eye(len(x)) / _PRIOR])

    x = prior
    for evaluations in _EVALUATIONS:
        result = least_squares(
            residuals,
            x,
            jacobian,
            (low, high),
            ftol=0.01,
            max_nfev=evaluations,
            args=(errors.spread(centred(*x)),),
        )
        x = result.x
    misses = result.fun[:size].reshape(errors.mask.shape)
    return x * typical, _covariance(result.jac, misses) * np.outer(typical, typical)


def _covariance(jacobian: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """The sandwich estimate.

    A model's errors last for many samples, so each frequency counts at its own power.
    """
    length = 2 * misses.shape[1]
    count = jacobian.shape[1]
    power = np.square(np.abs(np.fft.fft(misses, length, axis=1))).sum(0, keepdims=True)
    power /= np.maximum(np.count_nonzero(misses, axis=(0, 1)), 1)
    columns = jacobian[: misses.size].reshape(*misses.shape, count)
    spectra = np.fft.fft(columns, length, axis=1)
    scores = (spectra * np.sqrt(power / length)[..., None]).reshape(-1, count)
    bread = np.linalg.inv(jacobian.T @ jacobian)
    meat = (scores.conj().T @ scores).real + np.eye(count) / _PRIOR**2
    return bread @ meat @ bread
