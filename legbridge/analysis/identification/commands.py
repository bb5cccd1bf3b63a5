"""Recorded motor commands, and how the recorded torques follow them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from legbridge.analysis.logs.samples import Samples
from legbridge.sim.motor_law import torque_range

LONGEST_DELAY = 0.12  # s
_COARSE_STEP = 0.004  # s
_FINE_STEP = 0.00025  # s
_AS_GOOD = 0.05  # of the range of misfits
_SMOOTHING = 0.014  # s; noise in the speeds would make kd seem lower
# The other samples may be saturated, or lie on the wrong side of a change of target.
_KEPT_SHARE = 0.8
_ROUNDS = 3
_MOST_UNEXPLAINED = 0.2


class Response(NamedTuple):
    """The recorded torque is `share` times what was asked for `lag` seconds before."""

    lag: float
    share: float
    misfit: float
    """The mean error of that, over the mean error with no lag."""


class Commands:
    """The motors are asked for the drive, less kp q and kd dq."""

    def __init__(self, samples: Samples) -> None:
        """`samples` must have targets, gains and joint speeds."""
        kp, kd = samples.kp, samples.kd
        assert samples.q_target is not None and kp is not None and kd is not None
        self._samples = samples
        drive = kp * samples.q_target
        if samples.dq_target is not None:
            drive = drive + np.nan_to_num(kd * samples.dq_target)
        if samples.tau_target is not None:
            drive = drive + np.nan_to_num(samples.tau_target)
        self.kp, self.kd = kp, kd
        self._held = np.nan_to_num(np.hstack([drive, kp, kd]))
        self._sent_at = samples.time
        if samples.command_age is not None:
            # An older command was already in force in the row before.
            newest = np.diff(samples.time, prepend=samples.time[0])
            age = np.nan_to_num(samples.command_age).clip(0, 0.999 * newest)
            self._sent_at = samples.time - age

    def means(self, edges: np.ndarray) -> list[np.ndarray]:
        """Drive, kp and kd between each two times along the last axis of `edges`.

        Unlike the command at one instant, a mean is smooth in the delay.
        """
        areas = self._held[:-1] * np.diff(self._sent_at)[:, None]
        integral = np.vstack([np.zeros(36), np.cumsum(areas, 0)])
        changes = np.diff(interpolated(edges, self._sent_at, integral), axis=-2)
        return np.split(changes / np.diff(edges)[..., None], 3, axis=-1)

    def mean_torque(self, delay: float) -> np.ndarray:
        """Around each state, N m."""
        time = self._samples.time
        half = np.median(np.diff(time)) / 2
        means = self.means(time[:, None] - delay + [-half, half])
        return self._torque(*(values[:, 0] for values in means))

    def torque(self, delay: float = 0.0) -> np.ndarray:
        """At each state, N m."""
        rows = np.searchsorted(self._sent_at, self._samples.time - delay, "right") - 1
        return self._torque(*np.split(self._held[rows.clip(0)], 3, axis=1))

    def response(self, tau: np.ndarray) -> Response:
        """Of lags that fit alike, as those between two states do, it is the middle."""
        lags = np.arange(0, LONGEST_DELAY, _COARSE_STEP)
        coarse = [self._follow(tau, lag)[1] for lag in lags]
        reach = max(_COARSE_STEP, np.median(np.diff(self._samples.time)))
        steps = np.arange(-reach, reach, _FINE_STEP * reach / _COARSE_STEP)
        lags = lags[np.argmin(coarse)] + steps + _FINE_STEP / 2
        misfits = np.array([self._follow(tau, lag)[1] for lag in lags])
        lag = lags[misfits <= misfits.min() + _AS_GOOD * np.ptp(misfits)].mean()
        share, misfit = self._follow(tau, lag)
        return Response(float(lag), share, misfit / max(coarse[0], 1e-9))

    def _follow(self, tau: np.ndarray, lag: float) -> tuple[float, float]:
        """The share, and the mean error. A torque may be from slightly older angles."""
        terms = np.stack([self.torque(lag), self._held[:, 12:24] * self._samples.dq])
        terms = terms.reshape(2, -1)
        factors = np.linalg.pinv(terms @ terms.T) @ (terms @ tau.ravel())
        return float(factors[0]), float(abs(factors @ terms - tau.ravel()).mean())

    def _torque(self, drive: np.ndarray, kp: np.ndarray, kd: np.ndarray) -> np.ndarray:
        samples = self._samples
        robot = samples.robot
        curve = (robot.torque_limit, robot.full_torque_speed, robot.speed_limit)
        asked = drive - kp * samples.q - kd * samples.dq
        return asked.clip(*torque_range(samples.dq, *curve))


def interpolated(times: np.ndarray, known: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(times, known, column) for column in rows.T], -1)


@dataclass(frozen=True)
class GainFit:
    """torque = kp (an earlier target - q) - kd dq, for twelve joints."""

    kp: np.ndarray
    kd: np.ndarray
    unexplained: float
    """The RMS of what the fit misses, as a share of the RMS torque."""

    @property
    def explains_torque(self) -> bool:
        is_physical = (self.kp > 0).all() and (self.kd >= 0).all()
        return bool(is_physical) and self.unexplained < _MOST_UNEXPLAINED


def fit_gains(samples: Samples) -> GainFit:
    """Those that best explain the torques, with a lag of a whole number of samples."""
    target, dq, tau = samples.q_target, samples.dq, samples.tau
    assert target is not None and dq is not None and tau is not None
    period = np.median(np.diff(samples.time))
    width = max(1, round(_SMOOTHING / period))
    target, q, dq, tau = (
        uniform_filter1d(rows, width, axis=0) for rows in (target, samples.q, dq, tau)
    )
    lags = range(int(LONGEST_DELAY / period))
    fits = (_fit(np.roll(target, lag, 0) - q, dq, tau) for lag in lags)
    return min(fits, key=lambda fit: fit.unexplained)


def _fit(error: np.ndarray, dq: np.ndarray, tau: np.ndarray) -> GainFit:
    """Least squares for each joint, trimmed of the samples that fit worst."""
    terms = np.stack([error.T, -dq.T], -1)
    torque = tau.T[..., None]
    is_kept = np.ones(torque.shape, bool)
    for _ in range(_ROUNDS):
        kept_terms = (terms * is_kept).swapaxes(1, 2)
        gains = np.linalg.pinv(kept_terms @ terms) @ (kept_terms @ torque)
        misses = np.abs(terms @ gains - torque)
        is_kept = misses <= np.quantile(misses, _KEPT_SHARE, axis=1, keepdims=True)
    total = max(float(np.linalg.norm(torque[is_kept])), 1e-9)
    unexplained = float(np.linalg.norm(misses[is_kept])) / total
    return GainFit(gains[:, 0, 0], gains[:, 1, 0], unexplained)
