"""Find pushes, joints that do not follow, and the plain signs of trouble."""

from __future__ import annotations

from typing import Iterator

import numpy as np
from scipy.ndimage import uniform_filter1d

from legbridge.analysis.explain.anomalies import Anomaly, stretches
from legbridge.analysis.explain.overview import Overview

_PUSH_ROWS = 10  # 0.2 s
_LEAST_PUSH = 0.4  # m/s on a Go2, of a change of velocity that no command asks for
_FASTEST_CHANGE = 0.55  # m/s within those rows, that an unknown command may explain
_HARDEST_STAGGER = 1.5  # m/s on a Go2; one that merely falls over gains no more
_SAME_PUSH = 1.5  # s
_JOINT_ROWS = 50  # 1 s
_ASKED_MOTION = 0.08  # rad, the standard deviation of a target that clearly moves
# Of the target's motion, and of the same joint's in every other leg. Healthy gaits
# that limp a little go down to a quarter.
_STUCK = 0.12
_LOCKED_STEP = 0.0016  # rad a row
_LOCKED_TRAVEL = 0.003  # rad
_LOCKED_TIME = 0.4  # s
_STRIDING = 1.0  # rad/s RMS of all joints
_ASKED_TORQUE = 0.06  # of the torque limit, RMS
_WEAK = 0.6  # of the torque that the same joint gives in the other legs
_SATURATED = 0.97  # of the torque limit
_SATURATED_TIME = 0.2  # s
_SAME_TROUBLE = 5.0  # s


def find_motion_faults(
    run: Overview, is_on_feet: np.ndarray, is_overloaded: bool = False
) -> Iterator[Anomaly]:
    yield from _pushes(run, is_on_feet, is_overloaded)
    for joint in range(12):
        yield from list(_locked(run, joint)) or _stuck(run, joint, is_on_feet)
        yield from _short_of_torque(run, joint)
        yield from _saturated(run, joint)
    yield from _hot(run)
    yield from _leaning(run)


def _unasked_change(run: Overview) -> np.ndarray:
    """Per row: the change of velocity that follows, less what the command explains."""
    velocity = uniform_filter1d(run.velocity[:, :2], 3, axis=0)
    before = uniform_filter1d(velocity, 9, axis=0, origin=4, mode="nearest")
    later = (np.arange(len(run)) + _PUSH_ROWS).clip(max=len(run) - 1)
    change = velocity[later] - before
    asked = run.command[later, :2] - before
    along = np.sum(change * asked, axis=1) / (np.sum(asked**2, axis=1) + 1e-9)
    explained = along.clip(0, 1.3)[:, None] * asked
    size = np.linalg.norm(change, axis=1, keepdims=True).clip(1e-9)
    possible = change * np.minimum(1, _FASTEST_CHANGE * run.robot.scale.speed / size)
    return change - np.where(np.isnan(explained), possible, explained)


def _pushes(
    run: Overview, is_on_feet: np.ndarray, is_overloaded: bool
) -> Iterator[Anomaly]:
    change = _unasked_change(run)
    size = np.linalg.norm(change, axis=1)
    is_pushed = is_on_feet & (size > _LEAST_PUSH * run.robot.scale.speed)
    is_pushed &= run.is_in_mode("standing", "walking", "stopping", "idle")
    # The estimator starts from rest, and gaps hide what the robot did meanwhile.
    is_pushed &= run.time > run.time[0] + 0.7
    for rows in stretches(is_pushed, run.time, _SAME_PUSH):
        peak = rows.start + size[rows][:_PUSH_ROWS].argmax()
        x, y = change[peak]
        direction = "to the left" if y > 0 else "to the right"
        if abs(x) > abs(y):
            direction = "forwards" if x > 0 else "backwards"
        kind, title = "push", "A push, or a collision or a slip"
        if is_overloaded and size[peak] < _HARDEST_STAGGER * run.robot.scale.speed:
            kind, title = "stagger", "A stagger under that load, or a push"
        gain = f"{size[peak]:.1f} m/s {direction}"
        text = f"{title}: the robot gains {gain} that no command asks for."
        start = run.time[min(rows.start + _PUSH_ROWS - 3, len(run) - 1)]
        yield Anomaly(kind, start, max(start, run.time[rows][-1]), text)


def _mean(values: np.ndarray) -> np.ndarray:
    return uniform_filter1d(np.nan_to_num(values), _JOINT_ROWS, axis=0, output=float)


def _spread(values: np.ndarray) -> np.ndarray:
    return np.sqrt((_mean(values**2) - _mean(values) ** 2).clip(0))


def _lasting(is_set: np.ndarray, run: Overview, duration: float) -> Iterator[slice]:
    for rows in stretches(is_set, run.time, _SAME_TROUBLE):
        time = run.time[rows]
        if any(np.ptp(time[one]) >= duration for one in stretches(is_set[rows], time)):
            yield rows


def _is_driven(run: Overview, values: np.ndarray) -> np.ndarray:
    """Whether the policy drives the joint all through the second around each row."""
    is_driven = np.isfinite(values) & run.is_in_mode("walking")
    return _mean(is_driven.astype(float)) > 0.999


def _locked(run: Overview, joint: int) -> Iterator[Anomaly]:
    """A joint that stops dead can trip the robot before `_stuck` has seen a stride."""
    if run.q_target is None:
        return
    is_driven = np.isfinite(run.q_target[:, joint]) & run.is_in_mode("walking")
    # Vibration makes the measured speed too noisy for this.
    is_slow = np.abs(np.gradient(run.q[:, joint])) < _LOCKED_STEP
    for rows in stretches(is_slow, run.time):
        start, end = run.time[rows][[0, -1]]
        if end - start < _LOCKED_TIME or not is_driven[rows.start]:
            continue
        first = slice(rows.start, np.searchsorted(run.time, start + _LOCKED_TIME))
        is_still = np.ptp(run.q[first, joint]) < _LOCKED_TRAVEL
        if is_still and run.dq[first].std() > _STRIDING:
            yield _stuck_finding(run, joint, start, end)


def _stuck_finding(run: Overview, joint: int, start: float, end: float) -> Anomaly:
    text = (
        f"{run.robot.joint_names[joint]} hardly moves, though its target does. "
        "Check whether the leg is caught, or its encoder has stopped."
    )
    return Anomaly("stuck", start, end, text, joint)


def _stuck(run: Overview, joint: int, is_on_feet: np.ndarray) -> Iterator[Anomaly]:
    if run.q_target is None:
        return
    target = run.q_target[:, joint]
    asked = _spread(target)
    moved = _spread(run.q[:, joint % 3 :: 3])
    others = np.delete(moved, joint // 3, axis=1).min(axis=1)
    is_stuck = moved[:, joint // 3] < _STUCK * np.minimum(asked, others)
    is_stuck &= (asked > _ASKED_MOTION) & _is_driven(run, target) & is_on_feet
    for rows in _lasting(is_stuck, run, 0.2):
        start, end = run.time[rows][[0, -1]]
        yield _stuck_finding(run, joint, start - 0.3, end + 0.5)


def _short_of_torque(run: Overview, joint: int) -> Iterator[Anomaly]:
    """For robots that measure their torque, so that a weak motor shows in it."""
    if run.tau is None or run.law_torque is None:
        return
    same_part = slice(joint % 3, None, 3)
    asked = run.law_torque[:, same_part]
    power = _mean(asked**2)
    given = _mean(asked * run.tau[:, same_part]) / (power + 1e-9)
    others = np.median(np.delete(given, joint // 3, axis=1), axis=1)
    share = given[:, joint // 3] / others.clip(0.1)
    least = _ASKED_TORQUE * run.robot.torque_limit[joint]
    is_weak = (share < _WEAK) & (others > 0.7) & (power[:, joint // 3] > least**2)
    is_weak &= _is_driven(run, run.law_torque[:, joint])
    for rows in _lasting(is_weak, run, 0.5):
        percent = 100 * max(np.median(share[rows][is_weak[rows]]), 0)
        text = (
            f"The motor of {run.robot.joint_names[joint]} seems weak: it reports "
            f"{percent:.0f} % of the torque that its commands ask for."
        )
        start, end = run.time[rows][[0, -1]]
        yield Anomaly("motor", start, end, text, joint)


def _saturated(run: Overview, joint: int) -> Iterator[Anomaly]:
    if run.tau is None:
        return
    limit = run.robot.torque_limit[joint]
    is_saturated = np.abs(run.tau[:, joint]) > _SATURATED * limit
    for rows in _lasting(is_saturated, run, _SATURATED_TIME):
        text = f"{run.robot.joint_names[joint]} stays at its limit of {limit:.0f} N m."
        start, end = run.time[rows][[0, -1]]
        yield Anomaly("torque", start, end, text, joint)


def _hot(run: Overview) -> Iterator[Anomaly]:
    limit = run.robot.limits.warn_temperature
    if run.temperature is None or limit is None:
        return
    for rows in stretches(run.temperature.max(axis=1) >= limit, run.time, 60.0):
        peaks = run.temperature[rows].max(axis=0)
        joint = int(peaks.argmax())
        name = run.robot.joint_names[joint]
        text = f"The motor of {name} is hot, at up to {peaks[joint]:.0f} deg C."
        start, end = run.time[rows][[0, -1]]
        yield Anomaly("temperature", start, end, text, joint)


def _leaning(run: Overview) -> Iterator[Anomaly]:
    tilt = run.tilt
    fallen = run.robot.limits.fallen_tilt
    for rows in stretches(tilt > 0.7 * fallen, run.time, _SAME_PUSH):
        most = np.degrees(tilt[rows].max())
        text = f"The trunk leans by up to {most:.0f} degrees."
        if tilt[rows].max() > fallen:
            text = f"The robot falls over, and leans by up to {most:.0f} degrees."
        start, end = run.time[rows][[0, -1]]
        yield Anomaly("tilt", start, end, text)
