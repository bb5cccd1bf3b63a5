"""Record all that passes through a bridge, in the node and in a simulation alike."""

from __future__ import annotations

from typing import Any, Callable

from legbridge.control.bridge import Bridge, Output
from legbridge.drivers.wire.standard import encode_string
from legbridge.events import Event
from legbridge.parameters import flatten
from legbridge.recording.format import (
    MOTOR_COMMAND,
    POLICY_STEP,
    encode_motor_command,
    encode_policy_step,
    run_metadata,
)
from legbridge.recording.recorder import Recorder
from legbridge.topics import MODE, Topic

_MOTOR_COMMANDS = Topic("~/motor_command", MOTOR_COMMAND, "The targets and the gains.")
_POLICY_STEPS = Topic("~/policy_step", POLICY_STEP, "What the policy saw and did.")
_EVENTS = Topic("~/events", "std_msgs/String", "The bridge's log.")


def describe_run(bridge: Bridge, estimator: Any) -> dict[str, Any]:
    """A recording's metadata."""
    policies = {policy.name: policy for policy in bridge.slots.loaded}
    return run_metadata(bridge.robot, policies, estimator, flatten(bridge.parameters))


class Journal:
    """`full_name` resolves a topic's name as the bridge node does. Times are in ns."""

    def __init__(
        self, bridge: Bridge, recorder: Recorder, full_name: Callable[[str], str]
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
        self._add_command = self.channel(_MOTOR_COMMANDS)
        self._add_step = self.channel(_POLICY_STEPS)
        self._add_event = self.channel(_EVENTS)
        self._add_mode = self.channel(MODE)

    def channel(self, topic: Topic) -> Callable[[int, bytes], None]:
        name = self._full_name(topic.name)
        return self._recorder.channel(name, topic.kind, latched=topic.latched)

    def on_step(self, time: int, output: Output) -> None:
        """Its messages and its events are recorded by those who send and log them."""
        if self._keeps_commands and output.motors:
            self._add_command(time, encode_motor_command(output.motors))
        if output.policy_step:
            self._add_step(time, encode_policy_step(output.policy_step))

    def on_event(self, time: int, event: Event) -> None:
        self._add_event(time, encode_string(f"{event.name}: {event.message}"))
        if event.name == "mode":
            self.on_mode(time, event.message)

    def on_mode(self, time: int, mode: str) -> None:
        self._add_mode(time, encode_string(mode))
