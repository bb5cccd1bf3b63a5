"""Turn records into streams: rows of what the filter reads, and what it should say."""

from __future__ import annotations

import dataclasses
from typing import Iterator

import numpy as np
import torch
from scipy.signal import lfilter

from legbridge.estimation.graph import SAMPLE_INTERVAL, sample_is_due
from legbridge.robot import Robot
from legbridge.rotations import rotation_matrix
from legbridge.train.estimator.instant import (
    COMPLIANCE_UNIT,
    InstantReader,
    RobotTensors,
)
from legbridge.train.estimator.rollout import Rollout
from legbridge.train.estimator.sensors import FaultySensors
from legbridge.train.estimator.world import PERIOD

TARGETS = {
    "velocity": 3,
    "contacts": 4,
    "lost": 1,
    "compliance": 2,
    "weight": 1,
    "std_weight": 1,
}
"""What follows the flattened `Instant` in each row.

``lost`` is 1 while the robot is off its feet. ``compliance`` is NaN if it cannot be
known. The weights are those of the losses.
"""
# For each stream, how many states apart its readings may be.
_STRIDES: tuple[tuple[int, ...], ...] = ((1,), (1,), (1, 2, 3, 4, 5, 7, 8, 10), (10,))
_SLIDING = 0.08  # share of streams with a long slide, which simulation seldom gives
_NO_TORQUE = 0.27
_MISDESCRIBED = 0.08
_FAULTY_WEIGHT = 0.5  # an unseen fault should not make every robot doubt itself
_AIRBORNE = 0.3  # s without contact, which no stride lasts
_OTHER_ORDERS = ((1, 0, 3, 2), (2, 3, 0, 1), (1, 3, 0, 2))


def streams(
    rng: np.random.Generator,
    robot: Robot,
    records: list[Rollout],
    reader: InstantReader,
    time_scales: tuple[float, float],
) -> Iterator[np.ndarray]:
    """Several streams for each record, each with faults and a rate of its own.

    A larger robot lives more slowly, so its samples are closer together in a Go2's
    time. `time_scales` is the range of that factor.
    """
    for record in records:
        for strides in _STRIDES:
            start = rng.choice([0, int(rng.integers(1 + len(record.q) // 8))])
            truth = Rollout._make(array[start:] for array in record)
            if rng.random() < _SLIDING:
                truth = _sliding(rng, truth)
            time_scale = rng.uniform(*time_scales)
            if rng.random() < 0.5:
                time_scale = float(np.clip(1.0, *time_scales))
            stride = max(round(rng.choice(strides) / time_scale), 1)
            interval = SAMPLE_INTERVAL / time_scale
            yield _stream(rng, robot, truth, reader, stride, interval)


def thin(
    time: np.ndarray, readings: np.ndarray, interval: float = SAMPLE_INTERVAL
) -> tuple[np.ndarray, np.ndarray]:
    """What a `Sampler` does, for a whole unbroken record: its rows, and the samples.

    `readings` has one row per state, with a sample's fields from the quaternion on.
    """
    times = time.tolist()
    rows = [0]
    for row in range(1, len(times)):
        period = times[row] - times[row - 1]
        if sample_is_due(times[row] - times[rows[-1]], period, interval):
            rows.append(row)
    periods = np.diff(time, prepend=time[0])[:, None]
    dt = np.diff(time[rows])[:, None]
    impulse = np.diff(np.cumsum(readings[:, 7:10] * periods, 0)[rows], axis=0)
    taken = np.array(rows[1:], int)
    return taken, np.hstack([dt, periods[taken], impulse / dt, readings[taken]])


def instants(
    reader: InstantReader, samples: np.ndarray, robot: RobotTensors
) -> np.ndarray:
    rows = torch.tensor(samples, dtype=torch.float32)
    return reader(rows, robot).flattened().numpy()


def _stream(
    rng: np.random.Generator,
    robot: Robot,
    truth: Rollout,
    reader: InstantReader,
    stride: int,
    interval: float,
) -> np.ndarray:
    sensors = FaultySensors(rng, robot, len(truth.q), stride)
    q, dq, tau, *imu = sensors.read(truth)
    if rng.random() < _NO_TORQUE:
        tau = np.zeros_like(tau)
    joints = np.stack([q, dq, tau], 1).reshape(-1, 3, 4, 3)
    # Data that contradict the model teach only how unsure to be.
    is_misdescribed = rng.random() < _MISDESCRIBED
    tensors = RobotTensors.of(robot)
    if is_misdescribed and rng.random() < 0.35:
        joints = joints[:, :, _OTHER_ORDERS[rng.integers(len(_OTHER_ORDERS))]]
    elif is_misdescribed:
        tensors = _with_other_legs(rng, robot)
    readings = np.hstack([*imu, joints.reshape(-1, 36)])
    rows, samples = thin(sensors.time, readings, interval)

    recent = np.ones(round(_AIRBORNE / PERIOD))
    airborne = lfilter(recent, 1, truth.contacts.sum(1)) == 0
    lost = airborne | (truth.lying[:, 0] > 0)
    compliance = truth.compliance / COMPLIANCE_UNIT if tau.any() else np.nan
    compliance = np.broadcast_to(compliance, truth.compliance.shape)
    targets = np.column_stack([truth.velocity, truth.contacts, lost, compliance])
    weights = [1.0, 1.0 if sensors.is_healthy else _FAULTY_WEIGHT]
    if is_misdescribed:
        weights = [0.0, _FAULTY_WEIGHT]
    columns = [
        instants(reader, samples, tensors),
        targets[sensors.kept[rows]],
        np.tile(weights, (len(rows), 1)),
    ]
    return np.hstack(columns).astype(np.float32)


def _with_other_legs(rng: np.random.Generator, robot: Robot) -> RobotTensors:
    """The kinematics of longer or shorter limbs, in the true robot's units."""
    factor = np.exp(rng.choice([-1, 1]) * rng.uniform(0.15, 0.4))
    positions = robot.joint_positions.copy()
    positions[2::3] *= factor
    other = dataclasses.replace(
        robot, joint_positions=positions, foot_positions=robot.foot_positions * factor
    )
    vars(other)["scale"] = robot.scale  # in place of the one it would derive
    return RobotTensors.of(other)


def _sliding(rng: np.random.Generator, truth: Rollout) -> Rollout:
    """The same motion of the legs, while the whole robot gains speed and loses it."""
    time = np.arange(len(truth.q)) * PERIOD
    gaining, stopping = np.exp(rng.uniform(np.log([0.6, 1.0]), np.log([3.0, 6.0])))
    start = rng.uniform(0.15, 0.7) * time[-1]
    duration = rng.uniform(0.5, 2.5) / gaining
    slowing = gaining * duration - stopping * (time - start - duration)
    speed = np.minimum(gaining * (time - start), slowing).clip(0)[:, None]
    bearing = rng.uniform(0, 2 * np.pi)
    in_world = np.array([np.cos(bearing), np.sin(bearing), rng.normal(0, 0.1)])
    direction = in_world @ rotation_matrix(truth.quaternion)
    acceleration = np.diff(speed, axis=0, prepend=0) / PERIOD
    return truth._replace(
        velocity=truth.velocity + speed * direction,
        accel=truth.accel + acceleration * direction,
    )
