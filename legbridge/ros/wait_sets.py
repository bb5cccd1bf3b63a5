"""rclpy's own binding of the C wait set, which is not public and has had two forms."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Optional, Sequence, Tuple

from rclpy.impl.implementation_singleton import rclpy_implementation as _rclpy

Take = Callable[[], Optional[Tuple[Any, Any]]]
"""Gives a subscription's next message and what is known about it, or None."""


class WaitSet:
    """From Humble on."""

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
