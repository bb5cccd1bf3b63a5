"""A robot as plain data: the layout of its YAML file, and of its copy in a bundle."""

from __future__ import annotations

import math
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from legbridge.errors import InputError, unknown_name
from legbridge.robot.conventions import (
    DRIVERS,
    LEGS,
    LINKS,
    OPPOSITE,
    PARTS,
    REFLECTION,
)
from legbridge.robot.parts import Capsule, Gains, Limits, Link, combined
from legbridge.validation import Section, count, is_name

FORMAT_VERSION = 1
WIDEST_ANGLE = 4 * math.pi
"""No joint's range reaches further from zero, rad. Larger values are degrees."""

_LONGEST = 5.0  # m; larger lengths are millimetres
_HEAVIEST = 5000.0  # kg
_PAYLOAD_SIZE = np.full(3, 0.1)  # m
_KEYS = (
    *("format_version", "name", "driver", "motor_mode", "joints", "poses", "gains"),
    *("limits", "imu", "shapes", "trunk", "payloads", "legs"),
)
_LINK_KEYS = ("mass", "centre", "inertia")
RADII = ("thigh_radius", "calf_radius", "foot_radius")
JOINT_BOUNDS = {
    "q_min": (-WIDEST_ANGLE, WIDEST_ANGLE),
    "q_max": (-WIDEST_ANGLE, WIDEST_ANGLE),
    "torque_limit": (1e-3, 1e5),
    "speed_limit": (0.1, 200.0),
    "full_torque_speed": (0.0, 200.0),
    "armature": (0.0, 100.0),
    "viscous_friction": (0.0, 100.0),
    "dry_friction": (0.0, 100.0),
    "q_resolution": (1e-9, 0.1),
    "dq_resolution": (1e-9, 1.0),
}


class _Leg(NamedTuple):
    positions: np.ndarray
    """Of the three joints and the foot, shape (4, 3)."""
    links: list[Link]


def _check_version(values: Any) -> None:
    """Comes before the keys are checked, since a later version may have new ones."""
    version = values.get("format_version") if isinstance(values, dict) else None
    if version not in (
        None,
        FORMAT_VERSION,
        f"{FORMAT_VERSION}",
        f"{FORMAT_VERSION}.0",
    ):
        raise InputError(
            f"format_version must be {FORMAT_VERSION}; "
            "a later one needs a newer legbridge"
        )


def read_fields(data: Any) -> dict[str, Any]:
    """The arguments of `Robot`, from the content of its file."""
    _check_version(data)
    top = Section(data, _KEYS)
    joints = top.section("joints", ("names", "axes", *JOINT_BOUNDS))
    poses = top.section("poses", ("standing", "folded"))
    imu = top.section("imu", ("position", "quaternion", "gyro_resolution"))
    shapes = top.section("shapes", ("trunk_size", "trunk_centre", *RADII, "details"))
    legs = [_read_leg(top.section("legs", LEGS), leg) for leg in LEGS]
    values: dict[str, Any] = {}
    for key, (low, high) in JOINT_BOUNDS.items():
        values[key] = joints.per_joint(key, low, high)
    for key in RADII:
        values[key] = shapes.number(key, 1e-4, 0.5)
    return dict(
        name=top.text("name"),
        driver=_read_driver(top),
        motor_mode=_read_motor_mode(top),
        joint_names=_read_joint_names(joints),
        joint_positions=np.concatenate([leg.positions[:3] for leg in legs]),
        joint_axes=_unit(joints, "axes", joints.per_joint_vectors("axes", -1, 1)),
        foot_positions=np.array([leg.positions[3] for leg in legs]),
        imu_position=_read_position(imu, "position"),
        imu_quaternion=_unit(imu, "quaternion", imu.vector("quaternion", 4, -1, 1)),
        gyro_resolution=imu.number("gyro_resolution", 1e-9, 0.1),
        trunk=_read_trunk(top),
        links=tuple(link for leg in legs for link in leg.links),
        trunk_size=shapes.vector("trunk_size", 3, 1e-3, _LONGEST),
        trunk_centre=_read_position(shapes, "trunk_centre"),
        details=_read_details(shapes),
        standing_pose=poses.per_joint("standing", -WIDEST_ANGLE, WIDEST_ANGLE),
        folded_pose=poses.per_joint("folded", -WIDEST_ANGLE, WIDEST_ANGLE),
        gains=_read_gains(top),
        limits=_read_limits(top),
        **values,
    )


def _read_driver(top: Section) -> str:
    driver = top.text("driver")
    if driver not in DRIVERS:
        raise unknown_name("driver", driver, DRIVERS)
    return driver


def _read_motor_mode(top: Section) -> int | None:
    if "motor_mode" not in top and top.text("driver") != "unitree":
        return None
    return count("motor_mode", top.value("motor_mode"), 1, 255)


def _read_joint_names(joints: Section) -> tuple[str, ...]:
    names = joints.value("names")
    is_list = isinstance(names, list) and all(map(is_name, names))
    if not is_list or len(names) != 12 or len(set(names)) != 12:
        raise joints.error("names", f"12 different names, for {', '.join(LEGS)}")
    return tuple(names)


def _read_position(section: Section, key: str) -> np.ndarray:
    return section.vector(key, 3, -_LONGEST, _LONGEST)


def _unit(section: Section, key: str, vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    if np.abs(lengths - 1).max() > 0.02:
        raise section.error(key, "of unit length")
    # Exact values stay as they are, so that reading what was written changes nothing.
    return np.where(np.abs(lengths - 1) < 1e-12, vectors, vectors / lengths)


def _read_link(section: Section) -> Link:
    link = Link(
        mass=section.number("mass", 1e-6, _HEAVIEST),
        centre=tuple(_read_position(section, "centre").tolist()),
        inertia=tuple(section.vector("inertia", 6, -_HEAVIEST, _HEAVIEST).tolist()),
    )
    if not link.is_physical:
        raise section.error("inertia", "a real body's xx, yy, zz, xy, xz and yz")
    return link


def _read_trunk(top: Section) -> Link:
    trunk = _read_link(top.section("trunk", _LINK_KEYS))
    for payload in top.sections("payloads", ("mass", "centre", "size")):
        size = _PAYLOAD_SIZE
        if "size" in payload:
            size = payload.vector("size", 3, 0, _LONGEST)
        mass = payload.number("mass", 0, _HEAVIEST)
        box = Link.box(mass, _read_position(payload, "centre"), size)
        trunk = combined([trunk, box])
    return trunk


def _read_details(shapes: Section) -> tuple[Capsule, ...]:
    capsules = []
    for detail in shapes.sections("details", ("link", "start", "end", "radius")):
        link = detail.text("link")
        if link not in ("base", *LINKS):
            raise unknown_name(detail.name("link"), link, ("base", *LINKS))
        start = _read_position(detail, "start").tolist()
        end = _read_position(detail, "end").tolist() if "end" in detail else start
        radius = detail.number("radius", 1e-4, _LONGEST)
        capsules.append(Capsule(link, tuple(start), tuple(end), radius))
    return tuple(capsules)


def _read_leg(legs: Section, name: str) -> _Leg:
    keys = (*PARTS, "foot", "mirror_of")
    leg = legs.section(name, keys)
    if "mirror_of" not in leg:
        parts = [leg.section(part, ("position", *_LINK_KEYS)) for part in PARTS]
        positions = [_read_position(part, "position") for part in parts]
        positions.append(_read_position(leg, "foot"))
        return _Leg(np.array(positions), [_read_link(part) for part in parts])

    opposite = LEGS[OPPOSITE[LEGS.index(name)]]
    legs.section(name, ["mirror_of"])  # refuses values that the mirror would hide
    if leg.text("mirror_of") != opposite or "mirror_of" in legs.section(opposite, keys):
        raise leg.error("mirror_of", f"{opposite}, and that leg must be written out")
    original = _read_leg(legs, opposite)
    links = [link.transformed(np.diag(REFLECTION)) for link in original.links]
    return _Leg(original.positions * REFLECTION, links)


def _read_gains(top: Section) -> Gains:
    keys = [item.name for item in fields(Gains)]
    gains = top.section("gains", keys)
    return Gains(*(gains.number(key, 1e-4, 1e5) for key in keys))


def _read_limits(top: Section) -> Limits:
    limits = top.section("limits", [item.name for item in fields(Limits)])
    return Limits(
        velocity=tuple(limits.vector("velocity", 3, 0, 20).tolist()),
        max_joint_speed=tuple(limits.vector("max_joint_speed", 3, 0.1, 400).tolist()),
        fallen_tilt=limits.number("fallen_tilt", 0.1, math.pi),
        fallen_height=limits.number("fallen_height", -_LONGEST, _LONGEST),
        lying_depth=limits.number("lying_depth", -_LONGEST, _LONGEST),
        warn_temperature=limits.optional_number("warn_temperature", 20, 200),
        max_temperature=limits.optional_number("max_temperature", 20, 200),
        min_voltage=limits.optional_number("min_voltage", 0, 1000),
        nominal_voltage=limits.optional_number("nominal_voltage", 0, 1000),
    )


def merged(base: Any, changes: Any) -> Any:
    """`base` with `changes` laid over it, mapping by mapping."""
    if not isinstance(base, dict):
        return changes
    if changes is None:  # a heading whose lines are all commented out
        return base
    if not isinstance(changes, dict) or "mirror_of" in changes:
        return changes
    changed = {key: merged(base.get(key), value) for key, value in changes.items()}
    return {**base, **changed}
