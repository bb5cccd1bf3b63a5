"""A robot as URDF, from the same figures as its MuJoCo model."""

from __future__ import annotations

from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from legbridge.robot.appearance import shapes
from legbridge.robot.conventions import LEGS, LINKS
from legbridge.robot.parts import Link
from legbridge.robot.robot import Robot
from legbridge.robot.shapes import Shape
from legbridge.rotations import roll_pitch_yaw, rotation_matrix

_INERTIA = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")


def robot_description(
    robot: Robot, base: str = "base_link", imu: str = "imu_link"
) -> str:
    """The joints have the robot's own names, and the links are ``FR_hip`` and so on.

    The frame `imu` has the base's axes, as the bridge's IMU readings do.
    """
    top = Element("robot", name=robot.name)
    looks = shapes(robot)
    _add_link(top, base, robot.trunk, looks["base"])
    _add_frame(top, "imu_joint", base, imu, robot.imu_position)
    for index, leg in enumerate(LEGS):
        parent = base
        for joint in range(3 * index, 3 * index + 3):
            link = LINKS[joint]
            _add_link(top, link, robot.links[joint], looks[link])
            _add_motor(top, robot, joint, parent)
            parent = link
        foot = robot.foot_positions[index]
        _add_frame(top, f"{leg}_foot_joint", parent, f"{leg}_foot", foot)
    return tostring(top, encoding="unicode")


def _add(parent: Element, tag: str, **numbers: Any) -> Element:
    # Adding zero turns -0.0 into 0.0.
    texts = {
        name: " ".join(f"{value + 0:.7g}" for value in np.ravel(values))
        for name, values in numbers.items()
    }
    return SubElement(parent, tag, texts)


def _add_link(top: Element, name: str, link: Link, looks: list[Shape]) -> None:
    element = SubElement(top, "link", name=name)
    inertial = SubElement(element, "inertial")
    _add(inertial, "origin", xyz=link.centre)
    _add(inertial, "mass", value=link.mass)
    _add(inertial, "inertia", **dict(zip(_INERTIA, link.inertia)))
    for shape in looks:
        _add_visual(element, shape)


def _add_visual(link: Element, shape: Shape) -> None:
    visual = SubElement(link, "visual")
    rotation = rotation_matrix(np.array(shape.quaternion, float))
    _add(visual, "origin", xyz=shape.position, rpy=roll_pitch_yaw(rotation))
    radius = shape.size[0] / 2
    dimensions: dict[str, dict[str, Any]] = {
        "box": {"size": shape.size},
        "cylinder": {"radius": radius, "length": shape.size[2]},
        "sphere": {"radius": radius},
    }
    _add(SubElement(visual, "geometry"), shape.kind, **dimensions[shape.kind])
    colour_name = bytes(round(255 * part) for part in shape.colour).hex()
    material = SubElement(visual, "material", name=colour_name)
    _add(material, "color", rgba=(*shape.colour, 1))


def _add_motor(top: Element, robot: Robot, index: int, parent: str) -> None:
    name = robot.joint_names[index]
    position = robot.joint_positions[index]
    joint = _add_joint(top, name, "revolute", parent, LINKS[index], position)
    _add(joint, "axis", xyz=robot.joint_axes[index])
    _add(
        joint,
        "limit",
        lower=robot.q_min[index],
        upper=robot.q_max[index],
        effort=robot.torque_limit[index],
        velocity=robot.speed_limit[index],
    )
    _add(
        joint,
        "dynamics",
        damping=robot.viscous_friction[index],
        friction=robot.dry_friction[index],
    )


def _add_joint(
    top: Element, name: str, kind: str, parent: str, child: str, position: np.ndarray
) -> Element:
    joint = SubElement(top, "joint", name=name, type=kind)
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    _add(joint, "origin", xyz=position)
    return joint


def _add_frame(
    top: Element, joint: str, parent: str, name: str, position: np.ndarray
) -> None:
    SubElement(top, "link", name=name)
    _add_joint(top, joint, "fixed", parent, name, position)
