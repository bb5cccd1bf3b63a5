"""Read the bodies of a URDF. Meshes are never opened."""

from __future__ import annotations

import math
from collections import defaultdict
from xml.etree.ElementTree import Element

import numpy as np

from legbridge.errors import InputError
from legbridge.importers.descriptions.bodies import (
    Body,
    Collider,
    Description,
    Frame,
    Joint,
)
from legbridge.robot.parts import NO_MASS, Link
from legbridge.rotations import quaternion_from_angles, rotation_matrix

_INERTIA = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
_LARGEST = 1e12  # far beyond any real length or mass, and safe to compute with
_JOINT_TYPES = ("revolute", "continuous", "fixed", "prismatic", "floating", "planar")


def read_urdf(robot: Element) -> Description:
    """`robot` is the file's top element."""
    links = _by_name(robot, "link")
    joints_below = defaultdict(list)
    children = set()
    for name, joint in _by_name(robot, "joint").items():
        parent = _linked(joint, "parent", links)
        child = _linked(joint, "child", links)
        if child in children:
            raise InputError(
                f"the joint {name} gives the link {child} a second parent; "
                "remove the joint that closes the loop"
            )
        children.add(child)
        joints_below[parent].append((joint, child))
    imu_links = {
        gazebo.get("reference")
        for gazebo in robot.findall("gazebo")
        if gazebo.find("sensor[@type='imu']") is not None
    }

    def read_body(name: str, frame: Frame, joint: Joint | None) -> Body:
        body = Body(name, frame, joint, is_imu=name in imu_links)
        body.link = _read_inertial(links[name], frame)
        body.colliders = _read_colliders(links[name], frame)
        for element, child in joints_below[name]:
            child_frame = frame.then(_origin(element, _label(element)))
            child_joint = _read_joint(element, child_frame)
            body.children.append(read_body(child, child_frame, child_joint))
        return body

    trees = [read_body(name, Frame(), None) for name in links if name not in children]
    if not trees:
        raise InputError("it has no root link; give a robot's complete URDF")
    root = max(trees, key=lambda tree: len(tree.joints()))
    return Description(robot.get("name", ""), root, [])


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    elements: dict[str, Element] = {}
    for element in robot.findall(tag):
        name = element.get("name")
        if not name:
            raise InputError(f"a <{tag}> has no name; give it one")
        if name in elements:
            raise InputError(f"two {tag}s are named {name}; rename one of them")
        elements[name] = element
    return elements


def _label(element: Element) -> str:
    return f"the {element.tag} {element.get('name')}"


def _linked(joint: Element, role: str, links: dict[str, Element]) -> str:
    element = joint.find(role)
    name = "" if element is None else element.get("link", "")
    if name not in links:
        raise InputError(
            f"{_label(joint)} has the {role} {name!r}, which is not a link; "
            "correct the name or add the link"
        )
    return name


def _numbers(
    parent: Element, tag: str, attribute: str, default: str, owner: str
) -> np.ndarray:
    """An attribute of the child `tag`, with as many numbers as `default` has."""
    element = parent.find(tag)
    text = default if element is None else element.get(attribute, default)
    count = len(default.split())
    try:
        numbers = np.array([float(word) for word in text.split()])
    except ValueError:
        numbers = np.array([])
    # Some files write a limit that does not exist as infinite.
    valid = ~np.isnan(numbers) if tag == "limit" else np.abs(numbers) < _LARGEST
    if len(numbers) != count or not valid.all():
        expected = "a number" if count == 1 else f"{count} numbers between spaces"
        remedy = "expand the file with xacro first" if "$" in text else "correct it"
        raise InputError(
            f"{owner}: {attribute} in <{tag}> is {text!r:.60}, not {expected}; {remedy}"
        )
    return numbers


def _origin(parent: Element, owner: str) -> Frame:
    roll, pitch, yaw = _numbers(parent, "origin", "rpy", "0 0 0", owner)
    rotation = rotation_matrix(quaternion_from_angles(roll, pitch, yaw))
    return Frame(rotation, _numbers(parent, "origin", "xyz", "0 0 0", owner))


def _read_inertial(link: Element, frame: Frame) -> Link:
    inertial = link.find("inertial")
    if inertial is None:
        return NO_MASS
    owner = _label(link)
    mass = _numbers(inertial, "mass", "value", "0", owner).item()
    if mass < 0:
        raise InputError(f"{owner} has a negative mass; correct it")
    inertia = [
        _numbers(inertial, "inertia", key, "0", owner).item() for key in _INERTIA
    ]
    local = Link(mass, NO_MASS.centre, tuple(inertia))
    return local.transformed(*frame.then(_origin(inertial, owner))) if mass else NO_MASS


def _read_colliders(link: Element, frame: Frame) -> list[Collider]:
    owner = _label(link)
    colliders = []
    for collision in link.findall("collision"):
        for geometry in collision.findall("geometry"):
            kind = geometry[0].tag if len(geometry) else "mesh"
            half_size = _half_size(geometry, kind, owner)
            if half_size.min() > 0:
                placed = frame.then(_origin(collision, owner))
                colliders.append(Collider(kind, half_size, placed))
    return colliders


def _half_size(geometry: Element, kind: str, owner: str) -> np.ndarray:
    """Zero for a mesh."""
    if kind == "box":
        return _numbers(geometry, kind, "size", "0 0 0", owner) / 2
    radius = _numbers(geometry, kind, "radius", "0", owner).item()
    length = _numbers(geometry, kind, "length", "0", owner).item()
    half_length = length / 2 if kind == "cylinder" else length / 2 + radius
    return np.array([radius, radius, half_length])


def _read_joint(joint: Element, frame: Frame) -> Joint | None:
    owner = _label(joint)
    kind = joint.get("type")
    if kind not in _JOINT_TYPES:
        raise InputError(
            f"{owner} has the type {kind!r}; use one of {', '.join(_JOINT_TYPES)}"
        )
    if kind == "fixed":
        return None

    def number(tag: str, attribute: str) -> float:
        return _numbers(joint, tag, attribute, "0", owner).item()

    is_revolute = kind in ("revolute", "continuous")
    axis = _numbers(joint, "axis", "xyz", "1 0 0", owner)
    length = math.hypot(*axis)
    if is_revolute and length == 0:
        raise InputError(f"{owner} has an <axis> of zero length; give its direction")
    q_min = number("limit", "lower")
    q_max = number("limit", "upper")
    if q_min > q_max:
        raise InputError(f"{owner}: lower in <limit> is above upper; exchange them")
    has_range = kind != "continuous" and q_min < q_max
    # Exporters write zero for whatever they were not told.
    return Joint(
        name=joint.get("name", ""),
        is_revolute=is_revolute,
        position=frame.position,
        axis=frame.rotation @ axis / (length or 1.0),
        q_min=q_min if has_range else None,
        q_max=q_max if has_range else None,
        torque_limit=number("limit", "effort") or None,
        speed_limit=number("limit", "velocity") or None,
        viscous_friction=number("dynamics", "damping") or None,
        dry_friction=number("dynamics", "friction") or None,
    )
