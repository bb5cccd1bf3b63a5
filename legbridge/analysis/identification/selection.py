"""Pick the parts of a recording that are worth fitting, in bounded memory."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from legbridge.analysis.logs.samples import Samples
from legbridge.rotations import rotation_matrix

LONGEST_PERIOD = 0.026  # s, which is 50 Hz with jitter; a longer step is a gap
MOVING = 0.02  # rad; a joint that travels less is at rest
_BLOCK_TIME = 3.0  # s
_MOST_BLOCKS = 10
_QUIET_TIME = 0.3  # s
_MOST_INCIDENTS = 3  # of each kind


class Selection:
    """Takes a recording part by part."""

    def __init__(self) -> None:
        self.duration = 0.0
        self.quiet: Samples | None = None
        """The calmest stretch, in which noise is measured."""
        self._least_travel = math.inf
        self._drawn: list[tuple[float, Samples]] = []
        self._rng = np.random.default_rng(0)
        self._faults: list[str] = []
        self._falls: list[str] = []
        self._is_upright = False
        self._rest: list[Samples] = []

    def add(self, part: Samples) -> None:
        samples = Samples.join([*self._rest, self._note_incidents(part)])
        samples = samples[np.diff(samples.time, prepend=-np.inf) > 0]
        while len(samples) and samples.time[-1] - samples.time[0] >= _BLOCK_TIME:
            end = np.searchsorted(samples.time, samples.time[0] + _BLOCK_TIME - 1e-9)
            self._add(samples[:end])
            samples = samples[end:]
        self._rest = [samples]

    def finish(self) -> list[Samples]:
        """Blocks in which the robot moves under known torques, in order of time.

        They are drawn evenly at random from a recording that has too many.
        """
        for block in filter(len, self._rest):
            self._add(block)
        self._rest = []
        blocks = [block for _, block in self._drawn]
        return sorted(blocks, key=lambda block: block.time[0])

    @property
    def incidents(self) -> list[str]:
        """A sentence on each of the first falls and faults."""
        return [*self._falls, *self._faults]

    def _note_incidents(self, part: Samples) -> Samples:
        self._faults += [
            f"The bridge stopped the recorded robot at {event.time:.1f} s, and said: "
            f'"{event.message}"'
            for event in part.events
            if event.is_fault
        ]
        if part.quaternion is not None:
            self._note_falls(part, rotation_matrix(part.quaternion)[:, 2, 2])
        del self._faults[_MOST_INCIDENTS:]
        del self._falls[_MOST_INCIDENTS:]
        return dataclasses.replace(part, reference=None)

    def _note_falls(self, part: Samples, upright: np.ndarray) -> None:
        # Without the height, a robot that lies down on purpose has not fallen.
        is_fallen = part.robot.is_fallen(math.inf, upright)
        was_upright = np.concatenate([[self._is_upright], ~is_fallen[:-1]])
        times = part.time[is_fallen & was_upright]
        self._falls += [
            f"The recorded robot fell over at {t:.1f} s." for t in times[:1]
        ]
        self._is_upright = not is_fallen[-1]

    def _add(self, block: Samples) -> None:
        self.duration = float(block.time[-1])
        period = np.median(np.diff(block.time)) if len(block) > 1 else math.inf
        if period > LONGEST_PERIOD:
            return
        count = round(_QUIET_TIME / period)
        for start in range(0, len(block) - count + 1, count // 3):
            travel = _travel(block.q[start : start + count])
            if travel < self._least_travel:
                self._least_travel = travel
                self.quiet = block[start : start + count]
        driven = block[_is_driven(block)]
        if len(driven) >= count and _travel(driven.q) > MOVING:
            self._drawn.append((self._rng.random(), driven))
            self._drawn.sort(key=lambda item: item[0])
            del self._drawn[_MOST_BLOCKS:]


def _is_driven(block: Samples) -> np.ndarray:
    if block.q_target is None:
        return np.full(len(block), block.tau is not None)
    has_targets = np.isfinite(block.q_target).all(1)
    return has_targets if block.kp is None else has_targets & (block.kp > 0).any(1)


def _travel(q: np.ndarray) -> float:
    return float(np.ptp(q, axis=0).max())
