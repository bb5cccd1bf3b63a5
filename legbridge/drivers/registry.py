"""The drivers by name, and the kinds of elevation map."""

from __future__ import annotations

from functools import partial
from typing import Callable

from legbridge.control.bridge_parameters import BridgeParameters
from legbridge.control.driver import Driver
from legbridge.control.inputs import InputParameters
from legbridge.drivers.joint_state.driver import JointStateDriver
from legbridge.drivers.unitree import height_map
from legbridge.drivers.unitree.driver import UnitreeDriver
from legbridge.robot import Robot
from legbridge.state import ElevationMap
from legbridge.wire.maps import GRID_MAP, decode_grid_map

_DRIVERS: dict[str, Callable[[Robot, BridgeParameters, int], Driver]] = {
    "unitree": UnitreeDriver,
    "joint_state": JointStateDriver,
}


def create_driver(
    robot: Robot, parameters: BridgeParameters, session: int = 0
) -> Driver:
    """`session` tells this bridge's requests from those of other bridges."""
    return _DRIVERS[parameters.driver or robot.driver](robot, parameters, session)


def map_decoder(inputs: InputParameters) -> tuple[str, Callable[[bytes], ElevationMap]]:
    """The map's message type, and what reads it."""
    if inputs.map_type == "height_map":
        return height_map.KIND, height_map.decode_height_map
    return GRID_MAP, partial(decode_grid_map, layer=inputs.map_layer)
