"""Draw a robot on its terrain into an array. It needs no GPU and no display."""

from __future__ import annotations

import itertools
import math
from functools import lru_cache
from typing import Iterator, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from legbridge.robot.shapes import Colour, Shape
from legbridge.rotations import rotation_matrix
from legbridge.sim.drawing import GROUND_COLOUR, Drawing

_AZIMUTH = -1.9  # rad; from the right and a little behind, where risers can be seen
_ELEVATION = 0.3  # rad
_FIELD = 2.6  # leg lengths, from the top of the picture to its bottom
_SIZE = (480, 300)  # pixels
_OVERSAMPLING = 2
_LIGHT = np.array([0.4, -0.4, 0.82])
_FLOOR = (233, 236, 239)
_GRID = (206, 212, 218)
_EDGE = (150, 140, 122)
_STRIP = 0.55  # m
_SIDES = 12
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_BOX_FACES = (
    (0, 1, 3, 2),
    (4, 6, 7, 5),
    (0, 4, 5, 1),
    (2, 3, 7, 6),
    (0, 2, 6, 4),
    (1, 5, 7, 3),
)


class _Face(NamedTuple):
    corners: np.ndarray
    """Anticlockwise from outside, shape (n, 3)."""
    colour: Colour


def picture(
    drawing: Drawing, position: np.ndarray, quaternion: np.ndarray, q: np.ndarray
) -> np.ndarray:
    """Red, green and blue bytes, shape (height, width, 3), in parallel projection."""
    length = drawing.robot.leg_length
    size = _OVERSAMPLING * np.array(_SIZE)
    level = math.cos(_ELEVATION)
    towards = np.array(
        [level * math.cos(_AZIMUTH), level * math.sin(_AZIMUTH), math.sin(_ELEVATION)]
    )
    right = np.array([-math.sin(_AZIMUTH), math.cos(_AZIMUTH), 0])
    zoom = size[1] / (_FIELD * length)
    to_screen = zoom * np.array([right, np.cross(right, towards)]).T
    focus = position - [0, 0, 0.25 * length]

    def pixels(points: np.ndarray) -> list[float]:
        return ((points - focus) @ to_screen + size / 2).ravel().tolist()

    image = Image.new("RGB", tuple(size.tolist()), _FLOOR)
    draw = ImageDraw.Draw(image)
    to_world = rotation_matrix(drawing.floor).T
    for line in _grid(position):
        draw.line(pixels(line @ to_world), _GRID, _OVERSAMPLING)
    scenery = sorted(drawing.scenery, key=lambda one: one.position[2] + one.size[2] / 2)
    ground = [
        _Face(corners @ to_world, GROUND_COLOUR)
        for shape in scenery
        for corners in _near_the_robot(shape, position)
    ]
    body = []
    for link, (origin, turn) in drawing.link_poses(position, quaternion, q).items():
        matrix = rotation_matrix(turn).T
        faces = (face for shape in drawing.links[link] for face in _faces(shape))
        body += [_Face(face.corners @ matrix + origin, face.colour) for face in faces]
    body.sort(key=lambda face: face.corners.mean(0) @ towards)
    for corners, colour in (*ground, *body):
        normal = np.cross(corners[2] - corners[0], corners[-1] - corners[1])
        if normal @ towards > 0:
            light = 0.72 + 0.28 * normal @ _LIGHT / np.linalg.norm(normal)
            fill = tuple(int(255 * light * c) for c in colour)
            outline = _EDGE if colour is GROUND_COLOUR else None
            draw.polygon(pixels(corners), fill, outline)
    return np.asarray(image.reduce(_OVERSAMPLING))


def _grid(position: np.ndarray) -> Iterator[np.ndarray]:
    centre = np.array([round(position[0]), round(position[1]), 0])
    for offset in np.arange(-5, 5.1, 0.25):
        yield centre + np.array([[offset, -5, 0], [offset, 5, 0]])
        yield centre + np.array([[-5, offset, 0], [5, offset, 0]])


def _near_the_robot(shape: Shape, position: np.ndarray) -> list[np.ndarray]:
    """A wide step is cut to a strip, or its side would fill the picture."""
    reach = _STRIP if shape.size[1] > 4 * _STRIP else np.inf
    low = [-np.inf, position[1] - reach, 0]
    high = [np.inf, position[1] + reach, np.inf]
    return [np.clip(face.corners, low, high) for face in _faces(shape)]


@lru_cache(maxsize=1024)
def _faces(shape: Shape) -> list[_Face]:
    if shape.kind == "box":
        outlines = [_CORNERS[list(face)] for face in _BOX_FACES]
    else:
        latitudes = np.linspace(-1.3, 1.3, 5)
        profile = np.column_stack([np.cos(latitudes), np.sin(latitudes)])
        if shape.kind == "cylinder":
            profile = np.array([[1, -1], [1, 1]])
        outlines = _revolved(profile / 2)
    turn = rotation_matrix(np.array(shape.quaternion)).T
    return [
        _Face((outline * shape.size) @ turn + shape.position, shape.colour)
        for outline in outlines
    ]


def _revolved(profile: np.ndarray) -> list[np.ndarray]:
    """The faces of a solid whose `profile` is radii and heights, from the bottom up."""
    angles = np.linspace(0, 2 * np.pi, _SIDES + 1)
    rings = [
        np.column_stack(
            [radius * np.cos(angles), radius * np.sin(angles), 0 * angles + z]
        )
        for radius, z in profile
    ]
    walls = [
        np.array([low[i], low[i + 1], high[i + 1], high[i]])
        for low, high in zip(rings, rings[1:])
        for i in range(_SIDES)
    ]
    return [rings[0][:0:-1], *walls, rings[-1][1:]]
