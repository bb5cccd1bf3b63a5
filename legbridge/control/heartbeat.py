"""The protocol between the bridge and its watchdog, and the bridge's end of it.

The bridge sends ``legbridge/2 SESSION STATE``, where STATE is ``free``, ``holding`` or
``latched``. The watchdog answers ``legbridge/2 SESSION TIMEOUT TRIPPED``. A ``posed``
just before a ``holding`` says that the robot is in a fixed pose, which can wait longer;
losing it errs on the safe side. Other text is ignored.

Until it is answered, the bridge also sends ``legbridge/2 SESSION setup JSON``, with its
robot and its driver. The watchdog answers only a bridge whose robot it can damp.
"""

from __future__ import annotations

import math

from legbridge.control.alarms import Alarm, Reaction

FREE = "free"
HOLDING = "holding"
LATCHED = "latched"
POSED = "posed"
PROTOCOL = "legbridge/2"
SETUP = "setup"
_HEARTBEAT_PERIOD = 0.025  # s
_FREE_HEARTBEAT_PERIOD = 0.1  # s
_SETUP_AFTER = 0.3  # s without an answer
_STATUS_TIMEOUT = 0.6  # s


class Heartbeat:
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
        fields = text.split()
        if len(fields) != 4 or fields[:2] != [PROTOCOL, self._session]:
            return
        timeout, has_tripped = fields[2:]
        if timeout.replace(".", "", 1).isdecimal():
            self._ever_watched = True
            self._unanswered_for = 0.0
            self._timeout = float(timeout)
            self._tripped |= has_tripped == "1" and self._state == HOLDING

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
        words = [POSED, state] if posed else [state]
        if self._unanswered_for > _SETUP_AFTER:
            words.insert(0, f"{SETUP} {self._setup}")
        return [f"{PROTOCOL} {self._session} {word}" for word in words]
