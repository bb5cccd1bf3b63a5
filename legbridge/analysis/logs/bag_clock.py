"""Put a bag's states, and the messages beside them, on one clock."""

from __future__ import annotations

import heapq
from typing import Any, Iterable, Iterator, NamedTuple, Tuple

import numpy as np

from legbridge.analysis.logs.samples import PolicySteps, RecordedEvent, padded

SECOND = 10**9  # ns
LONGEST_SILENCE = 60.0  # s; beyond it, it is the recorder's clock that was set

Message = Tuple[int, str, bytes]
"""Arrival time in ns, topic and bytes."""

_STAMP_SCATTER = 0.03  # s; stamps that stray further from arrival follow another clock


def in_order(messages: Iterable[Message]) -> Iterator[Message]:
    """By time, for messages that were stored up to a second late.

    If one lies further back, it is the recorder's clock that has jumped.
    """
    waiting: list[tuple[int, int, Message]] = []
    newest = 0
    for number, message in enumerate(messages):
        time = message[0]
        has_jumped = time < newest - SECOND
        if has_jumped or time > newest:
            newest = time
        while waiting and (has_jumped or waiting[0][0] < newest - SECOND):
            yield heapq.heappop(waiting)[2]
        heapq.heappush(waiting, (time, number, message))
    yield from (entry[2] for entry in sorted(waiting))


class BagClock:
    """Time by the robot's clock, which is free of the network's jitter.

    Arrival stands in where that clock is of no use. Each clock also shows where the
    other one was set.
    """

    def __init__(self) -> None:
        self._is_ticking: bool | None = None
        self._last_arrival_ns: int | None = None
        self._arrival = 0.0
        self._elapsed = 0.0
        self._latest = 0.0

    def times(
        self, arrivals_ns: np.ndarray, robot_steps: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The times of the next states and their arrivals, s since the first state."""
        previous = self._last_arrival_ns
        self._last_arrival_ns = arrivals_ns[-1]
        previous = arrivals_ns[0] if previous is None else previous
        waits = np.diff(arrivals_ns, prepend=previous) / SECOND
        is_plausible = np.abs(robot_steps) < 1
        if self._is_ticking is None:
            self._is_ticking = _keeps_time(robot_steps, waits)
        is_trusted = self._is_ticking & is_plausible

        # Backwards, or far forwards while the robot's clock took an ordinary step.
        was_set = (waits < 0) | (waits > LONGEST_SILENCE)
        was_set |= is_trusted & (robot_steps > 0) & (waits > 10)
        waits[was_set] = np.where(is_trusted, robot_steps.clip(0), 0.0)[was_set]

        elapsed = self._elapsed + np.cumsum(np.where(is_trusted, robot_steps, waits))
        times = np.maximum.accumulate(elapsed.clip(min=self._latest))
        arrivals = self._arrival + np.cumsum(waits)
        self._elapsed = elapsed[-1]
        self._latest = times[-1]
        self._arrival = arrivals[-1]
        return times, arrivals


def _keeps_time(robot_steps: np.ndarray, waits: np.ndarray) -> bool:
    """Loose, since a simulator can run slowly.

    It rules out a clock that is never set, or that counts in another unit.
    """
    is_plausible = np.abs(robot_steps) < 1
    waited = waits[np.abs(waits) < 1].sum()
    counted = robot_steps[is_plausible].sum()
    return bool(is_plausible.mean() > 0.9 and counted > 0.1 * waited)


class SideMessage(NamedTuple):
    """A message that came between two states."""

    state: int
    """The index of the state before it, or -1."""
    time: int
    """Of its arrival, ns."""
    value: Any


def append_newest(commands: list[SideMessage], command: SideMessage) -> None:
    """Only the last command before each state counts."""
    if commands and commands[-1].state == command.state:
        commands.pop()
    commands.append(command)


def carried_over(commands: list[SideMessage]) -> list[SideMessage]:
    return [command._replace(state=-1) for command in commands[-1:]]


def in_force(
    commands: list[SideMessage], arrivals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each state: the index of the last command or -1, and its age in s or NaN."""
    follows = [command.state for command in commands]
    rows = np.searchsorted(follows, np.arange(len(arrivals))) - 1
    sent = np.array([*(command.time for command in commands), 0])
    return rows, np.where(rows < 0, np.nan, (arrivals - sent[rows]) / SECOND)


def on_state_clock(
    messages: list[SideMessage], arrivals: np.ndarray, state_times: np.ndarray
) -> np.ndarray:
    """When the messages came, on the clock of the states."""
    states = np.array([message.state for message in messages], int).clip(0)
    times = np.array([message.time for message in messages], np.int64)
    later = (times - arrivals[states]) / SECOND
    return state_times[states] + np.where(np.abs(later) < LONGEST_SILENCE, later, 0)


def spaced_by_stamps(time: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    """A sender's stamps are more even than arrival times, but have another zero."""
    if len(time) < 2 or np.mean(np.diff(stamps) > 0) <= 0.9:
        return time
    stamped = stamps + np.median(time - stamps)
    distance = np.abs(stamped - time)
    if np.quantile(distance, 0.9) >= _STAMP_SCATTER:
        return time
    return np.where(distance < 1, stamped, time)


def policy_steps(messages: list[SideMessage], time: np.ndarray) -> PolicySteps | None:
    if not messages:
        return None
    steps = [message.value for message in messages]
    width = max(len(step.observation) for step in steps)
    return PolicySteps(
        np.maximum.accumulate(time),
        policy=np.array([step.policy for step in steps]),
        command=np.array([step.command for step in steps]),
        action=np.array([step.action for step in steps]),
        observation=np.array([padded(step.observation, width) for step in steps]),
    )


def recorded_events(
    messages: list[SideMessage], times: np.ndarray
) -> tuple[RecordedEvent, ...]:
    events = []
    for message, time in zip(messages, times.tolist()):
        name, _, text = message.value.partition(": ")
        events.append(RecordedEvent(time, name, text))
    return tuple(events)
