"""Notice states that are damaged, or that show a robot in trouble."""

from __future__ import annotations

import math
from collections import deque
from typing import Sequence

import numpy as np

from legbridge.control.alarms import Alarm, Persistence, Reaction
from legbridge.control.guard_parameters import GuardParameters
from legbridge.robot import Robot
from legbridge.rotations import tilt
from legbridge.state import RobotState

_ABSURD_ANGLES = 1.5  # times the length of the vector of the joints' furthest limits
_ABSURD_READINGS = 1e4  # the length of all speeds, torques and IMU readings together
_OVERSPEED_TIME = 0.006  # s; one hard landing can throw a single sample
_BAD_STATE_WINDOW = 0.5  # s

INVALID_STATE = Alarm(
    "invalid_state", Reaction.DAMP, "the state has non-finite or impossible values"
)


class StateGuards:
    def __init__(self, robot: Robot) -> None:
        self.dropped_states = 0
        self._joint_names = robot.joint_names
        furthest = np.maximum(np.abs(robot.q_min), np.abs(robot.q_max))
        self._absurd_angles = _ABSURD_ANGLES * float(np.linalg.norm(furthest))
        self._bad_states: deque[float] = deque()
        self._overspeed = Persistence(_OVERSPEED_TIME)

    def on_bad_message(
        self, now: float, problem: str, parameters: GuardParameters
    ) -> list[Alarm]:
        self.dropped_states += 1
        self._bad_states.append(now)
        while now - self._bad_states[0] > _BAD_STATE_WINDOW:
            self._bad_states.popleft()
        if len(self._bad_states) < parameters.max_bad_states:
            return []
        return [Alarm("bad_crc", Reaction.DAMP, problem)]

    def is_valid(self, state: RobotState) -> bool:
        """Whether `state` is fit to compute with."""
        # A vector's length is the cheapest look at all its values, NaNs included.
        torques = () if state.tau is None else state.tau.tolist()
        imu = (*state.gyro.tolist(), *state.accel.tolist())
        return (
            math.hypot(*state.q.tolist()) < self._absurd_angles
            and math.hypot(*state.dq.tolist(), *torques, *imu) < _ABSURD_READINGS
            and 0.9 < math.hypot(*state.quaternion.tolist()) < 1.1
        )

    def check(
        self,
        now: float,
        state: RobotState,
        max_tilt: float,
        max_joint_speed: Sequence[float],
    ) -> list[Alarm]:
        """`max_joint_speed` is for hip, thigh and calf, rad/s."""
        alarms = []
        lean = tilt(state.quaternion)
        if lean > max_tilt:
            problem = f"the trunk leans by {math.degrees(lean):.0f} degrees"
            alarms.append(Alarm("tilt", Reaction.DAMP, f"{problem}; set it upright"))
        joint = None
        if math.hypot(*state.dq.tolist()) > min(max_joint_speed):
            joint = _fastest_over_limit(state.dq, max_joint_speed)
        if self._overspeed.lasts(now, joint is not None) and joint is not None:
            problem = f"{self._joint_names[joint]} turns at {state.dq[joint]:.0f} rad/s"
            alarms.append(Alarm("overspeed", Reaction.DAMP, problem))
        return alarms


def _fastest_over_limit(dq: np.ndarray, limits: Sequence[float]) -> int | None:
    share = np.abs(dq) / np.tile(limits, 4)
    return int(share.argmax()) if share.max() > 1 else None
