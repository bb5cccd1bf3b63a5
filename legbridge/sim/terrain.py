"""The ground: a floor, level or sloping, with boxes on it.

The simulator, the check and the trainers all take their ground from here. Positions
are in the floor's frame, which is the world's unless there is a slope.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import mujoco
import numpy as np

from legbridge.arrays import Array, namespace
from legbridge.rotations import quaternion_product, rotation_matrix, turn_about

TREAD = 0.28
"""The depth of a step in a building, m."""
_WIDTH = 40.0  # m; a robot that veers must not walk off the side
_LANDING = 20.0  # m of level ground at the top of a flight
_SLAB_DEPTH = 0.8  # m
_SLABS_EACH_WAY = 8
_STONES = 60
_WAVELENGTH = 2.0  # m
_WAVES = 3
_PLANKS = 8  # in each wave
_CONTACT_FIELDS = ("contype", "conaffinity", "friction", "condim", "priority")


@dataclass(frozen=True)
class Box:
    """Lengths are in m."""

    centre: tuple[float, float, float]
    half_size: tuple[float, float, float]
    yaw: float = 0.0
    """About the floor's normal, rad."""
    slope: float = 0.0
    """Of its top, uphill along its own length, rad."""

    @property
    def quaternion(self) -> np.ndarray:
        """Turns its own frame into the floor's."""
        return quaternion_product(
            turn_about([0, 0, 1], self.yaw), turn_about([0, -1, 0], self.slope)
        )

    def top(self) -> tuple[float, ...]:
        """Its top face from above: centre (3), half size (3), yaw and gradient."""
        length, width, height = self.half_size
        centre = self.centre + height * rotation_matrix(self.quaternion)[:, 2]
        size = (length * math.cos(self.slope), width, 0.0)
        return (*centre, *size, self.yaw, math.tan(self.slope))


@dataclass(frozen=True)
class Terrain:
    """With no arguments it is a level floor. A robot starts at the origin, facing x."""

    slope: float = 0.0
    """Of the floor, uphill along x, rad."""
    boxes: tuple[Box, ...] = ()

    @property
    def quaternion(self) -> np.ndarray:
        """Turns the floor's frame into the world's."""
        return turn_about([0, -1, 0], self.slope)

    @cached_property
    def rotation(self) -> np.ndarray:
        """The same as a matrix. ``position @ rotation`` is in the floor's frame."""
        return rotation_matrix(self.quaternion)

    def height(self, points: Array) -> np.ndarray:
        """The ground's height above the floor at `points`, shape (..., 2 or 3), m."""
        points = np.asarray(points, float)
        if not self.boxes:
            return np.zeros(points.shape[:-1])
        shape = (len(self.boxes),) + (1,) * (points.ndim - 1)
        table = self._table.reshape(8, *shape)
        return highest_top(
            points[..., 0], points[..., 1], table[:3], table[3:6], *table[6:]
        )

    @cached_property
    def _table(self) -> np.ndarray:
        return np.array([box.top() for box in self.boxes]).T

    def clearance(self, positions: Array) -> np.ndarray:
        """How far `positions` in the world's frame, shape (..., 3), are above it, m."""
        on_floor = np.asarray(positions, float) @ self.rotation
        return on_floor[..., 2] - self.height(on_floor)

    def add_to(self, spec: mujoco.MjSpec, floor: mujoco.MjsGeom) -> None:
        """Tilt `floor`, a plane through the origin, and add boxes of its material."""
        floor.quat = self.quaternion
        contact = {name: getattr(floor, name) for name in _CONTACT_FIELDS}
        for index, box in enumerate(self.boxes):
            spec.worldbody.add_geom(
                name=f"legbridge_slab_{index}",
                type=mujoco.mjtGeom.mjGEOM_BOX,
                size=box.half_size,
                pos=self.rotation @ box.centre,
                quat=quaternion_product(self.quaternion, box.quaternion),
                **contact,
            )


def highest_top(
    x: Array,
    y: Array,
    centres: Array,
    sizes: Array,
    yaws: Array,
    gradients: Array = 0,
) -> Array:
    """The top of the highest box over each point, or 0, in NumPy or torch.

    `yaws` and `gradients` have one row per box, and `centres` and the half `sizes`
    have three such arrays. Each row must broadcast with `x` and `y`.
    """
    xp = namespace(centres)
    dx = x - centres[0]
    dy = y - centres[1]
    cos = xp.cos(yaws)
    sin = xp.sin(yaws)
    along = cos * dx + sin * dy
    is_over = (abs(along) <= sizes[0]) & (abs(cos * dy - sin * dx) <= sizes[1])
    tops = (centres[2] + sizes[2] + gradients * along).clip(0, None)
    return xp.amax(is_over * tops, 0)


def slabs(height: float, start: float = 0.7) -> tuple[Box, ...]:
    """Slabs of `height` that lie across the way, ahead and behind, from `start`, m."""
    if not height:
        return ()
    ahead = start + _SLAB_DEPTH * (0.5 + 2 * np.arange(_SLABS_EACH_WAY))
    size = (_SLAB_DEPTH / 2, _WIDTH / 2, height)
    return tuple(Box((float(x), 0.0, 0.0), size) for x in (*ahead, *-ahead))


def stairs(
    riser: float, steps: int = 8, tread: float = TREAD, start: float = 1.0
) -> tuple[Box, ...]:
    """A flight whose first edge is `start` ahead of the origin. Lengths are in m.

    With a negative `riser` it leads down, and the origin is on its upper landing.
    """
    if not riser:
        return ()
    last_edge = start + (steps - 1) * tread
    boxes = []
    for step in range(steps):
        if riser > 0:
            near = start + step * tread
            far = last_edge + _LANDING
        else:
            near = start - _LANDING
            far = last_edge - step * tread
        centre = ((near + far) / 2, 0.0, (step + 0.5) * abs(riser))
        boxes.append(Box(centre, ((far - near) / 2, _WIDTH / 2, abs(riser) / 2)))
    return tuple(boxes)


def flights(
    riser: float, tread: float = TREAD, steps: int = 5, start: float = 0.7
) -> tuple[Box, ...]:
    """Two hills in a row along x, each a flight up, a landing and a flight down."""
    half_length = (steps - 1) * tread + _SLAB_DEPTH / 2
    boxes = []
    for hill in range(2):
        middle = start + half_length + hill * (2 * half_length + _SLAB_DEPTH)
        for step in range(steps):
            size = (half_length - step * tread, _WIDTH / 2, riser / 2)
            boxes.append(Box((middle, 0.0, (step + 0.5) * riser), size))
    return tuple(boxes)


def waves(height: float, start: float = 0.7) -> tuple[Box, ...]:
    """Smooth ridges of `height` across the way ahead, from `start`, made of planks."""
    if not height:
        return ()
    phases = np.arange(_WAVES * _PLANKS + 1) / _PLANKS
    x = start + _WAVELENGTH * phases
    z = height * np.sin(math.pi * phases) ** 2
    boxes = []
    for near, far in zip(np.column_stack([x, z]), np.column_stack([x, z])[1:]):
        run, rise = far - near
        slope = math.atan2(rise, run)
        down = np.array([math.sin(slope), -math.cos(slope)])
        ahead, up = (near + far) / 2 + height / 2 * down
        size = (math.hypot(run, rise) / 2, _WIDTH / 2, height / 2)
        boxes.append(Box((ahead, 0.0, up), size, slope=slope))
    return tuple(boxes)


def stones(
    height: float, rng: np.random.Generator, start: float = 0.7, reach: float = 4.0
) -> tuple[Box, ...]:
    """Rough ground: stones up to `height`, from `start` to `reach` of the origin."""
    if not height:
        return ()
    boxes = []
    for _ in range(_STONES):
        length, width = rng.uniform(0.1, 0.3, 2)
        distance = rng.uniform(start, reach) + math.hypot(length, width)
        bearing, yaw = rng.uniform(-math.pi, math.pi, 2)
        centre = (distance * math.cos(bearing), distance * math.sin(bearing), 0.0)
        boxes.append(Box(centre, (length, width, height * rng.uniform(0.4, 1)), yaw))
    return tuple(boxes)
