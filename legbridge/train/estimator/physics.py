"""What two successive samples say. It has no memory, so training runs all at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from legbridge.robot import GRAVITY, LEFT
from legbridge.train.algebra import Constants
from legbridge.train.estimator.instant import Instant

MIRROR = np.stack([np.ones(4), LEFT, np.ones(4)], axis=1)
"""Makes a vector at any leg look as at a left one, so one network serves all four."""
TRACE_SIZES = [9, 12, 12, 6, 1]
"""What a sample leaves for the next: rotation, feet, sag, the IMU, and a one."""
CUES = 32
LOAD_CUE = 2
LIFT_CUE = 15
TORQUE_CUE = 31
DOUBTS = 3


class Evidence(NamedTuple):
    dt: Tensor
    """s, (1, 1)."""
    has_torque: Tensor
    turn: Tensor
    """(3, 3): a row vector in the last base frame, times this, is in the present."""
    gyro: Tensor
    acceleration: Tensor
    """The IMU's mean over the interval, without gravity, m/s^2, (1, 3)."""
    aliasing: Tensor
    """The directions in which its integral may be wrong: too lively, or late."""
    seen: Tensor
    """The IMU's mean velocity if a foot has rolled without slip or give, (4, 3)."""
    doubts: Tensor
    """The directions in which that may be wrong: stale, not rolling, or giving."""
    give: Tensor
    """The last of those: the speed at which a leg of unit compliance gives, (4, 3)."""
    cues: Tensor
    """What the network judges each foot by, mirrored and from -1 to 1, (4, CUES)."""
    lowest: Tensor
    """The depth of the lowest foot's centre below the IMU, m, (1, 1)."""
    lift: Tensor
    """Of each foot above the lowest, m, (4, 1)."""


class FilterPhysics(Constants):
    """Leg odometry and strapdown inertia.

    `leg_error` is what calibration finds of one robot's legs: a linear map from a
    foot's reading and its doubts to the error of that reading.
    """

    def __init__(self) -> None:
        super().__init__()
        self.leg_error = nn.Parameter(
            torch.zeros(3 + 3 * DOUBTS, 3), requires_grad=False
        )
        one = np.ones((4, 1))
        cue_scales = {
            "force": MIRROR / [80, 80, 150],
            "foot": MIRROR / 0.5,
            "staleness": MIRROR / 0.6,
            "rolling": MIRROR / 0.2,
            "give": MIRROR / 0.2,
            "lift": one / 0.06,
            "known": one,
            "dt": one / 0.03,
            "period": one / 0.02,
            "step": MIRROR / 10,
            "acceleration": MIRROR / 10,
            "gyro": MIRROR * LEFT[:, None] / 4,
            "gravity": MIRROR / GRAVITY,
            "has_torque": one,
        }
        self.keep(
            cue_scales=np.hstack(list(cue_scales.values())),
            each_leg=one,
            rigid=np.vstack([np.eye(3), -np.eye(3), np.eye(3), np.zeros((3, 3))]),
        )

    @staticmethod
    def trace(now: Instant) -> Tensor:
        """Shape (n, 1, size). All zeros stand for no sample."""
        legs = now.feet.reshape(-1, 1, 12), now.sag.reshape(-1, 1, 12)
        # ones_like would be exported as a constant, which fixes the number of robots.
        one = now.dt.sign()
        return torch.cat([now.rotation, *legs, now.accel, now.gravity, one], -1)

    def evidence(self, now: Instant, trace: Tensor) -> Evidence:
        """Compare a sample with the `trace` of the one before.

        Differences of angles say exactly how far the base went, at any rate, where
        sampled speeds are aliased.
        """
        rotation, feet, sag, imu, known = trace.split(TRACE_SIZES, -1)
        before = rotation.reshape(-1, 3, 3).transpose(1, 2)
        turn = before @ now.rotation.reshape(-1, 3, 3)
        rate = known / now.dt
        moved = now.feet - feet.reshape(-1, 4, 3) @ turn
        staleness = now.seen * known + moved * rate
        give = (now.sag - sag.reshape(-1, 4, 3)) * rate
        doubts = torch.cat([staleness, now.rolling, give], -1)

        # The trapezium rule, from a mean that counts each state for the time before it.
        change = (torch.cat([now.accel, now.gravity], -1) - imu) * known
        step, gravity_step = change.split(3, -1)
        late = step * now.period
        acceleration = now.mean_accel + now.gravity - (gravity_step + late * rate) * 0.5

        depth = now.feet @ now.gravity.transpose(1, 2) / GRAVITY
        lowest = depth.amax(1, keepdim=True)
        lift = lowest - depth
        timing = [known, now.dt, now.period]
        body = [*timing, step, acceleration, now.gyro, now.gravity, now.has_torque]
        shared = torch.cat(body, -1) * self.each_leg
        cues = torch.cat([now.force, now.feet, doubts, lift, shared], -1)
        return Evidence(
            dt=now.dt,
            has_torque=now.has_torque,
            turn=turn,
            gyro=now.gyro,
            acceleration=acceleration,
            aliasing=torch.cat([acceleration * now.period, late], -1),
            seen=torch.cat([now.seen, doubts], -1) @ (self.rigid + self.leg_error),
            doubts=doubts,
            give=give,
            cues=torch.tanh(cues * self.cue_scales),
            lowest=lowest,
            lift=lift,
        )
