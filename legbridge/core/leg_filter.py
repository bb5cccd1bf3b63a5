"""The classical estimator: the baseline in `legbridge replay`, and the learned estimator's fallback."""

from __future__ import annotations

import math

import numpy as np

from legbridge.core.kinematics import ground_forces, joint_axes, leg_kinematics
from legbridge.core.robot import GO2, GRAVITY
from legbridge.core.rotations import gravity_direction
from legbridge.core.state import Estimate, RobotState

LONGEST_INTERVAL = 0.1  # s; after a longer silence, the last sample says nothing about the motion since
TIME_CONSTANT = 0.09  # s, of the pull towards the feet
STANCE_FORCE = 30.0  # N, that a foot must bear to count
STANCE_HEIGHT = 0.015  # m, that it may be above the lowest one
SUPPORTED_STD, LOST_STD = 0.1, 1.0  # m/s: its usual error with feet on the ground, and the most that it admits to
ACCEL_ERROR = 0.5  # m/s^2, at which the error grows without them
LARGEST_READING = 1e4  # in any of a state's units; beyond every sensor's range


class LegFilter:
    """A complementary filter: integrate the IMU, and pull towards what the loaded, lowest feet say if they roll."""

    def __init__(self) -> None:
        self.reset()

    def reset(self, start: Estimate | None = None) -> None:
        """Forget all earlier states, and go on from `start` or from rest."""
        self._estimate = start or Estimate(np.zeros(3), np.full(3, SUPPORTED_STD), np.zeros(4), 0.0)
        self._last: RobotState | None = None

    def update(self, state: RobotState) -> Estimate:
        """The estimate after `state`. A state with a non-finite or absurd value leaves the velocity as it was."""
        before = self._estimate
        readings = np.concatenate([state.q, state.dq, state.tau, state.quaternion, state.gyro, state.accel])
        if not (np.abs(readings).max() < LARGEST_READING and state.quaternion.any() and math.isfinite(state.time)):
            return Estimate(before.velocity.copy(), np.full(3, LOST_STD), np.zeros(4), before.height)
        last, self._last = self._last or state, state
        dt = min(max(state.time - last.time, 0.0), LONGEST_INTERVAL)
        down = gravity_direction(state.quaternion / np.linalg.norm(state.quaternion))
        accel = (state.accel + last.accel) / 2 + GRAVITY * down - np.cross(state.gyro, before.velocity)
        velocity, std = before.velocity + dt * accel, np.minimum(before.std + dt * ACCEL_ERROR, LOST_STD)

        feet, jacobians = leg_kinematics(state.q)
        depth, load = feet @ down, ground_forces(jacobians, state.tau)[:, 2]
        weight = np.maximum(load - STANCE_FORCE, 0) * (depth > depth.max() - STANCE_HEIGHT)
        if weight.any():
            dq = state.dq.reshape(4, 3, 1)
            rolling = np.cross(state.gyro + (joint_axes(state.q) @ dq)[..., 0], GO2.foot_radius * down)
            seen = -(jacobians @ dq)[..., 0] - np.cross(state.gyro, feet) - rolling
            pull = -math.expm1(-dt / TIME_CONSTANT)
            velocity += pull * (weight @ seen / weight.sum() - velocity)
            std += pull * (SUPPORTED_STD - std)
        self._estimate = Estimate(velocity, std, (weight > 0).astype(float), float(depth.max() + GO2.foot_radius))
        return self._estimate
