"""What the robot's own programs publish: their velocity and their elevation map."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from legbridge.drivers.wire import cdr
from legbridge.drivers.wire.cdr import CdrLayout
from legbridge.drivers.wire.maps import checked_map
from legbridge.drivers.wire.standard import read_stamp, write_stamp
from legbridge.state import ElevationMap

LAYOUT = CdrLayout("unitree_go/SportModeState", {})
(_STAMP,) = LAYOUT.offsets["stamp.sec"]
_NUMBERS = LAYOUT.field(
    "position", "velocity", "imu_state.quaternion", "yaw_speed", "body_height"
)

KIND = "unitree_go/HeightMap"


class SportState(NamedTuple):
    time: float
    """s, on the robot's clock."""
    position: np.ndarray
    """In the controller's odometry frame, m."""
    velocity: np.ndarray
    """m/s. Sources differ on whether it is in the base or the odometry frame."""
    quaternion: np.ndarray
    """Base to world, as w, x, y, z."""
    yaw_speed: float
    body_height: float


def encode_sport_state(state: SportState) -> bytes:
    buffer = bytearray(LAYOUT.template)
    write_stamp(buffer, _STAMP, state.time)
    scalars = (state.yaw_speed, state.body_height)
    _NUMBERS.write(
        buffer,
        np.concatenate((state.position, state.velocity, state.quaternion, scalars)),
    )
    return bytes(buffer)


def decode_sport_state(data: bytes) -> SportState:
    data = LAYOUT.conform(data)
    numbers = _NUMBERS.read(data).astype(float)
    return SportState(
        time=read_stamp(data, _STAMP),
        position=numbers[:3],
        velocity=numbers[3:6],
        quaternion=numbers[6:10],
        yaw_speed=float(numbers[10]),
        body_height=float(numbers[11]),
    )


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
