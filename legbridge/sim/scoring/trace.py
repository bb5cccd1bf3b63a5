"""What happened in a simulated run, as arrays."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from legbridge.control.limits import Velocity
from legbridge.robot import Robot
from legbridge.sim.plant import Plant
from legbridge.state import Estimate, MotorCommand

SAMPLE_PERIOD = 0.02  # s
_BY_STEP = ("step_time", "torque", "dq")
_LOADED = 10.0  # N on a Go2's foot


@dataclass(frozen=True)
class Trace:
    """One row per sample, except where noted. Velocities are in the base frame."""

    robot: Robot
    time: np.ndarray
    """Since the simulation began, s."""
    segment: np.ndarray
    """The index of the segment that was being followed."""
    is_scored: np.ndarray
    """Whether the robot has had time to follow the command."""
    command: np.ndarray
    """vx, vy and the yaw rate, after the bridge's limits."""
    velocity: np.ndarray
    """The true vx, vy and yaw rate."""
    estimate: np.ndarray
    """The estimated vx and vy."""
    position: np.ndarray
    quaternion: np.ndarray
    q: np.ndarray
    target: np.ndarray
    kp: np.ndarray
    feet: np.ndarray
    """Their centres in the world, m, shape (samples, 4, 3)."""
    is_loaded: np.ndarray
    """Per foot."""
    slip: np.ndarray
    """Per foot, the speed of its lowest point along the ground, m/s."""
    legs_touch: np.ndarray
    """Whether one leg touches another."""
    step_time: np.ndarray
    """One row per step of the simulator, as in `torque` and `dq`, s."""
    torque: np.ndarray
    dq: np.ndarray

    def scored(self) -> Trace:
        return self.only(self.is_scored)

    def only(self, is_kept: np.ndarray) -> Trace:
        """Some of the samples, with their steps."""
        steps = np.repeat(is_kept, len(self.step_time) // len(self.time))
        columns = {
            name: rows[steps if name in _BY_STEP else is_kept]
            for name, rows in vars(self).items()
            if name != "robot"
        }
        return Trace(self.robot, **columns)

    def progress(self) -> float:
        """The share of the commanded distance that was covered; 1 if there was none."""
        command = self.command[self.is_scored, :2]
        velocity = self.velocity[self.is_scored, :2]
        if not command.any():
            return 1.0
        return float((command * velocity).sum() / np.square(command).sum())


class Traced(Protocol):
    """A `Simulation`, or a policy that drives a plant by itself."""

    @property
    def plant(self) -> Plant: ...
    @property
    def time(self) -> float: ...
    @property
    def estimate(self) -> Estimate | None: ...
    @property
    def motors(self) -> MotorCommand | None: ...
    @property
    def limited_command(self) -> Velocity: ...

    def step(self) -> None: ...


class Tracer:
    """Runs a simulation, and keeps what a `Trace` needs."""

    def __init__(self, sim: Traced) -> None:
        self._sim = sim
        self._robot = sim.plant.robot
        self._steps = max(1, round(SAMPLE_PERIOD / sim.plant.period))
        self._least_load = _LOADED * self._robot.scale.force
        self._columns: dict[str, list[object]] = defaultdict(list)

    def advance(self, segment: int = 0, is_scored: bool = False) -> None:
        """Run for one `SAMPLE_PERIOD`."""
        sim = self._sim
        plant = sim.plant
        for _ in range(self._steps):
            sim.step()
            self._add(step_time=sim.time, torque=plant.torque, dq=plant.dq)
        estimate = sim.estimate
        motors = sim.motors
        self._add(
            time=sim.time,
            segment=segment,
            is_scored=is_scored,
            command=sim.limited_command,
            velocity=(*plant.velocity[:2], plant.angular_velocity[2]),
            estimate=tuple(estimate.velocity[:2]) if estimate else (0.0, 0.0),
            position=plant.position,
            quaternion=plant.quaternion,
            q=plant.q,
            target=motors.q.copy() if motors else plant.q,
            kp=motors.kp.copy() if motors else np.zeros(12),
            feet=plant.foot_positions,
            is_loaded=plant.foot_forces > self._least_load,
            slip=plant.foot_slip,
            legs_touch=plant.legs_touch,
        )

    def trace(self) -> Trace:
        columns = {name: np.array(rows) for name, rows in self._columns.items()}
        return Trace(self._robot, **columns)

    def _add(self, **values: object) -> None:
        for name, value in values.items():
            self._columns[name].append(value)
