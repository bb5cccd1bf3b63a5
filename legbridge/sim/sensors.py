"""What a robot's encoders and IMU make of the truth."""

from __future__ import annotations

import math

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from legbridge.robot import LEGS, Robot
from legbridge.rotations import quaternion_product, rotation_matrix
from legbridge.sim.parameters import SensorParameters
from legbridge.sim.plant import Plant
from legbridge.state import RobotState

# Standard deviations, as in public recordings of standing Go2s.
_DQ_NOISE = (0.035, 0.035, 0.02)  # rad/s
_TORQUE_NOISE = 0.07  # N m
_GYRO_NOISE = 0.012  # rad/s
_ACCEL_NOISE = 0.065  # m/s^2
_FINE_STEP = 1e-3  # of torques and accelerations
_BATCH = 256  # rows of noise that are drawn at once
_JOINTS = {leg: slice(3 * i, 3 * i + 3) for i, leg in enumerate(LEGS)}
_JOINTS["joints"] = slice(12)


class Sensors:
    """Its vectors hold q, dq, tau, the gyro and the accelerometer, end to end."""

    def __init__(
        self, robot: Robot, parameters: SensorParameters, rng: np.random.Generator
    ) -> None:
        self._rng = rng
        noises: list[ArrayLike] = [
            robot.q_resolution,
            _DQ_NOISE * 4,
            [_TORQUE_NOISE * robot.scale.torque] * 12,
            [_GYRO_NOISE] * 3,
            [_ACCEL_NOISE] * 3,
        ]
        self._deviations = parameters.noise * np.concatenate(noises)
        steps: list[ArrayLike] = [
            robot.q_resolution,
            robot.dq_resolution,
            [_FINE_STEP] * 12,
            [robot.gyro_resolution] * 3,
            [_FINE_STEP] * 3,
        ]
        self._steps: np.ndarray = np.concatenate(steps)
        self._errors: list[np.ndarray] = []
        self.encoder_offsets = parameters.encoder_offset * rng.uniform(-1, 1, 12)
        """What each encoder reads when its joint is at zero, rad."""
        directions = rng.normal(size=(2, 3))
        gyro, accel = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        biases = [
            np.zeros(36),
            parameters.gyro_bias * gyro,
            parameters.accel_bias * accel,
        ]
        self._bias = np.concatenate(biases)

        bearing = rng.uniform(0, 2 * math.pi)
        half = parameters.imu_tilt / 2
        axis = np.array([math.cos(bearing), math.sin(bearing), 0])
        self._mount = np.array([math.cos(half), *(math.sin(half) * axis)])
        yaw = parameters.imu_yaw / 2
        turn = np.array([math.cos(yaw), 0, 0, math.sin(yaw)])
        self._mount = quaternion_product(self._mount, turn)
        self._turn = rotation_matrix(self._mount) if half or yaw else None
        self._has_orientation = parameters.orientation
        self._imu_period = 1 / (parameters.imu_rate or math.inf)
        self._imu_read_at = -math.inf
        self._last: RobotState | None = None

    def read(self, plant: Plant, time: float, frozen: str = "") -> RobotState:
        """`frozen` names a sensor that repeats its last values."""
        state = self._measure(plant, time)
        last = self._last or state
        if not self._has_orientation:
            state.quaternion = np.array([1.0, 0.0, 0.0, 0.0])
        if frozen == "imu" or 0 < time - self._imu_read_at < self._imu_period - 1e-9:
            state.gyro, state.accel = last.gyro, last.accel
            state.quaternion = last.quaternion
        else:
            self._imu_read_at = time
        if frozen == "orientation":
            state.quaternion = last.quaternion
        elif frozen in _JOINTS:
            for name in ("q", "dq", "tau"):
                joints = _JOINTS[frozen]
                getattr(state, name)[joints] = getattr(last, name)[joints]
        self._last = state
        return state

    def _measure(self, plant: Plant, time: float) -> RobotState:
        if not self._errors:
            noise = self._rng.normal(size=(_BATCH, len(self._bias)))
            self._errors = list(self._bias + self._deviations * noise)
        quaternion = plant.quaternion
        gyro = plant.angular_velocity
        accel = plant.specific_force
        if self._turn is not None:
            gyro = gyro @ self._turn
            accel = accel @ self._turn
            mujoco.mju_mulQuat(quaternion, plant.quaternion, self._mount)
        q = plant.q + plant.play + self.encoder_offsets
        # Torque is reckoned from current, so a weak motor reports the full torque.
        tau = plant.torque / np.maximum(plant.strength, 1e-3)
        x = np.concatenate((q, plant.dq, tau, gyro, accel)) + self._errors.pop()
        x = np.rint(x / self._steps) * self._steps
        return RobotState.unchecked(
            time=time,
            q=x[:12],
            dq=x[12:24],
            tau=x[24:36],
            quaternion=quaternion,
            gyro=x[36:39],
            accel=x[39:],
        )
