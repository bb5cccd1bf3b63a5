"""The policies and controllers that a script gives to a `Simulation`."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, Iterable, Sequence

from legbridge.policy.bundle import Policy, is_controller
from legbridge.policy.controller import AnyPolicy, Controller
from legbridge.policy.user_code import Answer, Host
from legbridge.robot import Robot


def load_policies(
    sources: Sequence[Any], robot: Robot | str | Path | None
) -> tuple[Robot, list[AnyPolicy]]:
    """Without a `robot`, it is that of the first source that has one, or the Go2."""
    loaded = [
        Policy.load(one) if _is_path(one) and not is_controller(one) else one
        for one in sources
    ]
    robots = (getattr(one, "robot", None) for one in loaded)
    first = next((one for one in robots if isinstance(one, Robot)), None)
    robot = Robot.load(robot or first)
    return robot, [_as_policy(one, robot) for one in loaded]


def _is_path(source: Any) -> bool:
    return source is None or isinstance(source, (str, Path))


def _as_policy(source: Any, robot: Robot) -> AnyPolicy:
    if isinstance(source, (Policy, Controller)):
        return source
    if _is_path(source):
        return Controller.load(str(source), robot)
    return Controller.of(source, robot)


class DelayedHost(Host):
    """Holds each answer of `host` back for `delay` seconds of simulated time."""

    def __init__(self, host: Host, clock: Callable[[], float]) -> None:
        self.delay = 0.0
        self._host = host
        self._clock = clock
        self._called_at = 0.0

    @classmethod
    def insert(
        cls, policies: Iterable[AnyPolicy], clock: Callable[[], float]
    ) -> list[DelayedHost]:
        """One before each controller among `policies`."""
        hosts = []
        for policy in policies:
            if isinstance(policy, Controller):
                policy.host = host = cls(policy.host, clock)
                hosts.append(host)
        return hosts

    def call(self, *arguments: Any) -> None:
        self.is_busy = True
        self._called_at = self._clock()
        self._host.call(*arguments)

    def take(self) -> Answer | None:
        if self._clock() - self._called_at < self.delay - 1e-9:
            return None
        self.is_busy = False
        return self._host.take()
