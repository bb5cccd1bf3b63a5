"""What each robot's sensors and estimator make of its true state."""

from __future__ import annotations

import dataclasses

import torch
from torch import Tensor

from legbridge.policy.observations import Signals
from legbridge.robot import GRAVITY, Robot
from legbridge.rotations import rotation_matrix
from legbridge.sim.sensor_model import (
    ACCEL,
    DQ,
    GYRO,
    SIZE,
    TAU,
    Q,
    SensorModel,
    by_sensor,
    resolution,
    small_turn,
    vibration,
)
from legbridge.train.estimator.batched import DeviceEstimators, ThreadedEstimators
from legbridge.train.estimator.instant import make_sample
from legbridge.train.task.sampler import Sampler, assign
from legbridge.train.task.truth import Truth, in_base_frame
from legbridge.train.task_parameters import RandomParameters


class BatchedSensors:
    """Encoders, torque estimates and the IMU, with their noise and their biases."""

    def __init__(self, draw: Sampler, spread: RandomParameters, robot: Robot) -> None:
        self._draw = draw
        self._largest_tilt = spread.imu_tilt
        self._largest_bias = draw.constant(
            by_sensor(
                spread.encoder_offset, gyro=spread.gyro_bias, accel=spread.accel_bias
            )
        )
        noise = by_sensor(
            0,
            spread.dq_noise,
            spread.torque_noise,
            spread.gyro_noise,
            spread.accel_noise,
        )
        # Most robots have little more noise than that, and a few have much more.
        extra = by_sensor(dq=spread.extra_dq_noise, gyro=spread.extra_gyro_noise)
        share = draw.uniform((0.0, 1.0), 1) ** 2.5
        self.model = SensorModel(
            draw.zeros(SIZE),
            draw.constant(noise) + share * draw.constant(extra),
            draw.constant(resolution(robot)),
            small_turn(draw.zeros(3)),
            draw.constant(vibration()),
        )

    def reset(self, mask: Tensor) -> None:
        draw = self._draw
        assign(self.model.bias, mask, self._largest_bias * draw.within(1.0, SIZE))
        assign(self.model.mount, mask, small_turn(draw.within(self._largest_tilt, 3)))

    def read(self, exact: Signals, play: Tensor) -> Signals:
        """`exact` as measured, but for the velocity. `play` is the encoders' lead."""
        parts = [exact.q + play, exact.dq, exact.tau, exact.gyro, exact.accel]
        x = self.model.read(torch.cat(parts, -1), self._draw.normal(1.0, SIZE))
        return dataclasses.replace(
            exact,
            q=x[:, Q],
            dq=x[:, DQ],
            tau=x[:, TAU],
            gyro=x[:, GYRO],
            accel=x[:, ACCEL],
            quaternion=self.model.orientation(exact.quaternion),
            gravity=in_base_frame(exact.gravity, rotation_matrix(self.model.mount)),
        )


class VelocityEstimates:
    """Call `start` and then `finish` at each policy step. A thread works between."""

    def __init__(
        self,
        estimators: DeviceEstimators | ThreadedEstimators,
        draw: Sampler,
        spread: RandomParameters,
        robot: Robot,
        period: float,
    ) -> None:
        self._estimators = estimators
        self._period = period
        self._state = estimators.initial_state.repeat(draw.count, 1)
        self._imu_position = draw.constant(robot.imu_position[None])
        self._imu_velocity = draw.zeros(3)
        self._misses_pushes = draw.chance(spread.unfelt_push_share, 1)

    def start(self, measured: Signals, accel_error: Tensor, truth: Truth) -> None:
        sample = make_sample(
            self._period,
            measured.q,
            measured.dq,
            measured.tau,
            measured.quaternion,
            measured.gyro,
            measured.accel,
            mean_accel=self._mean_specific_force(truth) + accel_error,
        )
        self._pending = self._estimators.start(sample, self._state)

    def finish(self, push: Tensor, fresh: Tensor) -> Tensor:
        """The velocities. `push` came after `start`, and `fresh` robots start over."""
        estimate, state = self._pending()
        self._state.copy_(state.nan_to_num(0.0, 0.0, 0.0))
        assign(self._state, fresh, self._estimators.initial_state)
        self._imu_velocity[:, :2] += push * self._misses_pushes
        assign(self._imu_velocity, fresh, 0.0)
        return estimate[:, :3].nan_to_num(0.0, 0.0, 0.0)

    def _mean_specific_force(self, truth: Truth) -> Tensor:
        """Over the last policy step, as the robot gets it by summing at 500 Hz."""
        in_base = truth.velocity + torch.linalg.cross(truth.gyro, self._imu_position)
        velocity = (in_base[:, None] @ truth.rotation.mT)[:, 0]
        change = in_base_frame(velocity - self._imu_velocity, truth.rotation)
        self._imu_velocity.copy_(velocity)
        return change / self._period - GRAVITY * truth.gravity
