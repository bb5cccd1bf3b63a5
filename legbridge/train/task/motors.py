"""Each robot's motors, drawn once: strength, gains, speed, backlash and delay."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from legbridge.robot import Robot
from legbridge.sim.motor_law import Servos, gear_play
from legbridge.train.parameters import TrainParameters
from legbridge.train.physics.engine import Physics
from legbridge.train.task.sampler import Sampler, assign


class Motors:
    """Turns joint targets into the engine's controls.

    The PD law itself runs in the engine, at each physics step.
    """

    def __init__(
        self, physics: Physics, draw: Sampler, settings: TrainParameters, robot: Robot
    ) -> None:
        spread = settings.random
        common_strength = draw.uniform(spread.motor_strength, 1)
        common_strength *= settings.world.motor_strength
        self.strength = common_strength * draw.uniform((0.96, 1.04), 12)
        self._kp = settings.control.kp * self.strength
        self._kp *= draw.uniform(spread.kp_scale, 1)
        kd = settings.control.kd * self.strength * draw.uniform(spread.kd_scale, 1)
        self.servos = Servos(
            physics.data("ctrl"),
            physics.model("actuator_biasprm"),
            physics.model("actuator_forcerange"),
        )
        self.servos.set_gains(self._kp, kd)

        speed = draw.uniform(spread.speed_scale, 1)
        self._curve = (
            draw.constant(robot.torque_limit) * self.strength,
            draw.constant(robot.full_torque_speed) * speed,
            draw.constant(robot.speed_limit) * speed,
        )
        self.servos.limit(draw.zeros(12), *self._curve)
        self._backlash = draw.uniform(spread.backlash, 12)

        longest = max(spread.delay[1], spread.long_delay)
        self.delay = settings.joints.delay + torch.where(
            draw.chance(spread.long_delay_share, 1),
            draw.uniform((spread.delay[1], longest), 1),
            draw.uniform(spread.delay, 1),
        )
        # A delay that ends inside a policy step gives the mean of two targets.
        period = settings.control.period
        kept = math.ceil((longest + settings.joints.delay) / period) + 1
        ages = draw.constant(range(kept))
        self._weights = (1 - (self.delay / period - ages).abs()).clamp(min=0)[..., None]
        self._targets = draw.zeros(kept, 12)
        self._lowest = draw.constant(robot.q_min)
        self._highest = draw.constant(robot.q_max)

    def reset(self, mask: Tensor, pose: Tensor) -> None:
        assign(self._targets, mask, pose[:, None])

    def play(self, torque: Tensor) -> Tensor:
        """How far each motor, and so its encoder, leads its link, rad."""
        return gear_play(self._backlash, torque, self._kp)

    def command(self, target: Tensor, dq: Tensor, torque: Tensor) -> None:
        target = target.clamp(self._lowest, self._highest)  # as the bridge does
        self._targets.copy_(torch.cat([target[:, None], self._targets[:, :-1]], 1))
        delayed = (self._targets * self._weights).sum(1)
        self.servos.drive(self._kp * (delayed - self.play(torque)))
        self.servos.limit(dq, *self._curve)

    def go_limp(self, q: Tensor) -> None:
        """Ask for the present angles, which leaves little more than damping."""
        self.servos.drive(self._kp * q)
