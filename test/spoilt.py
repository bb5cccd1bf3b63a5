"""A controller that walks well, until it is told to make one of the usual mistakes."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from legbridge import Policy

OTHER_SIDE = [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]
OTHER_END = [6, 7, 8, 9, 10, 11, 0, 1, 2, 3, 4, 5]
WRONG_SENSES = {
    "gravity": lambda state: {"quaternion": state.quaternion * [1, -1, -1, 1]},
    "degrees": lambda state: {"gyro": np.degrees(state.gyro)},
    "unscaled speeds": lambda state: {"dq": 20 * state.dq},
    "observed sides": lambda state: {"q": state.q[OTHER_SIDE]},
}
WRONG_COMMANDS = (
    *("late", "driven sides", "driven ends", "large actions", "soft", "undamped"),
    *("jitter", "frozen", "wrong pose", "dead leg", "torque", "drift"),
)
FAILURES = ("nan", "shape", "exception")
MISTAKES = (*WRONG_SENSES, *WRONG_COMMANDS, *FAILURES)


class Spoilt:
    """Set `mistake` to one of `MISTAKES`. A new start mends it."""

    def __init__(self, policy="trot", seed=0):
        self.policy = Policy.load(policy)
        self.robot = self.policy.robot
        self.period = self.policy.period
        self.default_pose = self.policy.default_pose
        self.command_ranges = self.policy.command_ranges
        self.mistake = ""
        self.starts = 0
        self._rng = np.random.default_rng(seed)
        self._offsets = self._rng.normal(size=12)

    def reset(self, state):
        self.policy.reset()
        self.mistake = ""
        self.starts += 1
        self._past = deque(maxlen=round(0.14 / self.period))
        self._since = math.inf

    def step(self, state, estimate, command):
        mistake = self.mistake
        if mistake == "exception":
            raise ZeroDivisionError("a planted bug")
        if mistake in WRONG_SENSES:
            state = replace(state, **WRONG_SENSES[mistake](state))
        motors = self.policy.step(state, estimate.velocity, command)
        if mistake != "frozen" or not self._past:
            self._past.append(motors.q)
        if mistake:
            self._since = min(self._since, state.time)
        changes = self._changes(motors, max(state.time - self._since, 0))
        return replace(motors, **changes.get(mistake, {}))

    def _changes(self, motors, age):
        q, pose, offsets = motors.q, self.default_pose, self._offsets
        is_alive = np.arange(12) // 3 != offsets[:4].argmax()
        return {
            "late": {"q": self._past[0]},
            "driven sides": {"q": q[OTHER_SIDE]},
            "driven ends": {"q": q[OTHER_END]},
            "large actions": {"q": pose + 3 * (q - pose)},
            "soft": {"kp": motors.kp / 4},
            "undamped": {"kp": 4 * motors.kp, "kd": 0.0},
            "jitter": {"q": q + self._rng.uniform(-0.7, 0.7, 12)},
            "frozen": {"q": self._past[-1]},
            "wrong pose": {"q": q + 0.5 * offsets},
            "dead leg": {"kp": motors.kp * is_alive},
            "torque": {"tau": 0.3 * self.robot.torque_limit * offsets},
            "drift": {"q": q + 0.4 * age * offsets},
            "nan": {"tau": np.where(is_alive, 0.0, np.nan)},
            "shape": {"q": q[:11]},
        }
