"""The drivers by name, a bridge with its driver, and the kinds of elevation map."""

from __future__ import annotations

from functools import partial
from typing import Callable

from legbridge.control.bridge import Bridge
from legbridge.control.driver import Driver
from legbridge.control.inputs import InputParameters
from legbridge.control.loading import LoadedModels
from legbridge.control.parameters import BridgeParameters
from legbridge.drivers.joint_state.driver import JointStateDriver
from legbridge.drivers.unitree import reports
from legbridge.drivers.unitree.driver import UnitreeDriver
from legbridge.drivers.wire.maps import GRID_MAP, decode_grid_map
from legbridge.robot import Robot
from legbridge.state import ElevationMap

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
        return reports.KIND, reports.decode_height_map
    return GRID_MAP, partial(decode_grid_map, layer=inputs.map_layer)


def create_bridge(
    parameters: BridgeParameters, models: LoadedModels, session: int
) -> Bridge:
    """With the driver that the parameters or the robot's file name."""
    driver = create_driver(models.robot, parameters, session)
    return Bridge(parameters, models, driver, session)
