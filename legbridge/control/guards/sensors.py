"""Notice a sensor that repeats its last values while new states keep coming.

Equal values alone prove nothing, since a clean encoder or a simulator at rest gives
them too. So each check also looks for a reading that contradicts them.
"""

from __future__ import annotations

import math

from legbridge.control.alarms import Alarm
from legbridge.control.guard_parameters import GuardParameters
from legbridge.control.guards.timing import blindness
from legbridge.robot import LEGS
from legbridge.state import RobotState

SENSOR_PERIOD = 0.02
"""Between checks, s."""
_MOVING = 1e-3  # rad/s; at this speed even a float32 angle changes at each check
# A live IMU settles gradually. Its last change of a rate, in rad/s, or of an
# acceleration, in m/s^2, is smaller than this, and the noise of a real one is larger.
_ABRUPT = 0.008
_LONGEST_IMU_PERIOD = 0.1  # s
_NOISY = 3  # changes in a row
_LEG_MOTION = 0.1  # rad, which no trunk fails to feel
_UNEXPLAINED_TURN = 0.15  # rad
_GYRO_BIAS = 0.05  # rad/s; several times that of a Go2
_UNFILLED = [1.0, 0.0, 0.0, 0.0]  # the default of a quaternion in ROS 2


class _Repeats:
    """Tells since when some values have stayed the same."""

    def __init__(self) -> None:
        self.values: list[float] = []
        self.since = math.inf
        self.changes = -1

    def update(self, now: float, values: list[float]) -> bool:
        """Whether they have changed."""
        if values == self.values:
            return False
        self.values = values
        self.since = now - SENSOR_PERIOD  # the earliest that they can have changed
        self.changes += 1
        return True


class SensorGuards:
    """`may_lack_orientation` is for an IMU message that a user's own program fills."""

    def __init__(self, may_lack_orientation: bool) -> None:
        self._may_lack_orientation = may_lack_orientation
        self._legs = [_Repeats() for _ in LEGS]
        self._imu = _Repeats()
        self._imu_changes_in_a_row = 0
        self._imu_stopped_abruptly = False
        self._q_at_imu_change: list[float] = []
        self._orientation = _Repeats()
        self._turn = [0.0, 0.0, 0.0]  # by the gyro, since the orientation changed
        self._checked_at = math.inf

    def check(
        self,
        now: float,
        state: RobotState,
        parameters: GuardParameters,
        is_held: bool,
    ) -> list[Alarm]:
        """Call once in each `SENSOR_PERIOD`. `is_held` is as for `blindness`."""
        self._update(now, state)
        oldest = now - parameters.state_timeout
        still_legs = {
            name: leg for name, leg in zip(LEGS, self._legs) if leg.since < oldest
        }
        name = "frozen_sensor"
        if self._imu.since < oldest and self._is_imu_frozen(state):
            since = self._imu.since
            problem = "the IMU repeats its last values"
            if len(still_legs) == len(LEGS):
                name = "stale_state"
                problem = "the robot's state is frozen"
        elif frozen := self._frozen_legs(still_legs):
            since = min(still_legs[leg].since for leg in frozen)
            problem = f"the joints of {', '.join(frozen)} repeat their last values"
        elif self._orientation.since < oldest and self._is_orientation_stuck(now):
            since = self._orientation.since
            problem = (
                "the IMU's orientation does not change, although its other readings "
                "do; have its driver fill the orientation in"
            )
        else:
            return []
        return [blindness(name, problem, now - since, parameters, is_held)]

    def _update(self, now: float, state: RobotState) -> None:
        q = state.q.tolist()
        dq = state.dq.tolist()
        tau = [] if state.tau is None else state.tau.tolist()
        for i, leg in zip((0, 3, 6, 9), self._legs):
            leg.update(now, dq[i : i + 3] + q[i : i + 3] + tau[i : i + 3])

        gyro = state.gyro.tolist()
        quaternion = state.quaternion.tolist()
        before, changed_at = self._imu.values, self._imu.since
        if self._imu.update(now, gyro + state.accel.tolist() + quaternion):
            is_in_a_row = 0 <= self._imu.since - changed_at < _LONGEST_IMU_PERIOD
            self._imu_changes_in_a_row = (self._imu_changes_in_a_row + 1) * is_in_a_row
            self._imu_stopped_abruptly = (
                self._imu_changes_in_a_row >= _NOISY
                and math.dist(before[:6], self._imu.values[:6]) > _ABRUPT
            )
            self._q_at_imu_change = q

        if self._orientation.update(now, quaternion):
            self._turn = [0.0, 0.0, 0.0]
        else:
            dt = min(now - self._checked_at, _LONGEST_IMU_PERIOD)
            self._turn = [turn + rate * dt for turn, rate in zip(self._turn, gyro)]
        self._checked_at = now

    def _is_imu_frozen(self, state: RobotState) -> bool:
        shows_turning = math.hypot(*state.gyro.tolist()) > _MOVING
        has_moved = math.dist(state.q.tolist(), self._q_at_imu_change) > _LEG_MOTION
        return self._imu_stopped_abruptly or (shows_turning and has_moved)

    def _frozen_legs(self, still_legs: dict[str, _Repeats]) -> list[str]:
        """Those that report a speed. A robot in which nothing ever changed is none."""
        if not still_legs or not any(one.changes for one in (self._imu, *self._legs)):
            return []
        return [
            name
            for name, leg in still_legs.items()
            if math.hypot(*leg.values[:3]) > _MOVING
        ]

    def _is_orientation_stuck(self, now: float) -> bool:
        orientation = self._orientation
        is_unfilled = self._may_lack_orientation and orientation.values == _UNFILLED
        if is_unfilled and self._imu_changes_in_a_row >= _NOISY:
            return True
        drift = _GYRO_BIAS * (now - orientation.since)
        return math.hypot(*self._turn) > _UNEXPLAINED_TURN + drift
