"""What a bundle says about its training. Its provenance is free-form and untrusted."""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from legbridge.robot import Robot


def training_range(
    provenance: Mapping[str, Any], name: str
) -> tuple[float, float] | None:
    """The low and high of `name` in training, if the bundle states them."""
    values = _numbers(provenance, "training_ranges", name)
    if values is None or values.shape != (2,):
        return None
    return float(values[0]), float(values[1])


def trained_joint_values(
    provenance: Mapping[str, Any], name: str, robot: Robot
) -> np.ndarray:
    """A quantity such as ``armature`` in training, or the robot's own. Shape (12,)."""
    values = _numbers(provenance, "joints", name)
    if values is None or values.shape not in ((3,), (12,)):
        return getattr(robot, name)
    return np.resize(values, 12)


def _numbers(provenance: Mapping[str, Any], group: str, name: str) -> np.ndarray | None:
    try:
        values = np.array(provenance[group][name], float)
    except (KeyError, TypeError, ValueError):
        return None
    return values if np.isfinite(values).all() else None
