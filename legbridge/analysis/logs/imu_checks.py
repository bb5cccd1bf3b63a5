"""Check a recording's IMU: gyro against orientation, and gravity against accel.

Each check returns the contradiction in words, or None.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from legbridge.analysis.logs.rates import Agreement, Spans
from legbridge.analysis.logs.samples import Samples
from legbridge.robot import GRAVITY
from legbridge.robot.kinematics import ground_forces
from legbridge.rotations import quaternion_product, rotation_matrix

_CONJUGATE = np.array([1, -1, -1, -1])
_WORST_GRAVITY = np.radians(20)
_LEAST_TURN = 0.004  # rad RMS within a span, or 0.05 rad/s
_FASTEST_GYRO = 15.0  # rad/s, for a tenth of the time
_BORNE = 0.6  # of the weight
_MOSTLY = 0.8  # of the time
_STEEPEST = np.radians(60)
_GYRO_MARGIN = 5.0  # so that a gyro's bias does not pass for turning


def check_sizes(samples: Samples) -> str | None:
    name = samples.layout.name
    if samples.quaternion is not None:
        length = np.median(np.linalg.norm(samples.quaternion, axis=1))
        if abs(length - 1) > 0.1:
            return (
                f"the quaternion in {name('quaternion')} has length {length:.3g}; "
                "give a unit quaternion"
            )
    if samples.accel is not None:
        length = np.median(np.linalg.norm(samples.accel, axis=1))
        if not 0.5 * GRAVITY < length < 2 * GRAVITY:
            return (
                f"{name('accel')} has length {length:.3g}; give it in m/s^2 with "
                "gravity left in, or add --accel-unit g if that is its unit"
            )
    if samples.gyro is not None:
        speed = np.quantile(np.linalg.norm(samples.gyro, axis=1), 0.9)
        if speed > _FASTEST_GYRO and not _really_tumbles(samples):
            return _gyro_in_degrees(samples)
    return None


def _really_tumbles(samples: Samples) -> bool:
    if samples.quaternion is None:
        return False
    turns = _turns(samples, samples.quaternion)
    return turns is not None and not turns.contradicts(_LEAST_TURN).any()


def check_side_up(samples: Samples) -> str | None:
    """Legs cannot keep bearing the weight of a robot that lies on its side or back."""
    if samples.tau is None or samples.accel is None:
        return None
    robot = samples.robot
    forces = ground_forces(robot.kinematics.legs(samples.q).jacobians, samples.tau)
    is_borne = forces[..., 2].sum(axis=1) > _BORNE * robot.mass * GRAVITY
    if is_borne.mean() < _MOSTLY:
        return None
    x, y, z = np.median(samples.accel[is_borne], axis=0)
    angle = np.arctan2(np.hypot(x, y), z)
    if angle < _STEEPEST:
        return None
    return (
        f"the legs bear the robot's weight, but {samples.layout.name('accel')} has it "
        f"leaning by {np.degrees(angle):.0f} degrees; give the trunk's IMU, along the "
        "base's axes"
    )


def _gyro_in_degrees(samples: Samples) -> str:
    return (
        f"the angular velocity in {samples.layout.name('gyro')} seems to be in degrees "
        "a second; add --degrees gyro"
    )


class _Fit(NamedTuple):
    """How one reading of the quaternion agrees with the other two sensors."""

    gravity_error: float
    """rad."""
    turns: Agreement | None

    @property
    def wrong_axes(self) -> np.ndarray:
        if self.turns is None:
            return np.empty(0, int)
        return np.flatnonzero(self.turns.contradicts(_LEAST_TURN))

    @property
    def is_good(self) -> bool:
        return self.gravity_error < _WORST_GRAVITY and not len(self.wrong_axes)


def check_orientation(samples: Samples) -> str | None:
    if samples.quaternion is None:
        return None
    lengths = np.linalg.norm(samples.quaternion, axis=1, keepdims=True)
    quaternion = samples.quaternion / np.maximum(lengths, 1e-9)
    fit = _fit(samples, quaternion)
    if fit.is_good:
        return None
    return _other_reading(samples, quaternion) or _blame(samples, fit)


def _other_reading(samples: Samples, quaternion: np.ndarray) -> str | None:
    layout = samples.layout
    name = layout.name("quaternion")
    if "rpy" in layout.names:
        return None
    was_first = layout.quaternion_order == "wxyz"
    if _fit(samples, np.roll(quaternion, 1 if was_first else -1, axis=1)).is_good:
        place, order = ("last", "xyzw") if was_first else ("first", "wxyz")
        return (
            f"the quaternion in {name} seems to have w {place}: only then does it "
            f"agree with the gyro and with gravity; add --quaternion-order {order}"
        )
    if _fit(samples, quaternion * _CONJUGATE).is_good:
        return (
            f"the quaternion in {name} seems to turn the world into the base; give "
            "its inverse, by changing the signs of x, y and z"
        )
    return None


def _blame(samples: Samples, fit: _Fit) -> str:
    """Of three sensors, the one at fault is the one that agrees with neither other."""
    layout = samples.layout
    orientation = f"the orientation in {layout.name('quaternion')}"
    remedy = "give a quaternion that turns the base into a world with z up"
    if "rpy" in layout.names:
        remedy = "give roll, pitch and yaw in radians, or add --degrees rpy"
    gravity = (
        f"{layout.name('accel')} and {orientation} disagree by "
        f"{np.degrees(fit.gravity_error):.0f} degrees on which way is up"
    )
    if fit.turns is None:
        return f"{gravity}; {remedy}"
    if not len(fit.wrong_axes):
        return f"{gravity}; give accel in the base frame, with +9.81 on z at rest"
    if fit.gravity_error >= _WORST_GRAVITY:
        return f"{gravity}, and the gyro contradicts the orientation too; {remedy}"
    axis = fit.wrong_axes[fit.turns.motion[fit.wrong_axes].argmax()]
    if fit.turns.is_in_degrees(axis):
        return _gyro_in_degrees(samples)
    advice = "give the gyro in rad/s, along the base's x forwards, y left and z up"
    return (
        f"{layout.name('gyro')} contradicts {orientation}: beside the turn about "
        f"{'xyz'[axis]}, the gyro {fit.turns.in_words(axis)}; {advice}, and {remedy}"
    )


def _fit(samples: Samples, quaternion: np.ndarray) -> _Fit:
    return _Fit(_gravity_error(samples, quaternion), _turns(samples, quaternion))


def _gravity_error(samples: Samples, quaternion: np.ndarray) -> float:
    """The mean specific force points up, since a robot cannot gain speed for long."""
    if samples.accel is None:
        return 0.0
    accel = samples.accel.clip(-10 * GRAVITY, 10 * GRAVITY)
    mean = np.einsum("nij,nj->ni", rotation_matrix(quaternion), accel).mean(axis=0)
    return float(np.arctan2(np.hypot(mean[0], mean[1]), mean[2]))


def _turns(samples: Samples, quaternion: np.ndarray) -> Agreement | None:
    spans = Spans.of(samples.time)
    if samples.gyro is None or not spans.are_enough:
        return None
    before = quaternion[spans.first] * _CONJUGATE
    turns = quaternion_product(before, quaternion[spans.last])
    angles = 2 * turns[:, 1:] * np.where(turns[:, :1] < 0, -1, 1)
    integrals = spans.integrals(samples.gyro)
    agreement = Agreement.of(integrals, angles)
    # Either sensor can show that the robot turns, since the other may be stuck.
    sensed = np.sqrt(np.mean(integrals**2, axis=0)) / _GYRO_MARGIN
    return agreement._replace(motion=np.maximum(agreement.motion, sensed))
