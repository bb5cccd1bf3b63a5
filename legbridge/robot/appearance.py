"""How a robot looks in the live view, in the check's replay and in its URDF."""

from __future__ import annotations

import numpy as np

from legbridge.robot.conventions import FORE, LEFT, LEGS, LINKS
from legbridge.robot.robot import Robot
from legbridge.robot.shapes import (
    DARK,
    GLASS,
    METAL,
    SHELL,
    Colour,
    Shape,
    between,
    box,
    capsule,
    cylinder,
    sphere,
)

# For hip, thigh and calf, as shares of the leg's length.
_MOTOR_RADII = (0.09, 0.1, 0.05)
_MOTOR_HALF_WIDTHS = (0.06, 0.06, 0.045)
_ORIGIN = np.zeros(3)


def shapes(robot: Robot) -> dict[str, list[Shape]]:
    """By link, in its frame: ``base``, then ``FR_hip``, ``FR_thigh`` and so on."""
    if robot.has_same_legs(Robot.load("go2")):
        return _go2_shapes(robot)
    links = {"base": _trunk(robot)}
    for joint, name in enumerate(LINKS):
        links[name] = [_motor(robot, joint), *_limb(robot, joint)]
    return links


def _trunk(robot: Robot) -> list[Shape]:
    """A box with a coloured face at the front, and a strut to each hip."""
    size = robot.trunk_size
    centre = robot.trunk_centre
    face = box(size * [0.02, 0.6, 0.4], centre + size * [0.5, 0, 0.15], GLASS)
    struts = [
        cylinder(centre, hip, size.min() / 4, SHELL) for hip in robot.hip_positions
    ]
    return [box(size, centre, SHELL), face, *struts]


def _motor(robot: Robot, joint: int) -> Shape:
    half = _MOTOR_HALF_WIDTHS[joint % 3] * robot.leg_length * robot.joint_axes[joint]
    return cylinder(-half, half, _MOTOR_RADII[joint % 3] * robot.leg_length, METAL)


def _limb(robot: Robot, joint: int) -> list[Shape]:
    if joint % 3 == 2:
        foot = robot.foot_positions[joint // 3]
        calf = cylinder(_ORIGIN, foot, robot.calf_radius, METAL)
        return [calf, sphere(foot, robot.foot_radius, DARK)]
    end = robot.joint_positions[joint + 1]
    return capsule(_ORIGIN, end, 1.3 * robot.thigh_radius, SHELL) if end.any() else []


def _go2_shapes(robot: Robot) -> dict[str, list[Shape]]:
    """A likeness of the Go2, in plain shapes of our own. Lengths are in metres."""
    links = {"base": _base()}
    for index, leg in enumerate(LEGS):
        links[f"{leg}_hip"] = _hip(FORE[index], LEFT[index])
        links[f"{leg}_thigh"] = _thigh(LEFT[index], -robot.thigh_length)
        links[f"{leg}_calf"] = _calf(robot, index)
    return links


def _base() -> list[Shape]:
    return [
        *capsule((-0.075, -0.04, 0), (0.075, -0.04, 0), 0.056, SHELL),  # flanks
        *capsule((-0.075, 0.04, 0), (0.075, 0.04, 0), 0.056, SHELL),
        box((0.17, 0.08, 0.112), (0, 0, 0), SHELL),
        *_bar((-0.215, 0.012), (0.215, 0.012), 0.045, 0.09, SHELL),  # spine
        box((0.2, 0.06, 0.006), (-0.02, 0, 0.058), METAL),  # payload rail
        *_bar((0.22, 0.02), (0.285, 0.014), 0.046, 0.104, SHELL),  # head
        *_bar((0.306, 0.024), (0.309, -0.006), 0.025, 0.056, DARK),  # face
        cylinder((0.32, 0, 0.018), (0.3355, 0, 0.018), 0.008, GLASS),  # camera
        cylinder((0.28, 0, -0.02), (0.285, 0, -0.055), 0.037, METAL),
        sphere((0.286, 0, -0.06), 0.033, DARK),  # lidar
    ]


def _hip(fore: float, left: float) -> list[Shape]:
    return [
        cylinder((-0.085 * fore, 0, 0), (-0.04 * fore, 0, 0), 0.046, METAL),
        cylinder((0, -0.005 * left, 0), (0, 0.04 * left, 0), 0.047, SHELL),
        cylinder((0, 0.04 * left, 0), (0, 0.046 * left, 0), 0.043, DARK),
    ]


def _thigh(left: float, knee: float) -> list[Shape]:
    return [
        cylinder((0, -0.05 * left, 0), (0, 0.02 * left, 0), 0.048, SHELL),
        cylinder((0, 0.02 * left, 0), (0, 0.023 * left, 0), 0.03, METAL),
        # Two bars that meet at the knee make the taper.
        _bar((0.016, -0.01), (0, knee), 0.019, 0.035, SHELL)[0],
        _bar((-0.02, -0.01), (0, knee), 0.019, 0.034, SHELL)[0],
        cylinder((0, -0.018, knee), (0, 0.018, knee), 0.021, SHELL),
        cylinder((0, -0.02, knee), (0, 0.02, knee), 0.008, DARK),
    ]


def _calf(robot: Robot, leg: int) -> list[Shape]:
    bend = (0.016, 0, -0.13)
    foot = robot.foot_positions[leg]
    return [
        cylinder((0, 0, 0), bend, 0.012, METAL),
        sphere(bend, 0.012, METAL),
        cylinder(bend, foot, 0.0105, METAL),
        sphere(foot, robot.foot_radius, DARK),
    ]


def _bar(
    start: tuple[float, float],
    end: tuple[float, float],
    radius: float,
    width: float,
    colour: Colour,
) -> list[Shape]:
    """A box between two points (x, z), and its two round ends."""
    section = (2 * radius, 0.99 * width)  # faces that coincide would flicker
    middle = between(
        "box", (start[0], 0, start[1]), (end[0], 0, end[1]), section, colour
    )
    ends = [
        cylinder((x, -width / 2, z), (x, width / 2, z), radius, colour)
        for x, z in (start, end)
    ]
    return [middle, *ends]
