"""What is wrong at present.

A guard returns an `Alarm` for as long as it finds something wrong. `Alarms` keeps each
one for a moment longer, and logs it when it begins.
"""

from __future__ import annotations

import math
from enum import IntEnum
from typing import Iterable, NamedTuple

from legbridge.events import Event, Level

_WARNING_HOLD = 2.0  # s; this keeps a flickering warning from filling the log
_NOTE_INTERVAL = 10.0  # s
_DISCOVERY_TIME = 3.0  # s


class Reaction(IntEnum):
    """From the mildest to the most drastic."""

    NOTE = 0
    """A limit has acted. That is counted, and is no fault."""
    WARN = 1
    SLOW = 2
    STAND = 3
    """The policy brings the robot to rest."""
    FALL_BACK = 4
    """The fallback policy takes over, and brings the robot to rest."""
    HOLD = 5
    """Leave the policy as soon as may be, since it cannot be relied on."""
    LIE_DOWN = 6
    """Lie down, and then latch damping."""
    DAMP = 7


class Alarm(NamedTuple):
    name: str
    reaction: Reaction
    message: str
    hold: float = 0.1
    """For how long it outlasts the last check that returned it, s."""
    allows_creeping: bool = False
    """Whether the policy can still take the robot to level ground, at a slow walk."""
    allows_braking: bool = False
    """Whether the policy can still slow the robot, before a fixed pose takes over."""
    awaiting_peer: bool = False
    """It is about a peer that discovery may still find, so it is not logged yet."""
    blames_policy: bool = False
    """Whether the robot and its sensors are sound, so that a fallback can save it."""
    details: str = ""
    """More lines for the log, such as a traceback."""

    def __str__(self) -> str:
        return f"{self.name}: {self.message}"


def note(name: str, message: str) -> Alarm:
    return Alarm(name, Reaction.NOTE, message)


class Alarms:
    def __init__(self) -> None:
        self.active: dict[str, Alarm] = {}
        self.interventions: dict[str, int] = {}
        """How often each limit has acted."""
        self._until: dict[str, float] = {}
        self._first_sounded_at = math.inf
        self._logged: dict[str, Reaction] = {}
        self._noted_at: dict[str, float] = {}

    def sound(self, now: float, alarms: Iterable[Alarm]) -> list[Event]:
        """Raise or renew `alarms`, drop those that have run out, and give the news."""
        events = []
        for alarm in alarms:
            if alarm.reaction is Reaction.NOTE:
                if self._count(now, alarm.name):
                    events.append(Event(now, Level.OK, alarm.name, alarm.message))
            elif self._raise(now, alarm):
                text = f"{alarm.message}\n{alarm.details}".rstrip()
                events.append(Event(now, Level.WARN, alarm.name, text))
        for name in [name for name, until in self._until.items() if until < now]:
            del self.active[name], self._until[name]
            self._logged.pop(name, None)
        return events

    def worst(
        self, at_least: Reaction = Reaction.WARN, apart_from: str = ""
    ) -> Alarm | None:
        """The most drastic alarm, and of equals the earliest."""
        alarms = (one for one in self.at_least(at_least) if one.name != apart_from)
        return max(alarms, key=lambda alarm: alarm.reaction, default=None)

    def at_least(self, reaction: Reaction) -> list[Alarm]:
        return [one for one in self.active.values() if one.reaction >= reaction]

    def asking_for(self, reaction: Reaction) -> Alarm | None:
        alarms = (one for one in self.active.values() if one.reaction is reaction)
        return next(alarms, None)

    def _count(self, now: float, name: str) -> bool:
        """Whether the limit is due to be mentioned again."""
        self.interventions[name] = self.interventions.get(name, 0) + 1
        if now - self._noted_at.get(name, -math.inf) < _NOTE_INTERVAL:
            return False
        self._noted_at[name] = now
        return True

    def _raise(self, now: float, alarm: Alarm) -> bool:
        """Whether the alarm is news."""
        name = alarm.name
        present = self.active.get(name)
        if present and present.reaction > alarm.reaction and now <= self._until[name]:
            return False
        self.active[name] = alarm
        hold = _WARNING_HOLD if alarm.reaction is Reaction.WARN else alarm.hold
        self._until[name] = now + hold
        self._first_sounded_at = min(self._first_sounded_at, now)
        if alarm.awaiting_peer and now - self._first_sounded_at < _DISCOVERY_TIME:
            return False
        if alarm.reaction <= self._logged.get(name, Reaction.NOTE):
            return False
        self._logged[name] = alarm.reaction
        return True


class Persistence:
    """Tells whether a condition has held without a break for `duration` seconds."""

    def __init__(self, duration: float) -> None:
        self._duration = duration
        self._since = math.inf

    def lasts(self, now: float, condition: bool) -> bool:
        if not condition:
            self._since = math.inf
            return False
        self._since = min(self._since, now)
        return now - self._since >= self._duration
