"""The ground as the feet have found it, and what a robot can safely do on it."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from legbridge.estimation.odometry import Odometry
from legbridge.robot import Robot
from legbridge.rotations import heading, rotation_matrix
from legbridge.state import Estimate, RobotState

# How far a slope may move the weight towards the feet, as a share of the way there,
# forwards and sideways. The downhill legs sag, which tips the trunk further: in
# simulation a loaded Go2 in its standing pose goes over at about 0.35 forwards.
_LEVEL_SHIFT = (0.18, 0.25)
_WITH_MARGIN = 0.65  # times that shift; the rest is for feet that a gait has set askew
_GENTLE = 2.0  # times that shift, up to which folding the legs is safe
_LARGEST_WARP = 0.12  # leg lengths; with more, a foot is on another step
_STEEPEST_RISE = 0.3  # the gradient up to which a lying robot can rise
_LONGEST_SWING = 0.7  # s; a foot that has borne nothing for longer has no foothold
# An edge beside the feet shows only in earlier footholds. These are in leg lengths.
_TRAIL_SPACING = 0.07
_EDGE_DISTANCE = 0.85  # from the base; a Go2's feet stand at 0.55
_EDGE_HEIGHT = 0.16
_TRAIL_LENGTH = 32  # stances
_LEGS = np.arange(4)


class Ground(NamedTuple):
    """The plane through four footholds."""

    gradient: tuple[float, float] = (0.0, 0.0)
    """Its rise for each metre ahead, and for each metre to the left."""
    shifts: tuple[float, float] = (0.0, 0.0)
    """How far it moves a fixed pose's weight forwards and sideways; 1 is the limit."""
    is_warped: bool = False
    """Whether the footholds are far from being in one plane, as on stairs."""

    @property
    def is_level_with_margin(self) -> bool:
        """Whether a fixed pose is as safe here as a sound policy."""
        return sum(self.shifts) <= _WITH_MARGIN and not self.is_warped

    @property
    def is_level(self) -> bool:
        """Whether the robot can stand here in a fixed pose.

        The shifts add up, since both load the lowest leg, which then gives way.
        """
        return sum(self.shifts) <= 1 and not self.is_warped

    @property
    def is_gentle(self) -> bool:
        """Whether the robot can lie down here, and any walking policy can walk."""
        return max(self.shifts) <= _GENTLE and not self.is_warped

    @property
    def allows_rising(self) -> bool:
        return math.hypot(*self.gradient) <= _STEEPEST_RISE


def ground_through(robot: Robot, feet: np.ndarray, yaw: float) -> Ground:
    """`feet` are in a level frame, m, shape (4, 3). The robot's heading is `yaw`."""
    feet = feet - feet.mean(0)
    places = _ahead_and_left(feet, yaw)
    gradient = np.linalg.lstsq(places, feet[:, 2], rcond=None)[0]
    warp = np.abs(places @ gradient - feet[:, 2]).sum()
    stance = robot.kinematics.feet(robot.standing_pose)[:, :2]
    allowed = np.ptp(stance, axis=0) / 2 * _LEVEL_SHIFT
    ahead, aside = (np.abs(gradient) * robot.standing_height / allowed).tolist()
    is_warped = bool(warp > _LARGEST_WARP * robot.leg_length)
    return Ground((gradient[0], gradient[1]), (ahead, aside), is_warped)


def ground_under(robot: Robot, state: RobotState) -> Ground:
    """For a robot that has all its feet on the ground."""
    feet = robot.kinematics.feet(state.q) @ rotation_matrix(state.quaternion).T
    return ground_through(robot, feet, heading(state.quaternion))


class _Stance(NamedTuple):
    """The robot at one instant, with the base in the odom frame."""

    time: float
    q: np.ndarray
    position: np.ndarray
    quaternion: np.ndarray
    is_planted: np.ndarray


class Footholds:
    """Where the feet have borne load. The plane is only fitted when it is asked for."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._newest: _Stance | None = None
        self._planted: list[_Stance | None] = [None] * 4
        """For each foot, the last stance in which it bore load, if that is recent."""
        self._trail: deque[_Stance] = deque(maxlen=_TRAIL_LENGTH)

    def update(self, state: RobotState, estimate: Estimate, odometry: Odometry) -> None:
        position = odometry.position
        is_planted = estimate.contacts > 0.5
        stance = _Stance(state.time, state.q, position, odometry.quaternion, is_planted)
        self._newest = stance
        for foot, before in enumerate(self._planted):
            if is_planted[foot]:
                self._planted[foot] = stance
            elif before and state.time - before.time > _LONGEST_SWING:
                self._planted[foot] = None
        trail = self._trail
        spacing = _TRAIL_SPACING * self._robot.leg_length
        if not self.bear_load:  # it may be carried anywhere
            trail.clear()
        elif not trail or math.dist(position[:2], trail[-1].position[:2]) > spacing:
            trail.append(stance)

    @property
    def bear_load(self) -> bool:
        """False for a robot that hangs in a harness or lies on its trunk."""
        return sum(one is not None for one in self._planted) >= 2

    def ground(self) -> Ground:
        """It counts as level under a robot that does not stand on it."""
        newest = self._newest
        if newest is None or not self.bear_load:
            return Ground()
        robot = self._robot
        stances = [*(one or newest for one in self._planted), *self._trail]
        _, q, positions, quaternions, is_planted = map(np.array, zip(*stances))
        turned = robot.kinematics.feet(q) @ rotation_matrix(quaternions).swapaxes(1, 2)
        feet = positions[:, None] + turned
        present = feet[_LEGS, _LEGS]
        yaw = heading(newest.quaternion)
        ground = ground_through(robot, present, yaw)

        earlier = feet[4:][is_planted[4:]]
        distances = np.linalg.norm(earlier[:, :2] - newest.position[:2], axis=1)
        nearby = earlier[distances < _EDGE_DISTANCE * robot.leg_length] - present.mean(
            0
        )
        heights = nearby[:, 2] - _ahead_and_left(nearby, yaw) @ ground.gradient
        if (np.abs(heights) > _EDGE_HEIGHT * robot.leg_length).any():
            return ground._replace(is_warped=True)
        return ground


def _ahead_and_left(points: np.ndarray, yaw: float) -> np.ndarray:
    cos, sin = math.cos(yaw), math.sin(yaw)
    return points[:, :2] @ np.array([[cos, -sin], [sin, cos]])
