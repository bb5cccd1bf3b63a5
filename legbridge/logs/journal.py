"""Record all that passes through a bridge, in the node and in a simulation alike."""

from __future__ import annotations

from typing import Any, Callable

from legbridge.config.parameters import flatten
from legbridge.control.bridge import Bridge, Output
from legbridge.events import Event
from legbridge.logs.channels import Channels
from legbridge.logs.metadata import run_metadata
from legbridge.wire.standard import encode_string
from legbridge.wire.topics import Topic


def describe_run(bridge: Bridge, estimator: Any) -> dict[str, Any]:
    """A recording's metadata."""
    policies = {policy.name: policy for policy in bridge.slots.loaded}
    return run_metadata(bridge.robot, policies, estimator, flatten(bridge.parameters))


class Journal:
    """`full_name` resolves a topic's name as the bridge node does. Times are in ns."""

    def __init__(
        self, bridge: Bridge, recorder: Channels, full_name: Callable[[str], str]
    ) -> None:
        self._recorder = recorder
        self._full_name = full_name
        driver = bridge.driver
        topics = (*driver.state_topics, *driver.report_topics)
        # A lone message holds a whole command. Otherwise the command itself is kept.
        self._keeps_commands = driver.sends_torques or len(driver.command_topics) > 1
        if not self._keeps_commands:
            topics += driver.command_topics
        self.messages = {topic.name: self.channel(topic) for topic in topics}
        """By topic, the functions that record the driver's messages."""
        self._add_command = recorder.motor_commands(full_name("~/motor_command"))
        self._add_step = recorder.policy_steps(full_name("~/policy_step"))
        self._add_event = recorder.events(full_name("~/events"))
        self._add_mode = self.channel(
            Topic("~/mode", "std_msgs/String", "", latched=True)
        )

    def channel(self, topic: Topic) -> Callable[[int, bytes], None]:
        name = self._full_name(topic.name)
        return self._recorder.channel(name, topic.kind, latched=topic.latched)

    def on_step(self, time: int, output: Output) -> None:
        """Its messages and its events are recorded by those who send and log them."""
        if self._keeps_commands and output.motors:
            self._add_command(time, output.motors)
        if output.policy_step:
            self._add_step(time, output.policy_step)

    def on_event(self, time: int, event: Event) -> None:
        self._add_event(time, event)
        if event.name == "mode":
            self.on_mode(time, event.message)

    def on_mode(self, time: int, mode: str) -> None:
        self._add_mode(time, encode_string(mode))
