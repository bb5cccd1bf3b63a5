"""Events to the log, and statuses to /diagnostics."""

from __future__ import annotations

from typing import Callable, Sequence

from legbridge.core.events import Event, Level, Status
from legbridge.ros import topics
from legbridge.ros.node import Node
from legbridge.wire.standard import encode_diagnostics


def log_event(node: Node, event: Event) -> None:
    # rclpy ties a severity to each line of code that logs.
    text = f"{event.name}: {event.message}"
    if event.level == Level.ERROR:
        node.get_logger().error(text)
    elif event.level == Level.WARN:
        node.get_logger().warning(text)
    else:
        node.get_logger().info(text)


def diagnostics_publisher(node: Node) -> Callable[[Sequence[Status]], None]:
    """A function that publishes statuses, each under the node's name, as in ``go2/bridge: guards``."""
    send, source = node.publisher(topics.DIAGNOSTICS), node.full_name("~")[1:]
    return lambda statuses: send(encode_diagnostics(node.stamp(), source, statuses))
