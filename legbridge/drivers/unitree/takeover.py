"""Take a Unitree robot from its built-in controller, and give it back."""

from __future__ import annotations

import math
from typing import Any, Callable, Generator, Iterator

import numpy as np

from legbridge.control.handover import Handover, HandoverError, TakeoverParameters
from legbridge.drivers.unitree import services
from legbridge.drivers.unitree.services import (
    ACTION_PATIENCE,
    PAUSE,
    Caller,
    Request,
    Response,
    explain,
    mode_name,
    parsed,
    service_statuses,
)
from legbridge.robot import Robot
from legbridge.state import RobotState

_OLD_CONTROLLERS = ("sport_mode", "ai_sport", "advanced_sport")
_PROTECTED_STATUS = 5
_REST_MOTION = 0.05  # rad
_REST_TIME = 0.3  # s; L2+A also moves the built-in controller, which shows it late

_QUERY_PERIOD = 0.25  # s
_WATCH_TIME = 60.0  # s; after a reboot, states flow well before the controller runs
_LONGEST_ANSWER = 2.0  # s; an older answer may be from before a release


class Takeover(Handover):
    HAS_BUILTIN = True
    SUCCESS = "the built-in controller is verified as released"

    def __init__(
        self, robot: Robot, parameters: TakeoverParameters, first_id: int
    ) -> None:
        super().__init__(parameters)
        self._robot = robot
        self._caller = Caller(parameters, first_id)
        self._watch = BuiltinWatch(self._caller, self._old_controller_runs)
        self._mode = ""
        self._stopped: list[str] = []
        # The old controllers' statuses before a switch whose effect is not yet seen.
        self._before_switch: dict[str, int] = {}
        # Sources differ on which status means off, so a switch may correct this.
        self._off = 1

    @property
    def controller_to_restore(self) -> str:
        return self._mode or ", ".join(self._stopped or self._before_switch)

    def take_requests(self) -> list[tuple[str, Request]]:
        requests = self._caller.outbox
        self._caller.outbox = []
        return requests

    def on_response(self, service: str, response: Response) -> None:
        self._caller.on_response(service, response)
        self._watch.on_response(service, response)

    def poll(self, now: float, state: RobotState) -> bool:
        self._caller.now = now
        return super().poll(now, state)

    def watch(self, now: float) -> None:
        self._watch.start(now)

    def stop_watching(self) -> None:
        self._watch.cancel()

    def builtin_is_running(self, now: float) -> bool | None:
        self._watch.poll(now)
        return self._watch.running

    def stop_builtin(self) -> None:
        self._caller.send(services.DAMP)

    def forget_builtin(self) -> None:
        self._mode = ""
        self._stopped = []
        self._before_switch = {}

    def _old_controller_runs(self, statuses: dict[str, int]) -> bool:
        off = self._off
        return any(statuses.get(name, off) != off for name in _OLD_CONTROLLERS)

    def _acquire(self) -> Iterator[None]:
        call = services.CHECK_MODE
        code, mode = yield from self._caller.query(call, _legged_mode_name)
        if code in (services.TIMEOUT, services.NOT_IMPLEMENTED):
            yield from self._stop_services(explain(call, code))
        elif code:
            raise HandoverError(explain(call, code))
        elif mode:
            yield from self._release_mode(mode)
        yield from super()._acquire()

    def _release_mode(self, mode: str) -> Iterator[None]:
        self._mode = self._mode or mode
        self.builtin_found = True
        for _ in range(self._parameters.attempts):
            yield from self._lie_down()
            code, _ = yield from self._caller.act(services.RELEASE_MODE, {})
            if (yield from self._mode_becomes("", self._parameters.reply_timeout)):
                return
        if code:
            raise HandoverError(explain(services.RELEASE_MODE, code))
        raise HandoverError(f"{mode!r} is still active")

    def _stop_services(self, first_problem: str) -> Iterator[None]:
        """Firmware before 1.0.24 has no motion_switcher."""
        call = services.LIST_SERVICES
        code, before = yield from self._caller.query(call, service_statuses)
        if code:
            raise HandoverError(f"{first_problem}, and {explain(call, code)}")
        names = [name for name in _OLD_CONTROLLERS if name in before]
        if "mcf" in before or not names:  # mcf, stopped in this way, restarts by itself
            raise HandoverError(
                f"{first_problem}, and this firmware's controller cannot be released "
                "without it"
            )
        self._note_stopped(before)
        if self._stopped and all(before[name] == self._off for name in names):
            return
        self.builtin_found = True
        yield from self._lie_down()
        self._before_switch = {name: before[name] for name in names}
        for name in names:
            yield from self._switch(name, 0)
        after = yield from self._caller.require(call, service_statuses)
        self._note_stopped(after)
        for name in names:
            if after.get(name) != self._off:
                raise HandoverError(
                    f"{name} is still running after it was switched off"
                )

    def _note_stopped(self, statuses: dict[str, int]) -> None:
        """The controllers whose status a switch has changed are the ones to restore."""
        for name, before in self._before_switch.items():
            if statuses.get(name, before) != before:
                self._off = statuses[name]
                if name not in self._stopped:
                    self._stopped.append(name)
        self._before_switch = {}

    def _release(self) -> Iterator[None]:
        caller = self._caller
        self.builtin_found = False
        if self.controller_to_restore:
            yield from caller.wait(PAUSE)
        if self._before_switch:
            statuses = yield from caller.require(
                services.LIST_SERVICES, service_statuses
            )
            self._note_stopped(statuses)
        while self._stopped:
            yield from self._switch(self._stopped[0], 1)
            del self._stopped[0]
        if self._mode:
            yield from self._restore_mode(self._mode)
            self._mode = ""

    def _restore_mode(self, mode: str) -> Iterator[None]:
        timeout = ACTION_PATIENCE * self._parameters.reply_timeout
        for _ in range(self._parameters.attempts):
            code, _ = yield from self._caller.act(services.SELECT_MODE, {"name": mode})
            if (yield from self._mode_becomes(mode, timeout)):
                return
        if code:
            raise HandoverError(explain(services.SELECT_MODE, code))
        raise HandoverError(f"{mode!r} is not back")

    def _lie_down(self) -> Iterator[None]:
        """It returns once the robot lies still. Releasing it sooner would drop it."""
        timeout = self._parameters.lie_down_timeout
        start = self._now
        moved_at = start
        pose = self._state.q
        code = 0
        asked = 0
        while self._now - moved_at < _REST_TIME:
            if self._now - start > timeout:
                reason = "the robot did not lie down and rest"
                if code:
                    reason = explain(services.STAND_DOWN, code)
                raise HandoverError(f"{reason}; lay it down with the remote")
            is_lying = self._robot.is_lying(self._state.q)
            is_due = self._now - start >= asked * timeout / self._parameters.attempts
            if is_due and not is_lying:
                asked += 1
                code, _ = yield from self._caller.act(
                    services.STAND_DOWN, {}, patience=1
                )
            if not is_lying or np.abs(self._state.q - pose).max() > _REST_MOTION:
                moved_at = self._now
                pose = self._state.q
            yield from self._caller.wait(0.02)

    def _switch(self, name: str, on: int) -> Iterator[None]:
        call = services.SWITCH_SERVICE
        for _ in range(self._parameters.attempts):
            code, data = yield from self._caller.act(call, {"name": name, "switch": on})
            status = parsed(data, lambda reply: reply["status"])
            if not code and status == _PROTECTED_STATUS:
                code = services.PROTECTED
            if not code:
                return
            yield from self._caller.wait(PAUSE)
        raise HandoverError(explain(call, code))

    def _mode_becomes(self, wanted: str, timeout: float) -> Generator[None, None, bool]:
        end = self._now + timeout
        while (
            yield from self._caller.require(services.CHECK_MODE, mode_name)
        ) != wanted:
            if self._now >= end:
                return False
            yield from self._caller.wait(PAUSE)
        return True


def _legged_mode_name(reply: Any) -> str | None:
    """Form 0 has feet. On a robot with wheels we would leave four motors free."""
    name = mode_name(reply)
    if name is not None and reply.get("form") not in (None, "", "0", 0):
        raise HandoverError(
            f"motion_switcher reports form {reply['form']!r:.20}, a wheeled robot, "
            "which is unsupported"
        )
    return name


class BuiltinWatch:
    """After `start`, `poll` asks the robot now and then.

    `runs_by_status` tells the answer from the services' statuses, on old firmware.
    """

    def __init__(
        self, caller: Caller, runs_by_status: Callable[[dict[str, int]], bool]
    ) -> None:
        self.running: bool | None = None
        """The latest answer since `start`, if any."""
        self._caller = caller
        self._runs_by_status = runs_by_status
        self._asked_at: dict[int, float] = {}
        self._next_query_at = math.inf
        self._end = -math.inf
        self._has_switcher = False

    def start(self, now: float) -> None:
        if now > self._end:
            self._next_query_at = now
        self._end = now + _WATCH_TIME

    def cancel(self) -> None:
        self.running = None
        self._asked_at = {}
        self._end = -math.inf

    def poll(self, now: float) -> None:
        if not self._next_query_at <= now <= self._end:
            return
        self._next_query_at = now + _QUERY_PERIOD
        self._asked_at = {
            request: time
            for request, time in self._asked_at.items()
            if now - time < _LONGEST_ANSWER
        }
        self._asked_at[self._caller.send(services.CHECK_MODE)] = now
        if not self._has_switcher:
            self._asked_at[self._caller.send(services.LIST_SERVICES)] = now

    def on_response(self, service: str, response: Response) -> None:
        if response.code or response.id not in self._asked_at:
            return
        if service == services.CHECK_MODE.service:
            name = parsed(response.data, mode_name)
            if name is not None:
                self._has_switcher = True
                self.running = bool(name)
        elif not self._has_switcher:
            statuses = parsed(response.data, service_statuses)
            if statuses:
                self.running = self._runs_by_status(statuses)
