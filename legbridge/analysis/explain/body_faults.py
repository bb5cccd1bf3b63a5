"""Find a wrong encoder, a weak motor or a tilted IMU from the laws that they break.

Each suspect is fitted alone to the imbalance of a few seconds of walking. One is named
if it explains much of it, in window after window.
"""

from __future__ import annotations

from typing import Iterator, NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation

from legbridge.analysis.explain.anomalies import Anomaly, stretches
from legbridge.analysis.explain.balance import (
    LAWS,
    STANCE,
    WRENCH,
    Balance,
    HealthyRobot,
)
from legbridge.analysis.explain.overview import Overview

_WINDOW = 3.0  # s
_HOP = 1.5  # s
_SHORTEST = 0.8  # s
_LONGEST_SILENCE = 0.1  # s
_STEPPING = 0.5  # rad/s RMS of the joints; legs at rest cannot tell the suspects apart
_OUTLIER = 2.0  # usual errors, beyond which a foot is taken to slip or to be on a step
_FLOOR = 0.18  # usual errors; explaining an imbalance this small means nothing
# Shares of the imbalance that a suspect must explain.
_LEAST_SHARE = 0.25
_LEAST_MOTOR_SHARE = 0.35  # real torque readings are rough
_LEAST_SHARE_ALONE = 0.55  # if no other window bears it out
_FAINT_SHARE = 0.16  # for an encoder with a clear lead
_SHARE_PER_SIZE = 0.6  # per rad, or per share of the torque
_LEAD = 3.0  # times the share of any other suspect
_LEAST_OFFSET = 0.07  # rad
_LEAST_WEAKNESS = 0.22  # share of the torque
_LEAST_TILT = 0.055  # rad
_FELT_TILT = 0.4  # share of the ground's tilt that the forces must confirm
_CLOSE_SECOND = 0.8  # of the best suspect's share
# A joint that rests at one end of its travel for a share of the time may be at a stop.
_AT_STOP = 0.025  # rad
_RESTING = 0.5  # rad/s
_DWELLING = 0.1
_LARGEST_OFFSET = 0.7  # rad
_SIZE_ERROR = 0.4  # share of a large offset, whose effect is not linear
_ONSET_STEP = 3  # rows

_ENCODERS = slice(0, 12)
_MOTORS = slice(12, 24)
_IMU = 24


class _Fit(NamedTuple):
    """One window's fit of twelve encoders, twelve motors and the IMU."""

    start: float
    end: float
    sizes: np.ndarray
    shares: np.ndarray
    """Zero for a suspect whose size is too small to matter."""
    tilt: np.ndarray


class _Problem:
    """A window's imbalance with outliers weighted down."""

    def __init__(self, balance: Balance, at_stop: np.ndarray | None = None) -> None:
        """In the rows `at_stop`, an unknown force acts on a joint."""
        self._weights = np.ones_like(balance.imbalance)
        if at_stop is not None:
            self._weights[at_stop, WRENCH] = 0
        self._basis = _basis(self._flat(balance.unknowns))
        errors = self.cleaned(balance.imbalance).reshape(-1, LAWS)
        misfit = np.linalg.norm(errors[:, STANCE], axis=1, keepdims=True) / _OUTLIER
        self._weights[:, STANCE] = 1 / (1 + misfit**2)
        self._basis = _basis(self._flat(balance.unknowns))
        self.imbalance = self.cleaned(balance.imbalance)

    def _flat(self, values: np.ndarray) -> np.ndarray:
        return (values * self._weights).reshape(*values.shape[:-2], -1)

    def cleaned(self, values: np.ndarray) -> np.ndarray:
        """Flattened, and without what the unknowns could explain."""
        flat = self._flat(values)
        return flat - (flat @ self._basis.T) @ self._basis

    def fit(self, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The size of each of `effects` by itself, and the share that it explains."""
        cleaned = self.cleaned(effects)
        products = cleaned @ self.imbalance
        sizes = products / (np.sum(cleaned**2, axis=1) + 1e-9)
        total = self.imbalance @ self.imbalance + _FLOOR**2 * len(self.imbalance)
        return sizes, sizes * products / total


def _basis(rows: np.ndarray) -> np.ndarray:
    unit = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)
    _, strengths, directions = np.linalg.svd(unit, full_matrices=False)
    return directions[strengths > 1e-6]


def find_body_faults(
    run: Overview, healthy: HealthyRobot, is_on_feet: np.ndarray
) -> Iterator[Anomaly]:
    is_usable = is_on_feet & (run.silence < _LONGEST_SILENCE)
    # While the bridge is idle, the robot may walk under another controller.
    is_usable &= run.is_in_mode("walking", "stopping", "idle")
    is_usable &= np.diff(run.time, prepend=-np.inf) > 0
    fits = [_fit(window, healthy) for window in _windows(run, is_usable)]
    is_suspect = np.array([fit.shares.max() >= _LEAST_SHARE for fit in fits])
    starts = np.array([fit.start for fit in fits])
    for episode in stretches(is_suspect, starts, gap=4 * _WINDOW):
        anomaly = _judge(run, healthy, is_usable, fits[episode])
        if anomaly:
            yield anomaly


def _windows(run: Overview, is_usable: np.ndarray) -> Iterator[Overview]:
    for rows in stretches(is_usable, run.time):
        stretch = run.take(rows)
        first, last = stretch.time[[0, -1]]
        spans = [(t, t + _WINDOW) for t in np.arange(first, last - _WINDOW, _HOP)]
        # The end gets windows of its own, since a fault may bring the robot down soon.
        spans += [(last - _WINDOW, last), (last - _HOP, last)][: 1 + (last - first > 2)]
        for start, end in spans:
            window = stretch.take(slice(*np.searchsorted(stretch.time, (start, end))))
            is_long = len(window) > 20 and np.ptp(window.time) >= _SHORTEST
            if is_long and window.dq.std() > _STEPPING / run.robot.scale.time:
                yield window


def _suspects(balance: Balance, tilt: np.ndarray) -> np.ndarray:
    """The effects of twelve encoders, twelve motors, and the IMU turned by `tilt`."""
    effects = balance.effects()
    imu = np.tensordot(tilt, effects.imu, 1)
    return np.concatenate([effects.encoders, effects.motors, imu[None]])


def _fit(window: Overview, healthy: HealthyRobot) -> _Fit:
    balance = Balance(window, healthy)
    tilt = balance.ground_tilt()
    effects = _suspects(balance, tilt)
    sizes, shares = _Problem(balance).fit(effects)
    for joint, offset, at_stop in _possible_stops(window):
        (size,), (share,) = _Problem(balance, at_stop).fit(effects[joint, None])
        is_as_good = share > _CLOSE_SECOND * shares[joint]
        if is_as_good and abs(size - offset) < _SIZE_ERROR * abs(offset):
            sizes[joint] = offset
            shares[joint] = max(share, shares[joint])
    second, best = np.argsort(shares)[-2:]
    if best < _MOTORS.start and shares[best] > max(
        _FAINT_SHARE, _LEAD * shares[second]
    ):
        shares[best] = max(shares[best], _LEAST_SHARE)
    shares[_ENCODERS] *= np.abs(sizes[_ENCODERS]) >= _LEAST_OFFSET
    shares[_MOTORS] *= sizes[_MOTORS] >= _LEAST_WEAKNESS
    shares[_MOTORS] *= shares[_MOTORS] >= _LEAST_MOTOR_SHARE
    # A large fault that explains little only stands for something that is not modelled.
    shares[:_IMU] *= shares[:_IMU] >= _SHARE_PER_SIZE * np.abs(sizes[:_IMU])
    # On a slope the ground looks tilted too, but then the forces agree with the IMU.
    is_tilted = np.linalg.norm(tilt) >= _LEAST_TILT
    if window.tau is None:
        shares[_ENCODERS] *= shares[_ENCODERS] >= _LEAST_SHARE_ALONE
        shares[_IMU] = _LEAST_SHARE
    else:
        is_tilted &= sizes[_IMU] >= _FELT_TILT
        shares[_IMU] = max(shares[_IMU], _LEAST_SHARE)
    shares[_IMU] *= is_tilted
    return _Fit(window.time[0], window.time[-1], sizes, shares, tilt)


def _possible_stops(window: Overview) -> Iterator[tuple[int, float, np.ndarray]]:
    """Joints that may be at a stop, with the offset that this implies, and the rows.

    A wrong zero can drive a joint into its stop, whose force would hide all else.
    """
    robot = window.robot
    ends = ((window.q.min(axis=0), robot.q_min), (window.q.max(axis=0), robot.q_max))
    for reached, stops in ends:
        is_near = np.abs(window.q - reached) < _AT_STOP
        dwells = (is_near & (np.abs(window.dq) < _RESTING)).mean(axis=0) > _DWELLING
        offsets = reached - stops
        is_possible = np.abs(offsets) < _LARGEST_OFFSET
        for joint in np.flatnonzero(dwells & is_possible).tolist():
            yield (
                joint,
                offsets[joint],
                binary_dilation(is_near[:, joint], iterations=3),
            )


def _judge(
    run: Overview, healthy: HealthyRobot, is_usable: np.ndarray, fits: list[_Fit]
) -> Anomaly | None:
    totals = np.sum([fit.shares for fit in fits], axis=0)
    second, suspect = np.argsort(totals)[-2:].tolist()
    found = [fit for fit in fits if fit.shares[suspect] >= _LEAST_SHARE]
    if not found:
        return None
    best = max(fit.shares[suspect] for fit in found)
    is_confirmed = found[-1].end - found[0].start > _WINDOW + 0.9 * _HOP
    if not is_confirmed and best < _LEAST_SHARE_ALONE:
        return None
    # A window in which the fault begins makes it look smaller.
    clear = [fit for fit in found if fit.shares[suspect] >= _CLOSE_SECOND * best]
    size = float(np.median([fit.sizes[suspect] for fit in clear]))
    tilts = np.array([fit.tilt for fit in clear])
    tilt = np.median(tilts, axis=0)
    is_near = (run.time >= found[0].start - _WINDOW) & (run.time <= found[0].end)
    start = _onset(run.take(is_usable & is_near), healthy, suspect, tilt)
    end = found[-1].end
    if suspect == _IMU:
        # A slope stays where it is while the robot turns.
        if np.linalg.norm(tilts.std(axis=0)) > 0.3 * np.linalg.norm(tilt):
            return None
        return Anomaly("imu", start, end, _tilted_imu(tilt, run.tau is not None))
    kind, joint = _kind_and_joint(suspect)
    names = run.robot.joint_names
    describe = _wrong_encoder if kind == "encoder" else _weak_motor
    text = describe(names[joint], size)
    if run.tau is None:
        text += " Without torques, the diagonally opposite leg looks the same."
    elif second != _IMU and totals[second] > _CLOSE_SECOND * totals[suspect]:
        other_kind, other = _kind_and_joint(second)
        text += f" The {other_kind} of {names[other]} fits nearly as well."
    return Anomaly(kind, start, end, text, joint)


def _kind_and_joint(suspect: int) -> tuple[str, int]:
    return "encoder" if suspect < _MOTORS.start else "motor", suspect % 12


def _onset(
    window: Overview, healthy: HealthyRobot, suspect: int, tilt: np.ndarray
) -> float:
    """The moment from which the suspect explains the most."""
    balance = Balance(window, healthy)
    problem = _Problem(balance)
    effect = _suspects(balance, tilt)[suspect]
    rows = np.arange(len(window))
    starts = rows[:-10:_ONSET_STEP]
    _, shares = problem.fit(effect * (rows >= starts[:, None])[..., None])
    # Of moments that explain about as much, the earliest.
    return float(window.time[starts[np.argmax(shares >= 0.95 * shares.max())]])


def _wrong_encoder(name: str, offset: float) -> str:
    return (
        f"The encoder of {name} seems to read {abs(offset):.2f} rad too "
        f"{'high' if offset > 0 else 'low'}. Check its zero, and look for a bent leg."
    )


def _weak_motor(name: str, missing: float) -> str:
    percent = 100 * max(1 - missing, 0)
    return (
        f"The motor of {name} seems weak: it gives about {percent:.0f} % of the torque "
        "that it reports. Check it for heat, damage and friction."
    )


def _tilted_imu(tilt: np.ndarray, has_torques: bool) -> str:
    roll, pitch = np.degrees(tilt)
    text = (
        f"The IMU seems tilted by {np.hypot(roll, pitch):.0f} degrees on the trunk "
        f"(roll {roll:+.0f}, pitch {pitch:+.0f}). Check its mounting and calibration."
    )
    if has_torques:
        return text
    return f"{text} Without torques, sloping ground looks the same."
