"""How the bridge acquires a robot's motors, and releases them again."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Iterator

from legbridge.errors import LegbridgeError
from legbridge.parameters import parameter
from legbridge.state import RobotState

_TRAILING_TIME = 1.5  # s for which a controller may go on sending after its release


@dataclass(frozen=True)
class TakeoverParameters:
    reply_timeout: float = parameter(
        0.7,
        "Wait for a Unitree robot's answer to a query. Calls that act get three times "
        "as long. If it is too short, the takeover fails and the robot is left alone.",
        "s",
        0.05,
        10.0,
    )
    attempts: int = parameter(
        3,
        "How often each call is tried. With 1, a lost message fails the takeover.",
        "",
        1,
        10,
    )
    lie_down_timeout: float = parameter(
        6.0,
        "Wait for the built-in controller to lay the robot down. If it is too short, "
        "a standing robot cannot be taken over.",
        "s",
        1.0,
        30.0,
    )
    quiet_time: float = parameter(
        0.3,
        "Time without another writer's stiff command before ours begin. If it is too "
        "short, a slow writer is noticed only once the robot rises, and is damped.",
        "s",
        0.05,
        5.0,
    )


class HandoverError(LegbridgeError):
    """The robot could not be acquired or released."""


class Handover:
    """The handover of hardware that has no controller of its own.

    A driver for hardware that has one overrides this class. Call `acquire` or
    `release`, and then `poll` at each step. Each procedure is a generator that yields
    whenever it must wait, so that it reads in order and never blocks the control loop.
    """

    HAS_BUILTIN = False
    SUCCESS = "no other program sends commands"

    def __init__(self, parameters: TakeoverParameters) -> None:
        self.other_writer_at = -math.inf
        """When another writer last sent a stiff command."""
        self.builtin_reported_at = -math.inf
        """When the built-in controller last published its own state."""
        self.builtin_found = False
        """Whether the present procedure has found the built-in controller running."""
        self._parameters = parameters
        self._procedure: Iterator[None] = iter(())

    @property
    def controller_to_restore(self) -> str:
        """The controller that was released and has not been restored, if any."""
        return ""

    def acquire(self) -> None:
        self.builtin_found = False
        self._procedure = self._acquire()

    def release(self) -> None:
        self._procedure = self._release()

    def poll(self, now: float, state: RobotState) -> bool:
        """Whether the procedure has succeeded. Raises `HandoverError` if it failed."""
        self._now = now
        self._state = state
        return next(self._procedure, True) is True

    def on_other_writer(self, now: float) -> None:
        self.other_writer_at = now
        self.watch(now)

    def watch(self, now: float) -> None:
        """There is a sign that the built-in controller may be running."""

    def stop_watching(self) -> None:
        """Forget all such signs, and what the robot has answered."""

    def builtin_is_running(self, now: float) -> bool | None:
        """Ask the robot now and then, after `watch`. None until it has answered."""
        return False

    def stop_builtin(self) -> None:
        """Pass an operator's stop on to the built-in controller."""

    def forget_builtin(self) -> None:
        """The built-in controller is back by itself, so none is left to restore."""

    def _acquire(self) -> Iterator[None]:
        """Wait until no other writer sends stiff commands."""
        start = self._now
        quiet_time = self._parameters.quiet_time
        while self._now - max(start, self.other_writer_at) < quiet_time:
            if self.other_writer_at - start > _TRAILING_TIME:
                raise HandoverError(
                    "rival_writer: another program sends stiff commands; stop it"
                )
            yield

    def _release(self) -> Iterator[None]:
        return iter(())
