"""The learned filter: a Kalman filter on velocity and accelerometer bias, whose noises a small network sets.

The network sees one leg at a time, with the same weights for all, and the mean over the legs. It never outputs a
velocity. It says how far to trust each foot and the accelerometer, and makes bounded corrections to both.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from legbridge.train.estimator.algebra import Constants
from legbridge.train.estimator.physics import CUES, DOUBTS, LOAD_CUE, MIRROR, TRACE_SIZE, Evidence, Physics

WIDTH, MEMORY = 48, 16
MAX_SLIP = 0.3  # m/s, the most that the network may add to a foot's reading
BIAS_STD = 0.3  # m/s^2, of real Go2s' accelerometers
BIAS_WALK = 0.03  # m/s^2 per root second; it also takes up the drift of the IMU's tilt
REST_INFORMATION = 0.5  # s/m^2: a faint belief in standing still, which bounds the drift while no foot counts
_FOOT_INFORMATION = 500.0  # s/m^2, at a network output of zero
_ACCEL_NOISE = 0.02  # m^2/s^3, likewise
_EXTRA_VARIANCE = 1e-4  # m^2/s^2, likewise
_LARGEST_LOG = 9.0  # bounds the factor by which the network raises any of those


class Belief(NamedTuple):
    """The filter's memory. All but the last have shape (robots, 1, 3): each axis has its own covariance."""

    velocity: Tensor
    """Of the IMU, in the base frame, m/s."""
    bias: Tensor
    velocity_variance: Tensor
    covariance: Tensor
    bias_variance: Tensor
    memory: Tensor
    """The network's, shape (robots, 4, MEMORY)."""


class Opinion(NamedTuple):
    """What a step of the filter leaves for the estimate."""

    velocity: Tensor
    variance: Tensor
    contacts: Tensor


class EstimatorNetwork(Constants):
    """One step for many robots, on any device. An estimator file is this module, exported."""

    def __init__(self) -> None:
        super().__init__()
        self.physics = Physics()
        inputs = CUES + 1 + 9 + MEMORY
        self.first, self.second = nn.Linear(inputs, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.others = nn.Linear(WIDTH, WIDTH, bias=False)
        self.recall, self.forget = nn.Linear(WIDTH, MEMORY), nn.Linear(WIDTH, MEMORY)
        self.corrections = nn.Linear(WIDTH, 3 * DOUBTS + 3 + 1)
        self.trust, self.plain_trust = nn.Linear(WIDTH, 3), nn.Linear(inputs, 3, bias=False)
        self.inertia, self.noises = nn.Linear(WIDTH, 6), nn.Linear(WIDTH, 9)
        self._start_classical()
        variances = np.repeat([0, 0, 1, 0, BIAS_STD**2], 3)
        self.keep(
            initial_state=np.concatenate([np.zeros(TRACE_SIZE), variances, np.zeros(4 * MEMORY)]),
            slip_scale=MAX_SLIP * MIRROR,
            innovation_scale=MIRROR / 0.1,
            sum_doubts=np.tile(np.eye(3), (DOUBTS + 1, 1)),
            each_leg=np.ones((4, 1)),
            noise_scales=np.repeat([_ACCEL_NOISE, 1, _EXTRA_VARIANCE], 3),
        )

    @torch.no_grad()
    def _start_classical(self) -> None:
        """Untrained, it trusts the feet that bear load and agree with it, and corrects nothing."""
        for layer in (self.first, self.second):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        for head in (self.corrections, self.trust, self.plain_trust, self.inertia, self.noises):
            for values in head.parameters():
                values.zero_()
        self.plain_trust.weight[:, LOAD_CUE] = 3.0
        self.plain_trust.weight[:, CUES + 4 : CUES + 7] = -0.8
        self.forget.bias.copy_(torch.linspace(1, -5, MEMORY))  # time constants from 4 ms to 1.5 s

    def forward(self, sample: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The estimate and the next state, for `sample` and `state`, each of shape (robots, size).

        `legbridge.core.estimator` lists the fields of samples and estimates. A robot starts from `initial_state`.
        """
        trace, belief = self.unpack(state)
        now = self.physics.instant(sample)
        evidence = self.physics.evidence(now, trace)
        opinion, belief = self.step(evidence, belief)
        return self.estimate(evidence, opinion), self.pack(self.physics.trace(now), belief)

    def run(self, samples: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The same as `forward` on each of `samples`, shape (steps, robots, size), but faster."""
        steps, robots = samples.shape[:2]
        trace, belief = self.unpack(state)
        now = self.physics.instant(samples.flatten(0, 1))
        traces = torch.cat([trace, self.physics.trace(now)])
        evidence = self.physics.evidence(now, traces[:-robots])
        opinions = []
        for parts in zip(*(part.split(robots) for part in evidence)):
            opinion, belief = self.step(Evidence(*parts), belief)
            opinions.append(opinion)
        estimates = self.estimate(evidence, Opinion(*map(torch.cat, zip(*opinions))))
        return estimates.reshape(steps, robots, -1), self.pack(traces[-robots:], belief)

    @staticmethod
    def unpack(state: Tensor) -> tuple[Tensor, Belief]:
        trace, filtered, memory = state.split([TRACE_SIZE, 15, 4 * MEMORY], -1)
        return trace, Belief(*filtered.reshape(-1, 5, 3).split(1, 1), memory.reshape(-1, 4, MEMORY))  # type: ignore[call-arg]

    @staticmethod
    def pack(trace: Tensor, belief: Belief) -> Tensor:
        return torch.cat([trace, torch.cat(belief[:5], 1).flatten(1), belief.memory.flatten(1)], -1)

    def step(self, evidence: Evidence, belief: Belief) -> tuple[Opinion, Belief]:
        """Weigh one sample's evidence."""
        dt, acceleration = evidence.dt, evidence.acceleration - belief.bias
        half_step = acceleration * (0.5 * dt)
        # The feet report the mean velocity over the interval, which is that of its middle.
        middle = belief.velocity @ evidence.turn + half_step
        innovation = evidence.seen - middle

        surprise = innovation * self.innovation_scale
        shared = torch.cat([evidence.log_dt, torch.log(belief.velocity_variance * 1e3) * 0.3], -1)
        inputs = [evidence.cues, shared[..., :1] * self.each_leg, torch.tanh(surprise * 0.5)]
        inputs += [torch.log(surprise * surprise + 0.02) * 0.5, shared[..., 1:] * self.each_leg, belief.memory]
        features = torch.cat(inputs, -1)
        leg = torch.relu(self.first(features))
        leg = torch.relu(self.second(leg) + self.others(leg.mean(1, keepdim=True)))
        body = leg.mean(1, keepdim=True)
        # With the interval inside the gate, the memory's time constants are the same at any rate.
        gate = torch.sigmoid(self.forget(leg) + evidence.log_dt)
        memory = belief.memory + gate * (torch.tanh(self.recall(leg)) - belief.memory)

        shares, slip, contacts = torch.tanh(self.corrections(leg)).split([3 * DOUBTS, 3, 1], -1)
        corrections = torch.cat([shares * evidence.doubts, slip * self.slip_scale], -1) @ self.sum_doubts
        log_trust = (self.trust(leg) + self.plain_trust(features)).clamp(max=_LARGEST_LOG)
        information = torch.exp(log_trust + (evidence.log_dt + math.log(_FOOT_INFORMATION / 100)))
        noises = torch.exp(self.noises(body).clamp(max=_LARGEST_LOG)) * self.noise_scales
        accel_noise, inflation, extra_variance = noises.split(3, -1)
        # At low rates the accelerometer is aliased: a spike in it is mostly vibration, and may be discounted.
        discount, lead = torch.tanh(self.inertia(body)).split(3, -1)
        amendment = (lead * evidence.acceleration_step - discount * half_step * 100) * dt

        covariance = belief.covariance - dt * belief.bias_variance
        variance = belief.velocity_variance + dt * (accel_noise - belief.covariance - covariance)
        rest = REST_INFORMATION * dt
        total = information.sum(1, keepdim=True) + rest
        pull = (information * (innovation + corrections)).sum(1, keepdim=True) - rest * middle - total * amendment
        shrink = 1 + variance * total
        variance, shrunk = variance / shrink, covariance / shrink
        velocity = middle + half_step + amendment + variance * pull
        bias_variance = belief.bias_variance + BIAS_WALK**2 * dt - shrunk * covariance * total
        belief = Belief(velocity, belief.bias + shrunk * pull, variance, shrunk, bias_variance, memory)
        return Opinion(velocity, variance * inflation + extra_variance, contacts), belief

    @staticmethod
    def estimate(evidence: Evidence, opinion: Opinion) -> Tensor:
        contacts = (0.5 * opinion.contacts + 0.5).transpose(1, 2)
        height = evidence.lowest - contacts @ evidence.lift / (contacts.sum(-1, keepdim=True) + 0.05)
        return torch.cat([opinion.velocity - evidence.lever, opinion.variance.sqrt(), contacts, height], -1).flatten(1)
