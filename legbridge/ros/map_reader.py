"""Receive the elevation map in a process of its own.

A map with many layers has megabytes. Merely taking it from the middleware would hold up
the control loop, and its packets would queue in front of the robot's states.
"""

from __future__ import annotations

import math
import os
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, Callable

from rclpy.qos import ReliabilityPolicy

from legbridge.control.inputs import InputParameters
from legbridge.drivers.registry import map_decoder
from legbridge.errors import InputError, MalformedMessage
from legbridge.ros.node import Node, ros_context
from legbridge.ros.realtime import leave_real_time, start_helper
from legbridge.state import ElevationMap
from legbridge.topics import Topic

_LOOK_PERIOD = 0.2  # s


def map_topic(parameters: InputParameters) -> Topic:
    return Topic(parameters.map_topic, map_decoder(parameters)[0], "", 1, lossy=True)


class MapReader:
    """`on_map` gets each map, or its error, in another thread. `topic` is absolute."""

    def __init__(
        self,
        topic: str,
        parameters: InputParameters,
        on_map: Callable[[ElevationMap | InputError], None],
    ) -> None:
        ours, theirs = Pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        theirs.close()
        leave_real_time(self._process.pid)
        ours.send((topic, parameters))

        def receive() -> None:
            with suppress(EOFError, OSError):
                while True:
                    on_map(ours.recv())
            on_map(InputError("the process that reads the map has ended"))

        start_helper("maps", receive)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


def _forward_maps(bridge: Connection) -> None:
    """Until the bridge's end of the connection is closed."""
    name, parameters = bridge.recv()
    topic = map_topic(parameters)._replace(name=name)
    decode = map_decoder(parameters)[1]

    def forward(data: bytes) -> None:
        try:
            bridge.send(decode(data))
        except MalformedMessage as error:
            bridge.send(error)

    with ros_context() as context:
        node = Node(
            f"bridge_maps_{os.getpid()}", context, start_parameter_services=False
        )
        subscription: Any = None
        was_lossy = None
        looked_at = -math.inf
        while not bridge.poll():
            node.spin_once()
            if time.monotonic() - looked_at < _LOOK_PERIOD:
                continue
            looked_at = time.monotonic()
            # Without retransmission, one lost packet in a hundred loses a large map.
            is_lossy = any(
                publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
                for publisher in node.get_publishers_info_by_topic(name)
            )
            if is_lossy != was_lossy:
                if subscription:
                    node.destroy_subscription(subscription)
                subscription = node.subscribe(topic._replace(lossy=is_lossy), forward)
                was_lossy = is_lossy
        node.destroy_node()


if __name__ == "__main__":
    with suppress(ConnectionError, EOFError):
        _forward_maps(Connection(int(sys.argv[1])))
