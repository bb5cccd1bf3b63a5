"""unitree_go/HeightMap: the elevation map that a Go2 makes with its lidar."""

from __future__ import annotations

import numpy as np

from legbridge.state import ElevationMap
from legbridge.wire import cdr
from legbridge.wire.maps import checked_map

KIND = "unitree_go/HeightMap"


def decode_height_map(data: bytes) -> ElevationMap:
    """A cell that the lidar has not seen holds 1e9, which the scan takes for a hole."""
    message = cdr.decode(KIND, data, views=True)
    shape = (message["height"], message["width"])
    heights = checked_map(KIND, message["data"], shape, message["resolution"]).T
    x, y = message["origin"]
    return ElevationMap(message["frame_id"], heights, (x, y), message["resolution"])


def encode_height_map(elevation: ElevationMap, time: float) -> bytes:
    width, height = elevation.heights.shape
    message = {
        "stamp": time,
        "frame_id": elevation.frame,
        "resolution": elevation.resolution,
        "width": width,
        "height": height,
        "origin": elevation.origin,
        "data": np.nan_to_num(elevation.heights.T, nan=1e9).ravel().tolist(),
    }
    return cdr.encode(KIND, message)
