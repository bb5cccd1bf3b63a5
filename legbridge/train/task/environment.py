"""Many robots at one task.

A step keeps to fixed shapes, updates all state in place and never reads a value back
to the host, so that a GPU can replay it from CUDA graphs.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from legbridge.robot import Robot
from legbridge.rotations import heading
from legbridge.sim.terrain import Box, Terrain
from legbridge.train.hardware import Hardware
from legbridge.train.parameters import TrainParameters
from legbridge.train.physics.engine import create_physics
from legbridge.train.physics.graphs import replayed
from legbridge.train.task.commands import Commands, Pushes
from legbridge.train.task.curriculum import LEVELS, Tally
from legbridge.train.task.flights import Flights
from legbridge.train.task.ground import BatchedGround, StepsAndStones
from legbridge.train.task.layout import build_contract
from legbridge.train.task.motors import Motors
from legbridge.train.task.rewards import Goals, Rewards, Transition
from legbridge.train.task.sampler import Sampler, assign
from legbridge.train.task.scene import build_scene, randomise_bodies
from legbridge.train.task.starts import FallenStarts, StandingStarts
from legbridge.train.task.truth import Truth, TruthReader
from legbridge.train.task.views import Observed, Percept, Perception
from legbridge.train.terms import load_plugins

MAX_ACTION = 12.0
"""Far beyond any useful target. It bounds the effect of an untrained network."""
_DIVERGED_SPEED = 200.0  # m/s or rad/s
_RECOVERY_FADE = 0.6  # s over which the penalties return after a push


@dataclass
class Step:
    """One row per robot. On a GPU the next step overwrites these tensors."""

    percept: Percept
    """The first of the new episode where one ended."""
    final_privileged: Tensor
    """The critic's view before any reset, from which a time-out's value is taken."""
    final_observation: Tensor | None
    """The same for the actor, with the true velocity, if the environment keeps it."""
    reward: Tensor
    """The sum of the terms, but never negative, so that falling is no escape."""
    terms: Tensor
    """Weighted, in the order of ``Environment.rewards.names``."""
    fell: Tensor
    timed_out: Tensor
    surprised: Tensor
    """Whether a hard push or a new command came after `final_privileged`."""


class Environment:
    def __init__(
        self,
        settings: TrainParameters,
        robot: Robot,
        hardware: Hardware,
        seed: int,
        keep_final_observations: bool = False,
    ) -> None:
        load_plugins(settings.plugins)
        self.settings = settings
        self.robot = robot
        self.count = settings.num_envs
        self.device = hardware.device
        self.contract = build_contract(settings, robot)
        self._keep_final_observations = keep_final_observations
        self._period = period = settings.control.period
        self._draw = draw = Sampler(self.count, self.device, seed)
        episode = settings.episode

        ground_kind = _kind_of_ground(settings)
        self.model = build_scene(settings, robot, ground_kind.box_sizes(episode, robot))
        physics = create_physics(self.model, self.count, episode.substeps, hardware)
        self.physics = physics
        self._qpos = physics.data("qpos")
        self._qvel = physics.data("qvel")
        self._torque = physics.data("actuator_force")

        bodies = randomise_bodies(physics, self.model, draw, settings.random)
        self.ground = ground_kind(physics, draw, episode, robot, bodies[:, 0])
        self.commands = Commands(draw, episode, period)
        self.pushes = Pushes(draw, episode, period, settings.control.gait_period)
        self.rewards = Rewards(settings.reward, draw)
        self._goals = Goals(robot, settings.reward, draw)
        self._motors = Motors(physics, draw, settings, robot)
        strength = self._motors.strength.mean(-1, keepdim=True)
        traits = torch.cat([bodies, self._motors.delay, strength], -1)
        self._starts: FallenStarts | StandingStarts = (
            FallenStarts(draw, robot, physics, self._motors, period)
            if settings.task == "get-up"
            else StandingStarts(draw, robot)
        )

        self._pose = draw.constant(robot.standing_pose)
        self._requested = draw.zeros(12)
        self._action = draw.zeros(12)
        self._action_change = draw.zeros(12)
        self._action_jerk = draw.zeros(12)
        self._clock = draw.zeros(1)
        self._age = draw.zeros()
        self._last_q = draw.zeros(12)
        self._last_feet = draw.zeros(4, 2)
        self._last_contact = draw.zeros(4)
        self.levels = torch.ones(len(LEVELS), device=self.device)
        """The curricula, each from 0 to 1."""
        self.truth = TruthReader(physics, self.model, draw, robot, self.ground)
        observed = Observed(
            self.commands.command,
            self._action,
            self._clock,
            self._torque,
            traits,
            self._motors,
            self.pushes,
            self.ground,
        )
        self._perception = Perception(
            settings, robot, hardware, draw, self.truth, observed
        )
        self.views = self._perception.views
        self._tally = Tally(
            settings.task,
            robot,
            self.ground,
            self.pushes,
            self._qpos,
            self.rewards.names,
        )
        self.total_names = self._tally.names
        self.totals = self._tally.totals
        """Sums over robots and steps since someone last zeroed them."""
        self._actuate = replayed(self._apply_action, draw.generator)
        self._conclude = replayed(self._score_and_reset, draw.generator)

    def reset(self, seed: int | None = None, stagger: bool = False) -> Percept:
        """Start every episode. `stagger` spreads their ends over time."""
        draw = self._draw
        if seed is not None:
            draw.generator.manual_seed(seed)
        everyone = torch.ones_like(self._age, dtype=torch.bool)
        truth = self.truth.read(self.commands.command)
        measured = self._perception.measure(self._perception.exact(truth), truth)
        self._restart(everyone)
        if stagger:
            self._age.copy_(draw.uniform((0.0, self.settings.episode.duration)))
        return self._perception.perceive(truth, measured, draw.zeros(2), everyone)

    def step(self, action: Tensor) -> Step:
        self._requested.copy_(action)
        self._actuate()
        self.physics.step()
        return self._conclude()

    def first_robot(self) -> tuple[np.ndarray, Terrain]:
        """Its ``qpos`` and the boxes around it, for a picture."""
        model = self.model
        boxes = []
        for body in np.flatnonzero(model.body_mocapid >= 0):
            index = model.body_mocapid[body]
            centre = self.physics.data("mocap_pos")[0, index].tolist()
            w, _, y, z = self.physics.data("mocap_quat")[0, index].tolist()
            size = model.geom_size[model.body_geomadr[body]]
            yaw, slope = 2 * math.atan2(z, w), -2 * math.atan2(y, abs(w))
            boxes.append(Box(tuple(centre), tuple(size), yaw, slope))
        return self._qpos[0].cpu().numpy().astype(float), Terrain(boxes=tuple(boxes))

    def _level(self, name: str) -> Tensor:
        return self.levels[LEVELS.index(name)]

    def _apply_action(self) -> None:
        action = self._requested.clamp(-MAX_ACTION, MAX_ACTION)
        self._action_jerk.copy_(action - self._action - self._action_change)
        self._action_change.copy_(action - self._action)
        self._action.copy_(action)
        self._last_q.copy_(self._qpos[:, 7:])
        target = self.pushes.spoil(self._target(), self._pose)
        self._motors.command(target, self._qvel[:, 6:], self._torque)

    def _target(self) -> Tensor:
        return self._pose + self.settings.control.action_scale * self._action

    def _score_and_reset(self) -> Step:
        self._clock += self._period
        self._age += self._period
        truth = self.truth.read(self.commands.command)
        exact = self._perception.exact(truth)
        measured = self._perception.measure(exact, truth)
        transition = self._transition(truth)
        terms = self.rewards.terms(transition)
        final = self._perception.privileged(exact, truth)

        # Written so that NaN, which fails every comparison, counts as diverged.
        sane = self._qvel.abs().amax(-1) < _DIVERGED_SPEED
        diverged = ~(sane & (terms.sum(-1) + final.sum(-1)).isfinite())
        fell = diverged | self._fallen(truth)
        out_of_time = self._age >= self.settings.episode.duration - self._period / 2
        timed_out = (out_of_time | self.ground.crossed(self._qpos)) & ~fell
        ended = fell | timed_out
        terms = terms.masked_fill(fell[:, None], 0.0)
        final = final.masked_fill(diverged[:, None], 0.0)
        final_observation = None
        if self._keep_final_observations:
            peeked = self.views.peek(measured)
            final_observation = peeked.masked_fill(diverged[:, None], 0.0)

        push, hard = self.pushes.advance(
            self._level("push"), truth.heading, self._clock[:, 0]
        )
        self._tally.count(transition, terms, fell, ended, diverged, hard)
        self._qvel[:, :2] += push
        renewed = self._restart(ended)
        return Step(
            percept=self._perception.perceive(truth, measured, push, ended),
            final_privileged=final,
            final_observation=final_observation,
            reward=terms.sum(-1).clamp(min=0),
            terms=terms,
            fell=fell,
            timed_out=timed_out,
            surprised=(renewed | hard) & ~fell,
        )

    def _fallen(self, truth: Truth) -> Tensor:
        """Which robots end their episode with a fall."""
        if self.settings.task == "get-up":
            return torch.zeros_like(self._age, dtype=torch.bool)
        above_lowest_foot = truth.height - truth.ground.amin(-1)
        return self.robot.is_fallen(above_lowest_foot, truth.floor_normal[:, 2])

    def _restart(self, mask: Tensor) -> Tensor:
        """Begin the episodes in `mask`, and renew the commands that are due.

        Returns which robots have a new command.
        """
        ground = self.ground
        place = ground.reset(mask, self._level("terrain"), self._qpos)
        assign(self._qpos, mask, self._starts.draw(place))
        self.physics.clear(mask)
        feet = (self._last_feet, self._last_contact)
        actions = (self._action, self._action_change)
        for carried in (*feet, *actions, self._torque, self._age):
            assign(carried, mask, 0.0)
        phase = self._draw.uniform((0.0, self.settings.control.gait_period), 1)
        assign(self._clock, mask, phase)
        self._motors.reset(mask, self._qpos[:, 7:])
        self._perception.reset(mask)
        self.pushes.reset(mask, ~ground.has_steps, self._clock[:, 0])

        self.commands.reset(mask)
        uneven = ground.has_steps | (ground.down[:, 2] > -0.999)
        renewed = self.commands.advance(self._level("speed"), self.pushes.hard, uneven)
        command = self.commands.command
        yaw = heading(self._qpos[:, 3:7])
        ground.steer(command, renewed, yaw)
        travel = yaw + torch.atan2(command[:, 1], command[:, 0])
        ground.follow(self._qpos, travel, self._level("terrain"))
        return renewed

    def _transition(self, truth: Truth) -> Transition:
        speed = (truth.q - self._last_q) / self._period
        torque = self._motors.servos.torque((truth.q + self._last_q) / 2, speed)
        foot_speed = (truth.feet - self._last_feet).norm(dim=-1) / self._period
        foot_speed *= self._age[:, None] > 1.5 * self._period  # unknown at first
        planted = truth.contact * self._last_contact
        self._last_feet.copy_(truth.feet)
        self._last_contact.copy_(truth.contact)
        phase = self._clock * (2 * math.pi / self.settings.control.gait_period)
        return Transition(
            truth=truth,
            goals=self._goals,
            command=self.commands.command,
            target=self._target(),
            action_change=self._action_change,
            action_jerk=self._action_jerk,
            torque=torque,
            power=(torque * speed).abs().sum(-1),
            foot_speed=foot_speed * planted,
            foot_travel=foot_speed,
            phase_sine=phase.sin() * ("gait_phase" in self.views.actor.names),
            recovering=(self.pushes.recovery / _RECOVERY_FADE).clamp(max=1),
            on_stairs=self.ground.on_stairs(self._qpos).float(),
            effort_level=self._level("effort"),
        )


def _kind_of_ground(settings: TrainParameters) -> type[BatchedGround]:
    if settings.task == "get-up" or not settings.episode.step_share:
        return BatchedGround
    return Flights if settings.task == "stairs" else StepsAndStones
