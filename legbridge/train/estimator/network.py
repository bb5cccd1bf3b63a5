"""The learned filter: a Kalman filter whose noises a small recurrent network sets.

It holds the velocity, the accelerometer's bias and the compliance of the joints.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from legbridge.robot import GRAVITY
from legbridge.train.algebra import Constants
from legbridge.train.estimator.instant import Instant, InstantReader, RobotTensors
from legbridge.train.estimator.judge import MEMORY, WIDTH, Belief, Judge, Judgement
from legbridge.train.estimator.physics import (
    LOAD_CUE,
    TRACE_SIZES,
    Evidence,
    FilterPhysics,
)

VELOCITY = slice(sum(TRACE_SIZES), sum(TRACE_SIZES) + 3)
"""Where a state holds its velocity."""
BIAS_STD = 0.3  # m/s^2, of real Go2s' accelerometers
COMPLIANCE_RANGE = (-1.0, 6.0)  # in `instant.COMPLIANCE_UNIT`
COMPLIANCE_MEMORY = 700  # steps
# A faint belief in standing still, which bounds the drift while no foot counts.
REST_INFORMATION = 0.005  # s^2/m^2
MISFIT_MEMORY = 25  # steps
_LEAST_MISFIT = 1e-6  # m^2/s^2


class Opinion(NamedTuple):
    """What a step of the filter leaves for the estimate."""

    velocity: Tensor
    variance: Tensor
    contacts: Tensor
    bias: Tensor
    compliance: Tensor


class EstimatorNetwork(Constants):
    """One step for many robots, on any device. An estimator file is this, exported.

    `mounting_error` is what calibration finds of one robot's IMU: a linear map from
    velocity, angular velocity and acceleration to the error of the first.
    `misfit_share` of the feet's misfit counts as variance of the velocity.
    """

    def __init__(self, width: int = WIDTH, elastic_joints: bool = True) -> None:
        super().__init__()
        self.reader = InstantReader(elastic_joints)
        self.physics = FilterPhysics()
        self.judge = Judge(width, scales_give=not elastic_joints)
        self.mounting_error = nn.Parameter(torch.zeros(9, 3), requires_grad=False)
        self.misfit_share = nn.Parameter(torch.zeros(3), requires_grad=False)
        self._batch_step = self._step
        belief = np.repeat([0, 0, 1, 0, BIAS_STD**2, 0.5, 0, 0, -8], 3)
        parts = [np.zeros(sum(TRACE_SIZES)), belief, np.zeros(4 * MEMORY)]
        # The same joints give along every axis, so each axis learns from all.
        pooling = np.ones((3, 3)) if elastic_joints else np.eye(3)
        self.keep(initial_state=np.concatenate(parts), pooling=pooling)

    def forward(
        self, sample: Tensor, state: Tensor, *robot_tensors: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The estimate and the next state, each of shape (robots, size).

        `legbridge.estimation.graph` lists the fields of samples and estimates.
        """
        robot = RobotTensors(*robot_tensors)
        trace, belief = _unpack(state)
        now = self.reader(sample, robot)
        evidence = self.physics.evidence(now, trace)
        opinion, belief = self._step(evidence, belief)
        imu_depth = now.gravity @ robot.imu_position[:, None] / GRAVITY
        sole_depth = imu_depth + robot.foot_radius
        estimate = self._estimate(evidence, opinion, robot.to_origin, sole_depth)
        state = torch.cat([self.physics.trace(now), *belief], -1).flatten(1)
        return estimate * robot.estimate_units, state

    def run(
        self, instants: Tensor, state: Tensor, to_origin: Tensor
    ) -> tuple[Tensor, Tensor]:
        """As `forward` over flattened `instants` of shape (steps, robots, size).

        The estimates stay in a Go2's units, and their heights are the IMU's above the
        centres of the feet. The compliance follows each.
        """
        steps, robots = instants.shape[:2]
        trace, belief = _unpack(state)
        now = Instant.from_rows(instants.flatten(0, 1))
        traces = torch.cat([trace, self.physics.trace(now)])
        evidence = self.physics.evidence(now, traces[:-robots])
        # Laid out as later steps will be, so that a compiled step serves the first too.
        belief = Belief(*(part.contiguous().requires_grad_() for part in belief))
        opinions = []
        for parts in zip(*(part.split(robots) for part in evidence)):
            opinion, belief = self._batch_step(Evidence(*parts), belief)
            opinions.append(opinion)
        opinion = Opinion(*map(torch.cat, zip(*opinions)))
        estimates = self._estimate(evidence, opinion, to_origin, 0.0)
        estimates = torch.cat([estimates, opinion.compliance[:, 0]], -1)
        state = torch.cat([traces[-robots:], *belief], -1).flatten(1)
        return estimates.reshape(steps, robots, -1), state

    def compile_step(self) -> None:
        """Make `run` faster. It needs a C++ compiler, and a minute at first."""
        self._batch_step = torch.compile(self._step, dynamic=False)

    def _step(self, evidence: Evidence, belief: Belief) -> tuple[Opinion, Belief]:
        dt = evidence.dt
        half_step = (evidence.acceleration - belief.bias) * (0.5 * dt)
        middle = (belief.velocity + half_step) @ evidence.turn
        # The feet report the mean velocity over the interval: that of its middle.
        innovation = evidence.seen - belief.compliance * evidence.give - middle
        judgement = self.judge(evidence, belief, innovation)
        noises = judgement.noises.split(3, -1)
        accel_noise, bias_noise, plasticity, inflation, extra_variance = noises

        covariance = belief.covariance - dt * belief.bias_variance
        growth = accel_noise - belief.covariance - covariance
        variance = belief.velocity_variance + dt * growth
        innovation = innovation + judgement.corrections - judgement.amendment
        information = _over_legs(judgement.information) + REST_INFORMATION
        pull = (
            _over_legs(judgement.information * innovation) - REST_INFORMATION * middle
        )
        shrink = 1 + variance * information
        variance = variance / shrink
        shrunk = covariance / shrink
        update = variance * pull
        velocity = middle + half_step + judgement.amendment + update
        bias = belief.bias + shrunk * pull
        learned = shrunk * covariance * information
        bias_variance = belief.bias_variance + dt * bias_noise - learned

        residual = innovation - update
        # A steady give passes for velocity. Only what is left of it shows compliance.
        sensitivity = belief.sensitivity
        if self.reader.elastic_joints:
            unexplained = judgement.information * (evidence.give - sensitivity)
            sensitivity = sensitivity + variance * _over_legs(unexplained)
        weights = judgement.information * plasticity
        give = evidence.give - sensitivity
        compliance, known = _compliance(belief, weights, give, residual, self.pooling)
        velocity = velocity - sensitivity * (compliance - belief.compliance)
        misfit = _misfit(belief.misfit, judgement, residual)
        stated = (
            variance * inflation + extra_variance + misfit.exp() * self.misfit_share
        )
        return Opinion(velocity, stated, judgement.contacts, bias, compliance), Belief(
            velocity=velocity,
            bias=bias,
            velocity_variance=variance,
            covariance=shrunk,
            bias_variance=bias_variance,
            compliance=compliance,
            compliance_information=known,
            sensitivity=sensitivity,
            misfit=misfit,
            memory=judgement.memory,
        )

    def _estimate(
        self,
        evidence: Evidence,
        opinion: Opinion,
        to_origin: Tensor,
        sole_depth: Tensor | float,
    ) -> Tensor:
        motion = torch.cat([opinion.velocity, evidence.gyro, evidence.acceleration], -1)
        velocity = motion @ (to_origin + self.mounting_error)
        # Still legs look planted. They are not, unless they bear some tens of newtons.
        load = _over_legs(evidence.cues[..., LOAD_CUE : LOAD_CUE + 1])
        support = (6 * load + 1 - 1.5 * evidence.has_torque).clamp(0, 1)
        contacts = opinion.contacts.reshape(-1, 1, 4) * support
        # The ground is where the feet in contact are, or else under the lowest one.
        ground = contacts @ evidence.lift / (contacts.sum(-1, keepdim=True) + 0.05)
        height = evidence.lowest + sole_depth - ground
        fields = [velocity, opinion.variance.sqrt(), contacts, height, opinion.bias]
        return torch.cat(fields, -1).flatten(1)


def _over_legs(values: Tensor) -> Tensor:
    return values.sum(1, keepdim=True)


def _compliance(
    belief: Belief, information: Tensor, give: Tensor, residual: Tensor, pooling: Tensor
) -> tuple[Tensor, Tensor]:
    """Recursive least squares: the new compliance, and the information behind it."""
    weight = information * give
    remembered = belief.compliance_information * (1 - 1 / COMPLIANCE_MEMORY)
    known = remembered + _over_legs(weight * give) @ pooling
    pull = _over_legs(weight * residual) @ pooling
    compliance = belief.compliance + pull / (known + 1)
    return compliance.clamp(*COMPLIANCE_RANGE), known


def _misfit(misfit: Tensor, judgement: Judgement, residual: Tensor) -> Tensor:
    """A mean of logarithms, which the jolt of each footfall does not dominate."""
    residual = residual.detach()
    excess = (residual * residual).clamp(_LEAST_MISFIT, 1.0).log() - misfit
    standing = judgement.contacts.detach()
    return misfit + _over_legs(standing * standing * excess) * (0.5 / MISFIT_MEMORY)


def _unpack(state: Tensor) -> tuple[Tensor, Belief]:
    sizes = [sum(TRACE_SIZES), *[3] * (len(Belief._fields) - 1), 4 * MEMORY]
    trace, *belief = state[:, None].split(sizes, -1)
    return trace, Belief(*belief)
