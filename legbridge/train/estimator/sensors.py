"""Read a rollout as a real robot would, faults and all."""

from __future__ import annotations

import numpy as np
from scipy.signal import lfilter

from legbridge.robot import Robot
from legbridge.rotations import quaternion_product
from legbridge.sim.sensor_model import (
    ACCEL,
    DQ,
    GYRO,
    TAU,
    Q,
    SensorModel,
    by_sensor,
    resolution,
    small_turn,
    vibration,
)
from legbridge.train.estimator.rollout import Rollout
from legbridge.train.estimator.world import PERIOD

_HEALTHY = 0.35  # the share of robots whose sensors have only noise and bias
# Standard deviations of q, dq, tau, the gyro and the accelerometer.
_LEAST_NOISE = (2e-5, 0.02, 0.03, 0.008, 0.04)
_MOST_NOISE = (1.5e-4, 0.07, 0.3, 0.02, 0.15)


class FaultySensors:
    """One robot's sensors, read at every `stride`-th step."""

    def __init__(
        self, rng: np.random.Generator, robot: Robot, steps: int, stride: int
    ) -> None:
        self._rng = rng
        self._robot = robot
        self.is_healthy = rng.random() < _HEALTHY
        kept = np.arange(0, steps, stride)
        outage = np.ones(rng.integers(1, 1 + 30 // stride))
        lost = lfilter(outage, 1, rng.random(len(kept)) < self._fault(0.004)) > 0
        self.kept = kept[~lost | (kept == 0)]
        """The steps whose states arrive."""
        jitter = rng.uniform(-1, 1, (2, len(self.kept)))
        self.time = self.kept * PERIOD + jitter[0] * self._fault(0.0008)
        # The motors, the IMU and the reader have clocks of their own.
        self._when = self.kept + jitter[1] * self._fault(0.6) * (stride > 1)

    def read(self, truth: Rollout) -> list[np.ndarray]:
        """Angles, speeds, torques, quaternion, gyro and accelerometer."""
        rng = self._rng
        fault = self._fault
        quaternion, *imu = self._imu_faults(truth)
        exact = np.hstack([*self._joint_faults(truth), *imu])
        model = SensorModel(
            bias=by_sensor(
                q=rng.normal(0, fault(0.02), 12),
                tau=rng.normal(0, fault(0.2), 12),
                gyro=rng.uniform(-0.012, 0.012, 3),
                accel=rng.uniform(-0.4, 0.4, 3),
            ),
            noise=by_sensor(*rng.uniform(_LEAST_NOISE, _MOST_NOISE)),
            resolution=resolution(self._robot),
            mount=small_turn(rng.normal(0, fault(0.01), 3)),
            vibration=rng.uniform(0, 1.5) * vibration(),
        )
        x = model.read(exact, rng.standard_normal(exact.shape, np.float32))
        quaternion = model.orientation(quaternion)
        quaternion /= np.linalg.norm(quaternion, axis=1, keepdims=True)
        return [x[:, Q], x[:, DQ], x[:, TAU], quaternion, x[:, GYRO], x[:, ACCEL]]

    def _joint_faults(self, truth: Rollout) -> list[np.ndarray]:
        """Angles, speeds and torques that are late, filtered and wrongly scaled."""
        rng = self._rng
        fault = self._fault
        when = self._when - fault(1.5) - rng.random(len(self.kept)) * fault(0.5)
        play = fault(0.003) * np.tanh(_lag(truth.tau, 0.004) / 0.5)
        gain = 1 + rng.uniform(-1, 1) * fault(0.2) + rng.normal(0, fault(0.05), 12)
        return [
            _at(truth.q + play, when),
            _at(_lag(truth.dq, fault(0.008)), when),
            _at(_lag(truth.tau, fault(0.004)), when) * gain,
        ]

    def _imu_faults(self, truth: Rollout) -> list[np.ndarray]:
        """Likewise the quaternion, the gyro and the accelerometer."""
        rng = self._rng
        fault = self._fault
        steps = len(truth.q)
        when = self._when - fault(2.0)
        filtering = fault(0.004)

        # The frame rings after each footfall, far faster than a rigid trunk moves.
        jerk = np.abs(np.diff(truth.accel, axis=0, prepend=truth.accel[:1]))
        jolt = _lag(jerk.sum(-1, keepdims=True), 0.02) * fault(0.5)
        shake = np.diff(rng.standard_normal((steps + 2, 6), np.float32), 2, axis=0)
        ringing = (shake * jolt)[self.kept]
        gyro = _at(_lag(truth.gyro, filtering), when) + 0.02 * ringing[:, :3]
        accel = _at(_lag(truth.accel, filtering), when) + ringing[:, 3:]
        accel *= 1 + rng.normal(0, fault(0.025), 3)

        # It has unit size, and changes over seconds.
        wander = _lag(rng.standard_normal((steps, 3)), 2.0) * np.sqrt(4.0 / PERIOD)
        drift = np.outer(np.arange(steps) * PERIOD, [0, 0, rng.normal(0, fault(0.002))])
        error = small_turn(_lag(wander, 0.1) * fault(0.012) + drift)
        filtered = _lag(truth.quaternion, filtering)
        return [_at(quaternion_product(filtered, error), when), gyro, accel]

    def _fault(self, largest: float) -> float:
        return 0.0 if self.is_healthy else largest * self._rng.random()


def _lag(values: np.ndarray, time_constant: float) -> np.ndarray:
    """A first-order filter. A slow one starts at zero, a fast one at its input."""
    if not time_constant:
        return values
    gain = PERIOD / (PERIOD + time_constant)
    start = values[0] * (time_constant < 1)
    return lfilter([gain], [1, gain - 1], values - start, axis=0) + start


def _at(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Interpolated at fractional steps."""
    steps = np.clip(steps, 0, len(values) - 1.001)
    before = steps.astype(int)
    share = (steps % 1)[:, None]
    return values[before] * (1 - share) + values[before + 1] * share
