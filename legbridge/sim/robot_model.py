"""Build a MuJoCo model of a robot, and find a robot in someone else's model.

The names in our model are the same for every robot. The root body is ``base``, with the
free joint ``root``, the geom ``trunk``, the site ``imu`` and the sensor ``accel``. A
leg such as FR has the bodies and motors ``FR_hip``, ``FR_thigh`` and ``FR_calf``, the
joints ``FR_hip_joint`` and so on, the geoms ``FR_thigh_shape``, ``FR_calf_shape`` and
``FR`` (the foot), and the site ``FR_foot``. The ground is ``floor``.
"""

from __future__ import annotations

from typing import NamedTuple

import mujoco
import numpy as np

from legbridge.errors import InputError
from legbridge.importers.descriptions.mjcf import read_model
from legbridge.importers.descriptions.structure import find_structure
from legbridge.robot import GRAVITY, LEGS, Robot
from legbridge.robot.conventions import LINKS
from legbridge.robot.parts import Capsule, Link

JOINTS = tuple(f"{link}_joint" for link in LINKS)
FOOT_FRICTION = 0.8  # assumed: rubber on a hard floor
# Contact type bits: the robot touches the ground, and its legs touch each other.
ROBOT = 1
GROUND = 2
_LEG = 4
COLLISION_GROUP = 3  # hidden by default in MuJoCo's viewers

_LIMB_FRICTION = 0.4  # assumed: a plastic shell
_CALF_SHARE = 0.8  # the calf's shape ends early, so that the foot touches first
_TOUCH_REACH = 1.5  # the radius of a foot's site, in radii of the foot
_SITE_GROUP = 4  # hidden too
_GEOM = mujoco.mjtGeom


class Placement(NamedTuple):
    """Where a robot is in a compiled model."""

    base: int
    """The id of the body whose frame is the base frame."""
    joints: list[int]
    """The ids of the twelve joints, in the robot's order."""
    calves: list[int]
    """The ids of the four bodies that the knees move."""
    feet: np.ndarray
    """The centre of each foot in the frame of that body, m, shape (4, 3)."""


def build_spec(
    robot: Robot, timestep: float = 0.002, details: bool = False
) -> mujoco.MjSpec:
    """`robot` with torque motors on a level floor, open to changes before compiling.

    With `details`, the robot also has the shapes that walking never brings to the
    ground, such as its head and hips. Their geoms are ``detail_0`` and so on.
    """
    spec = mujoco.MjSpec()
    spec.modelname = robot.name
    spec.compiler.degree = False
    spec.option.timestep = timestep
    spec.option.gravity = [0, 0, -GRAVITY]
    # A round friction cone, stiff enough that a loaded foot does not creep.
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.impratio = 50
    spec.worldbody.add_geom(
        name="floor",
        type=_GEOM.mjGEOM_PLANE,
        size=[0, 0, 0.05],
        contype=GROUND,
        conaffinity=ROBOT,
    )

    base = _add_body(spec.worldbody, "base", [0, 0, robot.leg_length], robot.trunk)
    base.add_freejoint(name="root")
    half_size = robot.trunk_size / 2
    _add_shape(base, "trunk", _GEOM.mjGEOM_BOX, size=half_size, pos=robot.trunk_centre)
    base.add_site(name="imu", pos=robot.imu_position)
    spec.add_sensor(
        name="accel",
        type=mujoco.mjtSensor.mjSENS_ACCELEROMETER,
        objtype=mujoco.mjtObj.mjOBJ_SITE,
        objname="imu",
    )
    for leg in range(4):
        _add_leg(base, robot, leg)
    for index, capsule in enumerate(robot.details if details else ()):
        _add_detail(spec.body(capsule.link), f"detail_{index}", capsule)
    for link, joint, limit in zip(LINKS, JOINTS, robot.torque_limit):
        spec.add_actuator(
            name=link,
            target=joint,
            trntype=mujoco.mjtTrn.mjTRN_JOINT,
            ctrlrange=[-limit, limit],
        )
    return spec


def find_robot(model: mujoco.MjModel, robot: Robot, source: str) -> Placement:
    """Find `robot` in the scene `source` by its structure, or refuse the scene."""
    try:
        structure = find_structure(read_model(model))
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    difference = robot.leg_difference(structure.kinematics)
    if difference:
        raise InputError(
            f"{source}: its legs are not those of the robot {robot.name}: "
            f"{difference}; give a model of {robot.name}, or choose the other robot"
        )
    calves = structure.links[2::3]
    feet = [
        calf.frame.inverse().point(foot.centre)
        for calf, foot in zip(calves, structure.feet)
    ]
    return Placement(
        base=structure.base.index,
        joints=[joint.index for joint in structure.joints],
        calves=[calf.index for calf in calves],
        feet=np.array(feet),
    )


def _add_leg(base: mujoco.MjsBody, robot: Robot, leg: int) -> None:
    hip = _add_link(base, robot, 3 * leg)
    thigh = _add_link(hip, robot, 3 * leg + 1)
    calf = _add_link(thigh, robot, 3 * leg + 2)
    foot = robot.foot_positions[leg]
    size = [robot.foot_radius, 0, 0]
    for shape in (
        _add_limb(thigh, robot.thigh_radius, robot.joint_positions[3 * leg + 2]),
        _add_limb(calf, robot.calf_radius, _CALF_SHARE * foot),
        _add_shape(calf, LEGS[leg], _GEOM.mjGEOM_SPHERE, size=size, pos=foot),
    ):
        shape.contype |= _LEG
        shape.conaffinity |= _LEG
    calf.add_site(
        name=f"{LEGS[leg]}_foot",
        pos=foot,
        size=[_TOUCH_REACH * robot.foot_radius] * 3,
        group=_SITE_GROUP,
    )


def _add_link(parent: mujoco.MjsBody, robot: Robot, index: int) -> mujoco.MjsBody:
    position = robot.joint_positions[index]
    body = _add_body(parent, LINKS[index], position, robot.links[index])
    body.add_joint(
        name=JOINTS[index],
        axis=robot.joint_axes[index],
        range=[robot.q_min[index], robot.q_max[index]],
        armature=robot.armature[index],
        damping=robot.viscous_friction[index],
        frictionloss=robot.dry_friction[index],
    )
    return body


def _add_body(
    parent: mujoco.MjsBody, name: str, position: object, link: Link
) -> mujoco.MjsBody:
    return parent.add_body(
        name=name,
        pos=position,
        explicitinertial=True,
        mass=link.mass,
        ipos=link.centre,
        fullinertia=link.inertia,
    )


def _add_limb(body: mujoco.MjsBody, radius: float, end: np.ndarray) -> mujoco.MjsGeom:
    return _add_shape(
        body,
        f"{body.name}_shape",
        _GEOM.mjGEOM_CAPSULE,
        _LIMB_FRICTION,
        size=[radius, 0, 0],
        fromto=[0, 0, 0, *end],
    )


def _add_detail(body: mujoco.MjsBody, name: str, capsule: Capsule) -> None:
    size = [capsule.radius, 0, 0]
    if capsule.start == capsule.end:
        kind = _GEOM.mjGEOM_SPHERE
        _add_shape(body, name, kind, _LIMB_FRICTION, size=size, pos=capsule.start)
    else:
        kind = _GEOM.mjGEOM_CAPSULE
        ends = [*capsule.start, *capsule.end]
        _add_shape(body, name, kind, _LIMB_FRICTION, size=size, fromto=ends)


def _add_shape(
    body: mujoco.MjsBody,
    name: str,
    kind: mujoco.mjtGeom,
    friction: float = FOOT_FRICTION,
    **geometry: object,
) -> mujoco.MjsGeom:
    # With the higher priority, the robot's friction and softness decide each contact,
    # whatever the ground's are.
    return body.add_geom(
        name=name,
        type=kind,
        contype=ROBOT,
        conaffinity=GROUND,
        priority=1,
        friction=[friction, 0.02, 0.01],
        group=COLLISION_GROUP,
        **geometry,
    )
