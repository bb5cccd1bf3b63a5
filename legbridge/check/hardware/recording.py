"""The parts of a recording that are worth replaying, in bounded memory however long it is."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Iterator, Sequence

import numpy as np

from legbridge.check.hardware.motor_law import LONGEST_DELAY, fit_motor_law
from legbridge.core.errors import InputError
from legbridge.core.kinematics import ground_forces, leg_kinematics
from legbridge.core.robot import GO2, GRAVITY
from legbridge.core.rotations import rotation_matrix
from legbridge.logs.read import read
from legbridge.logs.samples import Samples
from legbridge.sim.joints import twelve

BLOCK, BLOCKS = 3.0, 10  # s; a longer recording is represented by this many blocks, drawn evenly at random
QUIET = 0.3  # s: the length of the calmest stretch, in which noise is measured
LONGEST_PERIOD = 0.026  # s: 50 Hz with jitter. A longer step between samples is a gap.
MOVING = 0.02  # rad: a joint that travels less in a block is at rest
_BORNE = 0.35  # of the robot's weight; legs that swing in the air average far less
_CLEARANCE, _LIMIT_CLEARANCE = 0.012, 0.02  # m above the lowest foot, and rad from a joint's stop


@dataclass(frozen=True)
class Recording:
    """Blocks in which the robot moves under commands. `samples` always has dq, q_target, kp and kd."""

    path: str
    duration: float
    """Of the whole recording, s."""
    samples: Samples
    quiet: Samples
    """The calmest stretch of the whole recording."""
    lag: float
    """From a target to the torque that it causes, to the nearest sample, s; 0 without torques."""
    gains_fitted: bool
    """Whether kp and kd were read from the torques, for want of anything better."""

    @property
    def period(self) -> float:
        return float(np.median(np.diff(self.samples.time)))

    @property
    def has_imu(self) -> bool:
        return all(field is not None for field in (self.samples.quaternion, self.samples.gyro, self.samples.accel))

    @property
    def in_air(self) -> bool:
        """Whether something other than the legs carries the robot."""
        return bool(self._feet()[1].sum(1).mean() < _BORNE)

    def free_legs(self) -> np.ndarray:
        """Shape (samples, 4): whether a leg touches neither the ground nor a joint's stop."""
        q = self.samples.q
        free = (np.minimum(q - GO2.q_min, GO2.q_max - q) > _LIMIT_CLEARANCE).reshape(-1, 4, 3).all(2)
        if self.in_air:
            return free
        height, load = self._feet()
        is_raised = height > height.min(1, keepdims=True) + _CLEARANCE
        return free & is_raised & (load < _BORNE / 2) & (load.sum(1, keepdims=True) > _BORNE)

    def can_start(self, count: int, lead: float = LONGEST_DELAY) -> np.ndarray:
        """Per sample: whether `count` samples from it, and `lead` seconds before it, are free of gaps."""
        run = np.concatenate([[0], np.cumsum(np.diff(self.samples.time) > LONGEST_PERIOD)])
        before, index = int(np.ceil(lead / self.period)), np.arange(len(run))
        padded = np.concatenate([np.full(before, -1), run, np.full(count, -2)])
        return padded[index] == padded[index + before + count - 1]

    def _feet(self) -> tuple[np.ndarray, np.ndarray]:
        """Each foot's height relative to the base, m, and the share of the robot's weight that its motors push with."""
        samples = self.samples
        up = rotation_matrix(samples.quaternion)[:, 2:] if self.has_imu else np.array([0, 0, 1])
        feet, jacobians = leg_kinematics(samples.q)
        forces = ground_forces(jacobians, samples.kp * (samples.q_target - samples.q) - samples.kd * samples.dq)
        return (feet * up).sum(2), (forces * up).sum(2) / (GO2.mass * GRAVITY)


def load_recording(path: str | Path, kp: Sequence[float] | None = None, kd: Sequence[float] | None = None) -> Recording:
    """`kp` and `kd`, of 1, 3 or 12 values, are for recordings that hold joint targets but no gains."""
    kept, quiet, duration = _select(_blocks(read(path)))
    if not kept or quiet is None:
        raise InputError(
            f"{path}: has no stretch at 50 Hz or more in which the joints move under recorded targets (lowcmd, or "
            "the column q_target); record a few seconds of the robot walking, or swinging its legs in the air"
        )
    samples = Samples.join(kept)
    has_speed_and_torque = samples.dq is not None and samples.tau is not None
    if samples.dq is None:
        samples = dataclasses.replace(samples, dq=np.gradient(samples.q, samples.time, axis=0))
    gains = {"kp": samples.kp, "kd": samples.kd}
    for name, given in (("kp", kp), ("kd", kd)):
        if given is not None:
            if len(given) not in (1, 3, 12) or not all(0 <= value < 1000 for value in given):
                raise InputError(f"--{name} takes 1, 3 (hip, thigh, calf) or 12 values from 0 to 1000")
            gains[name] = np.broadcast_to(twelve(tuple(given)), samples.q.shape)
    missing = [name for name, values in gains.items() if values is None]
    law = fit_motor_law(samples) if has_speed_and_torque else None
    for name in missing:
        if law is None or not law.explains_torque:
            raise InputError(f"{path}: does not say which gains the motors used; give them, as in --kp 20 --kd 1.5")
        gains[name] = np.broadcast_to(getattr(law, name), samples.q.shape)
    lag = law.lag if law else 0.0
    recording = Recording(str(path), duration, dataclasses.replace(samples, **gains), quiet, lag, bool(missing))
    if not recording.has_imu and not recording.in_air:
        raise InputError(f"{path}: the legs bear weight, so the IMU is needed too; add quaternion, gyro and accel")
    return recording


def _blocks(chunks: Iterable[Samples]) -> Iterator[Samples]:
    """Consecutive stretches of `BLOCK` seconds, without repeated times or references."""
    rest: list[Samples] = []
    for chunk in chunks:
        samples = Samples.join([*rest, dataclasses.replace(chunk, reference=None)])
        samples = samples[np.diff(samples.time, prepend=-np.inf) > 0]
        while len(samples) and samples.time[-1] - samples.time[0] >= BLOCK:
            end = int(np.searchsorted(samples.time, samples.time[0] + BLOCK - 1e-9))
            yield samples[:end]
            samples = samples[end:]
        rest = [samples]
    yield from filter(len, rest)


def _select(blocks: Iterable[Samples]) -> tuple[list[Samples], Samples | None, float]:
    """Up to `BLOCKS` driven blocks in order of time, the calmest stretch, and the time of the last sample."""
    rng = np.random.default_rng(0)
    drawn: list[tuple[float, Samples]] = []
    quiet, least, duration = None, np.inf, 0.0
    for block in blocks:
        duration = float(block.time[-1])
        period = np.median(np.diff(block.time)) if len(block) > 1 else np.inf
        if period > LONGEST_PERIOD:
            continue
        count = round(QUIET / period)
        for start in range(0, len(block) - count + 1, count // 3):
            travel = np.ptp(block.q[start : start + count], axis=0).max()
            if travel < least:
                quiet, least = block[start : start + count], travel
        if block.q_target is None:
            continue
        is_driven = np.isfinite(block.q_target).all(1) & (True if block.kp is None else (block.kp > 0).any(1))
        driven = block[is_driven]
        if len(driven) >= count and np.ptp(driven.q, axis=0).max() > MOVING:
            drawn = sorted([*drawn, (rng.random(), driven)], key=lambda item: item[0])[:BLOCKS]
    return sorted((block for _, block in drawn), key=lambda block: block.time[0]), quiet, duration
