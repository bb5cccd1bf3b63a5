"""Fit armature, friction and delay, so that replayed commands reproduce the joints."""

from __future__ import annotations

from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.linalg import block_diag

from legbridge.analysis.identification.excerpt import Excerpt
from legbridge.analysis.identification.fitting import (
    SwingErrors,
    find_windows,
    fit_values,
)
from legbridge.analysis.identification.replay import joint_values
from legbridge.analysis.logs.layout import order_flag
from legbridge.errors import InputError
from legbridge.robot import Robot
from legbridge.robot.conventions import OPPOSITE
from legbridge.sim.joints import PER_JOINT

_HELD_BACK = 4  # every fourth window is scored and not fitted
_TYPICAL_DELAY = 0.01  # s
# The widest uncertainty with which a value counts as determined:
_DETERMINED_SHARE = 0.2
_DETERMINED_DELAY = 0.003  # s
# Assumed, in typical sizes: how far a robot is from the starting values, and how far
# each quantity differs from leg to leg. The motors are all alike, but IIT's published
# dry friction differs by a factor of two between a Go2's calves.
_COMMON_SPREAD = 0.5
_LEG_SPREADS = (0.1, 0.2, 0.35)
# The base's motion is known only through a biased, late IMU. Fits to simulated walks of
# a Go2 were off by up to this much in armature, viscous friction and dry friction.
_WALKING_ERRORS = np.array([0.0015, 0.03, 0.09])
# A share of the joints' motion. Fits to public recordings leave 0.02 to 0.1 of it.
_MOST_UNEXPLAINED = 0.3
_CLEARLY_BETTER = 0.5  # a share of the error


class NoFreeMotionError(InputError):
    """A sound recording in which no leg swings for long enough."""


@dataclass(frozen=True)
class Identification:
    """Its arrays hold twelve values of each of `PER_JOINT`, and then the delay."""

    values: np.ndarray
    uncertainty: np.ndarray
    """Half the width of a 95 % interval, if the masses and the gains are right."""
    determined: np.ndarray
    """Whether that interval is narrow enough for the value to be known."""
    replay_delay: float
    """As fitted, s. It is negative if a thinned recording shows each target late."""
    seconds: float
    """Of free motion in the fit, per joint."""
    error_before: float
    """RMS joint error on the windows held back, with the starting values, rad."""
    error_after: float


def identify(excerpt: Excerpt, spec: mujoco.MjSpec) -> Identification:
    """Fit the joints of the model `spec`, whose own values are the starting values."""
    robot = excerpt.robot
    typical = _typical_values(robot)
    guess = np.append(typical[:-1], excerpt.lag)
    fitting, scoring = _split(excerpt, spec, guess)

    # A target may have changed at any time since the sample before.
    earliest = -excerpt.period if excerpt.is_thinned else 0.0
    fitted, covariance = fit_values(fitting, guess, typical, earliest)
    if excerpt.in_air:
        _require_leg_order(excerpt, spec, fitting, fitted)
    covariance += np.diag(np.square(_unmodelled_errors(excerpt) / 2))
    start = np.append(joint_values(spec), 0.0)
    values = _blend(fitted, covariance, start, typical)

    def held_back_error(candidate: np.ndarray) -> float:
        # A thinned recording's delay says more of the recording than of the robot.
        delay = fitted[-1] if excerpt.is_thinned else candidate[-1]
        return scoring.rms(np.append(candidate[:-1], delay))

    error_after = held_back_error(values)
    _require_explained(excerpt, error_after, scoring.motion)
    uncertainty = 2 * np.sqrt(np.diag(covariance))
    # With the floor, a value near zero can be known too.
    floor = np.append(_DETERMINED_SHARE * typical[:-1] / 2, _DETERMINED_DELAY)
    return Identification(
        values=values,
        uncertainty=uncertainty,
        determined=uncertainty <= np.maximum(_DETERMINED_SHARE * values, floor),
        replay_delay=fitted[-1],
        seconds=fitting.seconds,
        error_before=held_back_error(start),
        error_after=error_after,
    )


def _split(
    excerpt: Excerpt, spec: mujoco.MjSpec, guess: np.ndarray
) -> tuple[SwingErrors, SwingErrors]:
    """The windows to fit, and those held back."""
    starts = find_windows(excerpt)
    is_held_back = np.arange(len(starts)) % _HELD_BACK == _HELD_BACK - 1
    parts = []
    if is_held_back.any():
        parts.append(SwingErrors(spec, excerpt, starts[~is_held_back]))
        parts.append(SwingErrors(spec, excerpt, starts[is_held_back]))
    if not parts or not all(part.seconds for part in parts):
        raise NoFreeMotionError(
            f"{excerpt.path}: the legs hardly move free of the ground, so it "
            "determines no joint value; record at least 5 s of walking, or of the legs "
            "swinging in the air"
        )
    fitting, scoring = parts
    if not excerpt.has_imu and _turn_to_fit(fitting, guess):
        scoring.replay.turn_over()
    return fitting, scoring


def _turn_to_fit(errors: SwingErrors, values: np.ndarray) -> bool:
    """Put the replayed robot on its back if that fits better, and say if it did."""
    upright = errors.rms(values)
    errors.replay.turn_over()
    if errors.rms(values) < upright:
        return True
    errors.replay.turn_over()
    return False


def _require_leg_order(
    excerpt: Excerpt, spec: mujoco.MjSpec, errors: SwingErrors, values: np.ndarray
) -> None:
    """Refuse legs in the air that fit far better with left and right exchanged.

    A leg's weight pulls its hip inwards, which is one way on the left and the other way
    on the right. Nothing in such a recording tells a front leg from a rear one.
    """
    swapped = SwingErrors(spec, excerpt.with_legs(OPPOSITE), errors.replay.rows[:, 0])
    by_leg = values[:-1].reshape(3, 4, 3)
    swapped_values = np.append(by_leg[:, OPPOSITE], values[-1])
    if not excerpt.has_imu:
        _turn_to_fit(swapped, swapped_values)
    as_read = errors.rms(values)
    otherwise = swapped.rms(swapped_values)
    if otherwise < _CLEARLY_BETTER * as_read:
        layout = excerpt.quiet.layout
        raise InputError(
            f"{excerpt.path}: {layout.name('q')} was read with its legs in the order "
            f"{', '.join(layout.leg_order)}, but it fits {as_read / otherwise:.1f} "
            "times better with left and right swapped; add "
            f"{order_flag(layout, OPPOSITE)}"
        )


def _require_explained(excerpt: Excerpt, error: float, motion: float) -> None:
    if error <= _MOST_UNEXPLAINED * motion:
        return
    raise InputError(
        f"{excerpt.path}: no joint values explain it. The best replay of the targets "
        f"misses the angles by {error:.3f} rad, while they move by {motion:.3f} rad. "
        "Check the unit and the order of the targets (q_target), the gains (--kp and "
        f"--kd), and that the robot is the {excerpt.robot.name} (--robot)"
    )


def _go2_units(robot: Robot) -> np.ndarray:
    """By how much armature, viscous and dry friction grow with the robot's size."""
    scale = robot.scale
    return scale.torque * np.array([scale.time**2, scale.time, 1])


def _typical_values(robot: Robot) -> np.ndarray:
    """The robot's own values, but never so small that a fit could not leave them."""
    own = np.array([getattr(robot, name) for name in PER_JOINT])
    least = 2 * _WALKING_ERRORS * _go2_units(robot)
    return np.append(np.maximum(own, least[:, None]), _TYPICAL_DELAY)


def _unmodelled_errors(excerpt: Excerpt) -> np.ndarray:
    errors = np.zeros(3)
    if not excerpt.in_air:
        errors = _WALKING_ERRORS * _go2_units(excerpt.robot)
    lateness = excerpt.period if excerpt.is_thinned else excerpt.period / 2
    return np.append(np.repeat(errors, 12), lateness)


def _blend(
    fitted: np.ndarray, covariance: np.ndarray, start: np.ndarray, typical: np.ndarray
) -> np.ndarray:
    """The Bayesian estimate: unsure values follow the other legs and `start`."""
    same_part = np.tile(np.eye(3), (4, 4))
    blocks = [
        _COMMON_SPREAD**2 * same_part + spread**2 * np.eye(12)
        for spread in _LEG_SPREADS
    ]
    expected = block_diag(*blocks, 1) * np.outer(typical, typical)
    pull = covariance @ np.linalg.solve(covariance + expected, start - fitted)
    return np.maximum(fitted + pull, 0)
