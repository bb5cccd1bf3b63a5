"""The node inside `legbridge sim --alone`, which presses the remote's buttons."""

from __future__ import annotations

import sys
import threading

from rclpy.context import Context

from legbridge import topics
from legbridge.control.chords import read_chord
from legbridge.drivers.wire.standard import encode_string
from legbridge.errors import InputError
from legbridge.ros.node import Node


class TypedRemote(Node):
    """Each line of the standard input is a chord, such as ``L2+A``."""

    def __init__(self, context: Context, namespace: str) -> None:
        super().__init__(
            "remote",
            context,
            namespace=f"/{namespace.strip('/')}",
            start_parameter_services=False,
        )
        self._send = self.publisher(topics.PRESS)
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        # Without a buffer, whose lock would still be held when Python exits.
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as lines:
            for line in filter(None, map(bytes.strip, lines)):
                text = line.decode(errors="replace")
                try:
                    read_chord(text)
                except InputError as error:
                    print(error, flush=True)
                else:
                    self._send(encode_string(text))
