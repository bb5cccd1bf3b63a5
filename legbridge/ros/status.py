"""What the bridge is doing, as latched topics for state machines and displays."""

from __future__ import annotations

import math

from sensor_msgs.msg import BatteryState

from legbridge.control.bridge import Bridge
from legbridge.events import Event
from legbridge.ros import topics
from legbridge.ros.node import Node
from legbridge.wire.standard import encode_string

_MODE_PERIOD = 0.5  # s; it is repeated for subscribers that are not latched


class StatusTopics:
    def __init__(self, node: Node, bridge: Bridge) -> None:
        self._node = node
        self._bridge = bridge
        self._send_mode = node.publisher(topics.MODE._replace(depth=1))
        self._senders = {
            topic: node.publisher(topic)
            for topic in (topics.FAULT, topics.ACTIVE_POLICY, topics.POLICIES)
        }
        self._sent: dict[topics.Topic, str] = {}
        self._battery = node.advertise(topics.BATTERY)
        self._publish_changes()
        node.every(
            _MODE_PERIOD, lambda: self._send_mode(encode_string(bridge.mode.value))
        )
        node.every(
            1 / bridge.parameters.publish.diagnostics_rate, self._publish_battery
        )

    def on_change(self, event: Event) -> None:
        self._publish_changes()
        if event.name == "mode":
            self._send_mode(encode_string(event.message))

    def _publish_changes(self) -> None:
        bridge = self._bridge
        names = [policy.name for policy in bridge.slots.policies]
        texts = {
            topics.FAULT: bridge.fault,
            topics.ACTIVE_POLICY: bridge.policy.name if bridge.policy else "",
            topics.POLICIES: "\n".join(names),
        }
        for topic, text in texts.items():
            if text != self._sent.get(topic):
                self._sent[topic] = text
                self._senders[topic](encode_string(text))

    def _publish_battery(self) -> None:
        health = self._bridge.guards.health
        is_reported = health.battery is not None or health.voltage is not None
        if not (is_reported and self._battery.get_subscription_count()):
            return
        unknown = ("current", "charge", "capacity", "design_capacity", "temperature")
        message = BatteryState(present=True, **dict.fromkeys(unknown, math.nan))
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.voltage = float(health.voltage or math.nan)
        message.percentage = (health.battery or math.nan) / 100
        self._battery.publish(message)
