"""Reduce a description's many bodies to a robot's thirteen links, shapes and IMU.

Each function notes in `assumed`, under a field's dotted name, what it could not read.
"""

from __future__ import annotations

from typing import Any, Iterable, Mapping

import numpy as np

from legbridge.errors import InputError
from legbridge.importers.descriptions.bodies import Body, Collider, Frame
from legbridge.importers.descriptions.structure import Structure
from legbridge.robot.conventions import LEGS, LINKS, PARTS
from legbridge.robot.names import words
from legbridge.robot.parts import Link, combined

BASE_FRAME = Frame()

# Lengths are shares of the leg's length, and the proportions are the Go2's.
_FOOT_RADIUS = 0.052
_THIGH_RADIUS = 0.04
_CALF_RADIUS = 0.028
_TRUNK_HEIGHT = 0.27
_SMALLEST_DETAIL = 0.08
_THINNEST = 0.002  # the least spread of a link's mass, which keeps its inertia valid
_LIGHTEST = 1e-3  # the least mass of a link, as a share of the robot's
_LEG_LENGTHS = (0.02, 3.0)  # m
_OTHER_SENSORS = {"camera", "cam", "lidar", "livox", "realsense", "zed", "optical"}


def require_metres(structure: Structure) -> None:
    length = structure.leg_length
    if not _LEG_LENGTHS[0] < length < _LEG_LENGTHS[1]:
        raise InputError(f"its legs are {length:g} m long; give all lengths in metres")


def pose_arm(
    structure: Structure, keyframe: Mapping[str, float], assumed: dict[str, str]
) -> None:
    """Move all that the trunk carries on joints into the `keyframe`'s pose."""
    moving = {body.joint.name: body for body in structure.carried[1:] if body.joint}
    for name, body in reversed(moving.items()):  # from the tip inwards
        body.turn(keyframe.get(name, 0.0))
    if moving:
        assumed["trunk"] = (
            f"It includes what {len(moving)} further joints carry "
            f"({next(iter(moving))}, ...), with those joints "
            f"{'as in the keyframe' if keyframe else 'at zero'}."
        )


def masses(structure: Structure, assumed: dict[str, str]) -> tuple[Link, list[Link]]:
    """The trunk with all that it carries, and the twelve links, each in its frame."""
    length = structure.leg_length
    trunk = _merged(structure, structure.carried, np.zeros(3))
    if trunk.mass == 0:
        raise InputError(
            f"the trunk ({structure.base.name}) has no mass; give it an <inertial>"
        )

    lightest = _LIGHTEST * sum(body.link.mass for body in structure.trunk.subtree())
    links = []
    for index, (body, anchor) in enumerate(zip(structure.links, structure.anchors)):
        link = _merged(structure, body.welded(), anchor)
        if link.mass < lightest:
            link = Link.box(lightest, np.array(link.centre), np.full(3, 0.1 * length))
            field = f"legs.{LEGS[index // 3]}.{PARTS[index % 3]}"
            assumed[field] = f"{body.name} has almost no mass, and is given a little."
        links.append(link)
    return trunk, links


def shapes(structure: Structure, assumed: dict[str, str]) -> dict[str, Any]:
    """A box for the trunk, and the radii of the limbs and the feet."""
    length = structure.leg_length
    for leg, foot in zip(LEGS, structure.feet):
        if foot.assumption:
            assumed[f"legs.{leg}.foot"] = foot.assumption
    radii = [foot.radius for foot in structure.feet if foot.radius]
    foot_radius = float(np.mean(radii)) if radii else _FOOT_RADIUS * length
    if not radii:
        assumed["shapes.foot_radius"] = (
            "The feet have no shapes. Measure the real ones."
        )
    assumed["shapes.thigh_radius"] = "In proportion to the leg."
    assumed["shapes.calf_radius"] = (
        "In proportion to the leg, and thinner than the foot."
    )
    low, high = _trunk_box(structure, assumed)
    return {
        "trunk_size": high - low,
        "trunk_centre": (high + low) / 2,
        "thigh_radius": _THIGH_RADIUS * length,
        "calf_radius": min(_CALF_RADIUS * length, 0.6 * foot_radius),
        "foot_radius": foot_radius,
    }


def details(structure: Structure, box: dict[str, Any]) -> list[dict[str, Any]]:
    """Capsules for the trunk's shapes that stick out of its `box`, and for the hips."""
    margin = _SMALLEST_DETAIL * structure.leg_length
    capsules = []
    for collider in _colliders(structure.carried):
        centre = structure.to_base.point(collider.frame.position)
        is_outside = (abs(centre - box["trunk_centre"]) > box["trunk_size"] / 2).any()
        if is_outside and collider.half_size.max() > margin:
            capsules.append(_capsule(structure, "base", collider, np.zeros(3)))
    for hip in range(0, 12, 3):
        colliders = _colliders(structure.links[hip].welded())
        if colliders:
            largest = max(colliders, key=lambda collider: collider.half_size.prod())
            origin = structure.anchors[hip]
            capsules.append(_capsule(structure, LINKS[hip], largest, origin))
    return capsules


def imu_frame(structure: Structure, assumed: dict[str, str]) -> Frame | None:
    """The trunk's IMU in the base frame. One inside a camera is the last choice."""
    imus = [
        body
        for body in structure.trunk.welded()
        if body.is_imu or any(word.startswith("imu") for word in words(body.name))
    ]
    if not imus:
        return None

    def rank(body: Body) -> tuple[bool, bool, int]:
        is_in_another_sensor = bool(_OTHER_SENSORS & set(words(body.name)))
        return is_in_another_sensor, not body.is_imu, len(body.name)

    imu = min(imus, key=rank)
    if len(imus) > 1:
        assumed["imu.position"] = f"Of {len(imus)} IMU frames, this is {imu.name}."
    return structure.to_base.then(imu.frame)


def _colliders(bodies: Iterable[Body]) -> list[Collider]:
    return [collider for body in bodies for collider in body.colliders]


def _capsule(
    structure: Structure, link: str, collider: Collider, origin: np.ndarray
) -> dict[str, Any]:
    centres, radius = collider.as_capsule()
    # Adding zero turns -0.0 into 0.0.
    start, end = ((structure.to_base.point(centres) - origin).round(3) + 0.0).tolist()
    ends = {"start": start} if start == end else {"start": start, "end": end}
    return {"link": link, **ends, "radius": round(radius, 4)}


def _merged(structure: Structure, bodies: Iterable[Body], origin: np.ndarray) -> Link:
    """`bodies` as one link, along the base's axes and measured from `origin`."""
    links = [body.link.made_physical(0.0) for body in bodies]
    link = combined(links).made_physical(_THINNEST * structure.leg_length)
    rotation, position = structure.to_base
    return link.transformed(rotation, position - origin)


def _trunk_box(
    structure: Structure, assumed: dict[str, str]
) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest corner of the box around the trunk's own shapes."""
    hips = structure.anchors[0::3]
    half_height = np.array([0, 0, _TRUNK_HEIGHT * structure.leg_length / 2])
    low = hips.min(0) - half_height
    high = hips.max(0) + half_height
    # A head or a mast is centred outside the space between the hips.
    boxes = [
        structure.to_base.point(collider.corners)
        for collider in _colliders(structure.trunk.welded())
    ]
    boxes = [box for box in boxes if ((low < box.mean(0)) & (box.mean(0) < high)).all()]
    corners = np.reshape(boxes, (-1, 3))
    if boxes and np.ptp(corners[:, 0]) > (high - low)[0] / 2:
        return corners.min(0), corners.max(0)
    assumed["shapes.trunk_size"] = "The trunk has no plain shapes. This spans the hips."
    return low, high
