"""What was out of the ordinary in a run, and the order in which to tell it."""

from __future__ import annotations

from typing import Iterable, NamedTuple

import numpy as np

_AFTERMATH = 4.0  # s; what ended longer before a fault did not bring it about
# A broken sensor, motor or link jolts the robot at once, and its own start is known
# less exactly than the jolt's.
_HEAD_START = {
    "encoder": 0.5,
    "motor": 0.5,
    "imu": 0.5,
    "stuck": 0.3,
    "delay": 0.3,
    "stall": 0.3,
}
_CAUSES = ("data", "push", "policy", "load", *_HEAD_START)


class Anomaly(NamedTuple):
    kind: str
    """One of the causes above, or an effect such as ``torque`` or ``tilt``."""
    start: float
    end: float
    text: str
    """A whole sentence."""
    joint: int | None = None

    @property
    def is_cause(self) -> bool:
        return self.kind in _CAUSES


def ranked(anomalies: Iterable[Anomaly], fault_time: float | None) -> list[Anomaly]:
    """Causes come before effects, and each earlier one before the later ones.

    If the run went wrong, what led up to that comes before all else. A load that was
    there all along comes after what happened just then.
    """

    def rank(anomaly: Anomaly) -> tuple[bool, bool, bool, float]:
        is_unrelated = fault_time is not None and not (
            anomaly.start <= fault_time + 0.1 and anomaly.end >= fault_time - _AFTERMATH
        )
        start = anomaly.start - _HEAD_START.get(anomaly.kind, 0.0)
        return not anomaly.is_cause, is_unrelated, anomaly.kind == "load", start

    return sorted(anomalies, key=rank)


def stretches(is_set: np.ndarray, time: np.ndarray, gap: float = 0.0) -> list[slice]:
    """The runs of set rows. Those no more than `gap` seconds apart count as one."""
    rows = np.flatnonzero(is_set)
    if not len(rows):
        return []
    is_break = (np.diff(rows) > 1) & (np.diff(time[rows]) > gap)
    firsts = rows[np.append(True, is_break)]
    lasts = rows[np.append(is_break, True)]
    return [slice(first, last + 1) for first, last in zip(firsts, lasts)]
