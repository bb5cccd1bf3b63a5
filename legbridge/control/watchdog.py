"""The watchdog's logic, and both ends of its protocol with the bridge.

The bridge sends ``legbridge/2 SESSION STATE``, where STATE is ``free``, ``holding`` or
``latched``. The watchdog answers ``legbridge/2 SESSION TIMEOUT TRIPPED``. A ``posed``
just before a ``holding`` says that the robot is in a fixed pose, which can wait longer;
losing it errs on the safe side. Other text is ignored.

Until it is answered, the bridge also sends ``legbridge/2 SESSION setup JSON``, with its
robot and its driver. ``legbridge/1`` has no setup, and stands for a Go2.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from legbridge.config.parameters import group, parameter
from legbridge.control.alarms import Alarm, Reaction
from legbridge.control.node_parameters import RealtimeParameters
from legbridge.control.robots_own import ROBOTS_OWN
from legbridge.events import Event, Level

FREE = "free"
HOLDING = "holding"
LATCHED = "latched"
_POSED = "posed"
PROTOCOL = "legbridge/2"
GO2_PROTOCOL = "legbridge/1"
SETUP = "setup"
_HEARTBEAT_PERIOD = 0.025  # s
_FREE_HEARTBEAT_PERIOD = 0.1  # s
_STATUS_PERIOD = 0.1  # s
_SETUP_AFTER = 0.3  # s without an answer
_STATUS_TIMEOUT = 0.6  # s
_EXIT_PATIENCE = 1.0  # s for which an exiting watchdog waits for a live bridge to damp
_SILENCE = {
    HOLDING: (
        Level.ERROR,
        "watchdog",
        "the bridge has fallen silent while it held the robot; sending damping",
    ),
    LATCHED: (
        Level.OK,
        "watchdog",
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
        ROBOTS_OWN,
        "The kd of those commands; -1 for the robot's own. With less, the robot drops "
        "faster.",
        "N m s/rad",
        ROBOTS_OWN,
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


def _fields(text: str, count: int) -> list[str] | None:
    fields = text.split()
    is_ours = len(fields) == count + 1 and fields[0] in (PROTOCOL, GO2_PROTOCOL)
    return fields[1:] if is_ours else None


class Supervisor:
    """The watchdog's end: decides when to damp."""

    def __init__(self, parameters: WatchdogParameters) -> None:
        self.parameters = parameters
        self.statuses: list[str] = []
        """To be sent to the bridge."""
        self.events: list[Event] = []
        self.session = ""
        """Of the bridge that is being watched."""
        self._protocol = PROTOCOL
        self._state = FREE
        self._heard_at = -math.inf
        self._answered_at = -math.inf
        self._damping_until = -math.inf
        self._tripped = ""  # the session that fell silent
        self._exit_at = math.inf
        self._timeout = parameters.timeout
        self._posed_session = ""

    def on_heartbeat(self, text: str, now: float) -> None:
        fields = _fields(text, 2)
        if not fields or fields[1] not in (FREE, HOLDING, LATCHED, _POSED):
            return
        session, state = fields
        # While one bridge holds the robot, a second gets no answer and cannot arm.
        if session != self.session and self._state != FREE:
            return
        if state == _POSED:
            self._posed_session = session
            return
        self._timeout = self.parameters.timeout
        if state == HOLDING and session == self._posed_session:
            self._timeout = max(self._timeout, self.parameters.hold_timeout)
        self._posed_session = ""
        if session == self._tripped and state == HOLDING:
            state = FREE  # it has yet to learn what happened, so damping goes on
        elif self._tripped and (session == self._tripped or state != FREE):
            self._tripped = ""
            self._damping_until = -math.inf
            self.events.append(
                Event(now, Level.OK, "watchdog", "a bridge has the robot again")
            )
        self.session = session
        self._protocol = text.split()[0]
        self._state = state
        self._heard_at = now
        if now - self._answered_at >= _STATUS_PERIOD * 0.9:
            self._answer(now)

    def damps(self, now: float) -> bool:
        """Whether damping is to be sent now."""
        if now >= self.deadline:
            self.events.append(Event(now, *_SILENCE[self._state]))
            self._tripped = self.session
            self._state = FREE
            self._damping_until = now + self.parameters.duration
            self._answer(now)
        return now < self._damping_until

    @property
    def damped_session(self) -> str:
        return self._tripped

    @property
    def deadline(self) -> float:
        """When the bridge will count as silent."""
        return math.inf if self._state == FREE else self._heard_at + self._timeout

    def shut_down(self, now: float) -> None:
        self._exit_at = min(self._exit_at, now + _EXIT_PATIENCE)

    def finished(self, now: float) -> bool:
        """Damping runs its course, and a bridge that hangs as it exits is caught."""
        if self._exit_at == math.inf or now < self._damping_until:
            return False
        if self._state != HOLDING:
            return True
        return self._heard_at >= self._exit_at

    def _answer(self, now: float) -> None:
        self._answered_at = now
        has_tripped = int(self._tripped == self.session)
        timeout = self.parameters.timeout
        self.statuses.append(f"{self._protocol} {self.session} {timeout} {has_tripped}")


class Heartbeat:
    """The bridge's end."""

    def __init__(self, session: int, hold_timeout: float, setup: str) -> None:
        self._setup = setup
        self._ever_watched = False
        self._session = str(session)
        self._hold_timeout = hold_timeout
        self._state = FREE
        self._posed = False
        self._sent_at = -math.inf
        self._unanswered_for = math.inf
        self._timeout = math.inf
        self._tripped = False

    def on_status(self, text: str) -> None:
        fields = _fields(text, 3)
        if (
            fields
            and fields[0] == self._session
            and fields[1].replace(".", "", 1).isdecimal()
        ):
            self._ever_watched = True
            self._unanswered_for = 0.0
            self._timeout = float(fields[1])
            self._tripped |= fields[2] == "1" and self._state == HOLDING

    def check(self) -> list[Alarm]:
        """Notice a watchdog that has not answered lately. Our pauses do not count."""
        if self._unanswered_for <= _STATUS_TIMEOUT:
            return []
        problem = (
            "no watchdog answers; start it with the launch file, "
            "and run only one bridge"
        )
        alarm = Alarm(
            "no_watchdog",
            Reaction.LIE_DOWN,
            problem,
            hold=0.0,
            allows_creeping=True,
            awaiting_peer=not self._ever_watched,
        )
        return [alarm]

    def overruled(self, now: float) -> bool:
        """Whether the watchdog has stepped in. After a pause, we can tell at once."""
        timeout = (
            max(self._timeout, self._hold_timeout) if self._posed else self._timeout
        )
        return self._state == HOLDING and (
            self._tripped or now - self._sent_at >= timeout
        )

    def beat(self, now: float, state: str, posed: bool) -> list[str]:
        """The heartbeats that are due. `posed` says that a fixed pose is held."""
        period = _FREE_HEARTBEAT_PERIOD if state == FREE else _HEARTBEAT_PERIOD
        if (
            state == self._state
            and posed == self._posed
            and now - self._sent_at < period
        ):
            return []
        self._unanswered_for += min(now - self._sent_at, _FREE_HEARTBEAT_PERIOD)
        self._state = state
        self._posed = posed
        self._sent_at = now
        self._tripped = False
        words = [_POSED, state] if posed else [state]
        if self._unanswered_for > _SETUP_AFTER:
            words.insert(0, f"{SETUP} {self._setup}")
        return [f"{PROTOCOL} {self._session} {word}" for word in words]
