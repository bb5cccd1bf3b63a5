"""Run an estimator and the classical filter over a recording."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np

from legbridge.analysis.logs.rows import Accumulator, Rows
from legbridge.analysis.logs.samples import Reference, Samples
from legbridge.estimation.estimator import Estimator
from legbridge.estimation.leg_filter import LegFilter
from legbridge.state import Estimate

_ADRIFT_STD = 0.3  # m/s; the classical filter's, 0.4 s after its last loaded foot
_RECOVERY = 1.0  # s that it then needs
# Every state is filtered, but keeping every result would not scale.
_KEPT_RATE = 50.0  # Hz
_REFERENCE_RATE = 100.0  # Hz


@dataclass(eq=False)
class Replay:
    """Results at about 50 Hz. Velocities have shape (n, 3), in the base frame."""

    samples: Samples
    """Only time, the IMU, the command and the reference."""
    learned: np.ndarray
    std: np.ndarray
    classical: np.ndarray
    adrift: np.ndarray
    """Where the classical filter has no loaded foot to go by, as while the robot lies.

    Scoring there would flatter the estimator.
    """
    states: int
    """How many went through the filters."""
    fallbacks: int
    """For how many of them the classical filter stood in."""


@dataclass(eq=False)
class _Results(Rows):
    time: np.ndarray
    learned: np.ndarray
    std: np.ndarray
    classical: np.ndarray
    classical_std: np.ndarray


class Replayer:
    """Takes a recording part by part."""

    def __init__(self, estimator: Estimator) -> None:
        estimator.reset()
        self._estimator = estimator
        self._classical = LegFilter(estimator.robot)
        self._samples: Accumulator[Samples] = Accumulator()
        self._reference: Accumulator[Reference] = Accumulator()
        self._results: Accumulator[_Results] = Accumulator()
        self._states = 0
        self._fallbacks = 0

    def add(self, part: Samples) -> Sequence[Estimate]:
        """The estimate after each state of `part`."""
        learned = [self._estimator.update(state) for state in part.states()]
        classical = self._classical.run(part.time, *part.sensors())
        self._states += len(part)
        self._fallbacks += sum(estimate.fallback for estimate in learned)
        rows = _thinned(part.time, _KEPT_RATE)
        results = _Results(
            part.time[rows],
            learned=np.array([learned[row].velocity for row in rows]),
            std=np.array([learned[row].std for row in rows]),
            classical=np.array([classical[row].velocity for row in rows]),
            classical_std=np.array([classical[row].std[0] for row in rows]),
        )
        self._results.add(results)
        self._samples.add(_summary(part.take(rows)))
        reference = part.reference
        if reference is not None:
            self._reference.add(
                reference.take(_thinned(reference.time, _REFERENCE_RATE))
            )
        return learned

    def finish(self) -> Replay:
        samples = self._samples.whole()
        samples.reference = self._reference.whole() if self._reference else None
        results = self._results.whole()
        is_lost = results.classical_std > _ADRIFT_STD
        last_lost = np.maximum.accumulate(np.where(is_lost, samples.time, -np.inf))
        return Replay(
            samples,
            results.learned,
            results.std,
            results.classical,
            adrift=samples.time - last_lost < _RECOVERY,
            states=self._states,
            fallbacks=self._fallbacks,
        )


def _thinned(time: np.ndarray, rate: float) -> np.ndarray:
    """The indices of evenly spaced rows, at about `rate`."""
    span = np.ptp(time) if len(time) else 0.0
    stride = max(1, round((len(time) - 1) / (span * rate))) if span > 0 else 1
    return np.arange(0, len(time), stride)


def _summary(few: Samples) -> Samples:
    return Samples(
        few.path,
        few.time,
        q=np.empty((len(few), 0)),
        quaternion=few.quaternion,
        gyro=few.gyro,
        command=few.command,
        robot=few.robot,
    )
