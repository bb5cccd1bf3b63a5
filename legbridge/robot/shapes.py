"""The boxes, cylinders and spheres from which robots and scenes are drawn."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence, Tuple, Union

import numpy as np

Vector = Union[Sequence[float], np.ndarray]
Colour = Tuple[float, float, float]

SHELL = (0.76, 0.78, 0.82)
METAL = (0.48, 0.50, 0.54)
DARK = (0.11, 0.12, 0.13)
GLASS = (0.25, 0.55, 0.85)
_UNTURNED = (1.0, 0.0, 0.0, 0.0)


class Shape(NamedTuple):
    kind: str
    """``box``, ``cylinder`` (about its own z axis) or ``sphere``."""
    size: tuple[float, ...]
    """Full extents along its own axes, m."""
    position: tuple[float, ...]
    """Its centre in the link's frame, m."""
    quaternion: tuple[float, ...]
    colour: Colour
    """Red, green and blue, from 0 to 1."""


def box(size: Vector, centre: Vector, colour: Colour) -> Shape:
    return Shape("box", _floats(size), _floats(centre), _UNTURNED, colour)


def sphere(centre: Vector, radius: float, colour: Colour) -> Shape:
    return Shape("sphere", (2 * radius,) * 3, _floats(centre), _UNTURNED, colour)


def cylinder(start: Vector, end: Vector, radius: float, colour: Colour) -> Shape:
    return between("cylinder", start, end, (2 * radius, 2 * radius), colour)


def capsule(start: Vector, end: Vector, radius: float, colour: Colour) -> list[Shape]:
    ends = [sphere(centre, radius, colour) for centre in (start, end)]
    return [cylinder(start, end, radius, colour), *ends]


def between(
    kind: str, start: Vector, end: Vector, section: tuple[float, float], colour: Colour
) -> Shape:
    """A shape whose z axis lies along the line from `start` to `end`."""
    span = np.subtract(end, start)
    length = float(np.linalg.norm(span))
    # The axis points up, so that the turn is at most a right angle.
    x, y, z = (span / math.copysign(length, span[2])).tolist()
    norm = math.sqrt(2 * (1 + z))
    quaternion = ((1 + z) / norm, -y / norm, x / norm, 0.0)
    centre = _floats(np.add(start, end) / 2)
    return Shape(kind, (*section, length), centre, quaternion, colour)


def _floats(vector: Vector) -> tuple[float, ...]:
    return tuple(map(float, vector))
