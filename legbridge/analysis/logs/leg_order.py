"""Check the order of a recording's legs.

Two feet on the ground keep their places while the trunk turns above them. The joint
angles and the IMU agree on that only if each leg is put at its own corner.
"""

from __future__ import annotations

import dataclasses
import itertools
from typing import Sequence

import numpy as np

from legbridge.analysis.logs.layout import file_order, order_flag, with_legs
from legbridge.analysis.logs.rates import Spans
from legbridge.analysis.logs.samples import Samples
from legbridge.robot import GRAVITY
from legbridge.robot.kinematics import ground_forces
from legbridge.rotations import rotation_matrix

_PERIOD = 0.019  # s between the rows that are used
_MOST_ROWS = 750
_LONG_SPAN = 0.079  # s
_SHORT_SPAN = 0.039  # s; noisier, but it fits into the stance of a fast trot
_FEWEST_SPANS = 25
_UPRIGHT = 0.85  # cosine of the tilt
_BORNE = 0.35  # of the robot's weight; legs that swing in the air bear far less
_KEPT = 0.8  # share of the spans; in the others a foot slips or lands
_CLEARLY_BETTER = 0.7  # another order's slip, over that of the order as read
_FAR_BETTER = 0.5  # the same, where a message type, names or a flag state the order
_LEAST_GAIN = 0.01  # m/s by which that order must also lower the slip
_LEAST_TURNING = 0.03  # rad/s; a trunk that does not turn shows no order

_AS_READ = (0, 1, 2, 3)
_USUAL_ORDERS = ("FR FL RR RL", "FL FR RL RR", "FL RL FR RR", "FR RR FL RL")
# A trot hardly tells diagonal legs apart, and one wrong encoder can tip the balance.
_UNUSUAL = 1.75  # factor on the slip of any other order
_ENCODER_OFFSETS = (-0.3, -0.2, -0.1, 0.1, 0.2, 0.3)  # rad


def check_leg_order(samples: Samples) -> str | None:
    """The contradiction in words, or None."""
    if samples.missing_sensors:
        return None
    walk = _upright_rows(samples)
    assert walk.gyro is not None
    if len(walk) < _FEWEST_SPANS or walk.gyro.std(axis=0).max() < _LEAST_TURNING:
        return None
    if _is_in_the_air(walk):
        return None
    spans = Spans.of(walk.time, _LONG_SPAN)
    if _slip(walk, spans, _AS_READ) == np.inf:
        # In a fast trot, the torques show the legs' swing more than their load.
        walk = dataclasses.replace(walk, tau=None)
        spans = Spans.of(walk.time, _SHORT_SPAN)
    orders = itertools.permutations(_AS_READ)
    slips = {legs: _slip(walk, spans, legs) for legs in orders}

    def weighted_slip(legs: tuple[int, ...]) -> float:
        is_usual = " ".join(file_order(samples.layout, legs)) in _USUAL_ORDERS
        return slips[legs] * (1 if is_usual else _UNUSUAL)

    best = min(slips, key=weighted_slip)
    as_read = slips[_AS_READ]
    ratio = _FAR_BETTER if samples.layout.is_order_stated else _CLEARLY_BETTER
    needed = min(ratio * as_read, as_read - _LEAST_GAIN)
    if not weighted_slip(best) < needed < np.inf:
        return None
    if _slip_with_a_wrong_encoder(walk, spans) < slips[best]:
        return None
    return (
        f"the legs in {samples.layout.name('q')} seem to be in the order "
        f"{', '.join(file_order(samples.layout, best))}: feet on the ground then slip "
        f"by {slips[best]:.3f} m/s, and as read by {as_read:.3f} m/s; "
        f"add {order_flag(samples.layout, best)}"
    )


def _slip_with_a_wrong_encoder(walk: Samples, spans: Spans) -> float:
    """The least in the order as read, if one joint's zero may be off."""
    offsets = (size * joint for size in _ENCODER_OFFSETS for joint in np.eye(12))
    mended = (dataclasses.replace(walk, q=walk.q - one) for one in offsets)
    return min(_slip(one, spans, _AS_READ) for one in mended)


def _upright_rows(samples: Samples) -> Samples:
    """Rows at about 50 Hz in which the robot is up, where its joints move most."""
    _, rows = np.unique(samples.time // _PERIOD, return_index=True)
    walk = samples.take(rows)
    robot = walk.robot
    depth = -robot.kinematics.feet(walk.q)[..., 2].min(axis=1)
    is_upright = _rotations(walk)[:, 2, 2] > _UPRIGHT
    walk = walk.take(is_upright & (depth > robot.limits.lying_depth))
    if len(walk) <= _MOST_ROWS:
        return walk
    travel = np.abs(np.diff(walk.q, axis=0)).sum(axis=1)
    start = np.convolve(travel, np.ones(_MOST_ROWS), "valid").argmax()
    return walk.take(slice(start, start + _MOST_ROWS))


def _rotations(samples: Samples) -> np.ndarray:
    assert samples.quaternion is not None
    lengths = np.linalg.norm(samples.quaternion, axis=1, keepdims=True)
    return rotation_matrix(samples.quaternion / lengths)


def _is_in_the_air(samples: Samples) -> bool:
    if samples.tau is None:
        return False
    jacobians = samples.robot.kinematics.legs(samples.q).jacobians
    load = ground_forces(jacobians, samples.tau)[..., 2].sum(axis=1).mean()
    return bool(abs(load) < _BORNE * samples.robot.mass * GRAVITY)


def _slip(samples: Samples, spans: Spans, order: Sequence[int]) -> float:
    """How fast the two feet that bear most move against each other, m/s.

    It is infinite if no two feet stand for long enough to tell.
    """
    legs = samples.robot.kinematics.legs(with_legs(samples.q, order))
    if samples.tau is None:
        depth = -legs.feet[..., 2]
        support = depth - np.median(depth, axis=0)
    else:
        support = ground_forces(legs.jacobians, with_legs(samples.tau, order))[..., 2]
    pairs = np.sort(np.argsort(-support, axis=1)[:, :2], axis=1)
    is_new_pair = np.diff(pairs, axis=0, prepend=pairs[:1]).any(axis=1)
    is_steady = spans.changes(np.cumsum(is_new_pair)) == 0
    if is_steady.sum() < _FEWEST_SPANS:
        return np.inf
    feet = np.take_along_axis(legs.feet, pairs[..., None], axis=1)
    apart = np.einsum("nij,nj->ni", _rotations(samples), feet[:, 0] - feet[:, 1])
    speeds = np.linalg.norm(spans.changes(apart), axis=1) / spans.changes(samples.time)
    kept = np.sort(speeds[is_steady])[: int(_KEPT * is_steady.sum())]
    return float(kept.mean())
