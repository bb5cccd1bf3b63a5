"""Quaternions, as w, x, y, z, that turn the base frame into the world frame."""

from __future__ import annotations

import math
from typing import Any, Sequence

import numpy as np

from legbridge.arrays import Array, namespace


def rotation_matrix(quaternion: Array) -> Array:
    """Shape (..., 4) to (..., 3, 3). The quaternion must be of unit length."""
    w, x, y, z = (quaternion[..., i] for i in range(4))
    rows = [
        *(1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        *(2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        *(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    ]
    return namespace(quaternion).stack(rows, -1).reshape(*quaternion.shape[:-1], 3, 3)


def gravity_direction(quaternion: np.ndarray) -> np.ndarray:
    """For one quaternion, down in the base frame. It is (0, 0, -1) when level."""
    w, x, y, z = quaternion.tolist()
    return np.array(
        [2 * (w * y - x * z), -2 * (y * z + w * x), 2 * (x * x + y * y) - 1]
    )


def tilt(quaternion: Array) -> Array:
    """The angle between the base's z axis and the vertical, rad."""
    xp, (w, x, y, z) = _parts(quaternion)
    return 2 * _atan2(xp, xp.hypot(x, y), xp.hypot(w, z))


def heading(quaternion: Array) -> Array:
    """The angle of the base's x axis about the vertical, rad."""
    xp, (w, x, y, z) = _parts(quaternion)
    return _atan2(xp, 2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def angles(quaternions: Array) -> Array:
    """Shape (n, 4) to (n, 3): what `quaternion_from_angles` takes, within pi."""
    xp, (w, x, y, z) = _parts(quaternions)
    roll = _atan2(xp, 2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    pitch = xp.arcsin(xp.clip(2 * (w * y - x * z), -1, 1))
    return xp.stack([roll, pitch, heading(quaternions)], -1)


def _parts(quaternion: Array) -> tuple[Any, Sequence[Any]]:
    """A single quaternion becomes floats, which cost a tenth as much as arrays."""
    if quaternion.ndim == 1:
        return math, quaternion.tolist()
    return namespace(quaternion), [quaternion[..., i] for i in range(4)]


def _atan2(xp: Any, y: Array, x: Array) -> Array:
    return np.arctan2(y, x) if xp is np else xp.atan2(y, x)


def turn_about(axis: Array, angle: float) -> np.ndarray:
    """The quaternion of a turn by `angle`, rad, about the unit vector `axis`."""
    return np.array([math.cos(angle / 2), *(math.sin(angle / 2) * one for one in axis)])


def quaternion_from_angles(roll: Array, pitch: Array, yaw: Array) -> Array:
    """Turn about the world's x, then y, then z, by arrays of one shape, rad."""
    xp = namespace(roll)
    (cr, sr), (cp, sp), (cy, sy) = (
        (xp.cos(angle / 2), xp.sin(angle / 2)) for angle in (roll, pitch, yaw)
    )
    w, x = cr * cp * cy + sr * sp * sy, sr * cp * cy - cr * sp * sy
    y, z = cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy
    return xp.stack([w, x, y, z], -1)


def quaternion_product(first: Array, second: Array) -> Array:
    """The rotation `second` followed by `first`. Both have shape (..., 4)."""
    xp, u, v = namespace(first), first[..., 1:], second[..., 1:]
    w = first[..., :1] * second[..., :1] - (u * v).sum(-1)[..., None]
    cross = np.cross(u, v) if xp is np else xp.linalg.cross(u, v)
    return xp.concatenate([w, first[..., :1] * v + second[..., :1] * u + cross], -1)


def roll_pitch_yaw(rotation: np.ndarray) -> tuple[float, float, float]:
    """At a pitch of 90 degrees, where roll and yaw are one turn, yaw is zero."""
    level = math.hypot(rotation[0, 0], rotation[1, 0])
    pitch = math.atan2(-rotation[2, 0], level)
    if level < 1e-9:
        return math.atan2(-rotation[1, 2], rotation[1, 1]), pitch, 0.0
    roll = math.atan2(rotation[2, 1], rotation[2, 2])
    return roll, pitch, math.atan2(rotation[1, 0], rotation[0, 0])
