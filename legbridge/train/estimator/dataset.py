"""Simulate the training data, group by group."""

from __future__ import annotations

import dataclasses
import hashlib
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from legbridge.files import atomic_file, version
from legbridge.policy.bundle import Policy
from legbridge.robot import FORE, LEFT, Robot
from legbridge.robot.parts import Link
from legbridge.train.estimator.instant import InstantReader
from legbridge.train.estimator.rollout import simulate
from legbridge.train.estimator.streams import streams
from legbridge.train.estimator.world import World
from legbridge.train.parameters import EstimatorParameters

_KINDS = ("scripted", "policy", "stairs", "scripted", "policy")
_TIME_SCALES = (0.8, 1.45)  # those of legs from 0.27 to 0.9 m


class Dataset:
    """For `robot` alone, or else for all robots."""

    def __init__(
        self, settings: EstimatorParameters, robot: Robot | None, reader: InstantReader
    ) -> None:
        self._settings = settings
        self._robot = robot
        self._reader = reader
        self.walkers = self._load(settings.policies, "trot")
        self.climbers = self._load(settings.stair_policies, "stairs")

    def _load(self, paths: tuple[str, ...], shipped_name: str) -> list[Policy]:
        policies = [Policy.load(path) for path in paths if path]
        for policy in policies:
            if self._robot:
                self._robot.require_same_legs(policy.robot, f"the policy {policy.name}")
        fits = self._robot is None or self._robot.has_same_legs(Robot.load())
        if self._settings.shipped_policy and fits:
            policies.insert(0, Policy.load(shipped_name))
        return policies

    def group(self, index: int, cache: Path) -> list[np.ndarray]:
        """`simulate_group`, from the folder `cache` if an earlier run left it there."""
        recipe = (
            version(),
            self._settings.seed,
            self._settings.robots,
            self._robot and self._robot.to_dict(),
            self._reader.elastic_joints,
            index,
            [policy.sha256 for policy in (*self.walkers, *self.climbers)],
        )
        path = cache / f"{hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]}.npz"
        damaged = (OSError, ValueError, EOFError, BadZipFile)
        with suppress(*damaged), np.load(path) as saved:
            return list(saved.values())
        result = self.simulate_group(index)
        with atomic_file(path) as stream:
            np.savez(stream, *result)
        return result

    def simulate_group(self, index: int) -> list[np.ndarray]:
        """One group's streams. They depend on the seed and on `index` alone."""
        settings = self._settings
        walks = np.random.default_rng([settings.seed, index, 0])
        faults = np.random.default_rng([settings.seed, index, 1])
        rounds, place = divmod(index, len(_KINDS))
        kind = _KINDS[place]
        on_stairs = kind == "stairs" and bool(self.climbers)
        policies = self.climbers if on_stairs else self.walkers
        policy = None
        if kind != "scripted" and policies:
            turn = rounds * _KINDS.count(kind) + _KINDS[:place].count(kind)
            policy = policies[turn % len(policies)]
        given = self._robot or (policy and policy.robot)
        robot = of_go2_size(given) if given else random_robot(walks)
        world = World(walks, robot, settings.robots, on_stairs, settings.threads)
        records = simulate(walks, world, policy)
        time_scales = (self._robot.scale.time,) * 2 if self._robot else _TIME_SCALES
        return list(streams(faults, robot, records, self._reader, time_scales))


def of_go2_size(robot: Robot) -> Robot:
    """The robot with a Go2's leg length and mass that moves as `robot` does."""
    scale = robot.scale
    factors = {
        "joint_positions": scale.length,
        "foot_positions": scale.length,
        "imu_position": scale.length,
        "trunk_size": scale.length,
        "trunk_centre": scale.length,
        "thigh_radius": scale.length,
        "calf_radius": scale.length,
        "foot_radius": scale.length,
        "torque_limit": scale.torque,
        "dry_friction": scale.torque,
        "viscous_friction": scale.torque * scale.time,
        "armature": scale.torque * scale.time**2,
    }
    changes = {name: getattr(robot, name) / one for name, one in factors.items()}
    trunk, *links = (
        _scaled(link, 1 / scale.mass, 1 / scale.length)
        for link in (robot.trunk, *robot.links)
    )
    return dataclasses.replace(
        robot, trunk=trunk, links=tuple(links), details=(), **changes
    )


def random_robot(rng: np.random.Generator) -> Robot:
    """A quadruped of random proportions, masses, joint signs and knee directions."""
    go2 = Robot.load()
    thigh = rng.uniform(0.42, 0.56) * go2.leg_length
    hips = np.column_stack([FORE, LEFT, np.zeros(4)]) * rng.uniform(
        [0.15, 0.035, 0], [0.25, 0.09, 0]
    )
    thighs = np.column_stack([FORE, LEFT, np.zeros(4)]) * rng.uniform(
        [0, 0.05, 0], [0.04, 0.11, 0]
    )
    knees = np.outer(LEFT, [0, rng.uniform(0, 0.04), 0]) - [0, 0, thigh]
    feet = np.tile([0, 0, thigh - go2.leg_length], (4, 1))

    # Front and rear knees each point backwards (+1) or forwards (-1).
    bends = np.repeat(rng.choice([1, -1], 2, p=[0.55, 0.45]), 2)
    bent = np.column_stack([np.ones(4), bends, bends]).ravel()
    signs = rng.choice([1, -1], 12)
    ends = signs * bent * np.array([go2.q_min, go2.q_max])
    leg_mass = rng.uniform(0.6, 1.7)
    robot = dataclasses.replace(
        go2,
        joint_positions=np.stack([hips, thighs, knees], 1).reshape(12, 3),
        joint_axes=signs[:, None] * go2.joint_axes,
        foot_positions=feet,
        foot_radius=rng.uniform(0.015, 0.03),
        imu_position=rng.uniform([-0.15, -0.04, -0.03], [0.15, 0.04, 0.06]),
        links=tuple(_scaled(link, leg_mass, 1.0) for link in go2.links),
        q_min=ends.min(0),
        q_max=ends.max(0),
        standing_pose=signs * bent * go2.standing_pose,
        torque_limit=go2.torque_limit * rng.uniform(1.0, 1.6),
    )
    return of_go2_size(robot)


def _scaled(link: Link, mass: float, length: float) -> Link:
    centre = length * np.array(link.centre)
    return Link.from_tensor(mass * link.mass, centre, mass * length**2 * link.tensor)
