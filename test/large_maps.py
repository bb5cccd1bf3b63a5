"""Publish a level GridMap as large as elevation_mapping's, from another process."""

import subprocess
import sys
import time
from contextlib import contextmanager

from legbridge import topics
from legbridge.drivers.wire import cdr
from legbridge.ros.node import Node, ros_context

CELLS, LAYERS, RESOLUTION, RATE = 400, 11, 0.04, 5.0


def grid_map():
    """It is in the bridge's own odom frame. The heights are its last layer."""
    axes = [{"label": name, "size": CELLS} for name in ("column_index", "row_index")]
    layers = [
        {"layout": {"dim": axes}, "data": [float(value)] * CELLS**2}
        for value in reversed(range(LAYERS))
    ]
    message = {
        "header": {"frame_id": "odom"},
        "info": {"resolution": RESOLUTION},
        "layers": [*(f"other_{number}" for number in range(LAYERS - 1)), "elevation"],
        "data": layers,
    }
    return cdr.encode(topics.MAP.kind, message)


@contextmanager
def publishing_large_maps():
    with subprocess.Popen([sys.executable, __file__]) as process:
        try:
            yield
        finally:
            process.kill()


if __name__ == "__main__":
    data = grid_map()
    with ros_context() as context:
        publish = Node("mapper", context).publisher(topics.MAP)
        while True:
            publish(data)
            time.sleep(1 / RATE)
