"""Find the moments at which one joint's angle jumps, as when its encoder slips."""

from __future__ import annotations

from typing import Iterator, NamedTuple, Sequence

import numpy as np

from legbridge.analysis.explain.anomalies import Anomaly
from legbridge.analysis.logs.samples import Samples

_LEAST_JUMP = 0.06  # rad
_SPEED_ERROR = 8.0  # rad/s that a foot's impact can hide between two states
_STAMP_ERROR = 0.012  # s, for which the joint's own speed is allowed for too
_ALONE = 0.25  # of the jump; lost states make the other joints jump as well
_MOST_JUMPS = 1000


class Jump(NamedTuple):
    time: float
    joint: int
    size: float
    """rad."""


class JumpFinder:
    """Takes a recording part by part."""

    def __init__(self) -> None:
        self.found: list[Jump] = []
        self._last = np.empty((0, 25))

    def add(self, part: Samples) -> None:
        assert part.dq is not None
        rows = np.vstack([self._last, np.column_stack([part.time, part.q, part.dq])])
        self._last = rows[-1:]
        time, q, dq = np.split(rows, [1, 13], axis=1)
        periods = np.diff(time, axis=0)
        speeds = (dq[1:] + dq[:-1]) / 2
        unexplained = np.diff(q, axis=0) - speeds * periods
        sizes = np.abs(unexplained)
        allowed = _LEAST_JUMP + _SPEED_ERROR * periods + _STAMP_ERROR * np.abs(speeds)
        for row, joint in np.argwhere(sizes > allowed).tolist():
            is_alone = np.delete(sizes[row], joint).max() < _ALONE * sizes[row, joint]
            if is_alone and len(self.found) < _MOST_JUMPS:
                self.found.append(
                    Jump(time[row + 1, 0], joint, unexplained[row, joint])
                )


def jump_anomalies(
    jumps: Sequence[Jump], names: Sequence[str], end: float
) -> Iterator[Anomaly]:
    """One for each joint. An offset that remains lasts until the `end` of the run."""
    for joint in sorted({jump.joint for jump in jumps}):
        own = [jump for jump in jumps if jump.joint == joint]
        offset = sum(jump.size for jump in own)
        largest = max(abs(jump.size) for jump in own)
        text = f"The encoder of {names[joint]} jumps by {largest:.2f} rad"
        if len(own) > 1:
            text += f" at most, {len(own)} times"
        text += ", which its speed does not explain."
        last = own[-1].time
        if abs(offset) > _LEAST_JUMP:
            side = "high" if offset > 0 else "low"
            text += f" It then reads {abs(offset):.2f} rad too {side}. Zero it again."
            last = end
        yield Anomaly("encoder", own[0].time, last, text, joint)
