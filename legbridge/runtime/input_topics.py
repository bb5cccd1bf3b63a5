"""The topics that policies need, and what their messages do."""

from __future__ import annotations

from functools import partial
from typing import Callable, Iterable

from legbridge.config.parameters import assignments
from legbridge.control.bridge import Bridge
from legbridge.control.height_scan import Place
from legbridge.policy.bundle import BundlePolicy
from legbridge.rotations import heading
from legbridge.wire import cdr
from legbridge.wire.standard import decode_odometry
from legbridge.wire.topics import Topic

Handler = Callable[[bytes, float], None]
"""It takes a message and the time."""
INPUT = Topic(
    "inputs/NAME",
    "std_msgs/Float32MultiArray",
    "An external input that a policy observes.",
    1,
    lossy=True,
)
EXTRA_COMMAND = Topic(
    "commands/NAME",
    "std_msgs/Float64",
    "An extra command that a policy declares. It holds until it is changed.",
    1,
    lossy=True,
)


def input_topics(
    bridge: Bridge, policies: Iterable[BundlePolicy]
) -> dict[Topic, Handler]:
    """All but the elevation map, which is too large to be read in the loop."""
    parameters = bridge.parameters.inputs
    from_terms = assignments("inputs.terms", parameters.terms)
    handlers: dict[Topic, Handler] = {}
    for policy in policies:
        contract = policy.contract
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
