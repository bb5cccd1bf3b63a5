"""Carry a driver's topics between ROS and the bridge, and record them."""

from __future__ import annotations

import time
from collections import deque
from functools import partial
from typing import Any, Callable, Sequence

from legbridge.control.bridge import Bridge, Output
from legbridge.recording.journal import Journal
from legbridge.ros.node import Node
from legbridge.topics import Message, Topic

_STALE_COMMAND = 0.05  # s; after a longer pause, the watchdog may have taken over
_SHARED_DEPTH = 3  # messages, among which one is ours


class RobotLink:
    def __init__(self, node: Node, bridge: Bridge, journal: Journal) -> None:
        self.latencies: list[float] = []
        """From taking a state to publishing its command, s."""
        self._node = node
        self._bridge = bridge
        self._record = journal.messages
        self._states: list[Message] = []
        driver = bridge.driver
        self._sent: deque[bytes] = deque(
            maxlen=sum(topic.depth for topic in driver.command_topics)
        )
        self._publishers = {}
        if not bridge.parameters.listens_only:
            commands = [topic._replace(depth=1) for topic in driver.command_topics]
            for topic in (*commands, *driver.request_topics):
                self._publishers[topic.name] = node.publisher(self._on_wire(topic))
            self._subscribe(driver.response_topics, self._on_report)
        self.commands = self._subscribe(driver.command_topics, self._on_command)
        """The subscriptions to these topics, by name. So are the next two."""
        self.reports = self._subscribe(driver.report_topics, self._on_report)
        states = driver.state_topics
        if not bridge.parameters.realtime.wait_set:
            # An executor takes one message at a time, so a queue would grow old.
            states = tuple(
                topic._replace(depth=_SHARED_DEPTH if topic.is_shared else 1)
                for topic in states
            )
        self.states = self._subscribe(states, self._on_state)

    def step(self, is_forced: bool = False) -> Output | None:
        """Step the bridge and send its messages, if states have come or it is due."""
        now = time.monotonic()
        states = self._states
        if not (states or is_forced or now >= self._bridge.deadline):
            return None
        self._states = []
        output = self._bridge.step(now, states)
        if output.commands and time.monotonic() - now < _STALE_COMMAND:
            self.send_commands(output.commands)
            if states:
                self.latencies.append(time.monotonic() - now)
        for topic, data in output.requests:
            self._publishers[topic](data)
        return output

    def send_commands(self, commands: Sequence[Message]) -> None:
        for topic, data in commands:
            self._publishers[topic](data)
            self._sent.appendleft(data)
            if topic in self._record:
                self._record[topic](time.time_ns(), data)

    def _on_wire(self, topic: Topic) -> Topic:
        return topic.in_simulation(self._bridge.parameters.simulated)

    def _subscribe(
        self, topics: Sequence[Topic], receive: Callable[[str, bytes], None]
    ) -> dict[str, Any]:
        subscribe = self._node.subscribe
        return {
            topic.name: subscribe(self._on_wire(topic), partial(receive, topic.name))
            for topic in topics
        }

    def _on_state(self, topic: str, data: bytes) -> None:
        self._record[topic](self._node.arrival(), data)
        self._states.append((topic, data))

    def _on_report(self, topic: str, data: bytes) -> None:
        if topic in self._record:
            self._record[topic](self._node.arrival(), data)
        self._bridge.on_report(topic, data, time.monotonic())

    def _on_command(self, topic: str, data: bytes) -> None:
        if data in self._sent:  # our own come back too
            return
        if topic in self._record:
            self._record[topic](self._node.arrival(), data)
        self._bridge.on_command(topic, data, time.monotonic())
