"""What a robot is made of: its links' masses, its shapes, its gains and its limits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np

_ROWS = [0, 1, 2, 0, 0, 1]
_COLUMNS = [0, 1, 2, 1, 2, 2]


@dataclass(frozen=True)
class Link:
    """A rigid body, in its own frame."""

    mass: float
    """kg."""
    centre: tuple[float, ...]
    """Centre of mass, m."""
    inertia: tuple[float, ...]
    """xx, yy, zz, xy, xz, yz about the centre of mass, kg m^2."""

    @classmethod
    def from_tensor(cls, mass: float, centre: np.ndarray, tensor: np.ndarray) -> Link:
        inertia = tensor[_ROWS, _COLUMNS]
        return cls(float(mass), tuple(centre.tolist()), tuple(inertia.tolist()))

    @classmethod
    def box(cls, mass: float, centre: np.ndarray, size: np.ndarray) -> Link:
        """A solid box with the edge lengths `size`, m."""
        moments = mass * (size @ size - size**2) / 12
        return cls.from_tensor(mass, centre, np.diag(moments))

    @property
    def tensor(self) -> np.ndarray:
        """The inertia as a matrix, shape (3, 3)."""
        xx, yy, zz, xy, xz, yz = self.inertia
        return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])

    @property
    def is_physical(self) -> bool:
        """Whether some distribution of mass has this inertia."""
        least, middle, most = np.linalg.eigvalsh(self.tensor)
        return bool(least > 0 and least + middle >= most)

    def transformed(self, matrix: np.ndarray, shift: np.ndarray | float = 0.0) -> Link:
        """This body turned or reflected by `matrix`, and then moved by `shift`."""
        centre = matrix @ self.centre + shift
        return Link.from_tensor(self.mass, centre, matrix @ self.tensor @ matrix.T)

    def made_physical(self, thickness: float) -> Link:
        """The nearest body whose mass spreads at least `thickness` (m) each way."""
        second_moment = np.trace(self.tensor) / 2 * np.eye(3) - self.tensor
        spreads, axes = np.linalg.eigh(second_moment)
        spreads = np.maximum(spreads, self.mass * thickness**2)
        tensor = axes @ np.diag(spreads.sum() - spreads) @ axes.T
        return Link.from_tensor(self.mass, np.array(self.centre), tensor)


NO_MASS = Link(0.0, (0.0,) * 3, (0.0,) * 6)


def combined(links: Sequence[Link]) -> Link:
    """One body in place of `links`, which are all given in the same frame."""
    mass = sum(link.mass for link in links)
    if mass == 0:
        return NO_MASS
    centre = np.sum([link.mass * np.array(link.centre) for link in links], 0) / mass
    tensor = np.zeros((3, 3))
    for link in links:
        offset = link.centre - centre
        parallel_axis = offset @ offset * np.eye(3) - np.outer(offset, offset)
        tensor += link.tensor + link.mass * parallel_axis
    return Link.from_tensor(mass, centre, tensor)


@dataclass(frozen=True)
class Gains:
    """Gains of the motors' PD law: kp in N m/rad and kd in N m s/rad."""

    stand_kp: float
    """Stiffness while standing up, standing and lying down."""
    stand_kd: float
    damping_kd: float
    """With less, a robot that is stopped drops faster."""
    policy_kp: float
    """Stiffness that a new policy is trained with."""
    policy_kd: float


@dataclass(frozen=True)
class Limits:
    """Thresholds that depend on the robot. None stands for one that is not known."""

    velocity: tuple[float, ...]
    """Caps on the commanded vx and vy, m/s, and on the yaw rate, rad/s."""
    max_joint_speed: tuple[float, ...]
    """Speeds of hip, thigh and calf that stop the robot, rad/s."""
    fallen_tilt: float
    """A robot whose trunk leans further has fallen, rad."""
    fallen_height: float
    """A robot whose base origin is nearer to the ground has fallen, m."""
    lying_depth: float
    """A robot whose feet are less far below the base origin is lying, m."""
    warn_temperature: float | None = None
    """Motor temperature that warns, deg C."""
    max_temperature: float | None = None
    """Motor temperature that lays the robot down, deg C."""
    min_voltage: float | None = None
    """Battery voltage that lays the robot down, V."""
    nominal_voltage: float | None = None
    """Voltage of a healthy battery, V."""


@dataclass(frozen=True)
class Capsule:
    """A collision shape: all points within `radius` of a line, in a link's frame, m."""

    link: str
    """``base``, or a leg's link such as ``FR_hip``."""
    start: tuple[float, ...]
    end: tuple[float, ...]
    """It equals `start` for a sphere."""
    radius: float
