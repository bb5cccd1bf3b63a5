"""The watchdog: heartbeats in, damping out. `heartbeat.py` has the protocol."""

from __future__ import annotations

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Callable, NamedTuple, Sequence

from legbridge.control.driver import RELEASE_TIME, Driver
from legbridge.control.heartbeat import FREE, HOLDING, LATCHED, POSED, PROTOCOL, SETUP
from legbridge.control.parameters import BridgeParameters, RealtimeParameters, resolve
from legbridge.control.postures import damping
from legbridge.errors import MalformedMessage
from legbridge.events import Event, Level
from legbridge.parameters import FROM_ROBOT_FILE, group, parameter, updated
from legbridge.robot import Robot
from legbridge.state import MotorCommand
from legbridge.topics import Message

_STATUS_PERIOD = 0.1  # s
_LONGEST_SLEEP = 0.1  # s
_EXIT_PATIENCE = 1.0  # s for which an exiting watchdog waits for a live bridge to damp
_MOST_SESSIONS = 16
_SILENCE = {
    HOLDING: (
        Level.ERROR,
        "the bridge has fallen silent while it held the robot; sending damping",
    ),
    LATCHED: (
        Level.OK,
        "the bridge has left the robot damped; keeping it so for a while",
    ),
}


@dataclass(frozen=True)
class WatchdogParameters:
    timeout: float = parameter(
        0.12,
        "Silence of a bridge that walks the robot, before damping is sent. With less, "
        "a busy computer drops the robot; with more, it walks on unguided.",
        "s",
        0.06,
        1.0,
    )
    hold_timeout: float = parameter(
        0.5,
        "Silence of a bridge that holds a fixed pose, before damping is sent. With "
        "less, a short pause drops the robot. With more, no stop chord is seen for "
        "longer.",
        "s",
        0.06,
        2.0,
    )
    rate: float = parameter(
        200.0,
        "Rate at which damping commands are published. A low rate matters only to "
        "motors that go slack without commands, and then drops the robot.",
        "Hz",
        50.0,
        500.0,
    )
    kd: float = parameter(
        FROM_ROBOT_FILE,
        "The kd of those commands; -1 for the robot's own. With less, the robot drops "
        "faster.",
        "N m s/rad",
        FROM_ROBOT_FILE,
        shares=(1 / 6, 8 / 3),
    )
    duration: float = parameter(
        10.0,
        "How long damping is sent. If it is too short, the robot may go slack before "
        "it is down. If it is too long, it fights the next controller.",
        "s",
        2.0,
        3600.0,
    )
    simulated: bool = parameter(
        False,
        "Use the topics under sim/, as a simulated bridge does. If the two differ, the "
        "bridge finds no watchdog.",
    )
    realtime: RealtimeParameters = group(RealtimeParameters)


class WatchdogOutput(NamedTuple):
    commands: Sequence[Message]
    statuses: Sequence[str]
    """For the bridge."""
    events: Sequence[Event]


class _Setup(NamedTuple):
    driver: Driver
    damping: MotorCommand


class Watchdog:
    """Call `step` after each message and at `deadline`.

    It answers only a bridge whose robot it can damp, so no other bridge can arm.
    """

    def __init__(
        self,
        parameters: WatchdogParameters,
        create_driver: Callable[[Robot, BridgeParameters], Driver],
    ) -> None:
        self.deadline = -math.inf
        self._parameters = parameters
        self._create_driver = create_driver
        self._setups: dict[str, _Setup | None] = {}
        self._statuses: list[str] = []
        self._events: list[Event] = []
        # The bridge that is being watched.
        self._session = ""
        self._state = FREE
        self._is_posed = False
        self._heard_at = -math.inf
        self._answered_at = -math.inf
        self._timeout = parameters.timeout
        # The bridge that has fallen silent.
        self._silent_session = ""
        self._damping_until = -math.inf
        self._damped_at = -math.inf
        self._damping_due = -math.inf
        self._exit_at = math.inf

    def step(self, now: float) -> WatchdogOutput:
        if now >= self._silent_at:
            self._log(now, *_SILENCE[self._state])
            self._silent_session = self._session
            self._state = FREE
            self._damping_until = now + self._parameters.duration
            self._answer(now)
        output = WatchdogOutput(self._commands(now), self._statuses, self._events)
        self._statuses, self._events = [], []
        return output

    def _commands(self, now: float) -> Sequence[Message]:
        setup = self._setup
        period = 1 / self._parameters.rate
        if now >= self._damping_until or setup is None:
            released = self.last_messages(now)
            sleep = period if released else _LONGEST_SLEEP
            self.deadline = min(self._silent_at, now + sleep)
            return released
        if now < self._damping_due:
            return ()
        # A late wake-up must not put off all later commands.
        self._damping_due = max(self._damping_due + period, now + period / 2)
        self.deadline = self._damping_due
        self._damped_at = now
        return setup.driver.encode(setup.damping, now)

    def on_heartbeat(self, text: str, now: float) -> None:
        protocol, session, word, rest = (*text.split(None, 3), "", "", "", "")[:4]
        if protocol != PROTOCOL:
            return
        if word == SETUP and session not in self._setups:
            self._learn(session, rest, now)
        # While one bridge holds the robot, a second gets no answer.
        is_second = session != self._session and self._state != FREE
        if is_second or rest or not self._setups.get(session):
            return
        if word == POSED:
            self._session, self._is_posed = session, True
        elif word in (FREE, HOLDING, LATCHED):
            self._on_sign_of_life(session, word, now)

    def _on_sign_of_life(self, session: str, state: str, now: float) -> None:
        parameters = self._parameters
        self._timeout = parameters.timeout
        if state == HOLDING and self._is_posed and session == self._session:
            self._timeout = max(parameters.timeout, parameters.hold_timeout)
        self._is_posed = False
        has_woken = session == self._silent_session
        if has_woken and state == HOLDING:
            state = FREE  # it has yet to learn what happened, so damping goes on
        elif has_woken or (self._silent_session and state != FREE):
            self._silent_session = ""
            self._damping_until = -math.inf
            self._log(now, Level.OK, "a bridge has the robot again")
        self._session = session
        self._state = state
        self._heard_at = now
        if now - self._answered_at >= _STATUS_PERIOD * 0.9:
            self._answer(now)

    def on_state(self, topic: str, data: bytes, now: float) -> None:
        """For a driver that `sends_torques`. Each state is answered while we damp."""
        driver = self.driver
        with suppress(MalformedMessage):
            if driver and driver.receive(topic, data, now):
                self._damping_due = -math.inf

    def shut_down(self, now: float) -> None:
        self._exit_at = min(self._exit_at, now + _EXIT_PATIENCE)

    def is_finished(self, now: float) -> bool:
        """Damping runs its course, and a bridge that hangs as it exits is caught."""
        if self._exit_at == math.inf or now < self._damping_until:
            return False
        return self._state != HOLDING or self._heard_at >= self._exit_at

    def last_messages(self, now: float) -> Sequence[Message]:
        """Damping that has run its course must leave no torque on."""
        has_just_ended = self._silent_session and now - self._damped_at < RELEASE_TIME
        return self.driver.encode_release() if has_just_ended and self.driver else ()

    @property
    def driver(self) -> Driver | None:
        """That of the robot which is being damped or watched."""
        return self._setup.driver if self._setup else None

    @property
    def _setup(self) -> _Setup | None:
        return self._setups.get(self._silent_session or self._session)

    @property
    def _silent_at(self) -> float:
        return math.inf if self._state == FREE else self._heard_at + self._timeout

    def _learn(self, session: str, text: str, now: float) -> None:
        in_use = (self._session, self._silent_session)
        if len(self._setups) >= _MOST_SESSIONS:
            del self._setups[next(old for old in self._setups if old not in in_use)]
        self._setups[session] = None
        try:
            setup = json.loads(text)
            robot = Robot.from_dict(setup["robot"])
            parameters = updated(BridgeParameters(), setup["parameters"])
            kd = resolve(self._parameters, "kd", robot.gains.damping_kd, robot)
            driver = self._create_driver(robot, parameters)
            self._setups[session] = _Setup(driver, damping(robot, kd))
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RecursionError,
        ) as error:
            self._log(
                now, Level.ERROR, f"this bridge's robot cannot be watched: {error}"
            )

    def _answer(self, now: float) -> None:
        self._answered_at = now
        has_tripped = int(self._silent_session == self._session)
        timeout = self._parameters.timeout
        self._statuses.append(f"{PROTOCOL} {self._session} {timeout} {has_tripped}")

    def _log(self, now: float, level: Level, message: str) -> None:
        self._events.append(Event(now, level, "watchdog", message))
