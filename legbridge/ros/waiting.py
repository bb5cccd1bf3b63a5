"""Two ways to wait for messages and run their callbacks: rclpy's executor, and a much cheaper bare wait set."""

from __future__ import annotations

import time
from typing import Any, Sequence

from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation as _rclpy
from rclpy.node import Node

HAS_WAIT_SET = hasattr(_rclpy, "WaitSet")
"""False on Foxy."""


class ExecutorWaiter:
    """Public interfaces alone, so it works on any distribution and serves timers and clients too."""

    arrival = 0

    def __init__(self, node: Node) -> None:
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)

    def wait(self, timeout: float) -> None:
        """Run one callback, waiting up to `timeout` seconds for it."""
        self._executor.spin_once(max(timeout, 0.0))


class WaitSetWaiter:
    """Serves subscriptions and services only. It wakes for the `urgent` subscriptions and polls for the rest.

    An executor gathers every entity of the node into a new wait set for each message, and wraps each callback in a
    task. That costs more than the estimator and the policy together.
    """

    def __init__(self, node: Node, urgent: Sequence[Any], poll_period: float) -> None:
        self._node, self._urgent, self._poll_period = node, urgent, poll_period
        self._urgent_set = self._wait_set(len(urgent), 0)
        self._polled: tuple[list[Any], list[Any]] = ([], [])
        self._polled_set: Any = None
        self._next_poll = 0.0
        self.arrival = 0
        """When the message in hand arrived, in ns of system time; 0 if the middleware does not say."""

    def _wait_set(self, subscriptions: int, services: int) -> Any:
        return _rclpy.WaitSet(subscriptions, 0, 0, 0, services, 0, self._node.context.handle)

    def wait(self, timeout: float) -> None:
        """Run the callbacks of what has arrived, waiting up to `timeout` seconds for something urgent."""
        wait_set = self._urgent_set
        wait_set.clear_entities()
        for subscription in self._urgent:
            wait_set.add_subscription(subscription.handle)
        wait_set.wait(int(min(max(timeout, 0.0), self._poll_period) * 1e9))
        for subscription in self._urgent:
            self._drain(subscription)
        if time.monotonic() >= self._next_poll:
            self.poll()

    def poll(self) -> None:
        """Run the callbacks of all that is not urgent."""
        self._next_poll = time.monotonic() + self._poll_period
        subscriptions = [one for one in self._node.subscriptions if one not in self._urgent]
        services = list(self._node.services)
        if (subscriptions, services) != self._polled:
            self._polled, self._polled_set = (
                (subscriptions, services),
                self._wait_set(len(subscriptions), len(services)),
            )
        wait_set = self._polled_set
        if wait_set is None:
            return
        wait_set.clear_entities()
        for subscription in subscriptions:
            wait_set.add_subscription(subscription.handle)
        for service in services:
            wait_set.add_service(service.handle)
        wait_set.wait(0)
        ready = {*wait_set.get_ready_entities("subscription"), *wait_set.get_ready_entities("service")}
        for subscription in subscriptions:
            if subscription.handle.pointer in ready:
                self._drain(subscription)
        for service in services:
            if service.handle.pointer in ready:
                request, header = service.handle.service_take_request(service.srv_type.Request)
                if header is not None:
                    service.send_response(service.callback(request, service.srv_type.Response()), header)

    def _drain(self, subscription: Any) -> None:
        take, kind, raw = subscription.handle.take_message, subscription.msg_type, subscription.raw
        for _ in range(subscription.qos_profile.depth):  # bounded, so that a flood cannot hold up the loop
            taken = take(kind, raw)
            if taken is None:
                return
            self.arrival = taken[1]["received_timestamp"]
            subscription.callback(taken[0])
