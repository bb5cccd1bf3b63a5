"""What the bridge knows about the robot's motion, and what a mode is shown of it."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from legbridge.control.alarms import Alarms
from legbridge.control.ground import Footholds
from legbridge.control.parameters import BridgeParameters
from legbridge.control.schedule import Schedule
from legbridge.estimation.odometry import Odometry
from legbridge.robot import Robot
from legbridge.state import Estimate, RobotState

_ODOMETRY_PERIOD = 0.01  # s; the trapezoid rule loses nothing at this rate
_FOOTHOLD_PERIOD = 0.04  # s; the shortest stance lasts three times as long

# Until the first state, `stale_state` refuses every request that would use these.
NO_STATE = RobotState(
    np.nan, *(np.full(size, np.nan) for size in (12, 12, 12, 4, 3, 3))
)
NO_ESTIMATE = Estimate(np.full(3, np.nan), np.full(3, np.nan), np.zeros(4), np.nan)


class StateEstimator(Protocol):
    def update(self, state: RobotState) -> Estimate: ...

    def reset(self) -> None: ...


class Estimation:
    """The velocity, the pose and the footholds, each at its own rate."""

    def __init__(self, robot: Robot, estimator: StateEstimator, rate: float) -> None:
        self.estimate: Estimate | None = None
        self.odometry = Odometry(robot)
        self.footholds = Footholds(robot)
        self._estimator = estimator
        self._estimator_schedule = Schedule(1 / rate)
        self._odometry_schedule = Schedule(_ODOMETRY_PERIOD)
        self._foothold_schedule = Schedule(_FOOTHOLD_PERIOD)
        estimator.reset()

    def update(self, state: RobotState, follows_gap: bool) -> None:
        """Odometry is too coarse across a gap in the states to place a foothold."""
        if self._estimator_schedule.is_due(state.time) or self.estimate is None:
            self.estimate = self._estimator.update(state)
        if self._odometry_schedule.is_due(state.time):
            self.odometry.update(state, self.estimate)
            if not follows_gap and self._foothold_schedule.is_due(state.time):
                self.footholds.update(state, self.estimate, self.odometry)


class Situation(NamedTuple):
    """All that the modes decide by, at one instant. They only read it."""

    now: float
    state: RobotState
    """The newest that was fit for use."""
    is_new: bool
    """Whether that state has arrived in this step."""
    estimate: Estimate
    footholds: Footholds
    alarms: Alarms
    parameters: BridgeParameters
