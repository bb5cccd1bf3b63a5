"""What moves the simulated robots: scripted gaits, or a policy in many variations."""

from __future__ import annotations

from typing import Callable, Sequence

import numpy as np

from legbridge.policy.bundle import Policy
from legbridge.robot import FORE, GRAVITY, LEFT, Robot
from legbridge.state import RobotState
from legbridge.train.estimator.world import log_uniform, sometimes

# Where in the cycle each leg lifts, its share of the cycle on the ground, and how often
# the gait is drawn.
_PATTERNS = {
    "trot": ((0, 0.5, 0.5, 0), (0.4, 0.7), 0.55),
    "walk": ((0, 0.5, 0.75, 0.25), (0.65, 0.8), 0.17),
    "pace": ((0, 0.5, 0, 0.5), (0.5, 0.65), 0.1),
    "bound": ((0, 0, 0.5, 0.5), (0.4, 0.6), 0.12),
    "pronk": ((0, 0, 0, 0), (0.5, 0.7), 0.06),
}
_SCRIPTED_RANGES = np.array([[-1.4, 1.8], [-0.7, 0.7], [-3.2, 3.2]])
_STAIRS_RANGES = np.array([[0.45, 0.95], [-0.1, 0.1], [-0.15, 0.15]])
_LYING_DEPTH = 0.06  # m of the feet below the hips, so that the trunk bears the weight
_KNEE_LEVER = 0.028  # m^2, the square of a standing leg's

SCRIPT_PERIOD = 0.02  # s


class ScriptedGaits:
    """Feet that follow drawn paths, and robots that stand, sway, lie down and get up.

    They need a steadying hand.
    """

    period = SCRIPT_PERIOD

    def __init__(
        self, rng: np.random.Generator, robot: Robot, robots: int, steps: int
    ) -> None:
        column = (robots, 1)
        lifts, duties, shares = map(np.array, zip(*_PATTERNS.values()))
        pattern = rng.choice(len(shares), robots, p=shares)
        trots = pattern == 0
        self._kinematics = robot.kinematics
        self._q = np.tile(robot.standing_pose, column)
        self._lifts = lifts[pattern] + rng.normal(0, 0.02, (robots, 4))
        self._duty = rng.uniform(*duties[pattern].T)[:, None]
        self._frequency = rng.uniform(1.5, 3.6, column)
        self._retraction = rng.uniform(0.3, 1, column)
        self.kp = log_uniform(rng, 35, 100, column)
        self.kd = log_uniform(rng, 0.7, 2, column)
        self.steadying = np.where(trots, rng.uniform(0.1, 1, robots), 1)[:, None]

        joints = robot.kinematics.joints(robot.standing_pose)
        feet = robot.kinematics.feet(robot.standing_pose)
        spread = rng.uniform(-0.02, 0.03, column) * FORE
        x = joints[:, 1, 0] + spread + rng.uniform(-0.04, 0.01, column)
        y = feet[:, 1] + rng.uniform(-0.03, 0.05, column) * LEFT
        self._stance = np.stack([x, y], -1)
        self._hip_heights = joints[:, 1, 2]

        wanted = commands(rng, steps, robots, _SCRIPTED_RANGES, 0.25)
        wanted *= np.where(trots, 1, 0.6)[:, None]
        lying = held(rng, steps, robots, lambda count: rng.random(count) < 0.5)
        lying &= rng.random(robots) < 0.15
        wanted[lying] = 0
        self._commands = smoothed(wanted, rng.uniform(0.1, 0.5, column))
        self._stepping = smoothed(np.abs(wanted).sum(-1) > 0, 0.08)[..., None]
        stays_stiff = rng.random(robots) < 0.5
        self._strength = smoothed(~lying | stays_stiff, 0.25)[..., None]

        sag = robot.mass * GRAVITY / 4 / self._duty * _KNEE_LEVER / self.kp  # m
        self._clearance = rng.uniform(0.04, 0.11, column) + sag
        depth = held(rng, steps, robots, lambda count: rng.uniform(0.19, 0.34, count))
        depth = np.where(lying, _LYING_DEPTH, depth + sag[:, 0])
        self._depth = smoothed(depth, rng.uniform(0.15, 0.5, robots))[..., None]

        def draw_sway(count: int) -> np.ndarray:
            return sometimes(rng, 0.3, rng.normal(0, 0.04, (count, 2)))

        self._sway = smoothed(held(rng, steps, robots, draw_sway), 0.15)

    def targets(
        self, time: float, states: Sequence[np.ndarray], velocity: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Joint targets, shape (robots, 12), and the stiffness to follow them with."""
        k = round(time / SCRIPT_PERIOD)
        duty = self._duty
        phase = (time * self._frequency - self._lifts) % 1
        swing = np.minimum(phase / (1 - duty), 1)
        # A foot swings in a smooth step that starts and ends moving backwards.
        retraction = self._retraction * (1 - duty) / duty
        backwards = retraction * swing * (1 - swing) * (1 - 2 * swing)
        forwards = swing**2 * (3 - 2 * swing) - backwards
        along = np.where(swing < 1, forwards, (1 - phase) / duty) - 0.5

        command = self._commands[k][:, None]
        speed = command[..., :2] + command[..., 2:] * self._stance[..., ::-1] * [-1, 1]
        stride = speed * (along * duty / self._frequency)[..., None]
        place = self._stance + stride + self._sway[k][:, None]
        lift = self._clearance * self._stepping[k] * np.sin(np.pi * swing)
        height = self._hip_heights + lift - self._depth[k]
        feet = np.concatenate([place, height[..., None]], -1)
        self._q = self._kinematics.inverse(feet, self._q, iterations=4)
        return self._q, self.kp * self._strength[k]


class PolicyGaits:
    """One policy on every robot, each with its own crouch, gains and noise.

    Commands go beyond the trained ones. The simulated robot has a Go2's size, so all
    that the policy sees and does is converted.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        policy: Policy,
        robots: int,
        steps: int,
        on_stairs: bool,
    ) -> None:
        column = (robots, 1)
        robot = policy.robot
        self._scale = scale = robot.scale
        self._policies = [policy.with_contract(policy.contract) for _ in range(robots)]
        self._rng = rng
        self.period = policy.period / scale.time
        self.steadying = np.zeros(column)
        variety = 0.3 if on_stairs else 1.0
        self.kp = policy.kp * (1 + variety * rng.uniform(-0.15, 0.4, column))
        self.kd = policy.kd * (1 + variety * rng.uniform(-0.2, 0.6, column))
        self.kp /= scale.torque
        self.kd /= scale.torque * scale.time
        crouch = sometimes(rng, 0.6, rng.uniform(-0.17, 0.5, column))
        offset = crouch * (robot.folded_pose - robot.standing_pose)
        self._offset = variety * (offset + rng.normal(0, 0.02, (robots, 12)))
        self._noise = variety * sometimes(rng, 0.5, rng.uniform(0, 0.07, column))

        ranges = np.array(policy.contract.command_ranges) * [[1.2], [1], [1.7]]
        if on_stairs:
            ranges = _STAIRS_RANGES * scale.speed
        wanted = commands(rng, steps, robots, ranges, 0.05 if on_stairs else 0.15)
        lag = sometimes(rng, 0.4, rng.uniform(0, 0.3, column))
        self._commands = smoothed(wanted, lag)

    def targets(
        self, time: float, states: Sequence[np.ndarray], velocity: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `ScriptedGaits.targets`. `states` has the arrays of a `RobotState`."""
        scale = self._scale
        q, dq, tau, quaternion, gyro, accel = states
        joints = (q - self._offset, dq / scale.time, tau * scale.torque)
        rows = zip(*joints, quaternion, gyro / scale.time, accel)
        wanted = self._commands[int(time / SCRIPT_PERIOD)]
        targets = [
            policy.step(RobotState(time, *row), speed * scale.speed, command).q
            for policy, row, speed, command in zip(
                self._policies, rows, velocity, wanted
            )
        ]
        noise = self._noise * self._rng.normal(size=q.shape)
        return targets + self._offset + noise, self.kp


def held(
    rng: np.random.Generator, steps: int, robots: int, draw: Callable[[int], np.ndarray]
) -> np.ndarray:
    """Values from `draw`, each held for 1 to 3 s, shape (steps, robots, ...)."""
    durations = rng.uniform(1, 3, (2 + round(steps * SCRIPT_PERIOD), robots))
    ends = np.cumsum(durations, 0) - rng.random(robots)
    index = (np.arange(steps)[:, None, None] * SCRIPT_PERIOD > ends).sum(1)
    return draw(ends.size)[index * robots + np.arange(robots)]


def smoothed(values: np.ndarray, time_constant: np.ndarray | float) -> np.ndarray:
    """A script through a first-order lag."""
    result = values.astype(float)
    gain = SCRIPT_PERIOD / (SCRIPT_PERIOD + time_constant)
    for k in range(1, len(result)):
        result[k] = result[k - 1] + gain * (result[k] - result[k - 1])
    return result


def commands(
    rng: np.random.Generator, steps: int, robots: int, ranges: np.ndarray, rest: float
) -> np.ndarray:
    """Velocity commands within `ranges`, of which the share `rest` is zero."""

    def draw(count: int) -> np.ndarray:
        values = rng.uniform(ranges[:, 0], ranges[:, 1], (count, 3))
        used_axes = rng.random((count, 3)) < [0.8, 0.5, 0.6]
        return sometimes(rng, 1 - rest, values * used_axes)

    return held(rng, steps, robots, draw)
