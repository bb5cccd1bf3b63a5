"""Run a bundle: state and command in, joint targets out."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from legbridge.core.arrays import frozen
from legbridge.core.contract import Contract
from legbridge.core.model import Model
from legbridge.core.observations import ObservationBuilder, Signals
from legbridge.core.rotations import gravity_direction
from legbridge.core.state import MotorCommand, RobotState

FORMAT_VERSION = 1


class BundlePolicy:
    """The bare policy in the bytes of a bundle, whose graph maps ``observation`` to ``action``. No limits or guards."""

    def __init__(self, content: bytes) -> None:
        self._model = Model(content, "policy", FORMAT_VERSION)
        self.sha256 = self._model.sha256
        self.contract = contract = Contract.from_dict(self._model.description)
        self.period = contract.period
        """Between calls of `step`, s."""
        self._to_motors = np.argsort(contract.motors)
        self.default_pose, self.kp, self.kd, self._action_scale = (
            frozen(np.array(values)[self._to_motors])
            for values in (contract.default_pose, contract.kp, contract.kd, contract.action_scale)
        )
        self._builder = ObservationBuilder(contract)
        self.reset()

    def reset(self) -> None:
        """Forget all earlier steps."""
        self._last_action, self._steps = np.zeros((1, 12)), 0

    def step(
        self, state: RobotState, velocity: Sequence[float] | np.ndarray, command: Sequence[float] | np.ndarray
    ) -> MotorCommand:
        """`velocity` is the base's in the base frame, m/s. `command` is vx and vy in m/s and the yaw rate in rad/s."""
        signals = Signals(
            velocity=np.array([velocity], float),
            gyro=state.gyro[None],
            gravity=gravity_direction(state.quaternion)[None],
            accel=state.accel[None],
            command=np.array([command], float),
            q=state.q[None],
            dq=state.dq[None],
            last_action=self._last_action,
            time=np.array([[self._steps * self.period]]),
        )
        observation = self._builder.build(signals).astype(np.float32)
        (self._last_action,) = self._model.session.run(["action"], {"observation": observation})
        self._steps += 1
        target = self.default_pose + self._action_scale * self._last_action[0, self._to_motors]
        return MotorCommand(target, self.kp, self.kd)
