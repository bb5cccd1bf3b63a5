"""Properties of a recorded robot, placed against what a policy was trained on."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Mapping

import numpy as np

from legbridge.analysis.identification.training_ranges import (
    trained_joint_values,
    training_range,
)
from legbridge.analysis.identification.twin import Fitted, Twin
from legbridge.analysis.logs.samples import Samples
from legbridge.robot import GRAVITY, Robot
from legbridge.rotations import rotation_matrix

# In the calmest stretch, a robot at rest stays within these.
_STILL_TRAVEL = 0.01  # rad
_STILL_TURN = 0.1  # rad/s
_NOISE_MEMORY = 0.008  # s; assumed: the sensors' own filters make closer samples alike
_NOISE_UNITS = {"dq": "rad/s", "gyro": "rad/s", "accel": "m/s^2"}


@dataclass(frozen=True)
class Measurement:
    name: str
    """As in a bundle's ``training_ranges``."""
    unit: str
    low: float
    high: float
    """With `low`, the spread over the joints, or the interval of a bound."""
    is_bound: bool = False
    """Whether the recording only bounds the value."""
    trained: tuple[float, float] | None = None
    standing: str = "unknown"
    """``inside`` or ``outside`` `trained`, or ``unclear`` if it straddles an end."""

    def placed(self, provenance: Mapping[str, Any]) -> Measurement:
        """Against the training ranges of a bundle."""
        trained = training_range(provenance, self.name)
        standing = self._standing(*trained) if trained else "unknown"
        return dataclasses.replace(self, trained=trained, standing=standing)

    def _standing(self, least: float, most: float) -> str:
        if self.name.endswith(("_noise", "_bias")):
            least = -math.inf  # less than in training does no harm
        if least <= self.low and self.high <= most:
            return "inside"
        overlaps = self.low <= most and least <= self.high
        return "unclear" if self.is_bound and overlaps else "outside"


def twin_measurements(
    twin: Twin, robot: Robot, provenance: Mapping[str, Any]
) -> list[Measurement]:
    """The determined joint values are given as factors of those in training."""
    found = [_measured("delay", "s", twin.delay)]
    if twin.load.is_determined:
        found.append(_measured("motor_strength", "x", twin.strength))
        found.append(_measured("payload", "kg", twin.payload))
    for name, values in twin.joints.items():
        trained = trained_joint_values(provenance, name, robot)
        scales = [
            fitted.value / float(usual)
            for fitted, usual in zip(values, trained)
            if fitted.is_determined and usual > 0
        ]
        if scales:
            found.append(Measurement(f"{name}_scale", "x", min(scales), max(scales)))
    return found


def _measured(name: str, unit: str, fitted: Fitted) -> Measurement:
    is_bound = not fitted.is_determined
    spread = fitted.uncertainty if is_bound else 0.0
    low = max(fitted.value - spread, 0.0)
    return Measurement(name, unit, low, fitted.value + spread, is_bound)


def sensor_measurements(quiet: Samples) -> list[Measurement]:
    """Noise and bias at rest. A robot that never rests only bounds its noise."""
    is_turning = (
        quiet.gyro is not None and np.abs(quiet.gyro.mean(0)).max() > _STILL_TURN
    )
    is_still = np.ptp(quiet.q, axis=0).max() < _STILL_TRAVEL and not is_turning
    stride = max(1, round(_NOISE_MEMORY / np.median(np.diff(quiet.time))))
    found = []
    for name, unit in _NOISE_UNITS.items():
        values = getattr(quiet, name)
        if values is not None:
            noise = _white_noise(values[::stride])
            low = noise if is_still else 0.0
            found.append(Measurement(f"{name}_noise", unit, low, noise, not is_still))
    if is_still and quiet.gyro is not None:
        found.append(_bias("gyro_bias", "rad/s", quiet.gyro))
    if is_still and quiet.accel is not None and quiet.quaternion is not None:
        gravity = GRAVITY * rotation_matrix(quiet.quaternion)[:, 2]
        found.append(_bias("accel_bias", "m/s^2", quiet.accel - gravity))
    return found


def _white_noise(values: np.ndarray) -> float:
    # Second differences remove slow motion, and have six times the noise's variance.
    return float(np.sqrt(np.square(np.diff(values, 2, axis=0)).mean() / 6))


def _bias(name: str, unit: str, errors: np.ndarray) -> Measurement:
    largest = float(np.abs(errors.mean(0)).max())
    return Measurement(name, unit, largest, largest)
