"""Find the trunk, the legs and the feet of a description from its structure."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from legbridge.errors import InputError
from legbridge.importers.descriptions.bodies import (
    Body,
    Collider,
    Description,
    Frame,
    Joint,
)
from legbridge.robot.conventions import FORE, LEFT
from legbridge.robot.kinematics import Kinematics, limb_length
from legbridge.robot.names import words

_SUPPORTED = (
    "legbridge needs four legs on one rigid trunk, each of three revolute joints"
)
_FOOT_WORDS = {"foot", "toe", "tip", "ankle", "paw", "contact", "ee"}
_WORLD_NAMES = ("world", "map", "odom")
_LEVEL = np.cos(0.3)  # the hips' plane may be tilted this much in the base frame


class Foot(NamedTuple):
    centre: np.ndarray
    """In the frame that the description's bodies share."""
    radius: float | None
    assumption: str = ""
    """How it was found, unless the description has a sphere for it."""


@dataclass(frozen=True)
class Structure:
    """A description's parts by their roles, with the legs as FR, FL, RR, RL."""

    trunk: Body
    """The topmost of the bodies that are welded into the trunk."""
    base: Body
    """The body whose frame is the base frame."""
    links: list[Body]
    """The body that each of the twelve joints moves."""
    feet: list[Foot]

    @cached_property
    def to_base(self) -> Frame:
        """Takes the frame that the bodies share into the base frame."""
        return self.base.frame.inverse()

    @property
    def joints(self) -> list[Joint]:
        return [link.joints()[0] for link in self.links]

    @property
    def carried(self) -> list[Body]:
        """All bodies outside the legs. An arm is among them."""
        in_legs = {body for hip in self.links[0::3] for body in hip.subtree()}
        return [body for body in self.trunk.subtree() if body not in in_legs]

    @cached_property
    def anchors(self) -> np.ndarray:
        """The joints in the base frame at q = 0, m, shape (12, 3)."""
        return self.to_base.point(np.array([joint.position for joint in self.joints]))

    @cached_property
    def joint_axes(self) -> np.ndarray:
        return np.array([joint.axis for joint in self.joints]) @ self.to_base.rotation.T

    @property
    def joint_positions(self) -> np.ndarray:
        """Each from the joint before it, shape (12, 3)."""
        return np.diff(self.anchors.reshape(4, 3, 3), axis=1, prepend=0).reshape(12, 3)

    @property
    def foot_positions(self) -> np.ndarray:
        """Each from its knee, shape (4, 3)."""
        centres = self.to_base.point(np.array([foot.centre for foot in self.feet]))
        return centres - self.anchors[2::3]

    @cached_property
    def leg_length(self) -> float:
        knee_axes = self.joint_axes[2::3]
        thigh = limb_length(self.joint_positions[2::3], knee_axes)
        return thigh + limb_length(self.foot_positions, knee_axes)

    @cached_property
    def kinematics(self) -> Kinematics:
        return Kinematics(self.joint_positions, self.joint_axes, self.foot_positions)


def find_structure(description: Description) -> Structure:
    """Names play no part, except as hints for a foot that has no collision sphere."""
    root = description.root
    candidates = [root, *(body for body in root.subtree() if body.joint)]
    trunk = max(candidates, key=lambda body: (len(_limbs(body)), len(body.branches())))
    hips = _find_legs(trunk)
    base = _find_base(trunk, hips)
    links = []
    for hip in _in_order(hips, base):
        links += [body for body in hip.subtree() if body.joint]
    feet = [_find_foot(*links[leg + 1 : leg + 3]) for leg in range(0, 12, 3)]
    return Structure(trunk, base, links, feet)


def _limbs(trunk: Body) -> list[Body]:
    return [branch for branch in trunk.branches() if len(branch.joints()) > 1]


def _is_leg(limb: Body) -> bool:
    joints = limb.joints()
    is_chain = len(limb.branches()) == 1
    return is_chain and len(joints) == 3 and all(joint.is_revolute for joint in joints)


def _span(limb: Body) -> float:
    """The distance from the second joint of a limb to its third, m."""
    joints = limb.joints()
    return float(np.linalg.norm(joints[2].position - joints[1].position))


def _find_legs(trunk: Body) -> list[Body]:
    legs = [limb for limb in _limbs(trunk) if _is_leg(limb)]
    if len(legs) == 5:  # an arm of three joints is the limb that is least like the rest
        legs.remove(max(legs, key=lambda limb: _oddness(limb, legs)))
    if len(legs) == 4:
        return legs
    others = [limb for limb in _limbs(trunk) if not _is_leg(limb)]
    if len(legs) > 4 or len(legs) + len(others) < 4:
        count = max(len(legs), len(_limbs(trunk)))
        names = ", ".join(limb.joints()[0].name for limb in _limbs(trunk))
        starts = f" (at {names})" if names else ""
        raise InputError(
            f"{count} limbs hang on the body {trunk.name}{starts}; {_SUPPORTED}, so "
            "make any other joint between the legs, or in further limbs, fixed"
        )
    raise _not_a_leg(others)


def _oddness(limb: Body, limbs: list[Body]) -> float:
    """Legs come in pairs, with equal thighs and at equal distances from the centre."""
    centre = np.mean([_hip(other) for other in limbs if other is not limb], 0)
    distances = [
        np.linalg.norm(_hip(other) - centre) for other in limbs if other is not limb
    ]
    spans = [_span(other) for other in limbs if other is not limb]
    return -float(np.ptp(distances) + np.ptp(spans))


def _hip(limb: Body) -> np.ndarray:
    return limb.joints()[0].position


def _not_a_leg(limbs: list[Body]) -> InputError:
    counts = [len(limb.joints()) for limb in limbs]
    joints = max(limbs, key=lambda limb: counts.count(len(limb.joints()))).joints()
    last = joints[-1]
    turns_freely = last.q_max is None or last.q_max > 2 * np.pi
    if len(joints) > 3 and last.is_revolute and turns_freely:
        return _wheel(last)
    sliding = [joint.name for joint in joints if not joint.is_revolute]
    if sliding:
        return InputError(f"the joint {sliding[0]} is not revolute; {_SUPPORTED}")
    names = ", ".join(joint.name for joint in joints)
    return InputError(
        f"a leg has {len(joints)} joints ({names}); {_SUPPORTED} in a row, so make "
        "any joint without a motor fixed"
    )


def _wheel(joint: Joint) -> InputError:
    return InputError(
        f"the joint {joint.name} turns a wheel, and robots with wheels are not "
        f"supported; {_SUPPORTED} and a foot"
    )


def _find_base(trunk: Body, hips: list[Body]) -> Body:
    """The topmost body of the trunk with x forwards, z up and its origin by the hips.

    That passes over a `world` link, and over a footprint frame on the ground.
    """
    span = np.mean([_span(hip) for hip in hips])
    upright = [
        body
        for body in trunk.welded()
        if body.name not in _WORLD_NAMES
        and set(hips) <= set(body.subtree())
        and _is_upright(body.frame, hips)
    ]
    if not upright:
        raise InputError(
            f"the frame of the trunk ({trunk.name}) does not have x forwards and z up; "
            "add a root link that does, and fix the trunk to it"
        )
    centre = np.mean([_hip(hip) for hip in hips], 0)
    for body in upright:
        if abs(body.frame.inverse().point(centre)[2]) < 0.75 * span:
            return body
    return upright[-1]


def _is_upright(frame: Frame, hips: list[Body]) -> bool:
    positions = frame.inverse().point(np.array([_hip(hip) for hip in hips]))
    directions = np.linalg.svd(positions - positions.mean(0))[2]
    knee_axes = np.array([hip.joints()[2].axis for hip in hips]) @ frame.rotation
    is_long_in_y = abs(directions[0, 1]) > _LEVEL
    is_sideways = is_long_in_y and np.abs(knee_axes[:, 0]).min() > _LEVEL
    return abs(directions[2, 2]) > _LEVEL and not is_sideways


def _in_order(hips: list[Body], base: Body) -> list[Body]:
    positions = base.frame.inverse().point(np.array([_hip(hip) for hip in hips]))
    corners = np.sign(positions - positions.mean(0))[:, :2].tolist()
    wanted = np.stack([FORE, LEFT], 1).tolist()
    if sorted(corners) != sorted(wanted):
        names = ", ".join(hip.joints()[0].name for hip in hips)
        raise InputError(
            f"the joints {names} are not at four corners of the trunk; check their "
            f"origins, and that {base.name} has x forwards and y to the left"
        )
    return [hips[corners.index(corner)] for corner in wanted]


def _find_foot(thigh: Body, calf: Body) -> Foot:
    """The sphere farthest from the knee; else a frame there; else a shape's end."""
    knee = calf.joints()[0]

    def reach(foot: Foot) -> float:
        return float(np.linalg.norm(np.cross(foot.centre - knee.position, knee.axis)))

    bodies = list(calf.welded())
    colliders = [collider for body in bodies for collider in body.colliders]
    spheres = [
        Foot(collider.frame.position, collider.half_size[0])
        for collider in colliders
        if collider.kind == "sphere"
    ]
    frames = [
        Foot(body.frame.position, None, f"The foot is the frame {body.name}.")
        for body in bodies[1:]
    ]
    named = [
        frame
        for frame, body in zip(frames, bodies[1:])
        if _FOOT_WORDS & set(words(body.name))
    ]
    ends = [end for collider in colliders for end in _ends(collider)]
    farthest = max(map(reach, spheres + (named or frames) + ends), default=0.0)
    if farthest < 0.25 * reach(Foot(thigh.joints()[0].position, None)):
        if knee.q_max is None and colliders:
            raise _wheel(knee)
        raise InputError(
            f"no foot was found beyond the joint {knee.name}; give {calf.name} a "
            "collision sphere, or a fixed child link or a site, at the foot's centre"
        )
    for kind in (spheres, named, ends, frames):
        feet = [foot for foot in kind if reach(foot) >= 0.8 * farthest]
        if feet:
            break
    return max(feet, key=reach)


def _ends(collider: Collider) -> list[Foot]:
    centres, radius = collider.as_capsule()
    assumption = "The foot is a ball in the end of the calf's collision shape."
    return [Foot(centre, radius, assumption) for centre in centres]
