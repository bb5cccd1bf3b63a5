"""What a steady walk on level ground looks like: its steps and its posture."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from legbridge.rotations import rotation_matrix
from legbridge.sim.scoring.trace import Trace


class GaitShape(NamedTuple):
    """Each pair is for the front and the rear feet."""

    lift: tuple[float, float]
    """How high the lower-stepping foot of each pair rises in its median swing, m."""
    track: tuple[float, float]
    """The mean distance from the right foot to the left one, m."""
    pitch: float
    """The mean angle by which the nose is raised, rad."""


def gait_shape(trace: Trace) -> GaitShape:
    """Of the scored samples, which must be in one unbroken stretch."""
    trace = trace.scored()
    rotations = rotation_matrix(trace.quaternion)
    lifts = [
        _median_lift(height, is_loaded)
        for height, is_loaded in zip(trace.feet[..., 2].T, trace.is_loaded.T)
    ]
    leftward = (trace.feet @ rotations)[..., 1].mean(0)
    front, rear = (leftward[1::2] - leftward[0::2]).tolist()
    pitch = float(np.arcsin(rotations[:, 2, 0]).mean())
    return GaitShape((min(lifts[:2]), min(lifts[2:])), (front, rear), pitch)


def _median_lift(height: np.ndarray, is_loaded: np.ndarray) -> float:
    """Counting samples and not swings keeps brief bounces from deciding the median."""
    changes = np.flatnonzero(np.diff(is_loaded)) + 1
    peaks = []
    for start, end in zip(changes, changes[1:]):
        if not is_loaded[start]:
            peak = height[start:end].max() - np.median(height[is_loaded])
            peaks += [peak] * (end - start)
    return float(np.median(peaks or [0.0]))
