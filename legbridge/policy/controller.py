"""A user's own controller, which fills a slot as a bundle does.

docs/controllers.md describes the class that a user writes.
"""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any, NamedTuple, Union

import numpy as np

from legbridge import validation
from legbridge.arrays import frozen
from legbridge.errors import InputError
from legbridge.policy.bundle import Policy, is_controller
from legbridge.policy.contract import highest_gains, read_command_ranges
from legbridge.policy.user_code import (
    Adapter,
    Host,
    InvalidOutput,
    LocalHost,
    StartHost,
    read_source,
)
from legbridge.robot import Robot
from legbridge.state import Estimate, MotorCommand, RobotState
from legbridge.validation import Bounds

_SHIPPED = {"sweep": f"{Path(__file__).with_name('sweep.py')}:Sweep"}
_COMMAND_RANGES = ((-1.5, 1.5), (-0.5, 0.5), (-1.0, 1.0))
_ABSURD = 1e6  # in any of the units; Unitree's "no target" is beyond it
_FIELDS = ("q", "kp", "kd", "dq", "tau")


class Description(NamedTuple):
    period: float
    default_pose: tuple[float, ...]
    command_ranges: Bounds
    hangs: bool


class ControllerAdapter(Adapter):
    def __init__(self, own: Any, robot: Robot) -> None:
        super().__init__(own, robot)
        if not (hasattr(own, "step") and hasattr(own, "period")):
            raise InputError("a controller needs a method step and a period; add both")
        pose = np.ravel(getattr(own, "default_pose", robot.standing_pose)).tolist()
        pose = validation.numbers("default_pose", pose, 12, unit="rad")
        if (np.clip(pose, robot.q_min, robot.q_max) != pose).any():
            raise InputError(
                f"default_pose is beyond the joints' range of the robot {robot.name}; "
                "give rad, for the legs FR, FL, RR and RL"
            )
        ranges = getattr(own, "command_ranges", _COMMAND_RANGES)
        self.description = Description(
            validation.number("period", own.period, 0.002, 0.05, "s"),
            pose,
            read_command_ranges(np.asarray(ranges, object).tolist()),
            bool(getattr(own, "hangs", False)),
        )
        self._robot = robot
        self._highest = dict(zip(("kp", "kd"), highest_gains(robot)))

    def __call__(
        self, is_first: bool, state: RobotState, estimate: Estimate, command: np.ndarray
    ) -> MotorCommand:
        q = state.q.copy()
        if is_first and hasattr(self._own, "reset"):
            self._own.reset(state)
        given = self._own.step(state, estimate, command)
        if not isinstance(given, MotorCommand):
            raise InvalidOutput(f"returned {type(given).__name__}, not a MotorCommand")
        motors = MotorCommand(*(self._checked(given, name) for name in _FIELDS))
        # Such a target means nothing now, but would pull at the joint when kp returns.
        motors.q = np.where(motors.kp > 0, motors.q, q)
        return motors

    def _checked(self, given: MotorCommand, name: str) -> np.ndarray:
        """One number serves all twelve joints."""
        try:
            values = np.asarray(getattr(given, name)).astype(float)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InvalidOutput(
                f"returned a {name} that is not numbers ({error!s:.100})"
            ) from None
        if values.shape not in ((), (12,)):
            raise InvalidOutput(
                f"returned {name} in the shape {values.shape}, not (12,)"
            )
        values = np.full(12, values)
        high = self._highest.get(name, _ABSURD)
        low = 0.0 if name in self._highest else -high
        is_sound = (values >= low) & (values <= high)
        if not is_sound.all():
            joint = int(is_sound.argmin())
            raise InvalidOutput(
                f"returned {values[joint]:g} as the {name} of "
                f"{self._robot.joint_names[joint]}, which must be from {low:g} to "
                f"{high:g}"
            )
        return values


class Controller:
    """The bridge's end of a controller. `host` calls it."""

    contract = None
    purpose = "walk"

    def __init__(self, host: Host, robot: Robot, name: str, code: bytes) -> None:
        description: Description = host.description
        self.host = host
        self.robot = robot
        self.name = name
        self.sha256 = hashlib.sha256(code).hexdigest()
        self.period = description.period
        self.default_pose = frozen(np.array(description.default_pose))
        self.command_ranges = description.command_ranges
        self.hangs = description.hangs
        """Whether it is for a robot whose feet are off the ground."""
        self.uses_estimate = not self.hangs

    @classmethod
    def load(
        cls, source: str, robot: Robot, start: StartHost = LocalHost.start
    ) -> Controller:
        """`source` is ``FILE.py:CLASS``, or a shipped name."""
        file = controller_source(source)
        _, name, code = read_source(file)
        host = start(ControllerAdapter, file, robot)
        return cls(host, robot, source if source in _SHIPPED else name, code)

    @classmethod
    def of(cls, own: Any, robot: Robot) -> Controller:
        """For an object that has been built already."""
        if isinstance(own, type):
            raise InputError(
                f"give an object, as in {own.__name__}(robot), not a class"
            )
        name = type(own).__name__
        return cls(LocalHost(ControllerAdapter(own, robot)), robot, name, name.encode())


AnyPolicy = Union[Policy, Controller]
"""What can fill a slot."""


def controller_source(source: str) -> str:
    """``FILE.py:CLASS``, also for a shipped name."""
    return _SHIPPED.get(source, source)


def absolute_source(source: str) -> str:
    """One spelling for each controller."""
    return source if source in _SHIPPED else str(Path(source).expanduser().absolute())


def load_policy(source: str | Path | None, robot: Robot | None = None) -> AnyPolicy:
    """A bundle, or a controller for `robot` that runs in this process."""
    if is_controller(source):
        return Controller.load(str(source), Robot.load(robot))
    return Policy.load(source)
