"""A robot's motion, as the shapes and poses that ``viewer.js`` draws."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any, Collection

import numpy as np

from legbridge.analysis.pages.page import Clock
from legbridge.robot.conventions import LINKS
from legbridge.robot.shapes import Shape
from legbridge.rotations import quaternion_product, rotation_matrix
from legbridge.sim.drawing import Drawing

_FRAME_PERIOD = 0.02  # s
_MOST_FRAMES = 1600  # inside a clock's view, and outside it
_HIGHLIGHT = (0.86, 0.22, 0.2)
_BODIES = ("base", *LINKS)
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))


@dataclass(frozen=True)
class Animation:
    """Arrays have one row per sample, at any rate. Non-finite rows are left out."""

    drawing: Drawing
    time: np.ndarray
    q: np.ndarray
    quaternion: np.ndarray
    """Base to world, as w, x, y, z."""
    position: np.ndarray | None = None
    """Of the base in the world, m, shape (n, 3).

    With shape (n, 2) the robot rests its lowest point on the floor. With None it also
    stays on the spot.
    """
    highlighted: Collection[int] = ()
    """The joints whose links are drawn red."""

    def data(self, clock: Clock) -> dict[str, Any]:
        """A pose is x, y, z and a quaternion, in the frame of the floor or a link."""
        rows = self._rows(clock)
        robot = self.drawing.robot
        quaternions = self.quaternion[rows]
        quaternions = quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)
        floor = self.drawing.floor
        to_floor = np.broadcast_to(floor * [1, -1, -1, -1], quaternions.shape)
        positions = self._positions(rows, quaternions) @ rotation_matrix(floor)
        poses = np.hstack([positions, quaternion_product(to_floor, quaternions)])
        scenery = [_shape_data(shape, None) for shape in self.drawing.scenery]
        return {
            "size": robot.leg_length,
            "floor": floor.tolist(),
            "offsets": robot.joint_positions.tolist(),
            "axes": robot.joint_axes.tolist(),
            "shapes": [*self._robot_shapes(), *scenery],
            "time": self.time[rows].astype(float).round(3).tolist(),
            "frames": np.hstack([poses, self.q[rows]]).round(3).tolist(),
        }

    def _rows(self, clock: Clock) -> np.ndarray:
        is_usable = np.isfinite(self.q).all(1)
        is_usable &= np.abs(np.linalg.norm(self.quaternion, axis=1) - 1) < 0.5
        if self.position is not None:
            is_usable &= np.isfinite(self.position).all(1)
        usable = np.flatnonzero(is_usable)
        if not len(usable):
            return usable
        whole = (clock.start, clock.end)
        wanted = []
        for start, end in (whole, clock.view or whole):
            count = min(round((end - start) / _FRAME_PERIOD) + 1, _MOST_FRAMES)
            wanted.append(np.linspace(start, end, count))
        found = np.searchsorted(self.time[usable], np.concatenate(wanted) - 1e-6)
        return usable[np.unique(found.clip(0, len(usable) - 1))]

    def _positions(self, rows: np.ndarray, quaternions: np.ndarray) -> np.ndarray:
        if self.position is not None and self.position.shape[1] == 3:
            return self.position[rows]
        positions = np.zeros((len(rows), 3))
        if self.position is not None:
            positions[:, :2] = self.position[rows]
        robot = self.drawing.robot
        corners = robot.trunk_centre + _CORNERS * robot.trunk_size
        for position, q, matrix in zip(
            positions, self.q[rows], rotation_matrix(quaternions)
        ):
            feet = robot.kinematics.feet(q) @ matrix[2] - robot.foot_radius
            position[2] = -min(feet.min(), (corners @ matrix[2]).min())
        return positions

    def _robot_shapes(self) -> list[dict[str, Any]]:
        found = []
        for name, shapes in self.drawing.links.items():
            link = _BODIES.index(name)
            for shape in shapes:
                colour = _HIGHLIGHT if link - 1 in self.highlighted else shape.colour
                found.append(_shape_data(shape._replace(colour=colour), link))
        return found


def _shape_data(shape: Shape, link: int | None) -> dict[str, Any]:
    return {
        "link": link,
        "kind": shape.kind,
        "size": np.round(shape.size, 4).tolist(),
        "pose": np.round([*shape.position, *shape.quaternion], 4).tolist(),
        "colour": np.round(shape.colour, 2).tolist(),
    }
