"""Adapt an estimator to one robot, from recordings that have a reference."""

from __future__ import annotations

import logging
import time
from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np
import torch

from legbridge.analysis.logs.align import align
from legbridge.analysis.logs.samples import Samples
from legbridge.analysis.logs.scores import score
from legbridge.errors import InputError
from legbridge.estimation.estimator import Estimator
from legbridge.estimation.leg_filter import LONGEST_INTERVAL
from legbridge.robot import Robot
from legbridge.train.estimator.file import export_network, load_network
from legbridge.train.estimator.fitting import WINDOW, Windows, descend, losses
from legbridge.train.estimator.instant import InstantReader, RobotTensors
from legbridge.train.estimator.network import EstimatorNetwork
from legbridge.train.estimator.streams import TARGETS, instants, thin
from legbridge.train.soap import Soap

_log = logging.getLogger(__name__)

UPDATES = 160
_LONGEST_FIT = 60.0  # s; on a slow machine the schedule is squeezed into this
_LANES = 32
# Every fourth block is held back, so that both parts see the same kinds of motion.
_BLOCK = 1.7  # s
_HELD_EVERY = 4
_WALKING = 0.15  # m/s
_LEAST_WALKING = 5.0  # s
_LOST_STD = 0.2  # m/s; above it the robot is off its feet, and must stay unsure
_ROBOT_RATE = 2e-3
_NETWORK_RATE = 2e-4
# The price of a squared change of weight, times the seconds of walking. A short
# recording therefore moves the weights little.
_ROBOT_ANCHOR = 10.0
_NETWORK_ANCHOR = 1.0


class Calibration(NamedTuple):
    content: bytes
    """The new estimator file."""
    before: float
    """Planar RMS error on the part held back, m/s."""
    after: float
    held_back: float
    """s."""


class _Run:
    """One recording, with its reference, split into rows to fit and rows held back."""

    def __init__(self, samples: Samples, estimator: Estimator) -> None:
        self.samples = samples.take(np.diff(samples.time, prepend=-np.inf) > 0)
        self.before, std = self.estimates(estimator)
        try:
            alignment = align(self.samples, self.before)
        except InputError as error:
            raise InputError(
                f"{samples.path}: {error}. Calibration needs motion capture, an "
                "odometry topic, or sport mode's velocity"
            ) from None
        _log.info("%s: %s", samples.path, alignment.description)
        self.truth = alignment.velocity
        is_sure = std.max(axis=1) < _LOST_STD * samples.robot.scale.speed
        is_scored = np.isfinite(self.truth[:, 0]) & is_sure
        is_held = self.samples.time // _BLOCK % _HELD_EVERY == _HELD_EVERY - 2
        self.fitted = is_scored & ~is_held
        self.held = is_scored & is_held
        self.walking = np.linalg.norm(self.truth, axis=1) >= _WALKING

    def estimates(self, estimator: Estimator) -> np.ndarray:
        """Velocities and their standard deviations, shape (2, n, 3)."""
        estimator.reset()
        estimates = map(estimator.update, self.samples.states())
        return np.array([(one.velocity, one.std) for one in estimates]).swapaxes(0, 1)

    def seconds(self, rows: np.ndarray) -> float:
        periods = np.diff(self.samples.time, prepend=self.samples.time[0])
        return float(periods.clip(max=LONGEST_INTERVAL)[rows].sum())

    def streams(self, reader: InstantReader) -> list[np.ndarray]:
        """As in training, but with no contacts known, and no weight on other rows."""
        robot = self.samples.robot
        tensors = RobotTensors.of(robot)
        time = self.samples.time
        q, dq, tau, quaternion, gyro, accel = self.samples.sensors()
        tau = np.zeros_like(q) if tau is None else tau
        lengths = np.linalg.norm(quaternion, axis=1, keepdims=True)
        readings = np.hstack([quaternion / lengths.clip(1e-9), gyro, accel, q, dq, tau])
        known = {
            "velocity": np.nan_to_num(self.truth) / robot.scale.speed,
            "weight": self.fitted[:, None],
            "std_weight": self.fitted[:, None],
        }
        targets = np.hstack(
            [
                known.get(name, np.zeros((len(q), size)))
                for name, size in TARGETS.items()
            ]
        )
        breaks = 1 + np.flatnonzero(np.diff(time) > LONGEST_INTERVAL)
        streams = []
        for piece in np.split(np.arange(len(time)), breaks):
            rows, samples = thin(time[piece], readings[piece])
            if len(rows) >= WINDOW:
                columns = [instants(reader, samples, tensors), targets[piece[rows]]]
                streams.append(np.hstack(columns).astype(np.float32))
        return streams


def calibrate(logs: Sequence[Samples], start: str | Path | None = None) -> Calibration:
    """Adapt the estimator file `start`, or the shipped one, to the robot of `logs`.

    The caller decides whether the result is worth keeping.
    """
    robot = logs[0].robot
    for samples in logs[1:]:
        robot.require_same_legs(samples.robot, samples.path)
    estimator = Estimator.load(start, robot)
    if estimator.needs_torques and any(one.tau is None for one in logs):
        raise InputError(
            f"{start or 'the estimator'}: needs torques, which a recording lacks; "
            "start from an estimator file that also works without them"
        )
    network = load_network(start)
    runs = [_Run(samples, estimator) for samples in logs]
    streams = [stream for run in runs for stream in run.streams(network.reader)]
    walking = sum(run.seconds(run.fitted & run.walking) for run in runs)
    can_be_judged = any((run.held & run.walking).any() for run in runs)
    if walking < _LEAST_WALKING or not streams or not can_be_judged:
        raise InputError(
            f"{', '.join(samples.path for samples in logs)}: only {walking:.1f} s of "
            "unbroken walking with a reference; record half a minute or more, "
            "forwards, backwards, sideways and turning"
        )
    _fit(network, robot, streams, walking)
    provenance = {
        **estimator.description.get("provenance", {}),
        "calibrated": {
            "from_sha256": estimator.sha256,
            "logs": [Path(samples.path).name for samples in logs],
        },
    }
    return _judged(export_network(network, provenance, robot), runs)


def _judged(content: bytes, runs: Sequence[_Run]) -> Calibration:
    adapted = Estimator(content)
    truth = np.vstack([run.truth[run.held] for run in runs])
    before = np.vstack([run.before[run.held] for run in runs])
    after = np.vstack([run.estimates(adapted)[0][run.held] for run in runs])
    return Calibration(
        content,
        before=score(before, truth).planar,
        after=score(after, truth).planar,
        held_back=sum(run.seconds(run.held) for run in runs),
    )


def _fit(
    network: EstimatorNetwork, robot: Robot, streams: list[np.ndarray], walking: float
) -> None:
    torch.set_num_threads(1)
    robot_errors = [
        network.physics.leg_error.requires_grad_(),
        network.mounting_error.requires_grad_(),
    ]
    judge = list(network.judge.parameters())
    groups = [
        {"params": robot_errors, "peak": _ROBOT_RATE, "anchor": _ROBOT_ANCHOR},
        {"params": judge, "peak": _NETWORK_RATE, "anchor": _NETWORK_ANCHOR},
    ]
    optimiser = Soap(groups, 0.0)
    to_origin = RobotTensors.of(robot).to_origin
    windows = Windows(streams, _LANES, network, seed=0, upsets=0.0, to_origin=to_origin)
    anchors = [
        (weights, weights.detach().clone(), group["anchor"])
        for group in optimiser.param_groups
        for weights in group["params"]
    ]
    began = time.monotonic()
    for update in range(UPDATES):
        progress = max(update / UPDATES, (time.monotonic() - began) / _LONGEST_FIT)
        if progress >= 1:
            break
        terms = losses(*windows.advance())
        misfit = (terms["velocity"] + terms["std"]).mean()
        change = sum(
            price * (weights - start).square().sum()
            for weights, start, price in anchors
        )
        descend(optimiser, misfit + change / walking, progress)
