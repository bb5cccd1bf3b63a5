"""The elevation map that a robot's lidar would make of the simulated terrain."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from legbridge.drivers.unitree import reports
from legbridge.drivers.wire import maps
from legbridge.sim.parameters import MapParameters
from legbridge.sim.plant import Plant
from legbridge.state import ElevationMap

WORLD_FRAME = "world"

ENCODERS = {
    "grid_map": (maps.GRID_MAP, maps.encode_grid_map),
    "height_map": (reports.KIND, reports.encode_height_map),
}
"""By ``map.type``: the message's type, and what writes it from a map and a time."""


class Mapper:
    def __init__(self, parameters: MapParameters, seed: int) -> None:
        self._parameters = parameters
        self._rng = np.random.default_rng([seed, 1])
        self._made_at = -math.inf
        self._on_the_way: deque[tuple[float, ElevationMap]] = deque()

    def poll(self, now: float, plant: Plant, offset: float) -> ElevationMap | None:
        """The map that is to be published now, if any, with an error of `offset`, m."""
        parameters = self._parameters
        if now - self._made_at >= 1 / parameters.rate - 1e-9:
            self._made_at = now
            self._on_the_way.append((now + parameters.lag, self._survey(plant, offset)))
        newest = None
        while self._on_the_way and self._on_the_way[0][0] <= now:
            newest = self._on_the_way.popleft()[1]
        return newest

    def _survey(self, plant: Plant, offset: float) -> ElevationMap:
        parameters = self._parameters
        terrain = plant.terrain
        resolution = parameters.resolution
        cells = round(parameters.size / resolution)
        # The cells keep their places in the world as the map moves.
        corner = np.floor((plant.position[:2] - parameters.size / 2) / resolution)
        origin = (corner + 0.5) * resolution
        offsets = np.moveaxis(np.indices((cells, cells)), 0, -1)
        places = origin + resolution * offsets
        cos = math.cos(terrain.slope)
        floor = places[..., 0] * math.tan(terrain.slope)
        heights = floor + terrain.height(places / [cos, 1]) / cos
        if parameters.sight_depth:
            lowest = plant.foot_positions[:, 2].min() - parameters.sight_depth
            heights[heights < lowest] = math.nan
        heights += self._rng.normal(offset, parameters.noise, heights.shape)
        heights[self._rng.random(heights.shape) < parameters.holes] = math.nan
        return ElevationMap(WORLD_FRAME, heights, (origin[0], origin[1]), resolution)
