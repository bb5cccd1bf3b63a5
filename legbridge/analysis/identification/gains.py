"""Read the motors' gains, and the lag of their targets, from recorded torques."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

LONGEST_DELAY = 0.1  # s
# The other samples may be saturated, or lie on the wrong side of a change of target.
_KEPT_SHARE = 0.8
_ROUNDS = 3
_MOST_UNEXPLAINED = 0.2


@dataclass(frozen=True)
class GainFit:
    """torque = kp (the target `lag` seconds ago - q) - kd dq, for twelve joints."""

    kp: np.ndarray
    kd: np.ndarray
    lag: float
    unexplained: float
    """The RMS of what the fit misses, as a share of the RMS torque."""

    @property
    def explains_torque(self) -> bool:
        is_physical = (self.kp > 0).all() and (self.kd >= 0).all()
        return bool(is_physical) and self.unexplained < _MOST_UNEXPLAINED


def fit_gains(
    time: np.ndarray, q: np.ndarray, dq: np.ndarray, tau: np.ndarray, target: np.ndarray
) -> GainFit:
    """The gains, with a lag of a whole number of samples, that best explain `tau`."""
    period = float(np.median(np.diff(time)))
    fits = (
        _fit(np.roll(target, lag, 0) - q, dq, tau, lag * period)
        for lag in range(int(LONGEST_DELAY / period))
    )
    return min(fits, key=lambda fit: fit.unexplained)


def _fit(error: np.ndarray, dq: np.ndarray, tau: np.ndarray, lag: float) -> GainFit:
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
    return GainFit(gains[:, 0, 0], gains[:, 1, 0], lag, unexplained)
