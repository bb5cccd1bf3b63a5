"""What URDF and MJCF have in common: a tree of bodies, with all joints at zero.

Every position, axis and inertia here is in one frame that the whole tree shares.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import Iterator, NamedTuple

import numpy as np

from legbridge.robot.parts import NO_MASS, Link
from legbridge.rotations import rotation_matrix, turn_about

_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))


class Frame(NamedTuple):
    rotation: np.ndarray = np.eye(3)
    position: np.ndarray = np.zeros(3)

    def point(self, point: np.ndarray) -> np.ndarray:
        """A point of this frame, shape (..., 3), in the outer frame."""
        return point @ self.rotation.T + self.position

    def then(self, inner: Frame) -> Frame:
        """The frame `inner`, which is given in this one, in the outer frame."""
        return Frame(self.rotation @ inner.rotation, self.point(inner.position))

    def inverse(self) -> Frame:
        return Frame(self.rotation.T, -self.position @ self.rotation)


class Collider(NamedTuple):
    """A collision shape."""

    kind: str
    """``sphere``, ``capsule`` or ``cylinder`` (about z), or ``box`` for all others."""
    half_size: np.ndarray
    """Half of its extent along each of its own axes, m."""
    frame: Frame

    @property
    def corners(self) -> np.ndarray:
        """The corners of the box around it, shape (8, 3)."""
        return self.frame.point(_CORNERS * self.half_size)

    def as_capsule(self) -> tuple[np.ndarray, float]:
        """A capsule of about its size: its ends' centres, shape (2, 3), and radius."""
        longest = self.half_size.argmax()
        radius = float(np.median(self.half_size))
        offset = (self.half_size[longest] - radius) * np.eye(3)[longest]
        return self.frame.point(np.array([-offset, offset])), radius


@dataclass(frozen=True, eq=False)
class Joint:
    """A joint that moves. None stands for a value that the description leaves out."""

    name: str
    is_revolute: bool
    position: np.ndarray
    axis: np.ndarray
    q_min: float | None = None
    q_max: float | None = None
    torque_limit: float | None = None
    speed_limit: float | None = None
    armature: float | None = None
    viscous_friction: float | None = None
    dry_friction: float | None = None
    index: int = -1
    """Its id in a MuJoCo model."""


@dataclass(eq=False)
class Body:
    name: str
    frame: Frame
    joint: Joint | None = None
    """None if the body is fixed to its parent."""
    link: Link = NO_MASS
    colliders: list[Collider] = field(default_factory=list)
    children: list[Body] = field(default_factory=list)
    is_imu: bool = False
    """Whether the description puts an inertial sensor here."""
    index: int = -1
    """Its id in a MuJoCo model."""

    def subtree(self) -> Iterator[Body]:
        """This body and all that it carries, parents first."""
        yield self
        for child in self.children:
            yield from child.subtree()

    def welded(self) -> Iterator[Body]:
        """This body and those that are fixed to it, parents first."""
        yield self
        for child in self.children:
            if child.joint is None:
                yield from child.welded()

    def branches(self) -> list[Body]:
        """The bodies that hang on the welded ones by a joint."""
        children = (child for body in self.welded() for child in body.children)
        return [child for child in children if child.joint]

    def joints(self) -> list[Joint]:
        """All joints in the subtree, parents first."""
        return [body.joint for body in self.subtree() if body.joint]

    def turn(self, angle: float) -> None:
        """Turn the subtree about its joint, rad. The joints within it stay behind."""
        assert self.joint is not None
        rotation = rotation_matrix(turn_about(self.joint.axis, angle))
        move = Frame(rotation, self.joint.position - rotation @ self.joint.position)
        for body in self.subtree():
            body.frame = move.then(body.frame)
            body.link = body.link.transformed(*move)
            body.colliders = [
                one._replace(frame=move.then(one.frame)) for one in body.colliders
            ]


class Description(NamedTuple):
    name: str
    root: Body
    poses: list[dict[str, float]]
    """The poses that the file stores, as angles by joint name."""
