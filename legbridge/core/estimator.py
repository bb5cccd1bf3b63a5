"""Run an estimator file: states in, estimates out, with the classical filter standing by."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from legbridge.core.errors import InputError
from legbridge.core.leg_filter import LONGEST_INTERVAL, LegFilter
from legbridge.core.model import Model
from legbridge.core.state import Estimate, RobotState

FORMAT_VERSION = 1
SAMPLE_FIELDS = {"dt": 1, "q": 12, "dq": 12, "tau": 12, "quaternion": 4, "gyro": 3, "accel": 3}
"""The graph's input ``sample``: the time since the sample before, s, and then a `RobotState`."""
ESTIMATE_FIELDS = {"velocity": 3, "std": 3, "contacts": 4, "height": 1}
"""The graph's output ``estimate``. Its input ``state`` is the ``next_state`` of the step before."""
FIRST_INTERVAL = 0.02  # s, taken for a sample with none before it
SHORTEST_INTERVAL = 0.0005  # s; a state that follows sooner is a repeat
LARGEST_OUTPUT = 100.0  # the length of an estimate vector that no working filter reaches
FALLBACK_DURATION = 1.0  # s after the last bad output, for the restarted filter to settle


class LearnedEstimator:
    """The learned filter in the bytes of an estimator file."""

    def __init__(self, content: bytes) -> None:
        model = Model(content, "estimator", FORMAT_VERSION)
        self.sha256, self.description, self._session = model.sha256, model.description, model.session
        try:
            self._initial_state = np.array([self.description["initial_state"]], np.float32)
        except (KeyError, TypeError, ValueError):
            raise InputError("its metadata has no usable initial_state; export it again") from None
        self._sample = np.zeros((1, sum(SAMPLE_FIELDS.values())), np.float32)
        self._classical = LegFilter()
        self.reset()

    def reset(self) -> None:
        """Forget all earlier states."""
        self._state, self._time = self._initial_state, math.nan
        self._estimate: Estimate | None = None
        self._fallback_left = 0.0

    def update(self, state: RobotState) -> Estimate:
        """The estimate after `state`, which is always finite. Call at any rate from 50 to 500 Hz.

        A repeated time gives the last estimate again. A long silence, or a jump back in time, restarts the filter.
        """
        dt = state.time - self._time
        if self._estimate and abs(dt) < SHORTEST_INTERVAL:
            return self._estimate
        if not 0 < dt <= LONGEST_INTERVAL:
            self._state, dt = self._initial_state, FIRST_INTERVAL
        self._time = state.time
        fields = ((dt,), state.q, state.dq, state.tau, state.quaternion, state.gyro, state.accel)
        np.concatenate(fields, out=self._sample[0])
        feed = {"sample": self._sample, "state": self._state}
        output, self._state = self._session.run(["estimate", "next_state"], feed)
        values = output[0].astype(float)

        if not values @ values < LARGEST_OUTPUT**2:
            if self._fallback_left <= 0:
                self._classical.reset(self._estimate)
            self._state, self._fallback_left = self._initial_state, FALLBACK_DURATION
        if self._fallback_left > 0:
            self._fallback_left -= dt
            self._estimate = dataclasses.replace(self._classical.update(state), fallback=True)
        else:
            self._estimate = Estimate(values[:3], values[3:6], values[6:10], float(values[10]))
        return self._estimate
