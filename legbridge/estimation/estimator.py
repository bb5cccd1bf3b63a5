"""Run an estimator file, with the classical filter standing by."""

from __future__ import annotations

import dataclasses
import math
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from legbridge.errors import InputError
from legbridge.estimation.graph import (
    SAMPLE_INTERVAL,
    Graph,
    StateSampler,
    robot_inputs,
)
from legbridge.estimation.intervals import Intervals
from legbridge.estimation.leg_filter import ACCEL_ERROR, LARGEST_READING, LegFilter
from legbridge.files import shipped
from legbridge.policy.onnx_model import Model, load_model
from legbridge.robot import GRAVITY, Robot
from legbridge.state import Estimate, RobotState

FORMAT_VERSION = 2
LARGEST_OUTPUT = 100.0  # no working filter gives a longer estimate vector
FALLBACK_DURATION = 1.0  # s after a bad output, for the restarted filter to settle

_SETTLING = 2.0  # s, in which the filter finds the accelerometer's bias
_LEAST_ACCELERATION = 0.45  # m/s^2; a sure filter's bias wanders by less than this
_RESPONSE = 0.2  # s, over which an error of velocity can pass for one of bias
_BIAS_MEMORY = 8.0  # s
_SLIDE_MEMORY = 1.5  # s
_LONGEST_FLIGHT = 0.25  # s without support, which is more than any stride has
_LOST = 1.25  # s without support, after which the uncertainty stops growing
_REGAINING = 4  # how much faster support removes it than its lack builds it


class Estimator:
    """Estimates base velocity, foot contacts and body height from joints and IMU."""

    def __init__(self, content: bytes, robot: Robot | None = None) -> None:
        model = Model(content, "estimator", FORMAT_VERSION)
        self.sha256 = model.sha256
        self.description = description = _migrated(model)
        self.needs_torques = bool(description.get("needs_torques"))
        """Whether the classical filter stands in while the robot reports none."""
        self.made_for: Robot | None = None
        """The only robot that the file serves, if it does not serve all."""
        if description.get("robot"):
            self.made_for = Robot.from_dict(description["robot"], "its robot")
        self.robot = Robot.load(robot or self.made_for)
        if self.made_for:
            self.robot.require_same_legs(self.made_for, "this estimator")
        taken = {one.name for one in model.session.get_inputs()}
        self.robot_inputs = {
            name: one for name, one in robot_inputs(self.robot).items() if name in taken
        }
        try:
            initial_state = description["initial_state"]
            self._graph = Graph(model.session, initial_state, self.robot_inputs)
        except Exception:  # onnxruntime's errors share no narrower base
            raise InputError(
                "its graph does not run from its initial_state; export it again"
            ) from None
        self._imu_position = self.robot.imu_position.tolist()
        self._intervals = Intervals()
        self._sampler = StateSampler()
        self._classical = LegFilter(self.robot)
        self.reset()

    @classmethod
    def load(
        cls, path: str | Path | None = None, robot: Robot | str | Path | None = None
    ) -> Estimator:
        """The estimator at `path`, or the shipped one, which serves every robot.

        `robot` is by default the one that the file was made for, or else the Go2.
        Raises `LegbridgeError` if the file is missing, damaged or for another robot.
        """
        chosen = Robot.load(robot) if robot else None
        return load_model(estimator_path(path), lambda content: cls(content, chosen))

    def reset(self) -> None:
        """Forget all earlier states."""
        self._intervals.reset()
        self._classical.reset()
        self._fallback_left = 0.0
        self._estimate: Estimate | None = None

    def update(self, state: RobotState) -> Estimate:
        """The estimate after `state`, which is always finite.

        Call it at any rate from 50 to 500 Hz. A repeated state gives the last estimate
        again. A long silence, or a long jump back in time, restarts the filter.
        """
        period = self._intervals.measure(state)
        if period == 0 and self._estimate:
            return self._estimate
        if not period > 0:
            period = SAMPLE_INTERVAL
            self._sampler.reset()
            self._graph.restart()
            self._hidden_motion = HiddenMotion()
        sample = self._sampler.push(state, period)
        if sample is None:
            estimate = self._coast(state, period)
        else:
            estimate = self._step(sample, state)
        if estimate is None:
            self._fall_back()
        if estimate is None or self._fallback_left > 0:
            self._fallback_left -= period
            estimate = dataclasses.replace(self._classical.update(state), fallback=True)
        self._estimate = estimate
        return estimate

    def _fall_back(self) -> None:
        if self._fallback_left <= 0:
            self._classical.reset(self._estimate)
        self._intervals.reset()
        self._fallback_left = FALLBACK_DURATION

    def _step(self, sample: np.ndarray, state: RobotState) -> Estimate | None:
        if self.needs_torques and state.tau is None:
            return None
        numbers = self._graph.step(sample)
        is_sane = math.hypot(*numbers) < LARGEST_OUTPUT
        if not (is_sane and np.vdot(sample, sample) < LARGEST_READING**2):
            return None
        self._velocity = numbers[:3]
        self._bias = numbers[11:]
        self._gyro = state.gyro.tolist()
        numbers[3:6] = self._hidden_motion.widen(
            sample.item(0), numbers[3:6], numbers[6:10], self._bias
        )
        values = np.array(numbers)
        self._stepped = Estimate(values[:3], values[3:6], values[6:10], numbers[10])
        return self._stepped

    def _coast(self, state: RobotState, dt: float) -> Estimate | None:
        """Carry the velocity on by the IMU alone.

        This runs for nine states in ten, where NumPy would cost five times as much.
        """
        w, x, y, z = state.quaternion.tolist()
        g = 2 * GRAVITY / (w * w + x * x + y * y + z * z or math.nan)
        ax, ay, az = state.accel.tolist()
        bx, by, bz = self._bias
        ax += g * (w * y - x * z) - bx
        ay -= g * (y * z + w * x) + by
        az += g * (x * x + y * y) - GRAVITY - bz

        # A change of spin moves the base origin relative to the IMU.
        gyro = state.gyro.tolist()
        p, q, r = gyro
        dp = p - self._gyro[0]
        dq = q - self._gyro[1]
        dr = r - self._gyro[2]
        rx, ry, rz = self._imu_position
        vx, vy, vz = self._velocity
        velocity = [
            vx + dt * (ax - q * vz + r * vy) - dq * rz + dr * ry,
            vy + dt * (ay - r * vx + p * vz) - dr * rx + dp * rz,
            vz + dt * (az - p * vy + q * vx) - dp * ry + dq * rx,
        ]
        if not math.hypot(*velocity) < LARGEST_OUTPUT:
            return None
        self._velocity = velocity
        self._gyro = gyro
        last = self._stepped
        return Estimate(np.array(velocity), last.std, last.contacts, last.height)


class HiddenMotion:
    """Widens the filter's std while the robot is off its feet, or all of them slide."""

    def __init__(self) -> None:
        self._age = 0.0
        self._unsupported = 0.0
        # Planar vectors are complex numbers, which cost far less than arrays.
        self._usual_bias = 0j
        self._missed = 0j

    def widen(
        self,
        dt: float,
        std: Sequence[float],
        contacts: Sequence[float],
        bias: Sequence[float],
    ) -> list[float]:
        """`std`, m/s, after the step of the filter that gave these arguments."""
        change = -_REGAINING * dt if max(contacts) > 0.5 else dt
        self._unsupported = min(max(self._unsupported + change, 0.0), _LOST)
        adrift = ACCEL_ERROR * max(self._unsupported - _LONGEST_FLIGHT, 0.0)
        slid = self._slid(dt, complex(bias[0], bias[1]), max(std[0], std[1]))
        return [
            math.hypot(std[0], adrift, slid),
            math.hypot(std[1], adrift, slid),
            math.hypot(std[2], adrift),
        ]

    def _slid(self, dt: float, bias: complex, std: float) -> float:
        """The filter books an acceleration that the feet deny as accelerometer bias.

        A true bias changes only slowly, so a quick change is motion that the filter
        has missed, or a fault of the IMU.
        """
        self._age += dt
        is_settled = self._age >= _SETTLING
        change = bias - self._usual_bias
        self._usual_bias += change * (dt / _BIAS_MEMORY if is_settled else 1)
        if is_settled and abs(change) > _LEAST_ACCELERATION + 2 * std / _RESPONSE:
            self._missed += change * dt
        else:
            self._missed *= 1 - dt / _SLIDE_MEMORY
        return abs(self._missed)


def estimator_path(path: str | Path | None) -> str | Path:
    """`path`, or that of the shipped estimator."""
    return path or shipped("models/go2_estimator.onnx")


def _migrated(model: Model) -> dict[str, Any]:
    """A graph of version 1 has a Go2 built in, and was not trained without torques."""
    if model.format_version > 1:
        return model.description
    return {**model.description, "robot": Robot.load().to_dict(), "needs_torques": True}
