"""cmd_vel as Twist or TwistStamped.

A process can read a topic as one type only, so this follows the publishers.
"""

from __future__ import annotations

from typing import Callable

from legbridge.ros import topics
from legbridge.ros.node import Node
from legbridge.wire import cdr
from legbridge.wire.definitions import ros_name

_KINDS = ("geometry_msgs/Twist", "geometry_msgs/TwistStamped")
_LOOK_PERIOD = 0.25  # s


def _decode(kind: str, data: bytes) -> tuple[float, float, float]:
    message = cdr.decode(kind, data)
    twist = message.get("twist", message)
    return twist["linear"]["x"], twist["linear"]["y"], twist["angular"]["z"]


class VelocityInput:
    """Hands each command to `callback` as vx, vy and the yaw rate.

    A simulation's own operators publish under ``sim/``, where no real robot listens.
    """

    def __init__(
        self,
        node: Node,
        callback: Callable[[tuple[float, float, float]], None],
        is_simulated: bool,
    ) -> None:
        self._node = node
        self._callback = callback
        self._silent_looks = 0
        self._listen(*_KINDS)
        node.every(_LOOK_PERIOD, self._look)
        if is_simulated:
            private = topics.CMD_VEL.in_simulation()
            node.subscribe(private, lambda data: callback(_decode(private.kind, data)))

    def _listen(self, kind: str, other: str) -> None:
        self._kind = kind
        self._other = other
        self._subscription = self._node.subscribe(
            topics.CMD_VEL._replace(kind=kind), self._receive
        )

    def _receive(self, data: bytes) -> None:
        self._callback(_decode(self._kind, data))
        self._silent_looks = 0

    def _look(self) -> None:
        self._silent_looks += 1
        if self._silent_looks == 1:
            return
        offered = {
            info.topic_type
            for info in self._node.get_publishers_info_by_topic(topics.CMD_VEL.name)
        }
        # With publishers of both types, listen to each in turn until one speaks.
        is_hopeless = ros_name(self._kind) not in offered or self._silent_looks > 2
        if is_hopeless and ros_name(self._other) in offered:
            self._node.destroy_subscription(self._subscription)
            self._silent_looks = 0
            self._listen(self._other, self._kind)
