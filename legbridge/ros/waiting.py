"""Two ways to wait for messages: rclpy's executor, and a much cheaper wait set."""

from __future__ import annotations

import time
from contextlib import suppress
from functools import partial
from typing import Any, Callable, Optional, Sequence, Tuple

from rclpy.callback_groups import CallbackGroup, ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.node import Node
from rosgraph_msgs.msg import Clock

from legbridge.ros.rcl import PRIVATE as _rclpy

Serve = Callable[[Any], None]
"""Acts on a service's next request, if it has one."""
_SERVICE_PERIOD = 0.02  # s
_TURN = 0.005  # s; at 500 Hz an executor would take a whole core
_MOST_MESSAGES = 64  # in one turn, so that a flood cannot hold up the loop

Take = Callable[[], Optional[Tuple[Any, Any]]]
"""Gives a subscription's next message and what is known about it, or None."""


class _Withheld(CallbackGroup):
    """An executor leaves this group's entities alone."""

    def can_execute(self, entity: Any) -> bool:
        return False


class ExecutorWaiter:
    """Needs no wait set of our own, and serves timers and clients too.

    Services are polled, since the executor would wait for each response to be sent.
    Without `serve`, the executor answers them after all.
    Once some subscriptions are urgent, those are read in turns at a fixed rate.
    """

    arrival = 0

    def __init__(self, node: Node, serve: Serve | None) -> None:
        self._node = node
        self._serve = serve
        self._withheld = _Withheld()
        self._offered = ReentrantCallbackGroup()
        self._urgent: Sequence[Any] | None = None
        self._next_turn = 0.0
        self.next_poll = 0.0
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)

    def wake_for(self, urgent: Sequence[Any]) -> None:
        """Poll all other subscriptions. The executor's cost grows with their number."""
        self._urgent = urgent
        self._offer(urgent)

    def wait(self, timeout: float) -> None:
        """Run the callbacks of what arrives within `timeout` seconds."""
        for service in self._node.services if self._serve else ():
            service.callback_group = self._withheld
        if self._urgent is not None:
            time.sleep(max(self._next_turn - time.monotonic(), 0))
            self._next_turn = time.monotonic() + _TURN
        elif timeout > 0:
            self._executor.spin_once(min(timeout, _SERVICE_PERIOD))
        self._run_ready()

    def poll(self) -> None:
        self.next_poll = time.monotonic() + _SERVICE_PERIOD
        if self._serve:
            for service in list(self._node.services):
                self._serve(service)
        if self._urgent is not None:
            self._offer(list(self._node.subscriptions))
            self._run_ready()
            self._offer(self._urgent)

    def read_clock(self) -> None:
        """`wait` or `poll` has read it."""

    def close(self) -> None:
        self._executor.shutdown()

    def _offer(self, subscriptions: Sequence[Any]) -> None:
        for one in self._node.subscriptions:
            is_offered = one in subscriptions
            one.callback_group = self._offered if is_offered else self._withheld

    def _run_ready(self) -> None:
        # spin_once starts from the top each time, so a busy topic would starve others.
        with suppress(TimeoutException):
            for _ in range(_MOST_MESSAGES):
                handler, _, _ = self._executor.wait_for_ready_callbacks(timeout_sec=0.0)
                handler()
                handler.result()  # it raises what the callback raised


class WaitSetWaiter:
    """It wakes for the `urgent` subscriptions, and polls the others and the services.

    An executor gathers every entity of the node into a new wait set for each message,
    and wraps each callback in a task. That costs more than the estimator and the policy
    together.
    """

    def __init__(
        self,
        node: Node,
        kind: type[WaitSet],
        serve: Serve,
        urgent: Sequence[Any],
        poll_period: float,
    ) -> None:
        self._node = node
        self._kind = kind
        self._serve = serve
        self._poll_period = poll_period
        self.wake_for(urgent)
        self._polled = self._urgent
        self._handlers: dict[int, Callable[[], None]] = {}
        self._clocks: list[Callable[[], None]] = []
        self.next_poll = 0.0
        self.arrival = 0
        """When the message in hand arrived, in ns of system time; 0 if unknown."""

    def wake_for(self, urgent: Sequence[Any]) -> None:
        """Make these the urgent subscriptions. They are read in the order given."""
        self._urgent_subscriptions = urgent
        self._urgent = self._kind(self._node.context, urgent, [])
        self._drains = [(one.handle.pointer, self._drain(one)) for one in urgent]
        self._entities: list[Any] = []  # so that the next poll gathers the rest anew

    def wait(self, timeout: float) -> None:
        """Run the callbacks of urgent messages that come within `timeout` seconds."""
        nanoseconds = int(min(timeout, self._poll_period) * 1e9) if timeout > 0 else 0
        self._urgent.wait(nanoseconds)
        ready = self._urgent.ready_subscriptions()
        for pointer, drain in self._drains:
            if pointer in ready:
                drain()

    def poll(self) -> None:
        """Run the callbacks of all that is not urgent."""
        self.next_poll = time.monotonic() + self._poll_period
        entities = [*self._node.subscriptions, *self._node.services]
        if entities != self._entities:
            self._entities = entities
            self._gather()
        if self._handlers:
            self._polled.wait(0)
            ready = self._polled.ready()
            for pointer, handler in self._handlers.items():
                if pointer in ready:
                    handler()

    def read_clock(self) -> None:
        """Take only /clock, so that no other callback runs inside the one that asks."""
        for drain in self._clocks:
            drain()

    def close(self) -> None:
        del self._urgent, self._polled, self._drains, self._handlers, self._clocks

    def _gather(self) -> None:
        subscriptions = [
            one
            for one in self._node.subscriptions
            if one not in self._urgent_subscriptions
        ]
        services: list[Any] = list(self._node.services)
        self._handlers = {one.handle.pointer: self._drain(one) for one in subscriptions}
        self._handlers.update(
            {one.handle.pointer: partial(self._serve, one) for one in services}
        )
        self._clocks = [
            self._handlers[one.handle.pointer]
            for one in subscriptions
            if one.msg_type is Clock
        ]
        if self._handlers:
            self._polled = self._kind(self._node.context, subscriptions, services)

    def _drain(self, subscription: Any) -> Callable[[], None]:
        take = self._urgent.taker(subscription)
        callback = subscription.callback
        turns = range(min(subscription.qos_profile.depth, _MOST_MESSAGES))

        def drain() -> None:
            for _ in turns:
                taken = take()
                if taken is None:
                    return
                self.arrival = taken[1]["received_timestamp"]
                callback(taken[0])

        return drain


class WaitSet:
    """rclpy's own binding of the C wait set, from Humble on. It is not public."""

    def __init__(
        self, context: Any, subscriptions: Sequence[Any], services: Sequence[Any]
    ) -> None:
        self._set = wait_set = _rclpy.WaitSet(
            len(subscriptions), 0, 0, 0, len(services), 0, context.handle
        )
        self._entities = [
            (wait_set.add_subscription, one.handle) for one in subscriptions
        ]
        self._entities += [(wait_set.add_service, one.handle) for one in services]

    def wait(self, timeout: int) -> None:
        """Until something is ready, or for `timeout` ns."""
        self._set.clear_entities()
        for add, handle in self._entities:
            add(handle)
        self._set.wait(timeout)

    def ready(self) -> set[int]:
        """The ``handle.pointer`` of each entity that the last wait found ready."""
        return {*self._ready("subscription"), *self._ready("service")}

    def ready_subscriptions(self) -> list[int]:
        return self._ready("subscription")

    def _ready(self, kind: str) -> list[int]:
        return self._set.get_ready_entities(kind)

    def taker(self, subscription: Any) -> Take:
        return partial(
            subscription.handle.take_message, subscription.msg_type, subscription.raw
        )


class FoxyWaitSet(WaitSet):
    """For the Go2's stock computer. Here a handle lends its capsule to functions."""

    def __init__(
        self, context: Any, subscriptions: Sequence[Any], services: Sequence[Any]
    ) -> None:
        self._entities = [("subscription", one) for one in subscriptions]
        self._entities += [("service", one) for one in services]
        self._set = _rclpy.rclpy_get_zero_initialized_wait_set()
        with context.handle as capsule:
            _rclpy.rclpy_wait_set_init(
                self._set, len(subscriptions), 0, 0, 0, len(services), 0, capsule
            )

    def __del__(self) -> None:
        _rclpy.rclpy_destroy_wait_set(self._set)

    def wait(self, timeout: int) -> None:
        _rclpy.rclpy_wait_set_clear_entities(self._set)
        for kind, entity in self._entities:
            with entity.handle as capsule:
                _rclpy.rclpy_wait_set_add_entity(kind, self._set, capsule)
        _rclpy.rclpy_wait(self._set, timeout)

    def _ready(self, kind: str) -> list[int]:
        return _rclpy.rclpy_get_ready_entities(kind, self._set)

    def taker(self, subscription: Any) -> Take:
        def take() -> tuple[Any, Any] | None:
            with subscription.handle as capsule:
                taken = _rclpy.rclpy_take(
                    capsule, subscription.msg_type, subscription.raw
                )
            return None if taken is None or taken[0] is None else taken

        return take


def _available() -> type[WaitSet] | None:
    if hasattr(_rclpy, "WaitSet"):
        return WaitSet
    return FoxyWaitSet if hasattr(_rclpy, "rclpy_wait") else None


AVAILABLE = _available()
"""The one that this rclpy has, if any."""
