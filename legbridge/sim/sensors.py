"""The simulated robot's own sensors, as its parameters and its faults make them."""

from __future__ import annotations

import math

import numpy as np

from legbridge.robot import LEGS, Robot
from legbridge.rotations import quaternion_product, turn_about
from legbridge.sim.parameters import SensorParameters
from legbridge.sim.plant import Plant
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
    standing_noise,
    vibration,
)
from legbridge.state import RobotState

_BATCH = 256  # rows of noise that are drawn at once
_JOINTS = {leg: slice(3 * i, 3 * i + 3) for i, leg in enumerate(LEGS)}
_JOINTS["joints"] = slice(12)


class Sensors:
    def __init__(
        self, robot: Robot, parameters: SensorParameters, rng: np.random.Generator
    ) -> None:
        self._rng = rng
        self._normals: list[np.ndarray] = []
        self.encoder_offsets = parameters.encoder_offset * rng.uniform(-1, 1, 12)
        """What each encoder reads when its joint is at zero, rad."""
        directions = rng.normal(size=(2, 3))
        gyro, accel = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        bias = by_sensor(
            gyro=parameters.gyro_bias * gyro, accel=parameters.accel_bias * accel
        )
        bearing = rng.uniform(0, 2 * math.pi)
        mount = quaternion_product(
            turn_about([math.cos(bearing), math.sin(bearing), 0], parameters.imu_tilt),
            turn_about([0, 0, 1], parameters.imu_yaw),
        )
        self._model = SensorModel(
            bias,
            parameters.noise * standing_noise(robot),
            resolution(robot),
            mount if parameters.imu_tilt or parameters.imu_yaw else None,
            parameters.noise * vibration(),
        )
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
        if not self._normals:
            self._normals = list(self._rng.normal(size=(_BATCH, SIZE)))
        q = plant.q + plant.play + self.encoder_offsets
        # Torque is reckoned from current, so a weak motor reports the full torque.
        tau = plant.torque / np.maximum(plant.strength, 1e-3)
        exact = (q, plant.dq, tau, plant.angular_velocity, plant.specific_force)
        x = self._model.read(np.concatenate(exact), self._normals.pop())
        return RobotState.unchecked(
            time=time,
            q=x[Q],
            dq=x[DQ],
            tau=x[TAU],
            quaternion=self._model.orientation(plant.quaternion),
            gyro=x[GYRO],
            accel=x[ACCEL],
        )
