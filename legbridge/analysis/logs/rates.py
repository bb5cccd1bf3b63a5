"""Compare a measured rate with the change of what it is the rate of."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

_SPAN = 0.08  # s; a quarter of a stride, and longer than the jitter of stamps
_FEWEST_SPANS = 25
_SHORTEST_RECORD = 1.5  # s
_LEAST_CORRELATION = 0.5
_WIDEST_RATIO = 1.7
_DEGREES = (35.0, 95.0)  # ratios that 57.3 explains


class Spans(NamedTuple):
    """Short stretches of a recording, each from a row of `first` to one of `last`."""

    time: np.ndarray
    first: np.ndarray
    last: np.ndarray

    @classmethod
    def of(cls, time: np.ndarray, duration: float = _SPAN) -> Spans:
        last = np.searchsorted(time, time + duration)
        first = np.flatnonzero(last < len(time))
        last = last[first]
        is_unbroken = time[last] - time[first] < 1.6 * duration
        return cls(time, first[is_unbroken], last[is_unbroken])

    @property
    def are_enough(self) -> bool:
        """Whether they cover a few strides, so that chance explains no disagreement."""
        periods = np.diff(self.time)[self.first]
        return len(periods) >= _FEWEST_SPANS and periods.sum() >= _SHORTEST_RECORD

    def changes(self, values: np.ndarray) -> np.ndarray:
        return values[self.last] - values[self.first]

    def integrals(self, rates: np.ndarray) -> np.ndarray:
        steps = np.diff(self.time)[:, None] * (rates[1:] + rates[:-1]) / 2
        return self.changes(np.vstack([0 * rates[:1], np.cumsum(steps, axis=0)]))


class Agreement(NamedTuple):
    """How a sensor's integrals follow the changes, with one value for each column."""

    motion: np.ndarray
    """The RMS of the changes."""
    ratio: np.ndarray
    """The size of the integrals over that of the changes."""
    correlation: np.ndarray

    @classmethod
    def of(cls, integrals: np.ndarray, changes: np.ndarray) -> Agreement:
        # Clipped, so that a few lost rows or a wrap-around decide nothing.
        integrals = _clipped(integrals)
        changes = _clipped(changes)
        motion = np.sqrt(np.mean(changes**2, axis=0))
        size = np.sqrt(np.mean(integrals**2, axis=0))
        product = np.mean(integrals * changes, axis=0)
        return cls(motion, size / (motion + 1e-12), product / (size * motion + 1e-24))

    def contradicts(self, least_motion: float) -> np.ndarray:
        """Per column: whether it moves enough to tell, and then disagrees."""
        is_off_scale = np.abs(np.log(self.ratio + 1e-12)) > np.log(_WIDEST_RATIO)
        is_unrelated = self.correlation < _LEAST_CORRELATION
        return (self.motion > least_motion) & (is_off_scale | is_unrelated)

    def in_words(self, column: int) -> str:
        """How the column disagrees."""
        if self.ratio[column] < 1e-3:
            return "stays at zero"
        if self.correlation[column] < -_LEAST_CORRELATION:
            return "has the opposite sign"
        if self.correlation[column] < _LEAST_CORRELATION:
            return "is unrelated"
        return f"is {self.ratio[column]:.3g} times as large"

    def is_in_degrees(self, column: int) -> bool:
        return bool(_DEGREES[0] < self.ratio[column] < _DEGREES[1])


def _clipped(values: np.ndarray) -> np.ndarray:
    limit = np.quantile(np.abs(values), 0.98, axis=0)
    return np.clip(values, -limit, limit)
