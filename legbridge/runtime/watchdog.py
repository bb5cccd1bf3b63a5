"""The watchdog: heartbeats in, damping out."""

from __future__ import annotations

import json
import math
from contextlib import suppress
from typing import NamedTuple, Sequence

from legbridge.config.parameters import updated
from legbridge.control.bridge_parameters import BridgeParameters
from legbridge.control.driver import RELEASE_TIME, Driver
from legbridge.control.postures import damping
from legbridge.control.robots_own import filled
from legbridge.control.watchdog import (
    GO2_PROTOCOL,
    PROTOCOL,
    SETUP,
    Supervisor,
    WatchdogParameters,
)
from legbridge.drivers.registry import create_driver
from legbridge.errors import InputError
from legbridge.events import Event, Level
from legbridge.robot import Robot
from legbridge.state import MotorCommand
from legbridge.wire.cdr import MalformedMessage
from legbridge.wire.topics import Message

_LONGEST_SLEEP = 0.1  # s
_MOST_SESSIONS = 16


class _Setup(NamedTuple):
    driver: Driver
    damping: MotorCommand


class Watchdog:
    """Call `tick` after each heartbeat and at `deadline`.

    Then empty `statuses` and `events`. It answers only a bridge that it can back up.
    """

    def __init__(self, parameters: WatchdogParameters) -> None:
        self._parameters = parameters
        self._supervisor = supervisor = Supervisor(parameters)
        self.statuses = supervisor.statuses
        self.events = supervisor.events
        self.shut_down = supervisor.shut_down
        self.finished = supervisor.finished
        self.deadline = -math.inf
        self._due = -math.inf
        self._damped_at = -math.inf
        self._setups: dict[str, _Setup | None] = {}

    @property
    def driver(self) -> Driver | None:
        """That of the robot which is being damped or watched."""
        setup = self._setup()
        return setup.driver if setup else None

    def on_heartbeat(self, text: str, now: float) -> None:
        protocol, session, word, rest = (*text.split(None, 3), "", "", "", "")[:4]
        is_setup = protocol == PROTOCOL and word == SETUP
        if session not in self._setups and (is_setup or protocol == GO2_PROTOCOL):
            self._learn(session, rest if is_setup else "", now)
        if self._setups.get(session) and not is_setup:
            self._supervisor.on_heartbeat(text, now)

    def on_state(self, topic: str, data: bytes, now: float) -> None:
        """For a driver that needs states. Each one is answered while we damp."""
        driver = self.driver
        with suppress(MalformedMessage):
            if driver and driver.receive(topic, data, now):
                self._due = -math.inf

    def tick(self, now: float) -> Sequence[Message]:
        """The commands to publish, if any."""
        is_damping = self._supervisor.damps(now)
        setup = self._setup()
        if not (is_damping and setup):
            released = self.last_messages(now)
            sleep = 1 / self._parameters.rate if released else _LONGEST_SLEEP
            self.deadline = min(self._supervisor.deadline, now + sleep)
            return released
        if now < self._due:
            return ()
        self._due = now + 1 / self._parameters.rate
        self.deadline = self._due
        self._damped_at = now
        return setup.driver.encode(setup.damping, now)

    def last_messages(self, now: float) -> Sequence[Message]:
        """Damping that has run its course must leave no torque on."""
        driver = self.driver
        has_just_ended = now - self._damped_at < RELEASE_TIME
        if driver and has_just_ended and self._supervisor.damped_session:
            return driver.encode_release()
        return ()

    def _setup(self) -> _Setup | None:
        supervisor = self._supervisor
        return self._setups.get(supervisor.damped_session or supervisor.session)

    def _learn(self, session: str, text: str, now: float) -> None:
        in_use = (self._supervisor.session, self._supervisor.damped_session)
        if len(self._setups) >= _MOST_SESSIONS:
            del self._setups[next(old for old in self._setups if old not in in_use)]
        self._setups[session] = None
        try:
            setup = json.loads(text) if text else {}
            robot = Robot.from_dict(setup["robot"]) if setup else Robot.load()
            parameters = updated(BridgeParameters(), setup.get("parameters", {}))
            kd = filled("kd", self._parameters.kd, robot.gains.damping_kd, robot)
            driver = create_driver(robot, parameters)
            self._setups[session] = _Setup(driver, damping(robot, kd))
        except (
            InputError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
        ) as error:
            problem = f"this bridge's robot cannot be watched: {error}"
            self.events.append(Event(now, Level.ERROR, "watchdog", problem))
