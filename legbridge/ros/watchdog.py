"""The watchdog node, which carries messages to and from `control.watchdog.Watchdog`."""

from __future__ import annotations

import sys
import time
from functools import partial
from typing import Any, Callable, Sequence

from legbridge import topics
from legbridge.control.watchdog import Watchdog, WatchdogParameters
from legbridge.drivers.registry import create_driver
from legbridge.drivers.wire.standard import decode_string, encode_string
from legbridge.ros.configured import ConfiguredNode
from legbridge.ros.node import log_event, repeat_last
from legbridge.ros.realtime import Collector, schedule
from legbridge.ros.signals import StopSignal, leave_launchers_job
from legbridge.topics import Message


class WatchdogNode(ConfiguredNode[WatchdogParameters]):
    """Damp the motors if the bridge dies or hangs while it holds the robot."""

    NAME = "watchdog"
    KIND = WatchdogParameters
    CONFIG = "config/bridge.yaml"
    REAL_TIME = True

    def start(self) -> None:
        leave_launchers_job()  # whatever kills the bridge must not kill us too
        realtime = self.settings.realtime
        self._watchdog = Watchdog(self.settings, create_driver)
        self._senders: dict[str, Callable[[bytes], None]] = {}
        self._urgent: dict[str, Any] = {}
        self._send_status = self._publisher(topics.WATCHDOG_STATUS)
        self._wake_for(topics.HEARTBEAT, self._on_heartbeat)
        for warning in schedule(realtime.priority, realtime.cpus):
            self.log.warning(warning)
        Collector()

    def _publisher(self, topic: topics.Topic) -> Callable[[bytes], None]:
        return self.publisher(topic.in_simulation(self.settings.simulated))

    def _wake_for(self, topic: topics.Topic, callback: Callable[[bytes], None]) -> None:
        on_wire = topic.in_simulation(self.settings.simulated)
        self._urgent[topic.name] = self.subscribe(on_wire, callback)
        use_wait_set = self.settings.realtime.wait_set
        self.wake_only_for(
            *self._urgent.values(), poll_period=0.2, use_wait_set=use_wait_set
        )

    def _on_heartbeat(self, data: bytes) -> None:
        self._watchdog.on_heartbeat(decode_string(data), time.monotonic())

    def _on_state(self, topic: str, data: bytes) -> None:
        self._watchdog.on_state(topic, data, time.monotonic())

    def _connect_driver(self) -> None:
        """A passive bridge sends no heartbeat, and must have no writer beside it."""
        driver = self._watchdog.driver
        if driver is None:
            return
        for topic in driver.command_topics:
            if topic.name not in self._senders:
                self._senders[topic.name] = self._publisher(topic._replace(depth=1))
        for topic in driver.state_topics if driver.sends_torques else ():
            if topic.name not in self._urgent:
                self._wake_for(topic, partial(self._on_state, topic.name))

    def _send(self, commands: Sequence[Message]) -> None:
        for topic, data in commands:
            self._senders[topic](data)

    def _step(self) -> None:
        watchdog = self._watchdog
        self.spin_once(watchdog.deadline - time.monotonic())
        self._connect_driver()
        output = watchdog.step(time.monotonic())
        self._send(output.commands)
        for status in output.statuses:
            self._send_status(encode_string(status))
        for event in output.events:
            log_event(self, event)

    def run(self, stop: StopSignal) -> None:
        while not stop.received:
            self._step()

    def close(self) -> None:
        self._watchdog.shut_down(time.monotonic())
        while not self._watchdog.is_finished(time.monotonic()):
            self._step()
        repeat_last(self._watchdog.last_messages(time.monotonic()), self._send)


main = WatchdogNode.main

if __name__ == "__main__":
    sys.exit(main())
