"""A model that behaves like one recorded robot, and how sure each of its values is."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Sequence

import numpy as np

from legbridge.analysis.identification import dynamics
from legbridge.analysis.identification.commands import LONGEST_DELAY
from legbridge.analysis.identification.dynamics import RigidBodies
from legbridge.analysis.identification.equations import Equations
from legbridge.analysis.identification.fitting import (
    Fit,
    joint_error,
    nominal_values,
    typical_joint_values,
)
from legbridge.parameters import declarations
from legbridge.sim.body import BodyParameters
from legbridge.sim.joints import PER_JOINT, JointParameters

# Assumed. Only the model's own masses give the motors' torques a scale.
_MASS_ERROR = 0.025  # a standard deviation
_LOAD_ERROR = 0.005  # likewise, from where a soft foot bears its load
_CLOCK_ERROR = 0.001  # s, of the time at which a command counts as given
# The widest intervals with which values count as determined:
_JOINT_SHARE = 0.2
_STRENGTH_SHARE = 0.12
_LOAD_SHARE = 0.1
_SHIFT = 0.02  # m on a Go2
_DELAY = 0.003  # s


class Fitted(NamedTuple):
    value: float
    uncertainty: float
    """Half the width of a 95 % interval."""
    is_determined: bool
    """Whether that interval is narrow enough for the value to be known."""


class RecordingFit(NamedTuple):
    """How one recording went into a twin."""

    is_on_back: bool
    """Whether a robot that has no IMU seems to have lain on its back."""
    free_seconds: float
    """Of motion free of the ground, for the average joint."""
    walking_seconds: float
    error_before: float
    """The usual error of a free joint's torque with the model's own values, N m."""
    error_after: float
    torque: float
    """The usual size of that torque, N m."""
    delay: Fitted
    """It can be negative, if a thinned recording shows each target late."""


@dataclass(frozen=True)
class Twin:
    strength: Fitted
    payload: Fitted
    load: Fitted
    """The weight over the strength, as a multiple of the model's own."""
    centre_shift: list[Fitted]
    joints: dict[str, list[Fitted]]
    """Twelve of each of `PER_JOINT`."""
    delay: Fitted
    recordings: list[RecordingFit]
    values: np.ndarray
    """All but the delay, as `dynamics` takes them."""

    @classmethod
    def of(cls, bodies: RigidBodies, recordings: Sequence[Equations], fit: Fit) -> Twin:
        robot = bodies.robot
        values, spreads = _undivided(fit)
        strength, payload = values[dynamics.MODEL], values[dynamics.PAYLOAD]
        # An error of the masses scales all values alike, and the whole weight. It also
        # moves the centre of mass a little.
        sizes = values.copy()
        sizes[dynamics.PAYLOAD] += bodies.mass
        sizes[dynamics.CENTRE_SHIFT] = robot.leg_length / 10
        intervals = 2 * np.hypot(spreads, _MASS_ERROR * sizes)

        has_moved = np.any([one.has_moved for one in recordings], axis=0)
        widest = np.empty(dynamics.SIZE)
        widest[dynamics.MODEL] = _STRENGTH_SHARE * strength
        typical = typical_joint_values(robot)
        # With the floor, a value near zero can be known too.
        floored = np.maximum(values[dynamics.JOINT_VALUES], typical)
        # What all values owe to an unknown strength does not change how the twin acts.
        owed = floored * intervals[dynamics.MODEL] / strength
        widest[dynamics.JOINT_VALUES] = np.hypot(_JOINT_SHARE * floored, owed)
        widest[dynamics.JOINT_VALUES] *= np.tile(has_moved, 3)
        widest[dynamics.PAYLOAD] = _STRENGTH_SHARE * (bodies.mass + payload)
        widest[dynamics.CENTRE_SHIFT] = _SHIFT * robot.scale.length
        fitted = list(map(_fitted, values, intervals, widest))

        joints = fitted[dynamics.JOINT_VALUES]
        fits = [
            _recording_fit(bodies, *parts)
            for parts in zip(recordings, fit.errors, fit.shifts)
        ]
        return cls(
            strength=fitted[dynamics.MODEL],
            payload=fitted[dynamics.PAYLOAD],
            load=_load(bodies, fit),
            centre_shift=fitted[dynamics.CENTRE_SHIFT],
            joints={name: joints[12 * i :][:12] for i, name in enumerate(PER_JOINT)},
            delay=_common_delay([one.delay for one in fits]),
            recordings=fits,
            values=fit.values,
        )

    def joint_parameters(self) -> JointParameters:
        values = {name: [one.value for one in row] for name, row in self.joints.items()}
        return JointParameters(
            **_valid(JointParameters, delay=self.delay.value, **values)
        )

    def body_parameters(self) -> BodyParameters:
        values = _valid(
            BodyParameters,
            payload=self.payload.value,
            centre_shift=[one.value for one in self.centre_shift],
            motor_strength=self.strength.value,
        )
        return BodyParameters(**values)


def _valid(kind: type, **values: float | list[float]) -> dict[str, Any]:
    """Rounded, and within the ranges that the parameters allow."""
    declared = declarations(kind)
    valid = {}
    for name, value in values.items():
        plain = (
            np.clip(value, declared[name].low, declared[name].high).round(5).tolist()
        )
        valid[name] = tuple(plain) if isinstance(plain, list) else plain
    return valid


def _fitted(value: float, uncertainty: float, widest: float) -> Fitted:
    return Fitted(float(value), float(uncertainty), bool(uncertainty <= widest))


def _undivided(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """The values times the strength, which takes the place of `MODEL`, with spreads."""
    strength = 1 / fit.values[dynamics.MODEL]
    values = strength * fit.values
    values[dynamics.MODEL] = strength
    slopes = strength * np.eye(dynamics.SIZE)
    slopes[:, dynamics.MODEL] = -strength * values
    return values, np.sqrt(np.diag(slopes @ fit.covariance @ slopes.T))


def _load(bodies: RigidBodies, fit: Fit) -> Fitted:
    factors = np.zeros(dynamics.SIZE)
    factors[[dynamics.MODEL, dynamics.PAYLOAD]] = 1, 1 / bodies.mass
    load = factors @ fit.values
    spread = np.hypot(np.sqrt(factors @ fit.covariance @ factors), _LOAD_ERROR * load)
    return _fitted(load, 2 * spread, _LOAD_SHARE * load)


def _recording_fit(
    bodies: RigidBodies, recording: Equations, errors: np.ndarray, shift: np.ndarray
) -> RecordingFit:
    excerpt = recording.excerpt
    # A target may have changed at any time since the state before.
    timing = excerpt.period if excerpt.is_thinned else excerpt.period / 2
    uncertainty = math.hypot(2 * shift[1], timing, _CLOCK_ERROR)
    if excerpt.commands is None:
        uncertainty = LONGEST_DELAY
    return RecordingFit(
        is_on_back=excerpt.is_on_back,
        free_seconds=recording.free_seconds,
        walking_seconds=recording.walking_seconds,
        error_before=joint_error(recording, nominal_values(bodies))[0],
        error_after=float(errors[0]),
        torque=float(errors[1]),
        delay=_fitted(excerpt.response.lag - shift[0], uncertainty, _DELAY),
    )


def _common_delay(delays: Sequence[Fitted]) -> Fitted:
    """If recordings disagree, the interval is widened to reach each of theirs."""
    values, intervals, _ = np.transpose(delays)
    mean = np.average(values, weights=intervals**-2)
    uncertainty = max(intervals.min(), (abs(values - mean) - intervals).max())
    return _fitted(max(mean, 0.0), uncertainty, _DELAY)
