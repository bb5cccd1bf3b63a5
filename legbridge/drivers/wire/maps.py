"""grid_map_msgs/GridMap, as grid_map_ros converts it.

Its first cell is at the largest x and y, and both indices wrap around a moving start.
"""

from __future__ import annotations

import math

import numpy as np

from legbridge.drivers.wire import cdr
from legbridge.errors import MalformedMessage
from legbridge.state import ElevationMap

GRID_MAP = "grid_map_msgs/GridMap"


def checked_map(
    kind: str, values: np.ndarray, shape: tuple[int, int], resolution: float
) -> np.ndarray:
    if not len(values) or len(values) != shape[0] * shape[1]:
        raise MalformedMessage(
            f"the {kind} has {len(values)} values for {shape[0]} by {shape[1]} cells"
        )
    if not 0 < resolution < math.inf:
        raise MalformedMessage(f"the {kind} has the resolution {resolution}")
    return values.reshape(shape)


def decode_grid_map(data: bytes, layer: str) -> ElevationMap:
    message = cdr.decode(GRID_MAP, data, views=True)
    layers = dict(zip(message["layers"], message["data"]))
    if layer not in layers:
        raise MalformedMessage(
            f"the map has no layer {layer!r}; "
            f"set inputs.map_layer to one of {list(layers)!r:.200}"
        )
    axes = layers[layer]["layout"]["dim"]
    if len(axes) != 2:
        raise MalformedMessage(f"the map's layer has {len(axes)} dimensions, not 2")
    info = message["info"]
    resolution = info["resolution"]
    shape = (axes[0]["size"], axes[1]["size"])
    cells = checked_map(GRID_MAP, layers[layer]["data"], shape, resolution)
    if axes[0]["label"] != "row_index":
        cells = cells.T
    start = (message["outer_start_index"], message["inner_start_index"])
    heights = np.roll(cells, (-start[0], -start[1]), (0, 1))[::-1, ::-1]
    centre = info["pose"]["position"]
    origin = (
        centre["x"] - (heights.shape[0] - 1) * resolution / 2,
        centre["y"] - (heights.shape[1] - 1) * resolution / 2,
    )
    return ElevationMap(message["header"]["frame_id"], heights, origin, resolution)


def encode_grid_map(elevation: ElevationMap, time: float) -> bytes:
    rows, columns = elevation.heights.shape
    resolution = elevation.resolution
    axes = [
        {"label": "column_index", "size": columns, "stride": rows * columns},
        {"label": "row_index", "size": rows, "stride": rows},
    ]
    centre = {
        "x": elevation.origin[0] + (rows - 1) * resolution / 2,
        "y": elevation.origin[1] + (columns - 1) * resolution / 2,
    }
    seconds, nanoseconds = divmod(round(time * 1e9), 10**9)
    values = elevation.heights[::-1, ::-1].T.ravel().tolist()
    message = {
        "header": {
            "stamp": {"sec": seconds, "nanosec": nanoseconds},
            "frame_id": elevation.frame,
        },
        "info": {
            "resolution": resolution,
            "length_x": rows * resolution,
            "length_y": columns * resolution,
            "pose": {"position": centre, "orientation": {"w": 1.0}},
        },
        "layers": ["elevation"],
        "data": [{"layout": {"dim": axes}, "data": values}],
    }
    return cdr.encode(GRID_MAP, message)
