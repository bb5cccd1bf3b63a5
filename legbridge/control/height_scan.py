"""Sample an elevation map on a policy's grid, and check it against the robot."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from legbridge.control.limits import Velocity
from legbridge.errors import InputError
from legbridge.robot import Robot
from legbridge.rotations import gravity_direction
from legbridge.state import ElevationMap, Estimate, RobotState

_FARTHEST = 5.0  # m; ground that is further above or below the base is no ground
_LARGEST_MISMATCH = 0.35  # leg lengths between the map's ground and the feet
_NEARBY = 0.6  # leg lengths around a foot, in which the map may show its ground
_AROUND = np.array([(x, y) for x in (-1, -0.5, 0, 0.5, 1) for y in (-0.5, 0, 0.5)])
_STOPPING_TIME = 0.7  # s at the present speed, in which a policy has stopped the robot
_PATH_STEP = 0.05  # m
_TRACKS = np.array([-1.0, 0.0, 1.0])  # the left feet's, the middle and the right feet's


class Place(NamedTuple):
    """A base's position, m, and heading, rad, in a level frame."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    heading: float = 0.0

    def moved(self, before: Place, after: Place) -> Place:
        """This place, after the motion from `before` to `after` in another frame."""
        turn = self.heading - before.heading
        dx = after.x - before.x
        dy = after.y - before.y
        return Place(
            self.x + math.cos(turn) * dx - math.sin(turn) * dy,
            self.y + math.sin(turn) * dx + math.cos(turn) * dy,
            self.z + after.z - before.z,
            after.heading + turn,
        )


def scan(
    elevation: ElevationMap, base: Place, points: np.ndarray, max_holes: float
) -> np.ndarray:
    """The base's height above the ground at `points`, ahead and to the left, m.

    `base` is in the map's frame. A hole takes the height of the nearest known point.
    """
    heights = _depths(elevation, base, points)
    known = ~np.isnan(heights)
    if known.all():
        return heights
    if not known.any() or 1 - known.mean() > max_holes:
        raise InputError(
            f"{1 - known.mean():.0%} of the scan falls on holes or outside the map"
        )
    distances = np.linalg.norm(points[~known, None] - points[known], axis=-1)
    heights[~known] = heights[known][distances.argmin(axis=1)]
    return heights


def check_footing(
    elevation: ElevationMap,
    base: Place,
    robot: Robot,
    state: RobotState,
    estimate: Estimate,
) -> None:
    """Raise `InputError` if the map has no ground where the legs have found it."""
    feet = robot.kinematics.feet(state.q)[estimate.contacts > 0.5]
    by_legs = feet @ gravity_direction(state.quaternion) + robot.foot_radius
    around = feet[:, None, :2] + _NEARBY * robot.leg_length * _AROUND
    errors = _depths(elevation, base, around) - by_legs[:, None]
    errors = errors[~np.isnan(errors)]
    if len(errors) and np.abs(errors).min() > _LARGEST_MISMATCH * robot.leg_length:
        error = errors[np.abs(errors).argmin()]
        raise InputError(
            f"the map has the ground {abs(error):.2f} m "
            f"{'below' if error > 0 else 'above'} the feet; check the height of the "
            "base's pose in the map"
        )


def check_path(
    elevation: ElevationMap,
    base: Place,
    robot: Robot,
    command: Velocity,
    max_gap: float,
) -> None:
    """Raise `InputError` if the robot is about to walk onto ground that is unknown.

    A sensor cannot see the foot of a drop, so a long gap in the map may be one.
    """
    speed = math.hypot(command[0], command[1])
    if not speed:
        return
    ahead = np.array(command[:2]) / speed
    across = np.array([-ahead[1], ahead[0]])
    feet = robot.kinematics.feet(robot.standing_pose)[:, :2]
    reach = _STOPPING_TIME * speed + max_gap + _PATH_STEP
    distances = (feet @ ahead).max() + np.arange(0, reach, _PATH_STEP)
    tracks = np.outer(_TRACKS * (feet @ across).max(), across)
    points = tracks[:, None] + np.outer(distances, ahead)
    is_hole = np.isnan(_depths(elevation, base, points))
    gap = np.lib.stride_tricks.sliding_window_view(
        is_hole, min(math.ceil(max_gap / _PATH_STEP) + 1, len(distances)), axis=1
    )
    if gap.all(-1).any():
        raise InputError(
            "the map has not seen the ground that the robot is walking towards"
        )


def _depths(elevation: ElevationMap, base: Place, points: np.ndarray) -> np.ndarray:
    """As `scan`, for `points` of shape (..., 2), and with NaN for a hole."""
    cos = math.cos(base.heading)
    sin = math.sin(base.heading)
    places = points @ [[cos, sin], [-sin, cos]] + (base.x, base.y)
    cells = np.rint((places - elevation.origin) / elevation.resolution)
    inside = ((cells >= 0) & (cells < elevation.heights.shape)).all(axis=-1)
    depths = np.full(inside.shape, np.nan)
    depths[inside] = base.z - elevation.heights[tuple(cells[inside].astype(int).T)]
    return np.where(np.abs(depths) < _FARTHEST, depths, np.nan)
