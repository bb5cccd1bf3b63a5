"""Relative pose error: how far odometry strays over each stretch of a path.

It follows Sturm et al., "A Benchmark for the Evaluation of RGB-D SLAM Systems" (2012),
with stretches of equal length in place of equal duration.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from legbridge.estimation.leg_filter import LONGEST_INTERVAL
from legbridge.rotations import rotation_matrix

# Steps shorter than this share of a stretch do not add to the path's length, or a noisy
# reference would cover ground while the robot stands.
_SHORTEST_STEP = 0.1


class PoseError(NamedTuple):
    """Root mean squares over all stretches, for each metre walked."""

    translation: float
    """m/m."""
    rotation: float
    """rad/m."""
    segments: int
    """How many stretches there are. They overlap."""


def integrate(
    time: np.ndarray, velocity: np.ndarray, quaternion: np.ndarray
) -> np.ndarray:
    """Positions, m, shape (n, 3), from velocities in the base frame.

    A row that is not finite counts as standing still, and so does a long silence.
    """
    in_world = np.nan_to_num((_matrices(quaternion) @ velocity[..., None])[..., 0])
    dt = np.diff(time).clip(0, LONGEST_INTERVAL)[:, None]
    steps = dt * (in_world[1:] + in_world[:-1]) / 2
    return np.concatenate([np.zeros((1, 3)), np.cumsum(steps, axis=0)])


def relative_pose_error(
    positions: np.ndarray,
    quaternions: np.ndarray,
    true_positions: np.ndarray,
    true_quaternions: np.ndarray,
    length: float = 1.0,
) -> PoseError | None:
    """The error over every `length` metres of the true path, or None if it is shorter.

    The two paths have one row for each instant. Their world frames may differ.
    """
    poses = np.hstack([positions, quaternions, true_positions, true_quaternions])
    usable = np.isfinite(poses).all(axis=1)
    usable &= quaternions.any(axis=1) & true_quaternions.any(axis=1)
    rows = np.flatnonzero(usable)
    rows = rows[_waypoints(true_positions[rows], _SHORTEST_STEP * length)]
    steps = np.linalg.norm(np.diff(true_positions[rows], axis=0), axis=1)
    walked = np.concatenate([[0.0], np.cumsum(steps)])
    ends = np.searchsorted(walked, walked + length)
    starts = np.flatnonzero(ends < len(rows))
    if not len(starts):
        return None
    ends = ends[starts]

    shift, turn = _motion(positions, quaternions, rows[starts], rows[ends])
    true_shift, true_turn = _motion(
        true_positions, true_quaternions, rows[starts], rows[ends]
    )
    distances = np.linalg.norm(shift - true_shift, axis=1)
    cosines = ((turn * true_turn).sum(axis=(1, 2)) - 1) / 2
    errors = np.array([distances, np.arccos(cosines.clip(-1, 1))])
    per_metre = errors / (walked[ends] - walked[starts])
    translation, rotation = np.sqrt(np.mean(per_metre**2, axis=1)).tolist()
    return PoseError(translation, rotation, len(starts))


def _waypoints(positions: np.ndarray, spacing: float) -> list[int]:
    """The first row, and each that is `spacing` away from the waypoint before it."""
    rows: list[int] = []
    for row, position in enumerate(positions):
        if not rows or np.linalg.norm(position - positions[rows[-1]]) >= spacing:
            rows.append(row)
    return rows


def _motion(
    positions: np.ndarray, quaternions: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The poses at `ends`, in the base frames at `starts`."""
    to_start = _matrices(quaternions[starts]).swapaxes(1, 2)
    shift = to_start @ (positions[ends] - positions[starts])[..., None]
    return shift[..., 0], to_start @ _matrices(quaternions[ends])


def _matrices(quaternions: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(quaternions, axis=1, keepdims=True)
    return rotation_matrix(quaternions / np.where(lengths > 0, lengths, np.nan))
