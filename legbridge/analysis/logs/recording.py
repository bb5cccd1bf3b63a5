"""A whole recording in memory, for notebooks and scripts."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from legbridge.analysis.logs import read
from legbridge.analysis.logs.samples import PolicySteps, Samples
from legbridge.robot import Robot
from legbridge.state import RobotState

_log = logging.getLogger(__name__)


class Recording:
    """Arrays with one row for each state, or for each policy step.

    Units are SI, joints are in the order of ``robot.joint_names``, and all times count
    from the first state. An array of states that the recording lacks is None. Without
    policy steps, their arrays have no rows.
    """

    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        self.path = samples.path
        self.robot = samples.robot
        self.parameters = dict(
            samples.metadata[0].parameters if samples.metadata else {}
        )
        """The bridge's at the start, by dotted name."""
        self.events = list(samples.events)
        """The bridge's log. Each entry has a ``time``, a ``name`` and a ``message``."""

        self.time = samples.time
        self.q = samples.q
        self.dq = samples.dq
        self.tau = samples.tau
        self.quaternion = samples.quaternion
        self.gyro = samples.gyro
        self.accel = samples.accel
        self.temperature = samples.temperature
        self.q_target = samples.q_target
        """With the next four, the motor command in force, or NaN before the first."""
        self.dq_target = samples.dq_target
        self.tau_target = samples.tau_target
        self.kp = samples.kp
        self.kd = samples.kd
        self.reference = samples.reference
        """The truth or an outside measurement, with a ``time`` of its own.

        It has a ``position``, a ``quaternion`` and a ``velocity``, as far as known.
        """

        steps = samples.steps or _no_steps()
        self.step_time = steps.time
        self.observations = steps.observation
        """Where policies differ in size, the shorter rows end in NaN."""
        self.actions = steps.action
        """The network's raw output, in the policy's own joint order."""
        self.commands = steps.command
        """vx, vy and the yaw rate, after the limits."""
        self.policies = steps.policy
        """The name of the policy that made each step."""

    @classmethod
    def load(
        cls, path: str | Path, robot: Robot | str | Path | None = None, **options: Any
    ) -> Recording:
        """Read MCAP, a ROS 2 bag, NPZ or CSV, or raise `LegbridgeError`.

        `options` are the flags of ``legbridge replay`` that say how to read it, such
        as ``leg_order=("FL", "FR", "RL", "RR")`` and ``degrees=("gyro",)``.
        """
        chosen = read.ReadOptions(Robot.load(robot) if robot else None, **options)

        def warn(problem: str) -> None:
            _log.warning("warning: %s: %s", path, problem)

        return cls(Samples.join(list(read.read(path, chosen, on_contradiction=warn))))

    def states(self) -> Iterator[RobotState]:
        """Each state, as an `Estimator` or a `Policy` takes it."""
        return self._samples.states()

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        return (
            f"<Recording of {self.robot.name}: {self.time[-1]:.1f} s, {len(self)} "
            f"states, {len(self.step_time)} policy steps>"
        )


def _no_steps() -> PolicySteps:
    return PolicySteps(
        time=np.empty(0),
        policy=np.empty(0, str),
        command=np.empty((0, 3)),
        action=np.empty((0, 12)),
        observation=np.empty((0, 0)),
    )
