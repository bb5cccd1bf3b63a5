"""How well a robot walked, and where it did worst."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from legbridge.sim.scoring.gait import gait_shape
from legbridge.sim.scoring.trace import Trace

_NEAR_STOP = 0.03  # rad
_STRIDE = 0.4  # s; a mean is worst where it is highest over this time


class Measured(NamedTuple):
    value: float
    time: float | None = None
    """When it was worst, s."""
    joint: int | None = None
    """The joint that adds most to it. For a foot, this is its leg's last joint."""


def measure(trace: Trace) -> dict[str, Measured]:
    """Every measure of a walk with some scored samples, by name."""
    functions = (
        tracking_error,
        yaw_error,
        response_error,
        drift,
        yaw_drift,
        estimator_error,
        peak_torque,
        sustained_torque,
        joint_limit_use,
        chatter,
        foot_slip,
        power,
        leg_contact,
    )
    found = {function.__name__: function(trace) for function in functions}
    return {**found, **_gait(trace)}


def _gait(trace: Trace) -> dict[str, Measured]:
    """Of the first segment that goes forwards, if there is one."""
    forwards = trace.segment[trace.is_scored & (trace.command[:, 0] > 0)]
    if not len(forwards):
        return {}
    stroll = trace.only(trace.segment == forwards[0]).scored()
    shape = gait_shape(stroll)
    middle = float(stroll.time.mean())
    return {
        "foot_lift": Measured(min(shape.lift), middle),
        "track_width": Measured(min(shape.track), middle),
        "trunk_pitch": Measured(abs(shape.pitch), middle),
    }


def tracking_error(trace: Trace) -> Measured:
    """RMS error of the planar velocity, m/s."""
    errors = (trace.velocity - trace.command)[:, :2]
    return _rms_length(trace.time[trace.is_scored], errors[trace.is_scored])


def yaw_error(trace: Trace) -> Measured:
    """RMS error of the yaw rate, rad/s."""
    errors = (trace.velocity - trace.command)[:, 2:]
    return _rms_length(trace.time[trace.is_scored], errors[trace.is_scored])


def response_error(trace: Trace) -> Measured:
    """The largest share by which the mean of vx, vy or the yaw rate misses."""
    command = trace.command[trace.is_scored]
    is_asked = command.any(0)
    if not is_asked.any():
        return Measured(0.0)
    errors = trace.velocity[trace.is_scored] - command
    shares = (command * errors)[:, is_asked] / np.square(command[:, is_asked]).sum(0)
    worst = shares[:, np.abs(shares.sum(0)).argmax()]
    time = _worst_time(trace.time[trace.is_scored], worst * np.sign(worst.sum()))
    return Measured(float(abs(worst.sum())), time)


def drift(trace: Trace) -> Measured:
    """The mean planar speed before the first command, m/s."""
    return _at_rest(trace, trace.velocity[:, :2])


def yaw_drift(trace: Trace) -> Measured:
    """The mean yaw rate before the first command, rad/s."""
    return _at_rest(trace, trace.velocity[:, 2:])


def estimator_error(trace: Trace) -> Measured:
    """RMS error of the estimated planar velocity, m/s."""
    return _rms_length(trace.time, trace.estimate - trace.velocity[:, :2])


def peak_torque(trace: Trace) -> Measured:
    """The highest torque, as a share of its motor's peak."""
    return _peak(trace.step_time, trace.torque / trace.robot.torque_limit)


def peak_joint_speed(trace: Trace) -> Measured:
    """rad/s."""
    return _peak(trace.step_time, trace.dq)


def sustained_torque(trace: Trace) -> Measured:
    """RMS torque of the hardest-worked motor, as a share of its peak."""
    squares = np.square(trace.torque / trace.robot.torque_limit)
    return _by_joint(np.sqrt(squares.mean(0).max()), trace.step_time, squares)


def joint_limit_use(trace: Trace) -> Measured:
    """The share of the time that some joint is near a stop."""
    room = np.minimum(trace.q - trace.robot.q_min, trace.robot.q_max - trace.q)
    is_near = room < _NEAR_STOP
    if not is_near.any():
        return Measured(0.0)
    joint = int(is_near.sum(0).argmax())
    time = trace.time[room[:, joint].argmin()]
    return Measured(float(is_near.any(1).mean()), float(time), joint)


def chatter(trace: Trace) -> Measured:
    """RMS second difference of the joint targets times kp, N m."""
    squares = np.square(np.diff(trace.kp * trace.target, 2, axis=0))
    spans = trace.time[2:] - trace.time[:-2]
    is_unbroken = spans < 1.25 * spans.min()  # a part of a trace has gaps
    squares = squares[is_unbroken]
    return _by_joint(np.sqrt(squares.mean()), trace.time[1:-1][is_unbroken], squares)


def foot_slip(trace: Trace) -> Measured:
    """The mean sliding speed of loaded feet, m/s."""
    slip = trace.slip * trace.is_loaded
    by_joint = np.kron(slip, [0, 0, 1])
    return _by_joint(slip.sum() / max(trace.is_loaded.sum(), 1), trace.time, by_joint)


def leg_contact(trace: Trace) -> Measured:
    """The share of the time that one leg touches another."""
    if not trace.legs_touch.any():
        return Measured(0.0)
    touch = trace.legs_touch.astype(float)
    return Measured(float(touch.mean()), _worst_time(trace.time, touch))


def power(trace: Trace) -> Measured:
    """Mean mechanical power, with braking counted as driving is, W."""
    by_joint = np.abs(trace.torque * trace.dq)
    return _by_joint(by_joint.sum(1).mean(), trace.step_time, by_joint)


def _rms_length(time: np.ndarray, vectors: np.ndarray) -> Measured:
    squares = np.square(vectors).sum(1)
    return Measured(float(np.sqrt(squares.mean())), _worst_time(time, squares))


def _at_rest(trace: Trace, velocity: np.ndarray) -> Measured:
    # Later segments at zero command are there to stop in.
    rows = trace.is_scored & (np.cumsum(trace.command.any(1)) == 0)
    if not rows.any():
        return Measured(0.0)
    mean = velocity[rows].mean(0)
    time = _worst_time(trace.time[rows], velocity[rows] @ mean)
    return Measured(float(np.linalg.norm(mean)), time)


def _peak(time: np.ndarray, values: np.ndarray) -> Measured:
    row, joint = np.unravel_index(np.abs(values).argmax(), values.shape)
    return Measured(float(abs(values[row, joint])), float(time[row]), int(joint))


def _by_joint(value: float, time: np.ndarray, shares: np.ndarray) -> Measured:
    """`shares` is what each joint adds to `value` at each time."""
    joint = int(shares.sum(0).argmax())
    return Measured(float(value), _worst_time(time, shares[:, joint]), joint)


def _worst_time(time: np.ndarray, values: np.ndarray) -> float:
    width = max(1, int(np.searchsorted(time, time[0] + _STRIDE)))
    means = uniform_filter1d(values, width, mode="constant")
    # Means are level around a short spike, so its own value settles the moment.
    first = max(int(means.argmax()) - width // 2, 0)
    return float(time[first + values[first : first + width].argmax()])
