"""The topics that tell the bridge where to go, and feed its policies."""

from __future__ import annotations

from functools import partial
from typing import Callable, Iterable

from legbridge import topics
from legbridge.control.bridge import Bridge
from legbridge.control.height_scan import Place
from legbridge.drivers.wire import cdr
from legbridge.drivers.wire.definitions import ros_name
from legbridge.drivers.wire.standard import decode_odometry
from legbridge.parameters import assignments
from legbridge.policy.contract import Contract
from legbridge.ros.node import Node
from legbridge.rotations import heading
from legbridge.topics import EXTRA_COMMAND, INPUT, Topic

Handler = Callable[[bytes, float], None]
"""It takes a message and the time."""

_KINDS = ("geometry_msgs/Twist", "geometry_msgs/TwistStamped")
_LOOK_PERIOD = 0.25  # s


def input_topics(bridge: Bridge, contracts: Iterable[Contract]) -> dict[Topic, Handler]:
    """All but the elevation map, which is too large to be read in the loop."""
    parameters = bridge.parameters.inputs
    from_terms = assignments("inputs.terms", parameters.terms)
    handlers: dict[Topic, Handler] = {}
    for contract in contracts:
        for name in contract.external_inputs.keys() - from_terms.keys():
            handlers[_named(INPUT, name)] = partial(_on_values, bridge, name)
        for command in contract.commands:
            handler = partial(_on_command, bridge, command.name)
            handlers[_named(EXTRA_COMMAND, command.name)] = handler
        if contract.scan_points is not None:
            pose = Topic(parameters.pose_topic, "nav_msgs/Odometry", "", 1, lossy=True)
            handlers[pose] = partial(_on_pose, bridge)
    return handlers


def _named(topic: Topic, name: str) -> Topic:
    return topic._replace(name=topic.name.replace("NAME", name))


def _on_values(bridge: Bridge, name: str, data: bytes, now: float) -> None:
    values = cdr.decode(INPUT.kind, data, views=True)["data"]
    bridge.inputs.on_values(now, name, values)


def _on_command(bridge: Bridge, name: str, data: bytes, now: float) -> None:
    bridge.on_extra_command(name, cdr.decode(EXTRA_COMMAND.kind, data)["data"])


def _on_pose(bridge: Bridge, data: bytes, now: float) -> None:
    motion = decode_odometry(data)
    x, y, z = motion.position.tolist()
    bridge.inputs.on_pose(now, motion.frame, Place(x, y, z, heading(motion.quaternion)))


def _decode(kind: str, data: bytes) -> tuple[float, float, float]:
    message = cdr.decode(kind, data)
    twist = message.get("twist", message)
    return twist["linear"]["x"], twist["linear"]["y"], twist["angular"]["z"]


class VelocityInput:
    """Hands each command to `callback` as vx, vy and the yaw rate.

    It may be a Twist or a TwistStamped. A process can read a topic as one type only, so
    this follows the publishers. A simulation's own operators publish under ``sim/``,
    where no real robot listens.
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
