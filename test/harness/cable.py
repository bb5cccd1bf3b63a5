"""The cable between robot and bridge, on which a test can read and alter all."""

import struct
import time
from collections import deque
from contextlib import contextmanager

import numpy as np

from legbridge.drivers.unitree import lowstate
from legbridge.drivers.unitree import topics as unitree
from legbridge.drivers.unitree.lowcmd import decode_lowcmd
from legbridge.drivers.unitree.lowstate import Remote, encode_remote
from legbridge.ros.node import Node


def with_field(path, content):
    """An edit for `Cable` that overwrites a LowState's field, and mends the CRC."""
    start = lowstate.LAYOUT.offsets[path][0]

    def edit(data):
        return lowstate.CHECKSUM.sealed(
            bytearray(data[:start] + content + data[start + len(content) :])
        )

    return edit


def remote(*buttons, **sticks):
    return with_field(
        "wireless_remote", encode_remote(Remote(frozenset(buttons), **sticks))
    )


def tilted(angle):
    return with_field(
        "imu_state.quaternion",
        struct.pack("<4f", np.cos(angle / 2), np.sin(angle / 2), 0, 0),
    )


def is_damping(data):
    command = decode_lowcmd(data)
    return (
        command.crc_ok
        and not np.any([command.kp, command.dq, command.tau])
        and bool(np.all(command.kd > 0))
    )


class Tap:
    """Sends states through `edit`, and notes the commands. Times are system ns."""

    def __init__(self):
        self.edit, self.edited_at = None, None
        """A function from a state's bytes to others, or to None for silence."""
        self.sent, self.commands, self.requests = (
            deque(maxlen=100_000),
            deque(maxlen=100_000),
            [],
        )

    def _relay(self, data):
        edit = self.edit
        data = edit(data) if edit else data
        now = time.time_ns()
        if edit and self.edited_at is None:
            self.edited_at = now
        if data:
            self._send(data)
            self.sent.append(now)

    def since(self, start):
        """The commands that have arrived since `start`, with their times."""
        return [
            (arrival, data)
            for arrival, data in self.commands.copy()
            if arrival >= start
        ]

    def longest_gap(self, start):
        """The longest time without a command, from `start` until now, s."""
        arrivals = [arrival for arrival, _ in self.since(start)]
        return np.diff([start, *arrivals, time.time_ns()]).max() * 1e-9

    @contextmanager
    def editing(self, edit):
        self.edited_at, self.edit = None, edit
        try:
            yield
        finally:
            self.edit = None


class Cable(Node, Tap):
    """Relays the simulator's states to ``lowstate``."""

    def __init__(self, context, namespace):
        Node.__init__(
            self, "cable", context, namespace=namespace, start_parameter_services=False
        )
        Tap.__init__(self)
        self._send = self.publisher(unitree.LOWSTATE)
        self.subscribe(
            unitree.LOWCMD._replace(depth=500),
            lambda data: self.commands.append((self.arrival(), data)),
        )
        for topic in unitree.REQUESTS.values():
            self.subscribe(topic, self.requests.append)
        self.wake_only_for(
            self.subscribe(unitree.LOWSTATE._replace(name="cable"), self._relay)
        )
