"""Quaternions, as w, x, y, z, that turn the base frame into the world frame."""

from __future__ import annotations

import math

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


def tilt(quaternion: np.ndarray) -> float:
    """For one quaternion, the angle between the base's z axis and the vertical, rad."""
    w, x, y, z = quaternion.tolist()
    return 2 * math.atan2(math.hypot(x, y), math.hypot(w, z))


def heading(quaternion: np.ndarray) -> float:
    """For one quaternion, the angle of the base's x axis about the vertical, rad."""
    w, x, y, z = quaternion.tolist()
    return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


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
