"""What the robots see: the actor's observation, and the critic's privileged view."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Mapping, NamedTuple

import torch
from torch import Tensor

from legbridge.policy.observations import ObservationBuilder, Signals
from legbridge.robot import GRAVITY, Robot
from legbridge.train.estimator.batched import create_estimators
from legbridge.train.hardware import Hardware
from legbridge.train.parameters import TrainParameters
from legbridge.train.task.commands import Pushes
from legbridge.train.task.ground import BatchedGround
from legbridge.train.task.layout import (
    PRIVILEGED,
    actor_layout,
    critic_layout,
    frame_contract,
    scan_grid,
)
from legbridge.train.task.motors import Motors
from legbridge.train.task.sampler import Sampler, assign
from legbridge.train.task.sensors import BatchedSensors, VelocityEstimates
from legbridge.train.task.truth import Truth, TruthReader


@dataclass
class Percept:
    """What the robots see now, one row each. On a GPU the next step overwrites it."""

    observation: Tensor
    privileged: Tensor
    """The critic's view."""
    measured: Signals
    """What the observation was made from."""
    fresh: Tensor
    """Whether an episode has just begun."""


class Views:
    def __init__(self, settings: TrainParameters, robot: Robot, draw: Sampler) -> None:
        self.actor = actor_layout(settings, robot)
        self.critic = critic_layout(settings, robot)
        self._actor_builder, self._critic_builder = (
            ObservationBuilder(frame_contract(settings, robot, layout), draw.constant)
            for layout in (self.actor, self.critic)
        )
        # The builder could stack the history, but not in place, as a CUDA graph needs.
        self._frames = draw.zeros(settings.observation.history, self.actor.size)

    def observe(self, signals: Signals, fresh: Tensor) -> Tensor:
        """The next observation. The history of `fresh` robots starts over."""
        frames = self._with_newest(signals)
        assign(frames, fresh, frames[:, :1])
        self._frames.copy_(frames)
        return frames.flatten(1)

    def peek(self, signals: Signals) -> Tensor:
        """What `observe` would give, but the history is left as it is."""
        return self._with_newest(signals).flatten(1)

    def privileged(self, exact: Signals, hidden: Mapping[str, Tensor]) -> Tensor:
        """`hidden` has a value for each name in `PRIVILEGED`."""
        parts = [hidden[name] for name in PRIVILEGED]
        return torch.cat([self._critic_builder.build(exact), *parts], -1)

    def _with_newest(self, signals: Signals) -> Tensor:
        newest = self._actor_builder.build(signals)
        return torch.cat([newest[:, None], self._frames[:, :-1]], 1)


class Observed(NamedTuple):
    """What the views show beyond the truth. The environment updates it in place."""

    command: Tensor
    action: Tensor
    clock: Tensor
    torque: Tensor
    traits: Tensor
    """Each robot's friction, payload, delay and strength."""
    motors: Motors
    pushes: Pushes
    ground: BatchedGround


class Perception:
    """From the truth, through the sensors and the estimator, to both views."""

    def __init__(
        self,
        settings: TrainParameters,
        robot: Robot,
        hardware: Hardware,
        draw: Sampler,
        reader: TruthReader,
        task: Observed,
    ) -> None:
        self.views = Views(settings, robot, draw)
        self._reader = reader
        self._task = task
        self._scan_points = draw.constant(scan_grid(robot).points)
        self._sensors = BatchedSensors(draw, settings.random, robot)
        self._estimates = None
        if "base_velocity" in self.views.actor.names:
            estimators = create_estimators(settings.estimator_file, robot, hardware)
            self._estimates = VelocityEstimates(
                estimators, draw, settings.random, robot, settings.control.period
            )

    def reset(self, mask: Tensor) -> None:
        self._sensors.reset(mask)

    def exact(self, truth: Truth) -> Signals:
        scanned = "height_scan" in self.views.critic.names
        return Signals(
            velocity=truth.velocity,
            gyro=truth.gyro,
            gravity=truth.gravity,
            accel=self._reader.specific_force(),
            command=self._task.command,
            q=truth.q,
            dq=truth.dq,
            last_action=self._task.action,
            time=self._task.clock,
            tau=self._task.torque,
            quaternion=truth.quaternion,
            height=truth.height[:, None],
            scan=self._reader.scan(self._scan_points) if scanned else None,
            contacts=truth.contact,
        )

    def measure(self, exact: Signals, truth: Truth) -> Signals:
        """Read the sensors, and set the estimator to work on their values."""
        measured = self._sensors.read(exact, self._task.motors.play(self._task.torque))
        if self._estimates:
            accel_error = measured.accel - exact.accel
            self._estimates.start(measured, accel_error, truth)
        return measured

    def privileged(self, exact: Signals, truth: Truth) -> Tensor:
        pushed = self._task.pushes.hard + self._task.pushes.recovery
        hidden = {
            **vars(truth),
            "traits": self._task.traits,
            "height": truth.height[:, None],
            "episode": torch.stack([pushed, self._task.ground.has_steps.float()], -1),
        }
        return self.views.privileged(exact, hidden)

    def perceive(
        self, truth: Truth, measured: Signals, push: Tensor, fresh: Tensor
    ) -> Percept:
        """`truth` and `measured` predate the `push` and the `fresh` robots' start."""
        truth = self._reader.brought_up_to_date(truth, fresh)
        exact = self.exact(truth)
        velocity = truth.velocity
        if self._estimates:
            velocity = self._estimates.finish(push, fresh)
        ground = {name: getattr(exact, name) for name in ("height", "scan", "contacts")}
        measured = replace(measured, velocity=velocity.clone(), **ground)
        for name in ("velocity", "gyro", "gravity", "quaternion", "q", "dq", "tau"):
            assign(getattr(measured, name), fresh, getattr(exact, name))
        assign(measured.accel, fresh, -GRAVITY * exact.gravity)
        observation = self.views.observe(measured, fresh)
        return Percept(observation, self.privileged(exact, truth), measured, fresh)
