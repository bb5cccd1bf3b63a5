"""Events to the log, and statuses to /diagnostics."""

from __future__ import annotations

from typing import Callable, Iterable

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from legbridge.core.events import Event, Level, Status
from legbridge.ros import topics
from legbridge.ros.node import Node


def log_event(node: Node, event: Event) -> None:
    # rclpy ties a severity to each line of code that logs.
    text = f"{event.name}: {event.message}"
    if event.level == Level.ERROR:
        node.get_logger().error(text)
    elif event.level == Level.WARN:
        node.get_logger().warning(text)
    else:
        node.get_logger().info(text)


def diagnostics_publisher(node: Node) -> Callable[[Iterable[Status]], None]:
    """A function that publishes statuses, each under the node's name, as in ``go2/bridge: guards``."""
    publish, prefix = node.advertise(topics.DIAGNOSTICS).publish, node.full_name("~")[1:]

    def report(statuses: Iterable[Status]) -> None:
        array = DiagnosticArray()
        array.header.stamp = node.get_clock().now().to_msg()
        array.status = [
            DiagnosticStatus(
                level=bytes([status.level]),
                name=f"{prefix}: {status.name}",
                message=status.message,
                hardware_id=prefix,
                values=[KeyValue(key=key, value=value) for key, value in status.values.items()],
            )
            for status in statuses
        ]
        publish(array)

    return report
