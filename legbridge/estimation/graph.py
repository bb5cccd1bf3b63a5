"""The inputs and outputs of the graph in an estimator file, and how it is run."""

from __future__ import annotations

import math
from typing import Any, Mapping

import numpy as np

from legbridge.policy.onnx_model import BoundGraph
from legbridge.robot import Robot
from legbridge.state import RobotState

SAMPLE_FIELDS = {
    "dt": 1,
    "period": 1,
    "mean_accel": 3,
    "quaternion": 4,
    "gyro": 3,
    "accel": 3,
    "q": 12,
    "dq": 12,
    "tau": 12,
}
"""The input ``sample``.

It holds the time since the sample before and since the state before, the mean of the
accelerometer since the sample before, and the newest state. The quaternion has unit
length, and torques that are all zero are torques that the robot does not report.
"""
ESTIMATE_FIELDS = {"velocity": 3, "std": 3, "contacts": 4, "height": 1, "accel_bias": 3}
"""The output ``estimate``. The input ``state`` is the last step's ``next_state``."""

SAMPLE_INTERVAL = 0.02  # s; shorter ones cost more and are no more accurate
_NO_TORQUES = np.zeros(12)


def robot_inputs(robot: Robot) -> dict[str, np.ndarray]:
    """The graph's further inputs, which tell it the robot.

    The filter works on a robot of a Go2's size that moves alike under gravity. The
    units convert a sample to that robot's, and its estimate back.
    """
    scale = robot.scale
    per_sample = {
        "dt": 1 / scale.time,
        "period": 1 / scale.time,
        "gyro": scale.time,
        "dq": scale.time,
        "tau": 1 / scale.torque,
    }
    per_estimate = {"velocity": scale.speed, "std": scale.speed, "height": scale.length}
    imu_position = robot.imu_position / scale.length
    inputs = {
        "kinematics": _kinematics(robot),
        "sample_units": _repeated(per_sample, SAMPLE_FIELDS),
        "estimate_units": _repeated(per_estimate, ESTIMATE_FIELDS),
        "imu_position": imu_position,
        # From the IMU's velocity, the gyro and the acceleration to the base's velocity.
        "to_origin": np.vstack(
            [np.eye(3), np.cross(imu_position, np.eye(3)), np.zeros((3, 3))]
        ),
        "foot_radius": np.array([robot.foot_radius / scale.length]),
    }
    return {name: np.array(one, np.float32, order="C") for name, one in inputs.items()}


def _kinematics(robot: Robot) -> np.ndarray:
    """From each leg's 27 products to its foot (from the IMU), Jacobian and axes."""
    terms = robot.kinematics.leg_terms
    feet = terms[..., 0].copy()
    feet[:, 0] -= robot.imu_position  # the first product is 1
    jacobians = terms[..., 1:4].reshape(4, 27, 9)
    axes = terms[..., 4:].reshape(4, 27, 9)
    lengths = np.concatenate([feet, jacobians], -1) / robot.scale.length
    one = np.zeros((4, 27, 1))
    one[:, 0] = 1
    per_leg = np.concatenate([lengths, axes, one], -1)
    return np.einsum("lpv,lm->lpmv", per_leg, np.eye(4)).reshape(4 * 27, -1)


def _repeated(factors: Mapping[str, float], fields: Mapping[str, int]) -> np.ndarray:
    return np.repeat([factors.get(name, 1.0) for name in fields], [*fields.values()])


class Graph:
    """The graph with its state, for one robot."""

    def __init__(
        self, session: Any, initial_state: list[float], robot: Mapping[str, np.ndarray]
    ) -> None:
        self._initial_state = np.array([initial_state], np.float32)
        self._state = self._initial_state.copy()
        self._next_state = self._initial_state.copy()
        self._sample = np.ones((1, sum(SAMPLE_FIELDS.values())), np.float32)
        self._estimate = np.ones((1, sum(ESTIMATE_FIELDS.values())), np.float32)
        inputs = {"sample": self._sample, "state": self._state, **robot}
        outputs = {"estimate": self._estimate, "next_state": self._next_state}
        self._bound = BoundGraph(session, inputs, outputs)
        self.step(self._sample)  # it fails now if a shape is wrong

    def restart(self) -> None:
        self._state[:] = self._initial_state

    def step(self, sample: np.ndarray) -> list[float]:
        self._sample[:] = sample
        self._bound.run()
        self._state[:] = self._next_state
        return self._estimate[0].tolist()


def sample_is_due(dt: float, period: float, interval: float = SAMPLE_INTERVAL) -> bool:
    """Whether a state `dt` after the last sample is nearer to `interval` than the next.

    The factor is under a half, so that rounding never decides a tie.
    """
    return dt + 0.45 * period >= interval


class StateSampler:
    """All that the states between two samples add is their accelerometer readings."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._dt = 0.0
        self._impulse = (0.0, 0.0, 0.0)

    def push(self, state: RobotState, period: float) -> np.ndarray | None:
        """The sample, if any, that `state` completes. It follows `period` s later."""
        ax, ay, az = state.accel.tolist()
        x, y, z = self._impulse
        self._impulse = (x + period * ax, y + period * ay, z + period * az)
        self._dt += period
        if not sample_is_due(self._dt, period):
            return None
        mean_accel = [impulse / self._dt for impulse in self._impulse]
        length = math.hypot(*state.quaternion.tolist())
        fields = (
            (self._dt, period, *mean_accel),
            state.quaternion / (length if 0.5 < length < 2 else math.nan),
            state.gyro,
            state.accel,
            state.q,
            state.dq,
            _NO_TORQUES if state.tau is None else state.tau,
        )
        self.reset()
        return np.concatenate(fields, dtype=np.float32)[None]
