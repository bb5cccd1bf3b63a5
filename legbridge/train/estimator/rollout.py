"""Walk, push, carry and drop a group of robots, and record the truth at 500 Hz."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from legbridge.policy.bundle import Policy
from legbridge.rotations import quaternion_product, rotation_matrix
from legbridge.train.estimator.gaits import (
    SCRIPT_PERIOD,
    PolicyGaits,
    ScriptedGaits,
    held,
    smoothed,
)
from legbridge.train.estimator.world import PERIOD, World, sometimes

DURATION = 12.0  # s
_BEARING = 10.0  # N, on a foot that counts as in contact
_LYING = 0.12  # m of height
_UPRIGHT = 0.4  # the least cosine of the tilt
_AFTER_FALL = 0.6  # s that are still recorded
_CARRYING_HEIGHT = 0.9  # m
_SIZES = (12, 12, 12, 4, 3, 3, 3, 4, 1, 2)


class Rollout(NamedTuple):
    """Arrays of shape (steps, robots, size), or (steps, size) for one robot."""

    q: np.ndarray
    dq: np.ndarray
    tau: np.ndarray
    quaternion: np.ndarray
    gyro: np.ndarray
    accel: np.ndarray
    velocity: np.ndarray
    """Of the IMU, in the base frame."""
    contacts: np.ndarray
    lying: np.ndarray
    compliance: np.ndarray


class Handler:
    """A person beside each robot, who steadies it, pushes it and may pick it up."""

    def __init__(
        self, rng: np.random.Generator, world: World, steadying: np.ndarray, steps: int
    ) -> None:
        robots = len(steadying)
        self._world = world
        self._steadying = steadying
        meddling = 0.0 if world.on_stairs else 1.0
        carried = held(rng, steps, robots, lambda count: rng.random(count) < 0.6)
        carried &= rng.random(robots) < 0.08 * meddling
        self._grip = smoothed(carried, 0.1)[..., None]

        def draw_walk(count: int) -> np.ndarray:
            return sometimes(rng, 0.6, rng.normal(0, 0.5, (count, 3)))

        self._walk = smoothed(held(rng, steps, robots, draw_walk), 0.3)
        self._pushes = np.zeros((steps, robots, 3))
        for robot in np.flatnonzero(rng.random(robots) < 0.4 * meddling):
            for start in rng.integers(steps, size=3):
                length = rng.integers(2, 20)
                push = rng.normal(0, [0.6, 0.6, 0.2]) / (length * SCRIPT_PERIOD)
                self._pushes[start : start + length, robot] = push
        kicked = rng.random((steps, robots, 1)) < 0.2 * SCRIPT_PERIOD
        kicked &= rng.random((robots, 1)) < 0.15 * meddling
        self.kicks = kicked * rng.normal(0, [1.2, 1.2, 0], (steps, robots, 3))
        """Blows that the accelerometer misses, as when it saturates."""

    def wrench(
        self, k: int, qpos: np.ndarray, qvel: np.ndarray, turn: np.ndarray
    ) -> np.ndarray:
        """Force and torque on each trunk at step `k` of the script."""
        grip = self._grip[k]
        wanted = self._walk[k].copy()
        wanted[:, 2] += 2 * (_CARRYING_HEIGHT - qpos[:, 2])
        carrying = 6 * (wanted - qvel[:, :3]) - self._world.gravity
        force = self._world.mass[:, None] * (self._pushes[k] + grip * carrying)
        spin = (turn @ qvel[:, 3:6, None])[..., 0]
        righting = 60 * turn[:, [1, 0, 2], 2] * [1, -1, 0] - 3 * spin * [1, 1, 0]
        return np.hstack([force, np.maximum(grip, self._steadying) * righting])


def simulate(
    rng: np.random.Generator, world: World, policy: Policy | None
) -> list[Rollout]:
    """Each robot's record, under `policy` or scripted gaits. A fall ends it."""
    robot = world.robot
    fields = (
        "qpos",
        "qvel",
        "actuator_force",
        "xfrc_applied",
        "cfrc_ext",
        "sensordata",
    )
    qpos, qvel, tau, applied, forces, accel = map(world.batch.bind, fields)
    robots = len(qpos)
    steps = round(DURATION / PERIOD)
    per_script = round(SCRIPT_PERIOD / PERIOD)
    gaits: PolicyGaits | ScriptedGaits = (
        PolicyGaits(rng, policy, robots, steps // per_script, world.on_stairs)
        if policy
        else ScriptedGaits(rng, robot, robots, steps // per_script)
    )
    handler = Handler(rng, world, gaits.steadying, steps // per_script)
    per_target = round(gaits.period / PERIOD)
    delays = rng.integers(0, 9, robots)  # in steps
    smoothing = sometimes(rng, 0.25, rng.uniform(0.1, 0.5, (robots, 1)), 1.0)
    sent = np.tile(robot.standing_pose, (delays.max() + 1, robots, 1))
    target = robot.standing_pose
    record = np.zeros((steps, robots, sum(_SIZES)), np.float32)
    lengths = np.full(robots, steps)
    curve = (robot.torque_limit, robot.full_torque_speed, robot.speed_limit)
    world.batch.forward()

    for k in range(steps):
        if k % per_script == 0:
            qvel[:, :3] += handler.kicks[k // per_script]
        q = qpos[:, world.q_index]
        dq = qvel[:, world.dq_index]
        gyro = qvel[:, 3:6]
        turn = rotation_matrix(qpos[:, 3:7])
        velocity = (qvel[:, None, :3] @ turn)[:, 0]
        contacts = np.square(forces[:, world.calves, 3:]).sum(-1) > _BEARING**2
        lying = qpos[:, 2:3] < _LYING
        row = [q, dq, tau, qpos[:, 3:7], gyro, accel, velocity, contacts, lying]
        np.concatenate([*row, world.compliance], 1, out=record[k])
        if k % per_target == 0:
            level = quaternion_product(world.slope, qpos[:, 3:7])
            states = (q, dq, tau, level, gyro, accel)
            newest, kp = gaits.targets(k * PERIOD, states, velocity)
            fallen = (turn[:, 2, 2] < _UPRIGHT) | (bool(policy) & lying[:, 0])
            end = k + round(_AFTER_FALL / PERIOD)
            lengths[fallen] = np.minimum(lengths[fallen], end)
        sent[k % len(sent)] = newest
        delayed = sent[(k - delays) % len(sent), np.arange(robots)]
        target = target + smoothing * (delayed - target)
        world.servos.set_gains(kp, gaits.kd)
        world.servos.drive(kp * target)
        world.servos.limit(dq, *curve)
        applied[:, world.base] = handler.wrench(k // per_script, qpos, qvel, turn)
        world.batch.step(lengths > k)

    whole = Rollout._make(np.split(record, np.cumsum(_SIZES[:-1]), -1))
    slopes = np.broadcast_to(world.slope, whole.quaternion.shape)
    whole.quaternion[:] = quaternion_product(slopes, whole.quaternion)
    whole.velocity[:] += np.cross(whole.gyro, robot.imu_position)
    return [
        Rollout._make(array[:length, index] for array in whole)
        for index, length in enumerate(lengths)
    ]
